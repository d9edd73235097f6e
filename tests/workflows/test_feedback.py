"""Ratings, versions, and the test that a fine-tuned model must pass. tests/web/test_live.py trains one."""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pytest

from axis_jax.data.store import Store
from axis_jax.errors import AxisError
from axis_jax.interaction.kind import KIND
from axis_jax.interaction.live import sources
from axis_jax.interaction.live.session import Sample
from axis_jax.interaction.model.policy import Responder
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.training.kinds import read_model
from axis_jax.workflows.feedback import tuning
from axis_jax.workflows.feedback.ledger import Entry, Ledger, Rating
from axis_jax.workflows.feedback.versions import Versions

STORED = Path(__file__).parents[1] / "stored/store_v2"
ROBOT, PERSON = load_robot(), sources.Drag(place=(1, 0)).person()
STILL = np.tile(ROBOT.rest, (15, 1))


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "store")) as opened:
        yield opened


def record(store, scores=(5, 4, 3), participant="a", command="wave", falls=0):
    entry = Entry(participant, "person", command, "person-1", ())
    Ledger(store).keep(entry, [Sample(pose, pose, PERSON) for pose in STILL], "drag", falls)
    Ledger(store).rate(entry.id, Rating(*scores))
    return entry.id


@pytest.fixture(scope="module")
def motions():
    """A model that holds still and one that wanders, each with what it does."""
    tiny = read_model(KIND, STORED / "models/person-1")
    still, wandering = (replace(tiny, params=tiny.params | {"gain": gain * tiny.params["gain"]}) for gain in (0, 10))
    policy, points = Responder(wandering), [ROBOT.points(ROBOT.rest)]
    for _ in STILL[1:]:
        points.append(policy.infer({"robot": points, "person": [PERSON], "prompt": "wave"})["actions"][0])
    return {"still": (still, ROBOT.points(STILL)), "wandering": (wandering, np.array(points))}


def test_a_stored_store_opens(tmp_path, axis):
    folder = shutil.copytree(STORED, tmp_path / "store")
    (version,) = json.loads(axis("live", "versions", "--store", folder, "--json").out)["versions"]
    assert (version["name"], version["live"]) == ("person-1", True)
    with contextlib.closing(Store(folder)) as store:
        ((clip,),), (shown,) = Ledger(store).liked("person", False, 9), Ledger(store).summary()["latest"]
    assert (clip.command, clip.person.shape, shown["comment"]) == ("wave", (3, 15, 3), "a sample")
    assert "person-1" in axis("live", "restore", "person-9", "--store", folder, code=1).err
    assert "There are 1." in axis("live", "tune", "--store", folder, code=1).err
    assert "not a store" in axis("live", "tune", "--store", tmp_path / "typo", code=1).err
    assert "of the interaction kind" in axis("live", "add", STORED.parent / "bundle_v1", "--store", folder, code=1).err
    with filelock.FileLock(folder / ".tuning.lock"):
        assert "Another round" in axis("live", "tune", "--store", folder, code=1).err


def test_only_the_well_rated_are_learnt_from_and_some_never(store):
    ledger = Ledger(store)
    record(store, scores=(4, 4, 3)), record(store, falls=1)
    liked = [record(store, participant="b", command="bow" if n == 5 else "wave") for n in range(6)]
    taught, held = ([clip.name[:24] for (clip,) in ledger.liked("person", out, 9)] for out in (False, True))
    assert held == [liked[5], liked[1]] and taught == [liked[n] for n in (4, 3, 2, 0)]
    ledger.rate(liked[0], Rating(5, 4, 3))
    with pytest.raises(AxisError, match="already"):
        ledger.rate(liked[0], Rating(1, 1, 1))
    summary = ledger.summary()
    assert summary["by_version"][0]["legibility"] == (4 + 7 * 5) / 8
    rounds = [(row["participant"], row["round"], row["count"]) for row in summary["by_round"]]
    assert rounds == [("a", 1, 1), ("a", 2, 1), ("b", 1, 2), *[("b", n, 1) for n in (2, 3, 4, 5)]]


@pytest.mark.parametrize(
    ("old", "new", "liked", "objections"),
    [
        ("wandering", "still", "still", []),
        ("wandering", "still", "wandering", ["it is worse on the held-out interactions"]),
        ("still", "wandering", "wandering", ["it is worse on the original test set"]),
    ],
)
def test_a_model_goes_live_only_if_it_is_no_worse_on_both(store, motions, monkeypatch, old, new, liked, objections):
    clip = dataset.Clip("c", "wave", "test", STILL, ROBOT.points(STILL), np.tile(PERSON, (len(STILL), 1, 1)))
    dataset.write(data := store.folder.parent / "original", dataset.Interactions(ROBOT, "still", (clip,)))
    versions = Versions(store)
    versions.restore(versions.keep(motions[old][0], "a test", str(data), None))
    monkeypatch.setattr(Ledger, "liked", lambda *_: [[replace(clip, points=motions[liked][1])]])
    monkeypatch.setattr(tuning, "_trained", lambda *_: motions[new][0])
    report = tuning.tune(store, "person", tuning.TuneConfig())
    assert report["objections"] == objections
    assert [row["live"] for row in versions.listing()] == [bool(objections), not objections]
    for name, model in (("person-2", new), ("person-1", old)):
        versions.restore(name)
        live = read_model(KIND, versions.path(versions.live("person")["name"]))
        np.testing.assert_equal(live.params, motions[model][0].params)
