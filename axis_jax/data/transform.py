"""A user's Python file, applied to a dataset before anything else sees it, statistics included.

The file defines either or both of:

    def episode(episode: Episode) -> Episode                      # columns and prompts; the length stays
    def image(camera: str, pixels: np.ndarray) -> np.ndarray      # uint8 RGB, at the recorded size
"""

import ast
import contextlib
import functools
import hashlib
import runpy
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax.data.clips import Clip
from axis_jax.data.episodes import Dataset, Episode
from axis_jax.data.images import as_rgb
from axis_jax.errors import AxisError
from axis_jax.storage import reading


@contextlib.contextmanager
def _running(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        raise AxisError(f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from error


class _ChangedClip(Clip):
    def __init__(self, clip: Clip, change: Callable[[np.ndarray], np.ndarray], name: str) -> None:
        super().__init__(clip.path, f"{clip.part} {name}")
        self._clip, self._change = clip, change

    def group(self, frame: int) -> range:
        return self._clip.group(frame)

    def decode(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return map(self._change, self._clip.decode(start, stop))


class TransformedDataset(Dataset):
    def __init__(self, dataset: Dataset, file: Path) -> None:
        with reading(file):
            code = file.read_bytes()
        with _running(file):
            self.digest = hashlib.sha256(ast.unparse(ast.parse(code)).encode()).hexdigest()  # comments may change
            functions = runpy.run_path(str(file))
        self._dataset, self._file = dataset, file
        self._episode, self._image = functions.get("episode"), functions.get("image")
        if not (self._episode or self._image):
            raise AxisError(f"{file} must define episode(episode), image(camera, pixels), or both.")
        self._clip = functools.cache(self._change_clip)
        self.path, self.format, self.fps, self.notes = dataset.path, dataset.format, dataset.fps, dataset.notes
        self.robot_type, self.lengths, self.cameras = dataset.robot_type, dataset.lengths, dataset.cameras
        self.depth, self.robot = dataset.depth, dataset.robot
        first = next(iter(self.lengths))
        self.columns = {name: values.shape[1] for name, values in self._changed(first).columns.items()}
        self.names = {} if self._episode else dataset.names
        self.cameras = {camera: self.images(first, camera, 0, 1).shape[1:3] for camera in dataset.cameras}

    def _changed(self, index: int) -> Episode:
        episode, length = self._dataset.episode(index), self.lengths[index]
        if not self._episode:
            return episode
        with _running(self._file):
            episode = self._episode(episode)
            if not isinstance(episode, Episode):
                raise TypeError(f"episode() must return an Episode, not {type(episode).__name__}")
            if {len(episode.prompts), *map(len, episode.columns.values())} != {length}:
                raise ValueError(f"episode {index} must keep its {length} rows in every column and in its prompts")
            columns = {name: np.asarray(v, np.float32).reshape(length, -1) for name, v in episode.columns.items()}
        return Episode(index, columns, [str(prompt) for prompt in episode.prompts])

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        changed = self._changed(episode)
        with reading(f"Episode {episode}, after {self._file},"):
            return Episode(episode, {name: changed.columns[name] for name in columns}, changed.prompts)

    def _change_clip(self, clip: Clip, camera: str) -> Clip:
        if not (image := self._image) or camera in self.depth:
            return clip

        def change(pixels: np.ndarray) -> np.ndarray:
            with _running(self._file):
                return as_rgb(image(camera, pixels.copy()), "what image() returns")

        return _ChangedClip(clip, change, f"{camera} {self.digest}")

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        clip, frames = self._dataset.locate(episode, camera)
        return self._clip(clip, camera), frames

    def extra(self, episode: int) -> dict[str, Any]:
        return self._dataset.extra(episode)

    def file_of(self, episode: int) -> Path:
        return self._dataset.file_of(episode)
