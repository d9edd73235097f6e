"""A dataset of episodes: the type through which every format reaches the rest of the stack."""

import abc
import bisect
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax.data.clips import Clip
from axis_jax.data.depth import DepthCoding
from axis_jax.data.ranges import format_ranges, pick, runs
from axis_jax.data.rows import RowFile
from axis_jax.errors import AxisError, some, unknown_name


@dataclass(frozen=True)
class Episode:
    """The numbers and text of one episode. Each column is float32 `[frame, width]`; there is a prompt per frame."""

    index: int
    columns: dict[str, np.ndarray]
    prompts: Sequence[str]


@dataclass(frozen=True)
class Selection:
    """Which episodes to read, as ranges such as `0:50,60`. Only those have to be present and whole."""

    episodes: str | None = None
    exclude: str | None = None

    def of(self, declared: Sequence[int]) -> list[int]:
        chosen = set(declared if self.episodes is None else pick(declared, self.episodes, "episode"))
        if self.exclude is not None:
            chosen -= set(pick(declared, self.exclude, "episode"))
        if not chosen:
            raise AxisError("No episode is left to read." if declared else "The dataset has no episodes.")
        return sorted(chosen)


class Dataset(abc.ABC):
    """Episodes, read in place. It is also a sequence of frames, and so a source that Grain can index.

    Attributes:
        lengths: Frames in each selected episode, by the episode's own number and in that order.
        cameras: Height and width of each camera that has files.
        columns: The width of each numeric column.
        fps: Frames per second, if the format stores it.
        depth: Those of the cameras that hold depth. `images` gives them as shades of grey, and `depths` in metres.
        names: The names of a column's dimensions, where they are stored.
        robot: The robot spec that the dataset carries, if any, as JSON values.
        notes: What a user should know about how the files were read.
    """

    path: Path
    format: str
    lengths: dict[int, int]
    cameras: dict[str, tuple[int, int]]
    columns: dict[str, int]
    fps: float | None = None
    robot_type: str | None = None
    depth: Mapping[str, DepthCoding] = {}
    names: Mapping[str, Sequence[str]] = {}
    robot: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    reopen: Callable[[], Dataset]

    def __reduce__(self) -> tuple[Callable[[], Dataset], tuple[()]]:
        """A worker process opens the files again."""
        return self.reopen, ()

    @abc.abstractmethod
    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        """Some of an episode's columns, and its prompts. No image is decoded."""

    @abc.abstractmethod
    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        """The clip that holds a camera's view of an episode, and each of the episode's frames in it."""

    @abc.abstractmethod
    def file_of(self, episode: int) -> Path:
        """The file that holds an episode's columns."""

    def extra(self, episode: int) -> dict[str, Any]:
        """What was stored about an episode when it was written here, such as its `task` and `split`."""
        return {}

    def episode(self, episode: int) -> Episode:
        """All of an episode's columns."""
        self._check(episode)
        return self.read(episode, list(self.columns))

    def images(self, episode: int, camera: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Some or all of an episode's frames at their recorded size: uint8 RGB `[frame, height, width, 3]`."""
        clip, frames = self._view(episode, camera)
        wanted = frames[start:stop]
        if not wanted:
            raise AxisError(f"Episode {episode} has {len(frames)} frames, and none from {start} up to {stop}.")
        first = min(wanted)
        decoded = list(clip.decode(first, max(wanted) + 1))
        return np.stack([decoded[frame - first] for frame in wanted])

    def frames(self, episode: int, camera: str) -> Iterator[np.ndarray]:
        """All of an episode's `images` in turn, without holding them in memory."""
        clip, frames = self._view(episode, camera)
        return (image for run in runs(frames) for image in clip.decode(run.start, run.stop))

    def depths(self, episode: int, camera: str) -> Iterator[np.ndarray]:
        """A depth camera's frames in turn, each float32 metres `[height, width]`."""
        if camera not in self.depth:
            raise unknown_name("depth camera", camera, self.depth)
        clip, frames = self._view(episode, camera)
        return map(self.depth[camera].metres.take, clip.decode_depth(frames[0], frames[-1] + 1))

    def _view(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        self._check(episode)
        if camera not in self.cameras:
            raise unknown_name("camera", camera, self.cameras)
        return self.locate(episode, camera)

    def _check(self, episode: int) -> None:
        if episode not in self.lengths:
            raise AxisError(f"There is no episode {episode}. There are: {format_ranges(self.lengths)}.")

    @functools.cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        return list(self.lengths), [0, *itertools.accumulate(self.lengths.values())]

    @functools.cached_property
    def _row_files(self) -> Callable[[int], RowFile]:
        """By process, as a forked worker must not write to its parent's."""
        width = sum(self.columns.values())
        return functools.cache(lambda process: RowFile(width))

    @functools.cached_property
    def _file_mates(self) -> dict[Path, list[int]]:
        mates: dict[Path, list[int]] = {}
        for episode in self.lengths:
            mates.setdefault(self.file_of(episode), []).append(episode)
        return mates

    def _keep(self, rows: RowFile, index: int) -> None:
        if index not in rows:
            episode = self.episode(index)
            if fault := self.width_fault(episode):
                raise AxisError(f"Episode {index} of {self.path} has {fault}.")
            rows.add(index, [episode.columns[name] for name in self.columns], episode.prompts)

    def width_fault(self, episode: Episode) -> str | None:
        for name, values in episode.columns.items():
            if values.shape[1] != self.columns.get(name):
                return f"{values.shape[1]} values in '{name}', where the first episode has {self.columns.get(name, 0)}"
        return None

    def __len__(self) -> int:
        return self._starts[1][-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One frame: its columns and cameras by name, with `prompt`, `episode` and `frame`."""
        episodes, starts = self._starts
        index = range(len(self))[index]
        position = bisect.bisect_right(starts, index) - 1
        episode, frame = episodes[position], index - starts[position]
        rows = self._row_files(os.getpid())
        if episode not in rows:
            self._keep(rows, episode)
            for other in self._file_mates[self.file_of(episode)]:  # a file is read whole, so they come cheap now
                with contextlib.suppress(AxisError):
                    self._keep(rows, other)
        (values,), (prompt,) = rows.read(episode, frame, 1)
        columns = zip(self.columns, np.split(values.copy(), np.cumsum(list(self.columns.values()))), strict=False)
        images = {camera: self.images(episode, camera, frame, frame + 1)[0] for camera in self.cameras}
        return {**dict(columns), **images, "prompt": rows.prompts[prompt], "episode": episode, "frame": frame}

    def __repr__(self) -> str:
        return f"<{self.format} dataset at {self.path}: {len(self.lengths):,} episodes, {len(self):,} frames>"


def file_fault(path: Path) -> str | None:
    """Why a data file cannot be what it should, as far as its first bytes tell."""
    if not path.is_file():
        return "is missing"
    with path.open("rb", buffering=0) as file:
        head = file.read(32)
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer (run `git lfs pull`)"
    return None if head else "is empty"


def refuse_faults(path: Path, chosen: Sequence[int], faults: Mapping[int, str]) -> None:
    """Stops if any chosen episode has a fault, naming the faults and the range that has none."""
    episodes_by_fault: dict[str, list[int]] = {}
    for episode in chosen:
        if episode in faults:
            episodes_by_fault.setdefault(faults[episode], []).append(episode)
    if not episodes_by_fault:
        return
    lines = [f"episode {format_ranges(episodes)}: {fault}" for fault, episodes in episodes_by_fault.items()]
    whole = [episode for episode in chosen if episode not in faults]
    advice = f"To use the rest, pass --episodes {format_ranges(whole)}" if whole else "None of them is whole."
    listing = some(lines, "\n  ")
    raise AxisError(
        f"{len(chosen) - len(whole):,} of {len(chosen):,} episodes of {path} cannot be used:\n  {listing}\n{advice}"
    )
