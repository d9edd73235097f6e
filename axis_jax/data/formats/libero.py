"""LIBERO's own HDF5 files, one per task, presented as the VLA datasets made from them present it."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from axis_jax.data.clips import Clip
from axis_jax.data.episodes import Dataset, Episode, Selection, file_fault, refuse_faults
from axis_jax.errors import AxisError
from axis_jax.storage import reading

_STATE = ("ee_states", "gripper_states")
_BLOCK_FRAMES = 64


class Demo(NamedTuple):
    path: Path
    name: str
    instruction: str
    upside_down: bool


def _find_demos(path: Path) -> list[Demo]:
    if fault := file_fault(path):
        raise AxisError(f"{path} {fault}.")
    with reading(path), h5py.File(path) as file:
        data = file["data"]
        if "problem_info" in data.attrs:
            instruction = "".join(json.loads(data.attrs["problem_info"])["language_instruction"]).strip('"')
        else:  # regenerated files keep it only in their name
            instruction = re.sub(r"^[A-Z_]+SCENE\d+_|_demo$", "", path.stem).replace("_", " ")
        upside_down = data.attrs.get("macros_image_convention", "opengl") != "opencv"
        names = sorted(data, key=lambda name: int(name.removeprefix("demo_")))
    return [Demo(path, f"data/{name}", instruction, upside_down) for name in names]


def _array(file: h5py.File, demo: Demo, name: str) -> h5py.h5d.DatasetID:
    """By h5py's low-level call, which takes a fraction of the time of `file[name]`."""
    return h5py.h5d.open(file.id, f"{demo.name}/{name if name == 'actions' else f'obs/{name}'}".encode())


def _shapes(file: h5py.File, demo: Demo) -> dict[str, tuple[Any, ...]]:
    with reading(f"{demo.name} in {demo.path}"):
        return {name: _array(file, demo, name).shape for name in (*file[f"{demo.name}/obs"], "actions")}


def _values(file: h5py.File, demo: Demo, name: str) -> np.ndarray:
    array = _array(file, demo, name)
    array.read(h5py.h5s.ALL, h5py.h5s.ALL, values := np.empty(array.shape, array.dtype))
    return values


class DemoClip(Clip):
    def __init__(self, demo: Demo, camera: str) -> None:
        super().__init__(demo.path, f"{demo.name} {camera}")
        self._demo, self._camera = demo, camera

    def decode(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start, stop, _BLOCK_FRAMES):
            with reading(self.path), h5py.File(self.path) as file:
                frames = file[f"{self._demo.name}/obs/{self._camera}"][first : min(first + _BLOCK_FRAMES, stop)]
            # A half turn from the simulator's order, as LIBERO policies are trained and evaluated.
            yield from np.ascontiguousarray(frames[:, :: -1 if self._demo.upside_down else 1, ::-1])


class LiberoDataset(Dataset):
    """Episodes are numbered through the files in name order. `state` is `ee_states` followed by `gripper_states`."""

    format, fps, robot_type = "LIBERO HDF5", 20.0, "panda"

    def __init__(self, path: Path, files: Sequence[Path], selection: Selection) -> None:
        self.path = path
        self._demos = [demo for file in files for demo in _find_demos(file)]
        self._clip = functools.cache(DemoClip)
        chosen = selection.of(range(len(self._demos)))
        self.lengths, faults = {}, {}
        for source, episodes in itertools.groupby(chosen, self.file_of):
            with reading(source), h5py.File(source) as file:
                for episode in episodes:
                    shapes = _shapes(file, demo := self._demos[episode])
                    self.lengths[episode] = shapes["actions"][0]
                    if {shape[:1] for shape in shapes.values()} != {shapes["actions"][:1]} or not self.lengths[episode]:
                        faults[episode] = f"{source.name} has no steps, or arrays of different lengths, in {demo.name}"
        refuse_faults(path, chosen, faults)
        self.cameras = {name: shape[1:3] for name, shape in shapes.items() if shape[3:] == (3,)}
        self.columns = {name: shape[1] for name, shape in shapes.items() if len(shape) == 2}
        if self.columns.keys() >= set(_STATE):
            self.columns["state"] = sum(self.columns[name] for name in _STATE)

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        demo, values = self._demos[episode], {}
        with reading(f"{demo.name} in {demo.path}"), h5py.File(demo.path) as file:
            for column in columns:
                names = _STATE if column == "state" else [column]
                parts = [_values(file, demo, name) for name in names]
                values[column] = np.concatenate(parts, axis=1, dtype=np.float32)
        return Episode(episode, values, [demo.instruction] * self.lengths[episode])

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        return self._clip(self._demos[episode], camera), range(self.lengths[episode])

    def file_of(self, episode: int) -> Path:
        return self._demos[episode].path
