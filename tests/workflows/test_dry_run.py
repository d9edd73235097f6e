import json
import re
import subprocess
import sys

import jax
import pytest
from builders import shared

from axis_jax import AxisError
from axis_jax.training.fit import Memory, device_gb
from axis_jax.workflows.bench_train import SHAPES, bench_recipe, synthetic_job
from axis_jax.workflows.fit import Fitter, Hardware

SMALL = ["--config.model.depth=1", "--config.freeze=vision/*", "--config.steps=3", "--holdout=none"]


def test_a_job_shrinks_to_fit_or_names_the_setting_in_its_way(axis, data, tmp_path):
    line = ["train", "debug", "--data", data, *SMALL, "--config.execution.recompute=nothing"]
    whole = json.loads(axis(*line, "--out", tmp_path / "whole", "--dry-run", "--json").out)
    assert (whole["micro_batch"], whole["mesh"]) == (8, {"data": 1, "fsdp": 1})
    assert list(tmp_path.iterdir()) == []
    tight = ["--out", tmp_path / "tight", f"--config.memory_gb={whole['memory_gb'] / 0.9 * 0.999}"]
    refusal = axis(*line, *tight, "--config.micro_batch=8", code=1).err
    assert "does not fit 1 x cpu" in refusal and "with the same result, without --config.micro_batch." in refusal
    assert "as 2 x 4 on each" in axis(*line, *tight).err
    assert json.loads((tmp_path / "tight/run.json").read_text())["config"]["micro_batch"] == 4


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_actions_too_wide_for_the_presets_weights_are_refused_before_a_download(axis, tmp_path, flags):
    wide = shared("data/robot-learning/lerobot_v20_gr00t_picknplace")
    assert "44 action values" in axis("train", "pi05", "--data", wide, "--out", tmp_path, *flags, code=1).err


def test_it_plans_for_cards_that_are_not_here(data, tmp_path):
    line = [sys.executable, "-m", "axis_jax", "train", "debug", f"--data={data}", f"--out={tmp_path}", *SMALL]
    line += ["--dry-run", "--card=h100", "--devices=8", "--per-host=4", "--config.model.action.width=512"]
    done = subprocess.run([*line, "--config.memory_gb=0.04"], capture_output=True, text=True)
    assert "8 x h100 on 2 host(s): data 2 x fsdp 4" in done.stdout, done.stderr
    assert "6 episodes" in done.stderr and "bfloat16" in done.stderr
    assert 0 < float(re.search(r"memory per device +(\S+) GB", done.stdout)[1]) <= 0.036


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--card=h100"], "go with --dry-run"),
        (["--dry-run", "--devices=8"], "that --card names"),
        (["--dry-run", "--card=h1000"], "Choose from: h100"),
        (["--dry-run", "--card=h100", "--devices=12"], "whole hosts of 8"),
    ],
)
def test_a_mistake_is_named(axis, data, tmp_path, words, message):
    assert message in axis("train", "debug", "--data", data, "--out", tmp_path, *words, code=1).err


@pytest.mark.parametrize(
    ("limit_gb", "advice"),
    [
        (50, r"--config.ema=none, which changes the result. Unchanged, it should fit about 2 of these"),
        (22, r"language.lora_rank=16 .* about 4 of these devices, with --config.fsdp=4"),
        (4, r"No setting makes it fit. Unchanged, it needs devices of 67.\d GB"),
    ],
)
def test_an_impossible_job_names_the_smallest_change(monkeypatch, limit_gb, advice):
    """The full model's real state, with 4 GB and the summed gradients standing in for the compiler's plan."""

    def memory(fitter, layout):
        return Memory(fitter.state_gb(layout.fsdp), 4 + device_gb(fitter.trainer(layout).abstract_state.params))

    monkeypatch.setattr(Fitter, "memory", memory)
    recipe = bench_recipe("pi05_libero", {"dtype": "bfloat16"}, SHAPES["libero"])
    fitter = Fitter(*synthetic_job(recipe, SHAPES["libero"], 1), Hardware("card", jax.devices(), 1, limit_gb))
    with pytest.raises(AxisError, match=advice):
        fitter.choose(())
