"""The loop on a problem with a known answer, with no robot in it."""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from builders import losses
from etils import epath
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_job import Counted

from axis_jax import AxisError
from axis_jax.mesh import make_mesh
from axis_jax.training import loop
from axis_jax.training.checkpoints import saved_steps, served_weights
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.method import Method, Objective
from axis_jax.training.step import Trainer, learning_rate

OPTIMIZER = OptimizerConfig(learning_rate=0.1, warmup_steps=3, decay_steps=12, weight_decay=0.05)
CONFIG = TrainConfig(steps=12, batch_size=8, optimizer=OPTIMIZER, ema=0.9, log_every=1, save_every=4)
START = {"line/slope": np.zeros(2, np.float32), "line/offset": np.float32([0.5])}


def squared_error(params, batch, keys=None):
    return (batch @ params["line/slope"] + params["line/offset"] - batch @ np.float32([3, -2])) ** 2, {}


class Points(Counted):
    def __init__(self, poisoned=None):
        self.poisoned = poisoned

    def next_batch(self, params):
        self.taken += 1
        scale = np.nan if self.taken == self.poisoned else 1
        return scale * np.random.default_rng(self.taken).standard_normal((8, 2), np.float32)


def train(out, source=None, evaluate=None, **changes):
    objective = Objective({name: weight.shape for name, weight in START.items()}, squared_error)
    trainer = Trainer(objective, replace(CONFIG, **changes), make_mesh())
    loop.train(Method(lambda: dict(START), source or Points(), evaluate), trainer, epath.Path(out))
    return served_weights(epath.Path(out)).read()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """An undisturbed run."""
    train(out := tmp_path_factory.mktemp("whole"))
    return out


@pytest.mark.parametrize("micro_batch", [10**12, 3])
def test_it_is_openpis_optimiser_and_average(tmp_path, micro_batch):
    schedule = optax.warmup_cosine_decay_schedule(0.1 / 4, 0.1, 3, 12, 0.01)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, 0.9, 0.95, 1e-8, weight_decay=0.05))
    params, average, state, points, expected = START, START, optimizer.init(START), Points(), []
    for _ in range(12):
        loss, gradients = jax.value_and_grad(lambda p: squared_error(p, points.next_batch(None))[0].mean())(params)
        updates, state = optimizer.update(gradients, state, params)
        params = optax.apply_updates(params, updates)
        average = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, average, params)
        expected.append(loss)
    served = train(tmp_path, micro_batch=micro_batch)
    np.testing.assert_allclose(list(losses(tmp_path).values()), expected, rtol=1e-5)
    np.testing.assert_allclose(served["line/slope"], average["line/slope"], rtol=1e-5)


def test_frozen_weights_stand_still_across_a_resume(tmp_path):
    train(tmp_path / "a", freeze=("*/offset",), steps=5, ema=None)
    assert train(tmp_path / "a", freeze=("*/offset",), ema=None).keys() == {"line/slope"}
    train(tmp_path / "b", freeze=("*/offset",), ema=None)
    assert losses(tmp_path / "a") == losses(tmp_path / "b")
    with pytest.raises(AxisError, match=r"'offset' matches no weight. They are: line/\*"):
        train(tmp_path / "c", freeze=("offset",))


def test_it_keeps_the_latest_the_best_and_every_nth(tmp_path):
    scores = iter([5, 4, 1, 3, 6, 7, 8, 2, 9, 9, 9, 9])
    for steps in (7, 12):
        train(tmp_path, evaluate=lambda params: {"val_loss": next(scores)}, steps=steps, save_every=1, keep_every=5)
    assert saved_steps(epath.Path(tmp_path)) == [3, 5, 10, 11, 12]
    assert served_weights(epath.Path(tmp_path), "best").path.parent.name == "3"


@pytest.mark.parametrize("poisoned", [7, 8])
def test_a_non_finite_loss_stops_it_with_the_last_checkpoint_intact(tmp_path, whole, poisoned):
    with pytest.raises(loop.NonFiniteError, match=f"not finite at step {poisoned}. The checkpoint at step 4 is intact"):
        train(tmp_path / "a", Points(poisoned))
    assert saved_steps(epath.Path(tmp_path / "a")) == [4]
    train(tmp_path / "a")
    assert losses(tmp_path / "a") == losses(whole)
    steps = [json.loads(line)["step"] for line in (tmp_path / "a/metrics.jsonl").read_text().splitlines()]
    assert steps == list(range(1, 13))


def test_weights_that_an_update_has_ruined_are_not_saved(tmp_path):
    with pytest.raises(loop.NonFiniteError, match="the weights are not finite at step 1"):
        train(tmp_path, optimizer=replace(OPTIMIZER, learning_rate=1e30), save_every=1)
    assert saved_steps(epath.Path(tmp_path)) == []


def test_tensorboard_reads_the_events(whole):
    events = EventAccumulator(str(whole / "tensorboard")).Reload()
    assert {event.step: event.value for event in events.Scalars("loss")} == losses(whole)
    assert (whole / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_a_log_survives_an_editor_and_a_bad_line_is_named(tmp_path, whole):
    file = shutil.copytree(whole, tmp_path / "run") / "metrics.jsonl"
    lines = file.read_text().splitlines()
    file.write_text("\r\n".join([*lines[:3], "# diverged here?", *lines[3:]]))
    with pytest.raises(AxisError, match=r"Line 4 of .*metrics\.jsonl is not a JSON object with a step"):
        train(file.parent, steps=13)
    file.write_text("\r\n".join([*lines[:3], " ", *lines[3:]]), encoding="utf-8-sig")
    train(file.parent, steps=13)
    assert file.read_text().splitlines()[:-1] == lines


def test_runs_of_any_length_share_a_program_if_their_rate_is_flat():
    schedules = [learning_rate(replace(OPTIMIZER, final_fraction=1, decay_steps=None), steps) for steps in (5, 500)]
    assert len({str(jax.make_jaxpr(schedule)(0)) for schedule in schedules}) == 1
    np.testing.assert_allclose(schedules[0](np.array([0, 3, 4, 1000])), [0.025, 0.1, 0.1, 0.1], rtol=1e-6)


def test_the_logs_say_how_well_it_runs_and_a_trace_covers_three_steps(tmp_path):
    train(tmp_path, profile=True)
    last = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])
    assert min(last[name] for name in ("samples_per_s", "mfu", "save_wait", "peak_memory_gb")) > 0
    assert max(last[name] for name in ("mfu", "data_wait", "save_wait")) < 1
    (trace,) = tmp_path.glob("profile/plugins/profile/*/perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    assert [int(event["args"]["step_num"]) for event in events if event.get("name") == "step"][:3] == [3, 4, 5]
    assert any(trace.parent.glob("*.xplane.pb"))


def test_wandb_gets_one_run_across_a_resume(tmp_path, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CONFIG_DIR": tmp_path}.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    monkeypatch.setenv("AXIS_CACHE", str(tmp_path))
    pytest.importorskip("wandb")
    for steps in (4, 12):
        train(tmp_path / "run", wandb="team/arms", steps=steps)
    files = list(tmp_path.glob("wandb/wandb/offline-run-*/*.wandb"))
    assert {file.stem for file in files} == {"run-" + (tmp_path / "run/wandb.id").read_text()}
    written = b"".join(file.read_bytes() for file in files)
    assert all(repr(losses(tmp_path / "run")[step]).encode() in written for step in (1, 12))


def test_a_stored_checkpoint_passes_its_checksum_and_resumes(tmp_path, whole):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored/checkpoint_v1", tmp_path / "a/checkpoints/4")
    assert "checksum_v1" in (stored / "_CHECKPOINT_METADATA").read_text()
    expected = served_weights(epath.Path(whole)).read()
    np.testing.assert_allclose(train(tmp_path / "a")["line/slope"], expected["line/slope"], rtol=1e-5)
    assert min(losses(tmp_path / "a")) == 5
