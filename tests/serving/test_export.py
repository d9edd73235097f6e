import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from builders import observation, shared

import axis_jax
from axis_jax import AxisError
from axis_jax.serving.formats import bundle
from axis_jax.training.arrays import StoredArrays
from axis_jax.workflows.serve import load_checked

NOISE = np.random.default_rng(0).standard_normal((10, 3), np.float32)

CONSUMER = """
import json, sys, numpy as np, sentencepiece
folder, case = sys.argv[1], np.load(sys.argv[2])
scaling = json.load(open(f"{folder}/policy.json"))["policy"]["embodiments"][0]["actions"]
pieces = sentencepiece.SentencePieceProcessor(model_file=f"{folder}/tokenizer.model")
ids = pieces.encode(str(case["prompt"]).strip().replace("_", " "), add_bos=True) + pieces.encode("\\n")
images, count = np.stack([case["image"], case["wrist_image"]])[None], np.int32([len(ids)])
if sys.argv[3] == "onnx":
    import onnx, onnxruntime
    onnx.checker.check_model(f"{folder}/sampler.onnx")
    inputs = {"images": images, "tokens": np.int32([ids + [0] * (200 - len(ids))]), "token_count": count}
    (out,) = onnxruntime.InferenceSession(f"{folder}/sampler.onnx").run(None, inputs | {"noise": case["noise"][None]})
else:
    import jax, safetensors.numpy
    program = jax.export.deserialize(bytearray(open(f"{folder}/sampler.stablehlo", "rb").read()))
    weights = safetensors.numpy.load_file(f"{folder}/weights.safetensors")
    out = np.asarray(program.call(weights, images, np.int32([ids]), count, case["noise"][None]))
actions = (out[0, :, :7] + 1) / 2 * scaling["span"] + scaling["low"]
assert np.abs(actions - case["actions"]).max() < 1e-3 and "axis_jax" not in sys.modules
"""


@pytest.fixture(scope="module")
def prompted(tmp_path_factory, data):
    """A run with what an export has to fold in: LoRA, an average, deltas, mean/std and a widened dimension."""
    from axis_jax.cli.main import main

    out = tmp_path_factory.mktemp("runs") / "prompted"
    flags = ["model.state_input=prompt", "model.action.lora_rank=2", "normalization=mean_std", "save_every=5"]
    assert (
        main(["train", "debug", f"--data={data}", f"--out={out}", "--delta=0", *(f"--config.{f}" for f in flags)]) == 0
    )
    return out


def test_a_bundle_outlives_its_run(axis, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    expected = {step: axis_jax.load_policy(copy, step=step).infer(observation(), NOISE)["actions"] for step in (8, 12)}
    assert "largest difference in actions is 0\n" in axis("export", copy, "--step=8", "--out", tmp_path / "a").out
    shutil.rmtree(copy)
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert {file.name for file in moved.iterdir()} == {
        "bundle.json",
        "weights.safetensors",
        "tokenizer.model",
        "example.msgpack",
    }
    np.testing.assert_array_equal(load_checked(moved, {}).infer(observation(), NOISE)["actions"], expected[8])
    assert not np.allclose(expected[8], expected[12])
    assert load_checked(moved, {"flow_steps": 2, "dtype": "bfloat16"}).config.flow_steps == 2


@pytest.mark.parametrize("changed", ["weights", "statistics", "version"])
def test_a_changed_bundle_is_not_served(axis, run, tmp_path, changed):
    axis("export", run, "--out", tmp_path)
    record, weights = (
        json.loads((tmp_path / "bundle.json").read_text()),
        safetensors.numpy.load_file(tmp_path / "weights.safetensors"),
    )
    weights["action_out/bias"] += 0.1 * (changed == "weights")
    record["policy"]["embodiments"][0]["actions"]["low"][1] += 0.5 * (changed == "statistics")
    record["version"] += changed == "version"
    (tmp_path / "bundle.json").write_text(json.dumps(record))
    safetensors.numpy.save_file(weights, tmp_path / "weights.safetensors")
    with pytest.raises(AxisError, match="format version 2" if changed == "version" else "no longer gives its recorded"):
        load_checked(tmp_path, {})


def test_an_export_appears_whole_or_not_at_all(axis, run, tmp_path, monkeypatch):
    write = bundle.write

    def write_wrongly(job):
        job.params["action_out/bias"] = job.params["action_out/bias"] + 1
        write(job)
        assert not (tmp_path / "out").exists()

    monkeypatch.setattr(bundle, "write", write_wrongly)
    assert "so it was not kept" in axis("export", run, "--out", tmp_path / "out", code=1).err
    assert not list(tmp_path.iterdir())
    assert "already exists" in axis("export", run, "--out", run, code=1).err


@pytest.mark.parametrize(
    ("kind", "reason"), [("openpi", "no continuous state"), ("safetensors", "always writes the state")]
)
def test_a_model_that_a_format_cannot_express_is_refused(axis, run, tmp_path, kind, reason):
    assert reason in axis("export", run, "--format", kind, "--out", tmp_path / "out", code=1).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["openpi", "safetensors"])
def test_a_foreign_format_keeps_the_runs_actions(axis, prompted, tmp_path, kind):
    axis("export", prompted, "--format", kind, "--step=best", "--out", tmp_path)
    source = axis_jax.load_policy(prompted, step="best")
    given = {"action_horizon": 10, "state_in_prompt": True, "robot": source.embodiment.robot, "vision_heads": 2}
    request = source.prepare(observation(2, 3), NOISE)
    np.testing.assert_allclose(axis_jax.load_policy(tmp_path, **given).run([request]), source.run([request]), atol=1e-4)


def test_a_robots_name_cannot_lead_out_of_the_export(axis, prompted, tmp_path):
    record = json.loads((shutil.copytree(prompted, tmp_path / "run") / "run.json").read_text())
    record["policy"]["embodiments"][0]["name"] = "../../../arm"
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    axis("export", tmp_path / "run", "--format=openpi", "--out", tmp_path / "out")
    assert list(tmp_path.rglob("norm_stats.json")) == [tmp_path / "out/assets/arm/norm_stats.json"]


def test_openpis_own_checkpoint_comes_back_unchanged(axis, tmp_path):
    golden, file = shared("golden/stateless"), "assets/physical-intelligence/libero/norm_stats.json"
    axis("export", golden, "--preset=pi05_libero", "--format=openpi", "--out", tmp_path)
    np.testing.assert_equal(StoredArrays(tmp_path / "params").read(), StoredArrays(golden / "params").read())
    ours, theirs = (json.loads((folder / file).read_text())["norm_stats"] for folder in (tmp_path, golden))
    for part, name in itertools.product(theirs, theirs["state"]):
        np.testing.assert_allclose(ours[part][name], theirs[part][name], atol=1e-12)


@pytest.mark.parametrize("kind", ["stablehlo", "onnx"])
def test_a_graph_gives_openpis_actions_without_this_package(axis, tmp_path, kind):
    golden = shared("golden/stateless")
    axis("export", golden, "--preset=pi05_libero", "--format", kind, "--out", tmp_path)
    subprocess.run([sys.executable, "-c", CONSUMER, tmp_path, golden / "infer_0.npz", kind], check=True)


@pytest.mark.parametrize("kind", ["stablehlo", "onnx"])
def test_a_graph_can_take_continuous_state(axis, run, tmp_path, kind):
    assert (
        json.loads(axis("export", run, "--format", kind, "--out", tmp_path, "--json").out)["largest_difference"] < 1e-3
    )
    assert json.loads((tmp_path / "policy.json").read_text())["inputs"]["state"]["shape"] == [1, 3]
