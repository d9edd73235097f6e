"""The small baselines, end to end, on a synthetic set that takes both eyes and language."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from builders import CAMERAS, losses, png, write_table

import axis_jax
from axis_jax.cli.main import main

pytestmark = pytest.mark.optimised

SIZE, SCENES, HELD_OUT = 32, 400, 40
TASKS = ("take the red one", "take the green one")
PRESETS, STEPS = ("act_small", "diffusion_small"), 420
SETTINGS = {"model.vision.image_size": SIZE, "model.action_horizon": 2, "batch_size": 16, "validation_samples": 16}
SETTINGS |= {"steps": STEPS, "save_every": STEPS - 5, "ema": 0.9, "loader_threads": 1}
SETTINGS |= {"optimizer.warmup_steps": 20, "optimizer.learning_rate": 4e-3}


def scene(random, task):
    """A red and a green square. The action is where the named one is, and a coin's toss that nothing foretells."""
    image, corners = np.zeros((SIZE, SIZE, 3), np.uint8), random.integers(0, SIZE - 8, (2, 2))
    for colour, (row, column) in enumerate(corners):
        image[row : row + 8, column : column + 8, colour] = 255
    return image, np.float32([*corners[task], random.choice([-1, 1])])


def write_scenes(root):
    """LeRobot v3.0, with one frame to an episode."""
    random, rows = np.random.default_rng(0), []
    for episode in range(SCENES):
        image, action = scene(random, episode % 2)
        row = {"observation.state": [0.0], "action": action, "episode_index": episode, "task_index": episode % 2}
        rows.append(row | {"frame_index": 0, CAMERAS[0]: {"bytes": png(image), "path": None}})
    write_table(root / "data/0.parquet", pa.Table.from_pylist(rows))
    entries = [{"episode_index": e, "length": 1, "data/chunk_index": 0, "data/file_index": 0} for e in range(SCENES)]
    write_table(root / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(entries))
    write_table(root / "meta/tasks.parquet", pa.table({"task_index": [0, 1], "__index_level_0__": TASKS}))
    info = {"codebase_version": "v3.0", "fps": 10, "data_path": "data/{file_index}.parquet", "video_path": None}
    info["features"] = {CAMERAS[0]: {"dtype": "image", "shape": [SIZE, SIZE, 3]}}
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def train(preset, scenes, out, *more):
    flags = [f"--config.{name}={value}" for name, value in SETTINGS.items()]
    return main(["train", preset, f"--data={scenes}", f"--holdout=0:{HELD_OUT}", f"--out={out}", *flags, *more])


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("data") / "scenes")


@pytest.fixture(scope="module")
def runs(scenes):
    for preset in PRESETS:
        assert train(preset, scenes, scenes.parent / preset) == 0
    return scenes.parent


@pytest.mark.parametrize("preset", PRESETS)
def test_it_finds_the_named_square_in_held_out_scenes(axis, runs, scenes, preset, tmp_path):
    report = json.loads(axis("eval", runs / preset, "--data", scenes, "--out", tmp_path, "--json").out)
    assert (report["episodes"], report["episodes_trained_on"]) == (f"0:{HELD_OUT}", "")
    errors = {name: np.mean(error[:2]) for name, error in report["mae_by_dimension"].items()}
    assert errors["policy"] < 0.35 * errors["mean action"]  # deaf to the prompt, it could not get below about 0.65


def test_diffusion_gives_both_sides_of_the_coin_and_nothing_between(runs):
    policy, (image, _) = axis_jax.load_policy(runs / "diffusion_small"), scene(np.random.default_rng(1), 0)
    observations = [{CAMERAS[0]: image, "observation.state": [0], "prompt": TASKS[0]}] * 16
    tosses = np.concatenate([policy.infer_batch(observations)[:, 0, 2] for _ in range(16)])
    assert min(np.mean(tosses > 0.7), np.mean(tosses < -0.7)) > 0.25
    assert np.mean(np.abs(tosses) < 0.7) < 0.1


def test_a_resumed_run_has_the_same_losses(runs, scenes, tmp_path):
    run = shutil.copytree(runs / "diffusion_small", tmp_path / "run")
    shutil.rmtree(run / f"checkpoints/{STEPS}")
    assert train("diffusion_small", scenes, run) == 0
    assert (run / f"checkpoints/{STEPS}").exists()
    assert losses(run) == losses(runs / "diffusion_small")


def test_one_kind_of_model_neither_resumes_nor_starts_another(runs, scenes, tmp_path, capsys):
    assert train("diffusion_small", scenes, runs / "act_small") == 1
    assert "a run of another kind of model (act)" in capsys.readouterr().err
    assert train("diffusion_small", scenes, tmp_path, f"--init={runs / 'act_small'}") == 1
    assert "weights of ACT, which cannot start Diffusion Policy" in capsys.readouterr().err


def test_a_run_exports_as_a_bundle_and_not_in_pi05s_layouts(axis, runs, tmp_path):
    axis("export", runs / "act_small", "--format", "bundle", "--out", tmp_path / "bundle")  # which reloads it
    assert json.loads((tmp_path / "bundle/bundle.json").read_text())["method"] == "act"
    for kind in ("openpi", "safetensors"):
        refusal = axis("export", runs / "act_small", "--format", kind, "--out", tmp_path / kind, code=1).err
        assert "for π0.5's weights, and this is ACT" in refusal
