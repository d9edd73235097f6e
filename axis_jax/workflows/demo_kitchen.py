"""`axis demo kitchen`: a film of the activity with two mishaps, and its success rate in the test kitchens."""

import contextlib
import time
from pathlib import Path
from typing import Any

from axis_jax import storage
from axis_jax.data.writing.videos import Codec, VideoWriter
from axis_jax.kitchen import executor, filming, trials
from axis_jax.kitchen.learning.skill import load_skill
from axis_jax.kitchen.skills import SKILLS
from axis_jax.kitchen.worlds import RATE
from axis_jax.progress import Bar
from axis_jax.workflows.demo_folder import claim

TRIALS, SPEED = 30, 3
_PLAYABLE = Codec("libx264", "yuv420p", {"crf": "23", "preset": "veryfast", "threads": "1"})


def film(actor: executor.Actor, title: str, path: Path, every: int = 1) -> trials.Outcome:
    """The first test trial, however it ends, with a frame for `every` so many steps."""
    with contextlib.closing(VideoWriter(path, path.stem, RATE * SPEED, _PLAYABLE, None)) as video:

        def watch(run: executor.Executor) -> None:
            if run.steps % every == 0:
                video.add(filming.frame(run, title))

        outcome = trials.attempt(actor, mishaps=trials.MISHAPS, watch=watch)
        video.flush()
    return outcome


def _score(actor: executor.Actor, name: str, count: int, mishaps: tuple[str, ...]) -> dict[str, Any]:
    outcomes = []
    with Bar(0, count, name) as bar:
        for number in range(count):
            outcomes.append(trials.attempt(actor, "test", number, mishaps=mishaps))
            bar.update(number + 1, f"{name}: trial {number + 1} of {count}")
    successes = sum(outcome.success for outcome in outcomes)
    struck = sum(len(outcome.mishaps) for outcome in outcomes)
    return {
        "successes": successes,
        "trials": count,
        "mishaps": struck,
        "outcomes": [outcome._asdict() for outcome in outcomes],
    }


def demo(out: Path, quick: bool) -> dict[str, Any]:
    """Success is judged by the simulator's true state."""
    claim(out, system="kitchen")
    started, count = time.monotonic(), 1 if quick else TRIALS
    actors = {
        "learned": (executor.from_pixels({name: load_skill(name) for name in SKILLS}), "Learned skills, from pixels"),
        "scripted": (executor.scripted, "Scripted skills, true state"),
    }
    report: dict[str, Any] = {"films": {}, "scores": {}}
    lines = {}
    for name, (actor, title) in actors.items():
        path = out / f"{name}.mp4"
        outcome = film(actor, title, path, 40 if quick else 1)
        report["films"][name] = outcome._asdict() | {"path": str(path)}
        lines[f"Film, {name}"] = f"{path} ({'cleaned' if outcome.success else 'failed'})"
        for label, mishaps in ((name, ()), (f"{name}, with mishaps", trials.MISHAPS))[: 1 if quick else 2]:
            score = report["scores"][label] = _score(actor, label, count, mishaps)
            lines[label.capitalize()] = f"{score['successes']} of {count} trials in the simulated test kitchens"
    report["seconds"] = time.monotonic() - started
    storage.write_json(out / "report.json", report)
    return report | {"lines": lines | {"Report": out.joinpath("report.json").as_posix()}}
