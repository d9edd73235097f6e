"""`axis demo`: the whole loop on two cores, from three sentences to an exported policy and a report on it."""

import itertools
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from axis_jax import registry, storage
from axis_jax.data.sources import DataSource
from axis_jax.serving.export import export
from axis_jax.tabletop import robustness, scoring
from axis_jax.tabletop.randomization import Randomization
from axis_jax.tabletop.task import Task
from axis_jax.tabletop.taskgen import new_task
from axis_jax.workflows import candidates, pictures
from axis_jax.workflows.clean import clean
from axis_jax.workflows.demo_folder import claim
from axis_jax.workflows.generate import generate
from axis_jax.workflows.render import RenderConfig, render
from axis_jax.workflows.simulate import simulate
from axis_jax.workflows.train import train

log = logging.getLogger(__name__)

OBJECTS = ("red tomato", "green pear", "blue ball")
TRAINING = {
    "model.vision.hues": 6,
    "model.vision.patch": 48,
    "model.vision.depth": 1,
    "freeze": "vision/patches/kernel",
    "pure_noise": 0.8,
    "flow_samples": 1,
    "flow_steps": 1,
    "augmentation.crop": 1,
    "augmentation.rotation": 0,
    "augmentation.jitter": 0,
    "micro_batch": 16,
    "save_every": 1000,
}
"""Changes to `small` that let it learn to look within minutes. docs/reference/demo.md gives the reasons."""
STARTS = Randomization(robot=4.5)
"""From one start, the hand's position soon tells where it is going, and a policy learns to read that and not look."""


@dataclass(frozen=True)
class Size:
    """Attempts and rollouts are of each of the three tasks."""

    attempts: int = 448
    steps: int = 7000
    rollouts: int = 34
    processes: int = 2
    conditions: Sequence[str] = ("clean", *robustness.CONTROLS, *robustness.AXES)
    seconds: float = 6


QUICK = Size(attempts=4, steps=10, rollouts=4, processes=1, conditions=("clean", "blind"), seconds=1)


def tasks() -> list[Task]:
    """The same three objects lie at random places, and the instruction says which to take."""
    others = {name: [other for other in OBJECTS if other != name] for name in OBJECTS}
    return [new_task(f"pick up the {name}", 1, scene="dining", bystanders=others[name])[0] for name in OBJECTS]


def demo(out: Path, size: Size) -> dict[str, Any]:
    """Returns the evaluation's report. Each stage resumes, so the same call carries on after a stop."""
    suite, run = tasks(), str(out / "run")
    protocol = scoring.Protocol(size.rollouts, seconds=size.seconds, shadows=False)
    claim(out, attempts=size.attempts, steps=size.steps)
    (out / "tasks").mkdir(parents=True, exist_ok=True)
    for task in suite:
        storage.write_json(out / "tasks" / f"{task.name}.json", task.record())
    looks = RenderConfig(
        size=registry.preset("small").model.vision.image_size, shadows=False, randomization=0, min_attempts=1
    )

    def picture() -> None:
        policy = candidates.local(registry.load_policy(run))
        firsts = [max(scoring.score(policy, task, "clean", protocol, suite), key=lambda r: r.success) for task in suite]
        pictures.animate(firsts, out / "demo.webp")

    stages: dict[str, Callable[[], Any]] = {
        "Recording scripted attempts": lambda: generate(suite, out / "attempts", size.attempts, randomization=STARTS),
        "Cleaning them": lambda: clean([out / "attempts"], out / "clean"),
        "Rendering a dataset": lambda: render([out / "clean"], out / "dataset", looks, size.processes),
        "Training": lambda: train("small", [DataSource(str(out / "dataset"))], run, TRAINING | {"steps": size.steps}),
        "Exporting": lambda: (out / "bundle").exists() or export(run, "bundle", out / "bundle", {}),
        "Filming the policy": picture,
        "Evaluating on unseen starts": lambda: simulate([run], suite, out / "report", protocol, size.conditions),
    }
    started = time.monotonic()
    for number, (name, stage) in zip(itertools.count(1), stages.items()):
        log.info(f"[{number}/{len(stages)}] {name} ({time.monotonic() - started:.0f} s so far)")
        report = stage()
    return report | {"seconds": time.monotonic() - started}
