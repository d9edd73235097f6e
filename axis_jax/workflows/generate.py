"""Scripted attempts at tasks, written as they are made, so that the same command resumes."""

import collections
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from axis_jax import configs
from axis_jax.data.attempts import SUFFIX, attempt_path, read_attempt, write_attempt
from axis_jax.data.jobs import Shard, run_pieces, stretch_of
from axis_jax.errors import AxisError
from axis_jax.tabletop import rollouts
from axis_jax.tabletop.env import TabletopEnv, batch_size
from axis_jax.tabletop.operators import record_operators
from axis_jax.tabletop.randomization import Randomization
from axis_jax.tabletop.task import Task


@dataclass(frozen=True)
class _Job:
    out: Path
    source: str
    seed: int
    randomization: Randomization
    engine: str | None
    worlds: int
    pieces: list[tuple[Task, range]]

    def paths(self, task: Task, numbers: Sequence[int]) -> list[Path]:
        """An attempt's name says all that chose its world, so jobs with other settings can share a folder."""
        varied = hashlib.sha256(repr(configs.dump(self.randomization)).encode()).hexdigest()[:6]
        prefix = f"{self.source}-{self.seed}" + f"-{varied}" * (self.randomization != Randomization())
        return [attempt_path(self.out, task.name, f"{prefix}-{number:06d}") for number in numbers]

    def __call__(self, piece: int) -> None:
        task, numbers = self.pieces[piece]
        env = TabletopEnv(
            task, self.worlds, "end_effector", self.randomization, self.engine, devices=jax.local_device_count()
        )
        paths, purpose = self.paths(task, numbers), "demonstration" if self.source == "scripted" else self.source
        start = env.reset(rollouts.world_keys(purpose, task.name, self.seed, np.resize(numbers, self.worlds).tolist()))
        if self.source == "scripted":
            made = rollouts.record(env, start, rollouts.expert(env, start), [path.stem for path in paths])
        else:
            made = record_operators(env, start, [path.stem for path in paths])
        for path, attempt in zip(paths, made, strict=True):
            if not path.exists():
                write_attempt(path, attempt)


def _refuse_other_task(folder: Path, task: Task) -> None:
    first = next(folder.glob(f"*{SUFFIX}"), None)
    if first and (changed := configs.differences(read_attempt(first).header.task, task.record())):
        raise AxisError(f"{folder} holds attempts at another task of that name ({next(iter(changed))} differs).")


def generate(
    tasks: Sequence[Task],
    out: Path,
    attempts: int,
    seed: int = 0,
    engine: str | None = None,
    processes: int = 1,
    shard: Shard = (0, 1),
    operator_like: bool = False,
    randomization: Randomization | None = None,
) -> dict[str, Any]:
    """Makes `attempts` attempts at each task, and reports on those that are there. Failures are kept, and marked."""
    if attempts < 1:
        raise AxisError(f"--attempts must be at least 1, not {attempts}.")
    for task in tasks:
        _refuse_other_task(out / task.name, task)
    own = range(len(tasks) * attempts)[stretch_of(shard, len(tasks) * attempts)]
    shares = [
        range(max(own.start - n * attempts, 0), min(own.stop - n * attempts, attempts)) for n in range(len(tasks))
    ]
    worlds, source = batch_size(max(*map(len, shares), 1)), "synthetic" if operator_like else "scripted"
    pieces = [
        (task, share[n : n + worlds])
        for task, share in zip(tasks, shares, strict=True)
        for n in range(0, len(share), worlds)
    ]
    job = _Job(out, source, seed, randomization or Randomization(), engine, worlds, pieces)
    todo = [number for number, piece in enumerate(pieces) if not all(map(Path.exists, job.paths(*piece)))]
    run_pieces(job, todo, processes, len(pieces) - len(todo))

    by_task, by_family = collections.defaultdict(list), collections.defaultdict(list)
    for task in tasks:
        for path in filter(Path.exists, job.paths(task, range(attempts))):
            by_task[task.name].append(read_attempt(path).header.success)
            by_family[task.family].append(by_task[task.name][-1])
    return {
        "attempts": sum(map(len, by_task.values())),
        "successes": sum(map(sum, by_task.values())),
        "source": source,
        "by_family": {name: float(np.mean(done)) for name, done in by_family.items()},
        "by_task": {name: float(np.mean(done)) for name, done in by_task.items()},
    }
