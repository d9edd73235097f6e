"""What an earlier release wrote still opens. The samples come from synthetic data, and are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import CAMERAS, actions, losses, place_of

from axis_jax import configs, open_dataset
from axis_jax.data.attempts import read_attempt
from axis_jax.serving.recording import read_recording
from axis_jax.tabletop.suite import load_task
from axis_jax.tabletop.validation import find_flaw, task_of
from axis_jax.workflows.serve import load_checked

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["run_v1", "bundle_v1"])
def test_it_gives_the_recorded_actions(name):
    (exchange,) = read_recording(STORED / "recording_v1.msgpack")
    found = load_checked(STORED / name, {}).infer(exchange.observation, exchange.noise)["actions"]
    np.testing.assert_allclose(found, exchange.actions, atol=1e-3)


def test_a_dataset_opens():
    dataset = open_dataset(STORED / "dataset_v1")
    np.testing.assert_array_equal(dataset.episode(1).columns["action"], actions(1, 7))
    assert place_of(dataset.images(1, CAMERAS[0])[5]) == (1, 5, 0)
    assert (dataset.extra(1), dataset.robot["delta"]) == ({"task": "task 1", "split": "train"}, [1])


def test_a_snapshot_opens():
    (path,) = (STORED / "snapshots_v1").glob("100-*.json")
    np.testing.assert_array_equal(open_dataset(path).episode(0).columns["action"], actions(1, 7))


@pytest.mark.parametrize("later", [{}, {"kernels": False}], ids=["as stored", "with a field that is gone"])
def test_a_run_resumes(axis, data, tmp_path, later):
    run = shutil.copytree(STORED / "run_v1", tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    stored = configs.flatten(record["config"])
    record["config"]["execution"] |= later
    (run / "run.json").write_text(json.dumps(record))
    flags = [f"--config.{name}={value}" for name, value in stored.items() if value != []]
    assert (
        "Resuming from step 2" in axis("train", "debug", "--data", data, "--out", run, *flags, "--config.steps=3").err
    )
    assert list(losses(run)) == [1, 2, 3]


def test_a_task_and_an_attempt_at_it_open_and_check():
    attempt = read_attempt(STORED / "attempt_v1.attempt")
    assert task_of(attempt) == load_task(STORED / "task_v1.json")
    assert (task_of(attempt).instruction, attempt.header.source) == ("pick up the block", "scripted")
    assert find_flaw(attempt) is None
