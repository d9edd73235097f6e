"""benchmarks/interfaces takes minutes, so this checks only that it still fits the commands and helpers that it uses."""

import argparse
import importlib
import re
import shlex
from pathlib import Path

import pytest

from axis_jax import open_dataset
from axis_jax.cli.flags import split_config_flags
from axis_jax.cli.main import build_parser

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def sweep(monkeypatch):
    """Imports one of its modules."""
    for folder in (BENCHMARKS, BENCHMARKS / "interfaces"):
        monkeypatch.syspath_prepend(folder)
    return importlib.import_module


def commands(parser):
    groups = [action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return [f"{name} {rest}".strip() for group in groups for name in group for rest in commands(group[name])] or [""]


def test_every_command_has_a_case_whose_lines_parse(sweep):
    cases, parser = sweep("cases").CASES, build_parser()
    rows = [row for case in cases for row in case.rows("usual")]
    assert not [name for name in commands(parser) if not any(re.match(rf"axis {name}\b", row) for row in rows)]
    for case in cases:
        for run in case.runs:
            program, *words = shlex.split(case.command(run).partition(" -- ")[0])
            if program == "axis" and words != ["--help"]:
                parser.parse_args(split_config_flags(words)[0])


def test_its_quick_inputs_are_made(sweep, axis, tmp_path):
    made = sweep("inputs").made
    assert len(open_dataset(made(tmp_path, "episodes-3")).lengths) == 3
    assert "Frames: 120" in (made(tmp_path, "capture-1") / "sway.bvh").read_text()
    assert "cup" in axis("plan", made(tmp_path, "goal-5") / "goal.bddl").out
    assert sweep("website").PAGES.keys() < sweep("cases").CASES[0].parts.keys()
