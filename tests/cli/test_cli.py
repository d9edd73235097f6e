import json
import os
import subprocess
import sys

import pytest
from builders import CAMERAS, LENGTHS, shared, write_lerobot

from axis_jax import configs, registry
from axis_jax.vla.presets import PRESETS, Recipe

HELP_AND_INSPECT = """
import argparse, sys
from axis_jax.cli.main import build_parser, main

parsers = [build_parser()]
for parser in parsers:
    assert parser.format_help()
    parsers += [own for a in parser._actions if isinstance(a, argparse._SubParsersAction) for own in a.choices.values()]
assert len(parsers) > 30 and not {"numpy", "pydantic", "etils", "rich"} & set(sys.modules)
assert main(["data", "inspect", sys.argv[1]]) == 0 and "jax" not in sys.modules
"""


def test_no_help_imports_a_library_and_inspect_does_not_import_jax(data):
    subprocess.run([sys.executable, "-c", HELP_AND_INSPECT, data], check=True)


def test_training_from_a_dataset_imports_neither_the_simulator_nor_the_web_stack(data, tmp_path):
    script = "import sys; from axis_jax.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    line = ["train", "debug", "--data", data, "--out", tmp_path, "--config.steps=1"]
    imported = set(subprocess.check_output([sys.executable, "-c", script, *line], text=True).split())
    ours = {f"axis_jax.{name}" for name in ("sim", "tabletop", "kitchen", "interaction", "web", "serving")}
    assert "axis_jax.training.loop" in imported
    assert not imported & {*ours, "mujoco", "warp", "trimesh", "coacd", "fastapi", "starlette", "uvicorn", "websockets"}


@pytest.mark.parametrize("flag", ["--out", "--init", "--data"])
def test_an_unset_shell_variable_is_not_taken_for_a_path(axis, capsys, data, tmp_path, flag):
    with pytest.raises(SystemExit):
        axis("train", "debug", "--data", data, "--out", tmp_path, flag, "")
    assert f"{flag}: it is empty" in capsys.readouterr().err


def test_a_prompt_that_the_terminal_cannot_show_is_escaped(tmp_path):
    tasks = write_lerobot(tmp_path / "arm", "v2.1") / "meta/tasks.jsonl"
    tasks.write_text(tasks.read_text().replace("the cup", "Zoë's cup"), encoding="utf-8")
    line = [sys.executable, "-m", "axis_jax", "data", "inspect", tmp_path / "arm"]
    assert rb"Zo\xeb's cup" in subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_inspect_prints_one_json_object(axis, data):
    found = json.loads(axis("data", "inspect", data, "--episodes", "1:3", "--json").out)
    expected = {
        "episodes": 2,
        "frames": sum(LENGTHS[1:3]),
        "fps": 10,
        "cameras": list(CAMERAS),
        "state_dim": 3,
        "action_dim": 3,
    }
    assert found.items() >= expected.items()


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("lerobot_v20_gr00t_picknplace", [], (5, 2096, 20, 1, 44, 44)),
        ("lerobot_v21_g1_av1", ["--episodes=28:31"], (3, 776, 30, 1, 26, 26)),
        ("lerobot_v30_droid", [], (1, 722, 15, 1, None, None)),
        ("rlds_bridge_debug", [], (25, 250, None, 4, 7, 7)),
    ],
)
def test_inspect_on_real_sets(axis, name, flags, expected):
    found = json.loads(axis("data", "inspect", shared(f"data/robot-learning/{name}"), "--json", *flags).out)
    found["cameras"] = len(found["cameras"])
    assert tuple(found[key] for key in ("episodes", "frames", "fps", "cameras", "state_dim", "action_dim")) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pi5"], "Choose from: pi05, pi05_libero"),
        (["debug", "--config.learning_rate=1"], "Choose from: optimizer.learning_rate"),
        (["debug", "--config.steps", "many"], "steps: Input should be a valid integer"),
        (["debug", "--config.steps=0"], "steps: Input should be greater than 0"),
        (["debug", "--config.optimizer.learning_rate=nan"], "optimizer.learning_rate"),
        (["debug", "--config.model.state_input=text"], "'prompt', 'none' or 'continuous'"),
        (["debug", "--config.steps"], "needs a value"),
        (["debug", "--config.fsdp=3"], "fsdp=3 does not divide"),
        (["debug", "--episodes=1-3"], "not a list of indices"),
        (["debug", "--holdout=9"], "There is no episode 9. There are: 0:6"),
        (["debug", "--weight=1", "--weight=2"], "given 2 times for 1"),
        (["debug", "--init=/no/such/folder"], "/no/such/folder does not exist"),
    ],
)
def test_a_mistake_ends_in_a_short_message(axis, data, tmp_path, words, message):
    assert message in axis("train", "--data", data, "--out", tmp_path, *words, code=1).err.splitlines()[-1]


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_survives_being_stored(name):
    assert configs.parse(Recipe, json.loads(json.dumps(configs.dump(registry.preset(name)))), name) == PRESETS[name]


def test_bench_train_times_both_ways(axis):
    result = json.loads(axis("bench", "train", "--preset=debug", "--baseline", "--repeats=1", "--json").out)
    assert result["speedup"] == result["samples_per_s"] / result["baseline"]["samples_per_s"]
    assert result["samples_per_s"] == 8 / result["step_s"]


def test_bench_data_reads_a_synthetic_set_when_given_none(axis):
    result = json.loads(axis("bench", "data", "--preset=debug", "--baseline", "--repeats=2", "--json").out)
    assert (result["samples"], result["frames"]) == (16, 800)
    assert result["speedup"] == result["samples_per_s"] / result["baseline"]["samples_per_s"]


def test_bench_infer_times_the_process_the_socket_and_the_baseline(axis):
    result = json.loads(axis("bench", "infer", "--preset=debug", "--baseline", "--repeats=3", "--json").out)
    assert result["speedup"] == result["baseline"]["p50_ms"] / result["latency_ms"]
    assert 0 < result["socket"]["overhead_ms"] < result["socket"]["p50_ms"] <= result["socket"]["p99_ms"]
