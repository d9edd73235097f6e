"""What cleaning did to each recording, and the report on them all."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from axis_jax import configs

STAGES = ("raw", "smoothed", "final")
_MEASURES = ("rate", "acceleration", "jerk")


@configs.strict
@dataclass(frozen=True)
class Flaw:
    """Why a recording is rejected."""

    check: Literal["structural", "numerical", "physical", "task", "replay", "duplicate"]
    reason: str


@configs.strict
@dataclass(frozen=True)
class Outcome:
    """
    Attributes:
        stages: `refine.roughness` as recorded, after the whole window, and as written.
        replays: Whether each stage succeeded in physics, for those that were tried.
        smoothing: The most that it could take.
        deviation: The mean distance between the recorded path and the written one.
        removed: The share of its samples that were pauses.
    """

    task: str = ""
    id: str = ""
    flaw: Flaw | None = None
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    replays: dict[str, bool] = field(default_factory=dict)
    smoothing: str = ""
    deviation: float = 0
    removed: float = 0


def _mean(values: Iterable[float]) -> float | None:
    return float(np.mean(found)) if (found := list(values)) else None


def _figures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Each recording counts once. Motion is that of the kept ones, and replay success that of all the valid ones."""
    kept, figures = [outcome for outcome in outcomes if not outcome.flaw], dict[str, Any]()
    for stage in STAGES:
        figures[stage] = {name: _mean(one.stages[stage][name] for one in kept) for name in _MEASURES}
        figures[stage]["replay_success"] = _mean(one.replays[stage] for one in outcomes if stage in one.replays)
    for name in _MEASURES[1:]:
        before, after = figures["raw"][name], figures["final"][name]
        figures[f"{name}_reduction"] = 1 - after / before if before else None
    return {
        "recordings": len(outcomes),
        "kept": len(kept),
        **figures,
        "deviation": _mean(one.deviation for one in kept),
        "removed": _mean(one.removed for one in kept),
    }


def report(outcomes: dict[str, Outcome]) -> dict[str, Any]:
    """The paper's Table 1 over all recordings, which are keyed by where they came from, and its Table 7 by task."""
    tasks: dict[str, list[Outcome]] = {}
    for outcome in outcomes.values():
        tasks.setdefault(outcome.task, []).append(outcome)
    return _figures(list(outcomes.values())) | {
        "smoothing": dict(
            collections.Counter(one.smoothing for one in outcomes.values() if not one.flaw).most_common()
        ),
        "by_task": {task: _figures(own) for task, own in sorted(tasks.items()) if task},
        "rejections": [{"recording": name, **configs.dump(one.flaw)} for name, one in outcomes.items() if one.flaw],
    }
