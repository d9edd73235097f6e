"""Synthetic inputs, each a folder that is made once: `inputs.py FOLDER kind-size ...`."""

import contextlib
import json
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path

import data_scale
import filelock
import numpy as np
import web_load
from compiling import compile_quickly
from interaction.motion import test_bvh
from policies import CAMERAS, request, sentence, serving
from web import harness

from axis_jax import storage
from axis_jax.cli.main import main
from axis_jax.data import synthetic
from axis_jax.data.attempts import write_attempt
from axis_jax.data.robot import SLOTS, RobotSpec
from axis_jax.data.store import Store
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode
from axis_jax.interaction import gestures
from axis_jax.interaction.kind import SHIPPED
from axis_jax.interaction.motion import skeleton
from axis_jax.policy.client import Client
from axis_jax.tabletop import suite
from axis_jax.web.scenes import Scene
from axis_jax.workflows.feedback.ledger import Entry, Ledger, Rating
from axis_jax.workflows.feedback.versions import Versions

DATASETS = {
    "usual": (10, 60, 2, (224, 224), 8),
    "long": (3, 2000, 2, (224, 224), 8),
    "cameras": (10, 60, 3, (480, 640), 8),
    "prompts": (10, 60, 2, (224, 224), 80),
}
"""Episodes, frames in each, cameras, their size, and words in a prompt."""
_COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1) "
_MADE_TASKS = """INSERT INTO tasks SELECT 'made-' || i, 'task ' || i, 'pick', 'kitchen', 5, 0, 1,
    json_set(?2, '$.name', 'made-' || i) FROM n"""
_ILL_RATED = """INSERT INTO interactions
    (id, participant, round, mode, command, version, style, source, began, legibility, satisfaction, ease, held_out)
    SELECT 'synthetic-' || i, 'person ' || (i / 20), 1 + i % 20, 'person', 'wave', 'person-1', '[]', 'drag',
    '2026-01-01T12:00:00+00:00', 1 + i % 3, 2, 3, 0 FROM n"""


def axis(*words: object) -> None:
    if main([str(word) for word in words]):
        raise RuntimeError(f"axis {words[0]} failed.")


def dataset(out: Path, size: str) -> None:
    count, frames, cameras, shape, words = DATASETS[size]
    robot = RobotSpec(dict(zip(SLOTS, CAMERAS[:cameras], strict=False)), ("observation.state",), ("action",))

    def produce(episode: int) -> Iterator[NewEpisode]:
        random = np.random.default_rng(episode)
        joints = np.sin(np.arange(frames + 1)[:, None] / 20 + random.uniform(0, 6, 7))
        films = {name: synthetic._panning(frames, shape, random) for name in CAMERAS[:cameras]}
        yield NewEpisode({"observation.state": joints[:-1], "action": joints[1:]}, sentence(words, episode), films)

    write_dataset(out, {"synthetic": size}, count, produce, 30, robot=robot)


def episodes(out: Path, size: str) -> None:
    data_scale.write(out, data_scale.Shape(int(size), 4))


def attempts(out: Path, size: str) -> None:
    axis("data", "generate", harness.TASK, "--attempts", size, "--out", out)


def run(out: Path, size: str) -> None:
    """Of `small`, barely trained."""
    data = needed("rendered-2" if size == "tabletop" else f"dataset-{size}")
    axis("train", "small", "--data", data, "--holdout=none", "--out", out, "--config.steps=2", "--config.batch_size=8")


def rendered(out: Path, size: str) -> None:
    axis("data", "render", needed(f"attempts-{size}"), "--size=64", "--min-attempts=1", "--out", out)


def recording(out: Path, size: str) -> None:
    with serving(needed("run-cameras"), f"--record={out}") as (_, url), Client(url) as client:
        for seed in range(int(size)):
            client.infer(request(200, 8, seed))


def tasks(out: Path, size: str) -> None:
    out.mkdir()
    for number, name in enumerate(list(suite.entries())[::10][: int(size)]):
        storage.write_json(out / f"{number}.json", suite.built_in(name).record())


def goal(out: Path, size: str) -> None:
    """Cups, five to a closed cupboard, that must go into a bucket."""
    cups, cupboards = (
        [f"{kind}.n.01_{n}" for n in range(int(size) // each)] for kind, each in (("cup", 1), ("cabinet", 5))
    )
    facts = [f"(inside {cup} {cupboards[n // 5]})" for n, cup in enumerate(cups)]
    facts += [f"(inroom {cupboard} kitchen)" for cupboard in cupboards]
    out.mkdir()
    (out / "goal.bddl").write_text(
        f"""(define (problem cups) (:domain omnigibson)
        (:objects {" ".join(cups)} - cup.n.01 {" ".join(cupboards)} - cabinet.n.01 bucket.n.01_1 - bucket.n.01)
        (:init {" ".join(facts)})
        (:goal (and (forall (?c - cup.n.01) (inside ?c bucket.n.01_1))
            (forall (?c - cabinet.n.01) (not (open ?c))))))"""
    )


def capture(out: Path, size: str) -> None:
    """Seconds of a person who sways every joint, at 120 frames a second."""
    values = 15 * np.sin(np.arange(120 * int(size))[:, None] / 60 + np.arange(48))
    values[:, 1] = 90
    offsets = 100 * skeleton.bones(skeleton.STANDING)[:, [1, 2, 0]]
    out.mkdir()
    text = test_bvh.text_of(test_bvh.NAMES, skeleton.PARENTS, offsets, ["ZXY"] * 15, values.round(4), 1 / 120)
    (out / "sway.bvh").write_text(text)


def clips(out: Path, size: str) -> None:
    axis("data", "gestures", "--count", size, "--out", out)


def responder(out: Path, size: str) -> None:
    shutil.copytree(SHIPPED["gestures"], out)


def upload(out: Path, size: str) -> None:
    """An attempt that many times slower than the expert's."""
    attempt = harness.scripted(Scene(suite.built_in(harness.TASK)), 0, int(size))
    write_attempt(out / "slow.attempt", harness.signed(attempt, id="0-slow"))


def store(out: Path, size: str) -> None:
    """Each unit of size is 50,000 attempts, 200 tasks and 5,000 ratings as rows, and 8 recorded interactions."""
    with contextlib.closing(Store(out)) as index:
        web_load.fill(index, 50_000 * int(size))
        index.rows(_COUNT + _MADE_TASKS, 200 * int(size), json.dumps(suite.built_in(harness.TASK).record()))
        index.rows(_COUNT + _ILL_RATED, 5_000 * int(size))
        ledger, version = Ledger(index), Versions(index).live("person")["name"]
        for clip in gestures.gestures(8 * int(size)).clips:
            entry = Entry("script", "person", clip.command, version, (0.0,) * 3)
            ledger.keep(entry, list(zip(clip.qpos, clip.qpos, clip.person, strict=True)), "joints", 0)
            ledger.rate(entry.id, Rating(5, 5, 5))


def needed(name: str) -> Path:
    return made(Path(sys.argv[1]), name)


def made(folder: Path, name: str) -> Path:
    with filelock.FileLock(folder / f"{name}.lock"):
        if not (folder / name).exists():
            print(f"Making {name}", file=sys.stderr)
            kind, _, size = name.partition("-")
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                globals()[kind](partial := Path(scratch, name), size)
                partial.rename(folder / name)
    return folder / name


if __name__ == "__main__":
    compile_quickly(True)
    for name in sys.argv[2:]:
        try:
            needed(name)
        except Exception:  # only the runs that need it fail
            traceback.print_exc()
