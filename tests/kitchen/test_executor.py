import json

import av
import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.kitchen import executor, filming, layout, trials

pytestmark = pytest.mark.quick


def test_scripts_clean_the_kitchen():
    last = []
    outcome = trials.attempt(executor.scripted, "validation", watch=lambda run: last.append(run.worlds))
    assert outcome.success and outcome.believed and all(line.endswith("done") for line in outcome.history)
    worlds = last[-1]
    offsets = (worlds.items.position - worlds.kitchens.sites.position[:, layout.BUCKET])[worlds.kitchens.present]
    assert (np.hypot(*offsets.T[:2]) < 0.18).all() and (offsets[:, 2] < layout.BUCKET_HEIGHT).all()
    assert abs(worlds.openings).max() < 0.02 and worlds.dust.mean() < 0.5


def test_it_recovers_from_a_drop_and_a_closed_door():
    outcome = trials.attempt(executor.scripted, "validation", mishaps=trials.MISHAPS)
    assert outcome.success and outcome.mishaps == ["door", "drop"]
    assert outcome.history[2:7] == [
        "place object_1: dropped it",
        "grasp object_1: done",
        "place object_1: done",
        "grasp cloth: found it closed",
        "open cupboard: done",
    ]


def test_the_true_state_is_the_judge():
    def boastful(worlds, skill, target):
        action, done = executor.scripted(worlds, skill, target)
        return (0 * action, np.ones(1)) if skill == "wipe" else (action, done)

    outcome = trials.attempt(boastful, "validation")
    assert outcome.believed and not outcome.success


def test_it_gives_up(monkeypatch):
    monkeypatch.setattr(executor, "MAX_SKILLS", 2)
    outcome = trials.attempt(lambda *_: (np.zeros((1, 4)), np.zeros(1)), "validation")
    assert not outcome.believed and outcome.history == ["open cupboard: failed"] * 2
    with pytest.raises(AxisError, match="no mishap 'flood'"):
        trials.attempt(executor.scripted, mishaps=["flood"])


def test_the_demo_writes_films_and_a_report(axis, tmp_path, monkeypatch):
    monkeypatch.setattr(filming, "_SIDE", 160)
    monkeypatch.setattr(filming, "_PANEL", 114)
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds something other" in axis("demo", "kitchen", "--out", tmp_path, code=1).err
    report = json.loads(axis("demo", "kitchen", "--out", tmp_path / "demo", "--quick", "--json").out)
    assert report == json.loads((tmp_path / "demo/report.json").read_text())
    for film in report["films"].values():
        with av.open(film["path"]) as video:
            pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
        assert len(pictures) == film["steps"] // 40 and (pictures[0] != pictures[-1]).mean() > 0.3
    assert report["scores"]["scripted"]["successes"] == 1
