"""Algorithm 1 on a dataset that has no simulator: its joint streams are refined, and all else follows their timing."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax.data import refine
from axis_jax.data.clips import Clip
from axis_jax.data.episodes import Dataset, Episode
from axis_jax.data.outcomes import Flaw, Outcome
from axis_jax.data.refine import Refinement, Timeline, roughness
from axis_jax.data.robot import guess_state
from axis_jax.errors import AxisError, unknown_name

_SURVEYED = 200
_JUMP = 20
"""A step this many times the usual fast one is a glitch. A ratio suits radians and degrees alike."""


@dataclass(frozen=True)
class Streams:
    """Which columns hold joint positions. The arrays have an entry for each dimension of them all, joined in order.

    Attributes:
        measured: The dimensions that the report is about: the first column's, less grippers.
        retimed: False if an action is a velocity or a change, which would be wrong at any other timing.
    """

    columns: tuple[str, ...]
    grippers: np.ndarray
    measured: np.ndarray
    span: np.ndarray
    largest_step: np.ndarray
    retimed: bool


def _joined(episode: Episode, columns: Sequence[str]) -> np.ndarray:
    return np.concat([episode.columns[name] for name in columns], axis=1)


def _is_pose(column: str) -> bool:
    """A pause is when these are all still. Velocities and forces are too noisy to say."""
    return bool(re.search("state|action|pos", column)) and not re.search("vel|effort|torque|force|annotation", column)


def _grippers(dataset: Dataset, column: str, values: np.ndarray) -> np.ndarray:
    """By their names, or because they are nearly always at one end of their range or the other."""
    names = dataset.names.get(column) or [""] * values.shape[1]
    low, high = (abs(values - end) < 0.02 * np.ptp(values, axis=0) for end in (values.min(0), values.max(0)))
    two_valued = ((low | high).mean(0) > 0.9) & (np.minimum(low.mean(0), high.mean(0)) > 0.05)
    return two_valued | [bool(re.search("grip|finger", f"{column} {name}", re.IGNORECASE)) for name in names]


def find_streams(dataset: Dataset, chosen: Sequence[str] = ()) -> Streams:
    """By default the columns named for joints, or else the state, with the actions that track them."""
    numbers = list(dataset.lengths)
    episodes = [dataset.episode(number) for number in numbers[:: -(-len(numbers) // _SURVEYED)]]
    if not (episodes := [episode for episode in episodes if not _malformed(dataset, episode)]):
        raise AxisError(f"{dataset.path} has no usable episode: {_malformed(dataset, dataset.episode(numbers[0]))}")
    rows = {name: np.concat([episode.columns[name] for episode in episodes]) for name in dataset.columns}
    for name in chosen:
        if name not in rows:
            raise unknown_name("column", name, rows)
    actions = [name for name in rows if re.match("action", name)]
    named = [name for name in rows if "joint" in name and not re.search("vel|effort|torque|action", name)]
    state, clear = guess_state(rows)
    if not (columns := list(dict.fromkeys(chosen)) or named or list(state) * clear):
        raise AxisError(
            f"The joint positions of {dataset.path} are not obvious. Give --joints from: {', '.join(rows)}."
        )

    def tracks(action: np.ndarray, joints: np.ndarray) -> bool:
        return action.shape == joints.shape and bool(np.median(abs(action - joints)) < 0.5 * joints.std(0).mean())

    if not chosen:
        columns += [name for name in actions if any(tracks(rows[name], rows[own]) for own in columns)]
    others = [name for name in actions if name not in columns]
    relative = [name for name in others if not re.search("position|grip", name) or re.search("vel|delta", name)]
    columns += [name for name in rows if name not in columns and "grip" in name and "vel" not in name]
    grippers = np.concat([_grippers(dataset, name, rows[name]) for name in columns])
    widths = [dataset.columns[name] for name in columns]
    steps = np.concat([abs(np.diff(_joined(episode, columns), axis=0)) for episode in episodes]) * ~grippers
    usual = [np.quantile(own.max(1), 0.95) for own in np.split(steps, np.cumsum(widths)[:-1], axis=1)]
    span = np.ptp(np.concat([rows[name] for name in columns], axis=1), axis=0)
    largest = np.where(grippers | (np.repeat(usual, widths) == 0), np.inf, _JUMP * np.repeat(usual, widths))
    measured = ~grippers & (np.arange(len(grippers)) < widths[0])
    return Streams(tuple(columns), grippers, measured, np.where(span > 0, span, 1), largest, not relative)


def _malformed(dataset: Dataset, episode: Episode) -> Flaw | None:
    if len(episode.prompts) < refine.FEWEST_SAMPLES:
        return Flaw("structural", f"it has only {len(episode.prompts)} frames")
    for name, values in episode.columns.items():
        if values.shape != (expected := (len(episode.prompts), dataset.columns[name])):
            return Flaw("structural", f"'{name}' has shape {values.shape}, not {expected}")
        if not np.isfinite(values).all():
            return Flaw("numerical", f"'{name}' has NaN, infinite or missing values")
    return None


@dataclass(frozen=True)
class Refiner:
    dataset: Dataset
    streams: Streams
    how: Refinement
    fps: float

    @property
    def rate(self) -> float:
        return refine.RATE if self.streams.retimed else self.fps

    def refined(self, episode: Episode) -> tuple[np.ndarray, np.ndarray, Outcome]:
        """The streams at the new rate, and the recorded frame that is nearest to each of their rows."""
        streams, values = self.streams, _joined(episode, self.streams.columns)
        time, grippers = np.arange(len(values)) / self.fps, streams.grippers
        watched = _joined(episode, [*streams.columns, *filter(_is_pose, episode.columns)])
        line = Timeline.of(time, watched, (values / streams.span)[:, grippers], self.how.static * streams.retimed)
        smooth, ticks = (
            line.smooth(values, self.how.window, self.how.order),
            refine.ticks_over(line.clock[-1], self.rate),
        )
        nearest = line.held(ticks + 0.5 / self.fps)
        final = np.where(grippers, values[nearest], refine.cubic(ticks, line.even, smooth))
        stages = {"raw": (time, values), "smoothed": (line.even, smooth), "final": (ticks, final)}
        apart = (refine.linear(line.clock, ticks, final) - values[line.kept])[:, streams.measured]
        return (
            final.astype(np.float32),
            nearest,
            Outcome(
                episode.prompts[0],
                str(episode.index),
                stages={name: roughness(at, rows[:, streams.measured]) for name, (at, rows) in stages.items()},
                smoothing=f"window {self.how.window}" if self.how.window else "resampled only",
                deviation=float(np.linalg.norm(apart, axis=1).mean()),
                removed=1 - len(line.kept) / len(time),
            ),
        )

    def assess(self, number: int) -> tuple[Outcome, int]:
        """What becomes of an episode, and its new length."""
        episode = self.dataset.episode(number)
        if not (flaw := _malformed(self.dataset, episode)):
            jumps = abs(np.diff(_joined(episode, self.streams.columns), axis=0)) > self.streams.largest_step
            if not jumps.any():
                final, _, outcome = self.refined(episode)
                return outcome, len(final)
            names = [f"'{name}'[{n}]" for name in self.streams.columns for n in range(self.dataset.columns[name])]
            frame, dimension = np.argwhere(jumps)[0]
            flaw = Flaw("physical", f"{names[dimension]} jumps at frame {frame + 1}")
        return Outcome(next(iter(episode.prompts), ""), str(number), flaw), 0


class RefinedDataset(Dataset):
    """The episodes that have `lengths`, as cleaning leaves them."""

    def __init__(self, refiner: Refiner, lengths: dict[int, int]) -> None:
        self._refiner, self._source, self.lengths, self.fps = refiner, refiner.dataset, lengths, refiner.rate
        for name in ("path", "format", "cameras", "columns", "robot_type", "depth", "names", "robot", "notes"):
            setattr(self, name, getattr(self._source, name))
        self.reopen = functools.partial(RefinedDataset, refiner, lengths)
        self._refined = functools.lru_cache(1)(lambda number: refiner.refined(self._source.episode(number)))

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        (final, nearest, _), names = self._refined(episode), self._refiner.streams.columns
        streams = np.split(final, np.cumsum([self.columns[name] for name in names])[:-1], axis=1)
        recorded, refined = self._source.read(episode, columns), dict(zip(names, streams, strict=True))
        found = {name: refined.get(name, values[nearest]) for name, values in recorded.columns.items()}
        return Episode(episode, found, [recorded.prompts[frame] for frame in nearest])

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        clip, frames = self._source.locate(episode, camera)
        return clip, [frames[frame] for frame in self._refined(episode)[1]]

    def _following(self, episode: int, images: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """It decodes each frame once, where seeking would decode a repeated one again."""
        counts = np.bincount(self._refined(episode)[1])
        return (image for count, image in zip(counts, images, strict=False) for _ in range(count))

    def frames(self, episode: int, camera: str) -> Iterator[np.ndarray]:
        return self._following(episode, self._source.frames(episode, camera))

    def depths(self, episode: int, camera: str) -> Iterator[np.ndarray]:
        return self._following(episode, self._source.depths(episode, camera))

    def file_of(self, episode: int) -> Path:
        return self._source.file_of(episode)

    def extra(self, episode: int) -> dict[str, Any]:
        return self._source.extra(episode)
