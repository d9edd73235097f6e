"""Cleaning attempts. They are synthetic, and results are checked by stepping the physics here."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from axis_jax.cli.main import main
from axis_jax.data.attempts import find_attempts, read_attempt, write_attempt
from axis_jax.data.refine import Refinement, Timeline
from axis_jax.errors import AxisError
from axis_jax.tabletop import rollouts
from axis_jax.tabletop.cleaning import clean_attempts
from axis_jax.tabletop.ledgers import read_ledger
from axis_jax.tabletop.replay import env_for, verify
from axis_jax.tabletop.things import FIRST_OBJECT
from axis_jax.tabletop.validation import find_flaw
from axis_jax.workflows.clean import clean

pytestmark = pytest.mark.quick

WORLDS = 4


def read_all(folder):
    return [read_attempt(path) for path in find_attempts([folder])]


def contents(folder):
    return {path.name: path.read_bytes() for path in find_attempts([folder])}


def changed(attempt, name, where, value):
    part = "series" if name in attempt.series else "world"
    values = getattr(attempt, part)[name].copy()
    values[where] = value
    return replace(attempt, **{part: getattr(attempt, part) | {name: values}})


def renamed(attempt, name):
    return replace(attempt, header=replace(attempt.header, id=name))


def cut(attempt, rows):
    return replace(attempt, series={name: values[rows] for name, values in attempt.series.items()})


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    out = tmp_path_factory.mktemp("raw")
    assert main(["data", "generate", "pick-up-block", "--operator-like", f"--attempts={WORLDS}", f"--out={out}"]) == 0
    return out


@pytest.fixture(scope="module")
def cleaned(raw, tmp_path_factory):
    out, before = tmp_path_factory.mktemp("cleaned"), contents(raw)
    report = clean([raw], out, replay="all")
    assert contents(raw) == before
    return out, report


def test_operator_like_recordings_are_slow_uneven_and_shaky(raw, cleaned):
    for attempt in read_all(raw):
        gaps = np.diff(attempt.series["time"])
        assert attempt.header.source == "synthetic"
        assert 5 <= 1 / gaps.mean() <= 8
        assert gaps[:-1].std() > 0.01
    expected = {"rate": 6.5, "acceleration": 1.3539, "jerk": 11.5899, "replay_success": 1}
    assert cleaned[1]["raw"] == pytest.approx(expected, rel=0.2)


def test_the_results_are_smooth_and_their_actions_lead_to_their_states(cleaned):
    attempts, report = read_all(cleaned[0]), cleaned[1]
    jerks = [np.linalg.norm(np.diff(one.series["joints"][:, :7], 3, axis=0), axis=1).mean() * 20**3 for one in attempts]
    assert report["final"]["jerk"] == pytest.approx(np.mean(jerks), rel=1e-3)
    assert (report["kept"], report["acceleration_reduction"] > 0.65, report["jerk_reduction"] > 0.81) == (4, True, True)
    env, first = env_for(attempts[0], WORLDS), attempts[0].series
    np.testing.assert_array_equal(first["time"], np.arange(len(first["time"])) / 20)
    assert set(first["action"][:, -1]) == {0, 1}
    state = rollouts.start_of(env, attempts[:1] * WORLDS, rollouts.world_keys("test", "", 0, range(WORLDS)))
    for action, qpos in zip(first["action"], first["qpos"][1:], strict=False):
        state = env.step(state, np.tile(action, (WORLDS, 1)))
        np.testing.assert_allclose(state.physics.qpos[0], qpos, atol=1e-5)
    assert state.success[0]
    assert "smoothed by Savitzky-Golay 15/3" in attempts[0].header.history


def test_without_replay_the_states_are_interpolated(axis, raw, cleaned, tmp_path):
    report = json.loads(axis("data", "clean", raw, "--out", tmp_path, "--replay=none", "--json").out)
    assert report["final"]["replay_success"] is None
    for guessed, played in zip(read_all(tmp_path), read_all(cleaned[0]), strict=True):
        assert find_flaw(guessed) is None
        length = min(len(guessed.series["time"]), len(played.series["time"]))
        np.testing.assert_allclose(guessed.series["hand"][:length, :3], played.series["hand"][:length, :3], atol=0.015)


def test_it_smooths_less_where_smoothing_would_fail(raw, monkeypatch):
    smooth, attempts = Timeline.smooth, read_all(raw)[:2]

    def missing(line, values, window, order):
        spoil = 0.1 * (window > 5 and len(values) == len(attempts[0].series["time"]))
        return smooth(line, values, window, order) + spoil * (np.arange(values.shape[1]) == 2)

    monkeypatch.setattr(Timeline, "smooth", missing)
    results = clean_attempts(attempts, Refinement(), env_for(attempts[0], WORLDS))
    assert [outcome.smoothing for _, outcome in results] == ["window 5", "window 15"]


@pytest.mark.parametrize(
    ("spoil", "check", "words"),
    [
        (lambda a: replace(a, world={}), "structural", "it has no fixture"),
        (lambda a: replace(a, series=a.series | {"action": a.series["action"][1:]}), "structural", "action has shape"),
        (lambda a: replace(a, header=replace(a.header, task={})), "structural", "Its task"),
        (lambda a: cut(a, slice(0)), "structural", "0 samples"),
        (lambda a: changed(a, "qvel", (3, 2), np.nan), "numerical", "qvel has NaN"),
        (lambda a: changed(a, "time", 5, 0), "numerical", "does not advance at sample 5"),
        (lambda a: changed(a, "time", -1, 1e9), "numerical", "are missing"),
        (lambda a: changed(changed(a, "qpos", (7, 0), 2), "joints", (7, 0), 2), "physical", "joint 1 jumps"),
        (lambda a: changed(a, "qpos", (7, FIRST_OBJECT), 5), "physical", "object 1 jumps at sample 7"),
        (lambda a: changed(a, "pinned", 0, True), "physical", "left out"),
        (lambda a: cut(a, slice(20)), "task", "wrong at the end: raised"),
    ],
)
def test_each_check_names_its_reason(raw, spoil, check, words):
    flaw = find_flaw(spoil(read_all(raw)[0]))
    assert (flaw.check, words in flaw.reason) == (check, True), flaw


def test_one_attempt_is_verified_whatever_it_claims(raw):
    attempt = read_all(raw)[0]
    assert verify(replace(attempt, header=replace(attempt.header, success=False))) is None
    assert verify(changed(attempt, "action", (..., -1), 0)).check == "replay"


def test_bad_files_are_rejected_and_the_rest_kept(axis, raw, tmp_path):
    first, second, *_ = read_all(raw)
    folder = tmp_path / "in"
    write_attempt(folder / "a.attempt", first)
    write_attempt(folder / "b.attempt", renamed(second, first.header.id))
    write_attempt(folder / "c.attempt", renamed(changed(first, "action", (..., -1), 0), "never-grips"))
    (folder / "d.attempt").write_bytes((folder / "a.attempt").read_bytes()[:999])
    printed = axis("data", "clean", folder, "--out", tmp_path / "out").out
    for words in (
        "b.attempt (duplicate)",
        "c.attempt (replay)",
        "d.attempt (structural): it is damaged",
        "Kept 1 of 4",
    ):
        assert words in printed
    (kept,) = read_all(tmp_path / "out")
    np.testing.assert_array_equal(kept.series["qpos"][0], first.series["qpos"][0])


def test_shards_and_a_resumed_job_give_the_same(raw, tmp_path):
    for n, path in enumerate(find_attempts([raw])):
        (tmp_path / f"in/{n % 2}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / f"in/{n % 2}")
    places, out = [tmp_path / "in"], tmp_path / "parts"
    whole, half = clean(places, tmp_path / "whole", replay="none"), clean(places, out, replay="none", shard=(1, 2))
    assert (half["kept"], half["whole"]) == (2, False)
    lost, stays = find_attempts([out])
    written = stays.stat().st_mtime_ns
    lost.unlink()
    assert clean(places, out, replay="none") == whole
    shutil.rmtree(out / ".cleaning")
    assert clean(places, out, replay="none") == whole
    assert (contents(out), stays.stat().st_mtime_ns) == (contents(tmp_path / "whole"), written)
    with pytest.raises(AxisError, match=r"other settings \(window"):
        clean(places, out, Refinement(window=9), "none")
    with pytest.raises(AxisError, match="never written to"):
        clean(places, tmp_path / "in/out")


def test_a_stored_ledger_opens():
    ledger = read_ledger(Path(__file__).parents[1] / "stored/cleaning_v1.json")
    assert ledger.how == Refinement()
    assert [one.flaw.check if one.flaw else one.smoothing for one in ledger.outcomes.values()] == ["task", "window 15"]
