import json
import shutil

import numpy as np
import pytest
from builders import CAMERAS, losses, observation, shared, write_lerobot, write_libero, write_rlds
from compiling import compiling

import axis_jax
from axis_jax.vla.weights.detect import open_checkpoint

SHALLOW = ["--config.model.depth=1", "--config.freeze=vision/*", "--holdout=none"]
"""For a test whose step no other shares, and must be compiled."""


def record(run):
    return json.loads((run / "run.json").read_text())


def test_more_steps_extend_a_run_and_keep_its_learning_rates(axis, data, tmp_path):
    line = ["train", "debug", "--data", data, *SHALLOW, "--config.optimizer.final_fraction=0.1", "--out"]
    axis(*line, tmp_path / "a", "--config.steps=6")
    assert "Resuming from step 6" in axis(*line, tmp_path / "a", "--config.steps=9").err
    assert "already at step 9" in axis(*line, tmp_path / "a", "--config.steps=9").err
    axis(*line, tmp_path / "b", "--config.steps=9", "--config.optimizer.decay_steps=6")
    assert losses(tmp_path / "a") == losses(tmp_path / "b")


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--config.batch_size=4", "batch_size: 8 -> 4"),
        ("--config.optimizer.learning_rate=1", "optimizer.learning_rate"),
        ("--config.model.state_input=none", "model.state_input"),
        ("--exclude=0", "data.0.train"),
        ("--prompt=wave", "data.0.prompt"),
        ("--delta=0", "data.0.robot.delta"),
    ],
)
def test_a_command_that_contradicts_the_run_is_refused(axis, data, run, flag, named):
    before = (run / "run.json").read_bytes()
    assert named in axis("train", "debug", "--data", data, "--out", run, "--config.steps=20", flag, code=1).err
    assert (run / "run.json").read_bytes() == before


def test_a_run_and_its_data_can_move(axis, data, run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "run")
    axis("train", "debug", "--data", shutil.copytree(data, tmp_path / "elsewhere"), "--out", moved, "--config.steps=13")
    assert list(losses(moved)) == list(range(1, 14))


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "checkpoints"])
def test_a_folder_that_is_not_its_own_is_left_alone(axis, data, tmp_path, name):
    (tmp_path / name).write_text("{}")
    assert "is not a" in axis("train", "debug", "--data", data, "--out", tmp_path, code=1).err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_training_only_the_reached_rows_changes_nothing(axis, data, tmp_path):
    line = ["train", "debug", "--data", data, "--config.optimizer.weight_decay=5", "--config.model.state_input=prompt"]
    line += SHALLOW
    assert "State reaches the model in the prompt" in axis(*line, "--out", tmp_path / "some").err
    axis(*line, "--out", tmp_path / "all", "--config.all_embeddings=true")
    some, whole = (open_checkpoint(tmp_path / name).read() for name in ("some", "all"))
    assert len(record(tmp_path / "some")["vocabulary"]) < len(whole["embedding"]) / 4
    np.testing.assert_allclose(some["embedding"], whole["embedding"], atol=2e-6)
    np.testing.assert_allclose(
        list(losses(tmp_path / "some").values()), list(losses(tmp_path / "all").values()), rtol=1e-5
    )


def test_init_takes_weights_only_and_is_not_needed_afterwards(axis, data, run, tmp_path):
    source, out = shutil.copytree(run, tmp_path / "source"), tmp_path / "out"
    line = [
        "train",
        "debug",
        "--data",
        data,
        "--out",
        out,
        "--init",
        source,
        "--episodes=1:3",
        "--config.freeze=vision/*",
    ]
    line += ["--config.model.language.lora_rank=2", "--config.optimizer.learning_rate=1e-9"]
    assert "Validation is skipped" in axis(*line, "--config.steps=2").err
    shutil.rmtree(source)
    axis(*line, "--config.steps=3")
    assert list(losses(out)) == [1, 2, 3]
    assert record(out)["policy"]["embodiments"][0]["state_statistics"]["max"][0] == 2
    before, after = open_checkpoint(run).read(), open_checkpoint(out).read()
    for name, weight in before.items():  # new adapters start near zero, as openpi's do
        np.testing.assert_allclose(
            after[name], weight, atol=2e-3 if name.startswith("language/") else 1e-6, err_msg=name
        )
    assert np.isfinite(axis_jax.load_policy(out).infer(observation())["actions"]).all()
    assert not np.array_equal(after["language/0/qkv/kernel"], before["language/0/qkv/kernel"])


def test_openpis_weights_fine_tune_on_libero_and_take_its_requests(axis, tmp_path):
    golden, file = shared("golden/stateless"), write_libero(tmp_path / "bowl_demo.hdf5", {0: 6, 1: 5})
    line = ["train", "axis_posttrain", "--data", file, "--init", golden, "--config.steps=2", "--config.batch_size=2"]
    assert "other sizes" in axis(*line, "--out", tmp_path / "run", "--config.model.depth=5", code=1).err
    assert "continuous input" in axis(*line, "--out", tmp_path / "run").err
    case = np.load(golden / "infer_1.npz")
    request = {"observation": {name: case[name] for name in ("image", "wrist_image", "state")}, "prompt": "anything"}
    assert axis_jax.load_policy(tmp_path / "run").infer(request)["actions"].shape == (10, 7)
    wide = shared("data/robot-learning/lerobot_v20_gr00t_picknplace")
    assert (
        "44 action values"
        in axis("train", "pi05", "--data", wide, "--init", golden, "--out", tmp_path / "b", code=1).err
    )


def test_different_robots_mix_with_their_own_statistics(axis, data, tmp_path):
    same, other = write_lerobot(tmp_path / "same", "v2.1", "image", lengths=[20]), write_rlds(tmp_path / "other")
    sources = ["--data", data, "--data", same, "--data", other, "--weight=1", "--weight=2", "--weight=3"]
    axis("train", "debug", *sources, "--out", tmp_path / "run", "--config.normalization=mean_std", *SHALLOW[:2])
    pooled, apart = record(tmp_path / "run")["policy"]["embodiments"]
    assert (pooled["state_statistics"]["max"][:2], apart["state_statistics"]["max"][:2]) == ([4, 19], [3, 12])
    with pytest.raises(axis_jax.AxisError, match="one of: arm, other"):
        axis_jax.load_policy(tmp_path / "run")
    axis("eval", tmp_path / "run", "--data", other, "--chunks=4")
    request = {"observation/image": observation()[CAMERAS[0]], "observation/state": [0, 0, 0], "prompt": "go"}
    assert axis_jax.load_policy(tmp_path / "run", asset_id="other").infer(request)["actions"].shape == (10, 3)


def test_another_runs_statistics_can_be_used(axis, data, run, tmp_path):
    line = [
        "train",
        "debug",
        "--data",
        data,
        "--episodes=0:2",
        "--statistics",
        run,
        "--config.steps=1",
        "--out",
        tmp_path,
    ]
    assert "other delta dimensions" in axis(*line, "--delta=0", code=1).err
    axis(*line)
    assert record(tmp_path)["policy"]["embodiments"] == record(run)["policy"]["embodiments"]


def test_a_prompt_that_cannot_fit_is_refused_before_training(axis, data, tmp_path):
    printed = axis("train", "debug", "--data", data, "--out", tmp_path, "--prompt", "very " * 300, code=1)
    assert "Pass --config.model.max_prompt_tokens=303" in printed.err  # with BOS, and two for the newline


@pytest.mark.parametrize("name", ["lerobot_v21_g1_av1", "lerobot_v30_droid", "rlds_bridge_debug"])
def test_real_sets_train_given_what_their_message_asks_for(axis, tmp_path, name):
    line = ["train", "debug", "--data", shared(f"data/robot-learning/{name}"), "--out", tmp_path, *SHALLOW[:2]]
    flag, value = ("--" + axis(*line, code=1).err.rpartition(" --")[2]).strip().split(" ", 1)
    axis(*line, flag, value.strip("'"))
    assert 0 < max(losses(tmp_path).values()) < 5


def test_small_learns_real_data(axis, tmp_path):
    """An eighth of the preset's steps already beats the bar, on an episode that it never saw."""
    real = shared("data/robot-learning/lerobot_v20_gr00t_picknplace")
    with compiling(quick=False):
        axis("train", "small", "--data", real, "--exclude=4", "--holdout=none", "--out", tmp_path, "--config.steps=250")
    report = json.loads(axis("eval", tmp_path, "--data", real, "--episodes=4", "--json").out)
    assert (report["episodes"], report["episodes_trained_on"], report["action_horizon"]) == ("4", "", 10)
    assert report["relative_mae"]["copy state"] == pytest.approx(0.78, abs=0.02)
    assert report["relative_mae"]["policy"] < 0.6
