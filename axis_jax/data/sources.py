"""What a user says about each dataset, and the checked, split data that follows from it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs
from axis_jax.data.episodes import Dataset, Selection
from axis_jax.data.formats.detect import open_any
from axis_jax.data.normalization import Embodiment, Normalization, Scaling
from axis_jax.data.ranges import format_ranges, pick
from axis_jax.data.robot import RobotChoice, choose_robot
from axis_jax.data.statistics import Statistics, compute_statistics
from axis_jax.data.table import Table
from axis_jax.data.transform import TransformedDataset
from axis_jax.errors import AxisError
from axis_jax.storage import canonical

log = logging.getLogger(__name__)

FEWEST_TO_VALIDATE = 5
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 50


@dataclass(frozen=True)
class DataSource:
    """One `--data` with its options. Episodes and dimensions are ranges such as `0:50,60`.

    Attributes:
        holdout: Episodes for validation, or `none`. The default is 5% of them, evenly spaced and ending on the last.
        delta: Action dimensions to learn relative to the state, or `none`. It replaces the robot spec's.
        weight: Its share of the samples, relative to the other datasets'. The default is its number of frames.
        preset_robot: Stands in if there is no `robot`, and the dataset carries no spec.
    """

    path: str
    episodes: str | None = None
    exclude: str | None = None
    holdout: str | None = None
    robot: RobotChoice | None = None
    prompt: str | None = None
    delta: str | None = None
    transform: str | None = None
    weight: float | None = None
    preset_robot: str | None = None

    def open(self) -> Dataset:
        dataset = open_any(self.path, Selection(self.episodes, self.exclude))
        dataset = TransformedDataset(dataset, Path(self.transform)) if self.transform else dataset
        dataset.reopen = self.open
        return dataset

    def table(self, dataset: Dataset) -> Table:
        robot = choose_robot(dataset, self.robot or dataset.robot or self.preset_robot)
        if self.delta is not None:
            dimensions = range(sum(dataset.columns[name] for name in robot.action))
            chosen = [] if self.delta == "none" else pick(dimensions, self.delta, "action dimension")
            robot = replace(robot, delta=tuple(chosen))
        return Table(dataset, robot, self.prompt)


@dataclass(frozen=True)
class Part:
    """One dataset of a mixture, split by whole episodes."""

    source: DataSource
    table: Table
    train: list[int]
    holdout: list[int]
    weight: float

    @property
    def robot_key(self) -> tuple[object, ...]:
        """Equal for datasets that can share statistics."""
        table = self.table
        return table.robot.to_json(), table.state_dim, table.action_dim, table.dataset.robot_type

    def record(self) -> dict[str, Any]:
        """What a run stores, to know this data again. Only `path` may differ when it resumes."""
        return {
            "path": canonical(self.source.path),
            "content": self.table.fingerprint,
            "train": format_ranges(self.train),
            "holdout": format_ranges(self.holdout),
            "robot": configs.dump(self.table.robot),
            "prompt": self.source.prompt,
            "transform": getattr(self.table.dataset, "digest", None),
            "weight": self.weight,
        }


def default_holdout(episodes: Sequence[int]) -> list[int]:
    if len(episodes) < FEWEST_TO_VALIDATE:
        return []
    count = min(math.ceil(HELD_OUT_SHARE * len(episodes)), MOST_HELD_OUT)
    return [episodes[(i + 1) * len(episodes) // count - 1] for i in range(count)]


def open_part(source: DataSource) -> Part:
    """Opens, checks and splits a dataset, and says what it found."""
    if source.weight is not None and not 0 < source.weight < math.inf:
        raise AxisError(f"--weight must be a positive number, not {source.weight}.")
    dataset = source.open()
    table, episodes = source.table(dataset), list(dataset.lengths)
    if source.holdout is None:
        holdout = default_holdout(episodes)
    else:
        holdout = [] if source.holdout == "none" else pick(episodes, source.holdout, "episode")
    train = sorted(set(episodes) - set(holdout))
    if not train:
        raise AxisError(f"--holdout {source.holdout} leaves no episode of {source.path} to train on.")

    log.info(
        f"Data: {source.path} ({dataset.format}), {len(episodes):,} episodes, {len(dataset):,} frames, "
        f"state {table.state_dim}, action {table.action_dim}.\nRobot: {table.robot.to_json()}"
    )
    for note in dataset.notes:
        log.info(note)
    if "" in table.prompts:
        log.info(f"{'Some frames have' if len(table.prompts) > 1 else 'It has'} no instruction; --prompt sets one.")
    if holdout:
        log.info(f"Held out for validation: episode {format_ranges(holdout)}.")
    elif source.holdout is None:
        log.info(f"Validation is skipped: there are fewer than {FEWEST_TO_VALIDATE} episodes. --holdout names some.")
    return Part(source, table, train, holdout, source.weight or sum(dataset.lengths[episode] for episode in train))


def group_by_robot(parts: Sequence[Part]) -> dict[str, list[Part]]:
    """The parts of each robot, named after the first one's folder."""
    groups: dict[tuple[object, ...], list[Part]] = {}
    for part in parts:
        groups.setdefault(part.robot_key, []).append(part)
    names = [Path(canonical(group[0].source.path)).name for group in groups.values()]
    unique = [name if names.count(name) == 1 else f"{name}-{index}" for index, name in enumerate(names)]
    return dict(zip(unique, groups.values(), strict=True))


def fit_embodiment(
    name: str,
    parts: Sequence[Part],
    horizon: int,
    normalization: Normalization,
    borrowed: tuple[Statistics, Statistics] | None = None,
) -> Embodiment:
    """Scalings from the parts' training episodes, or from `borrowed` statistics of the state and the actions."""
    table = parts[0].table
    statistics = borrowed or compute_statistics([(part.table, part.train) for part in parts], horizon)
    scalings = []
    for kind, values, width in zip(("state", "action"), statistics, (table.state_dim, table.action_dim), strict=True):
        scaling = Scaling.guarded(values, normalization)
        if len(scaling.low) < width:
            raise AxisError(f"--statistics has {len(scaling.low)} {kind} dimensions, and {name} has {width}.")
        widened = np.flatnonzero(np.not_equal(scaling.span, Scaling.exact(values, normalization).span)[:width])
        if len(widened):
            log.info(
                f"Nearly constant, so scaled by a wider range: {kind} dimension {format_ranges(widened.tolist())}."
            )
        scalings.append(scaling.resized(width))
    widths = tuple(table.dataset.columns[column] for column in table.robot.state)
    return Embodiment(name, table.robot, scalings[0], scalings[1], *statistics, widths)
