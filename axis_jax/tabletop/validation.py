"""Algorithm 1's checks of an attempt, which need no physics: structural, numerical, physical, and of the task."""

import functools
import json

import numpy as np

from axis_jax.data.attempts import Attempt
from axis_jax.data.outcomes import Flaw
from axis_jax.data.refine import FEWEST_SAMPLES
from axis_jax.errors import AxisError
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import model, predicates, things
from axis_jax.tabletop.task import PREDICATES, SLOTS, THINGS, Task, parse_task

SERIES = {
    "time": (),
    "qpos": (things.NQ,),
    "qvel": (things.NV,),
    "joints": (8,),
    "hand": (7,),
    "action": (7,),
    "targets": (8,),
}
WORLD = {"fixture": (3,), "table_height": (), "pinned": (SLOTS,), "mass": (model.BODIES,), "friction": (model.BODIES,)}
LONGEST, MOST_SAMPLES = 1200, 120_000
"""In seconds, and in samples."""
_LONGEST_GAP, _SHORTEST_GAP = 2, 1e-4
_LARGEST = 1e4
_OBJECT_SPEED = 6
"""Metres a second: a little above that of a fall to the floor."""
_REACH = 2
_REMEMBERED = [list(PREDICATES).index(name) for name in predicates.REMEMBERED]


@functools.lru_cache(256)
def _parsed(text: str) -> tuple[Task, predicates.Check]:
    task = parse_task(json.loads(text), "Its task")
    return task, predicates.check_of(task)


def task_of(attempt: Attempt) -> Task:
    """Attempts at one task get the same object."""
    return _parsed(json.dumps(attempt.header.task))[0]


def _structural(attempt: Attempt) -> str | None:
    header, arrays = attempt.header, attempt.series | attempt.world
    if (header.robot, header.environment) != ("fr3", "tabletop"):
        return f"it is of {header.robot[:40]} in {header.environment[:40]}, not of fr3 in tabletop"
    if missing := [*(SERIES.keys() - attempt.series.keys()), *(WORLD.keys() - attempt.world.keys())]:
        return f"it has no {', '.join(sorted(missing))}"
    length = arrays["time"].size
    for name, shape in ({name: (length, *row) for name, row in SERIES.items()} | WORLD).items():
        if arrays[name].shape != shape:
            return f"{name} has shape {arrays[name].shape}, not {shape}"
        if arrays[name].dtype not in ((bool,) if name == "pinned" else (np.float32, np.float64)):
            return f"{name} holds {arrays[name].dtype}"
    if not FEWEST_SAMPLES <= length <= MOST_SAMPLES:
        return f"it has {length:,} samples, not {FEWEST_SAMPLES} to {MOST_SAMPLES:,}"
    try:
        task_of(attempt)
    except AxisError as error:
        return str(error)
    return None


def _numerical(attempt: Attempt) -> str | None:
    arrays = attempt.series | attempt.world
    for name in (*SERIES, *WORLD):
        if not np.isfinite(arrays[name]).all():
            return f"{name} has NaN or infinite values"
        if name != "time" and abs(arrays[name]).max() > _LARGEST:
            return f"{name} has values beyond {_LARGEST:g}"
    gaps = np.diff(arrays["time"])
    if gaps.min() < _SHORTEST_GAP:
        return f"time does not advance at sample {gaps.argmin() + 1}"
    if gaps.max() > _LONGEST_GAP:
        return f"{gaps.max():.3g} s are missing before sample {gaps.argmax() + 1}"
    if attempt.seconds > LONGEST:
        return f"it lasts {attempt.seconds:.0f} s, which is over the limit of {LONGEST}"
    if abs(frames.length(things.object_states(arrays["qpos"])[..., 3:]) - 1).max() > 0.01:
        return "an object's quaternion is not of unit length"
    if abs(arrays["joints"][:, : fr3.JOINTS] - arrays["qpos"][:, : fr3.JOINTS]).max() > 1e-3:
        return "joints and qpos disagree"
    return None


def _physical(attempt: Attempt) -> str | None:
    series, world, task = attempt.series, attempt.world, task_of(attempt)
    joints, (low, high) = series["qpos"][:, : fr3.JOINTS], fr3.chain().limits.T
    gaps = np.maximum(np.diff(series["time"]), 1 / model.RATE)[:, None]  # a timestamp may be a control step late
    moves = frames.length(np.diff(things.object_states(series["qpos"])[..., :3], axis=0))
    for what, excess in {
        "joint {} is out of its range": np.maximum(low - joints, joints - high) - 0.05,
        "joint {} jumps faster than it can move": abs(np.diff(joints, axis=0)) / gaps - 1.5 * fr3.SPEEDS,
        "object {} jumps": moves / gaps - _OBJECT_SPEED,
        "the action is far out of reach": frames.length(series["action"][:, None, :3]) - _REACH,
    }.items():
        if (excess > 0).any():
            sample, which = np.argwhere(excess > 0)[0]
            return f"{what.format(which + 1)} at sample {sample + len(joints) - len(excess)}"
    for name in ("mass", "friction"):
        if not 0.05 <= world[name].min() <= world[name].max() <= 20:
            return f"its {name} factors are not within 0.05 to 20"
    for (name, spec), item, pinned in zip(task.objects.items(), task.items, world["pinned"], strict=False):
        if pinned and spec.role != "clutter" and not item.painted:
            return f"{name} is left out of the physics"
    return None


def _remembers(check: predicates.Check) -> bool:
    return bool(np.isin(check.atoms[:, 0], _REMEMBERED).any())


def judge_series(
    check: predicates.Check,
    qpos: np.ndarray,
    qvel: np.ndarray,
    fixture: np.ndarray,
    closing: np.ndarray,
    memory: np.ndarray,
) -> predicates.Verdict:
    """Of each of one world's samples in turn. `memory` is from before the first."""
    moments = predicates.Moment(qpos, qvel, np.broadcast_to(fixture, (len(qpos), 3)), closing, memory)
    alone = predicates.judge(check, moments)
    memories = np.logical_or.accumulate(alone.memory)
    if _remembers(check) and (memories != alone.memory).any():
        return predicates.judge(check, moments._replace(memory=memories))
    return alone._replace(memory=memories)


def judge_ends(
    check: predicates.Check, qpos: np.ndarray, qvel: np.ndarray, fixture: np.ndarray, targets: np.ndarray, last: int = 1
) -> predicates.Verdict:
    """Of a whole run's first sample and its `last` few. The others are read only if the goal remembers."""
    ends, closing = np.r_[0, -last:0], np.pad(targets[: len(qpos) - 1, -1], (1, 0))
    rows, memory = slice(None) if _remembers(check) else ends, np.zeros((THINGS, len(_REMEMBERED)), bool)
    verdict = judge_series(check, qpos[rows], qvel[rows], fixture, closing[rows], memory)
    return predicates.Verdict(*(part[ends] for part in verdict))


def _task(attempt: Attempt) -> str | None:
    """Judges the recorded states, whatever the header claims."""
    (task, check), series = _parsed(json.dumps(attempt.header.task)), attempt.series
    verdict = judge_ends(check, series["qpos"], series["qvel"], attempt.world["fixture"], series["targets"])
    if verdict.success[0]:
        return "the goal holds before anything is done"
    return None if verdict.success[-1] else predicates.unmet(task, verdict.truth[-1])


def find_flaw(attempt: Attempt) -> Flaw | None:
    """The first check that it fails."""
    if reason := _structural(attempt):
        return Flaw("structural", reason)
    if reason := _numerical(attempt):
        return Flaw("numerical", reason)
    if reason := _physical(attempt):
        return Flaw("physical", reason)
    return Flaw("task", reason) if (reason := _task(attempt)) else None
