"""Interactions in which a robot has one part, as they are trained on and stored."""

import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field, NonNegativeInt, PositiveInt

from axis_jax import configs
from axis_jax.errors import AxisError, unknown_name
from axis_jax.interaction.motion.skeleton import FPS, JOINTS
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.sim import frames
from axis_jax.storage import fetch, read_versioned, reading, write_versioned

RECORD, ARRAYS = "interactions.json", "arrays.safetensors"
FORMAT, VERSION = "axis-interactions", 1
SPLITS = ("train", "val", "test")
OBJECT_POINTS = 1024
_LABELS = ("name", "command", "split", "fold")
_BY_FRAME = ("qpos", "points", "person", "object_pose")


@configs.strict
@dataclass(frozen=True)
class _Entry:
    """A clip in the record, where a user may change its name, command, split or fold."""

    name: str
    command: Annotated[str, Field(pattern=r"\S")]
    split: Literal["train", "val", "test"]
    fold: PositiveInt | None
    frames: PositiveInt
    arrays: tuple[Literal["qpos", "points", "person", "object_pose"], ...]
    object: NonNegativeInt | None = None


def placed(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """An object's points `[n, 3]` at each pose `[frame, 7]`."""
    return pose[:, None, :3] + points @ frames.from_quaternion(pose[:, 3:]).mT


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames at `FPS`, in metres, z up.

    Attributes:
        qpos: `[frame, nq]`, the robot's poses, and `points` `[frame, 15, 3]` its key points in them.
        person: `[frame, 15, 3]`, the partner's joints.
        object_pose: `[frame, 7]`, a position and a quaternion `w, x, y, z`.
        object_points: `[1024, 3]` on the object's surface, in its own frame.
        fold: Of the source's cross-validation, if it has one.
    """

    name: str
    command: str
    split: str
    qpos: np.ndarray
    points: np.ndarray
    person: np.ndarray | None = None
    object_pose: np.ndarray | None = None
    object_points: np.ndarray | None = None
    fold: int | None = None

    def __len__(self) -> int:
        return len(self.qpos)

    def object_cloud(self) -> np.ndarray:
        """`[frame, 1024, 3]`, in the world."""
        if self.object_pose is None or self.object_points is None:
            raise AxisError(f"The clip {self.name} has no object.")
        return placed(self.object_points, self.object_pose)


@dataclass(frozen=True, eq=False)
class Interactions:
    robot: Robot
    source: str
    clips: tuple[Clip, ...]

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(sorted({clip.command for clip in self.clips}))

    def split(self, name: str) -> list[Clip]:
        if name not in SPLITS:
            raise unknown_name("split", name, SPLITS)
        return [clip for clip in self.clips if clip.split == name]

    def digest(self) -> str:
        record, arrays = _stored(self)
        digest = hashlib.sha256(json.dumps(record).encode())
        for array in arrays.values():
            digest.update(array.data)
        return digest.hexdigest()


def _stored(data: Interactions) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Each array holds the rows of the clips that have it, end to end. An object's points are kept once."""
    shapes: dict[bytes, int] = {}
    rows: dict[str, list[np.ndarray]] = {}
    entries = []
    for clip in data.clips:
        entry = {name: getattr(clip, name) for name in _LABELS}
        entry |= {"frames": len(clip), "arrays": [name for name in _BY_FRAME if getattr(clip, name) is not None]}
        for name in entry["arrays"]:
            rows.setdefault(name, []).append(getattr(clip, name))
        if clip.object_points is not None:
            if (key := clip.object_points.tobytes()) not in shapes:
                rows.setdefault("object_points", []).append(clip.object_points[None])
            entry["object"] = shapes.setdefault(key, len(shapes))
        entries.append(entry)
    record = {"source": data.source, "fps": FPS, "joints": JOINTS, "robot": data.robot.record(), "clips": entries}
    return record, {name: np.ascontiguousarray(np.concat(parts), np.float32) for name, parts in rows.items()}


def check_unused(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    if "://" in str(path):
        raise AxisError(f"{path} is not a local folder. Write the dataset locally, then copy it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AxisError(f"{path} already exists. Choose a new folder.")
    return folder.resolve()


def write(path: str | os.PathLike[str], data: Interactions) -> None:
    """Into a new folder, which appears whole or not at all."""
    folder, (record, arrays) = check_unused(path), _stored(data)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (whole := Path(scratch, "dataset")).mkdir()
        (whole / ARRAYS).write_bytes(safetensors.numpy.save(arrays))
        write_versioned(whole / RECORD, FORMAT, VERSION, record)
        whole.replace(folder)


def read(path: str | os.PathLike[str]) -> Interactions:
    folder = fetch(path, "dataset")
    if not (folder / RECORD).is_file():
        raise AxisError(f"{path} has no {RECORD}. Make a dataset with `axis data retarget` or `axis data gestures`.")
    record = read_versioned(folder / RECORD, FORMAT, VERSION)
    with reading(folder):
        try:
            arrays = safetensors.numpy.load_file(folder / ARRAYS)
        except safetensors.SafetensorError as error:
            raise AxisError(f"{folder / ARRAYS} cannot be read: {error}") from None
        robot, clips, used = Robot.from_record(record["robot"]), [], dict.fromkeys(_BY_FRAME, 0)
        objects = dict(enumerate(arrays.get("object_points", ())))
        if (record["fps"], record["joints"]) != (FPS, list(JOINTS)):
            raise AxisError(f"{folder / RECORD} must have an fps of {FPS}, and the joints {', '.join(JOINTS)}.")
        for entry in configs.parse(list[_Entry], record["clips"], f"The clips of {folder / RECORD}"):
            parts = {name: getattr(entry, name) for name in _LABELS}
            for name in entry.arrays:
                parts[name] = arrays[name][used[name] : used[name] + entry.frames]
                used[name] += entry.frames
            clips.append(Clip(**parts, object_points=None if entry.object is None else objects[entry.object]))
        for key, shape in zip(_BY_FRAME, [(robot.nq,), (len(JOINTS), 3), (len(JOINTS), 3), (7,)], strict=True):
            if key in arrays and (arrays[key].shape != (used[key], *shape) or not np.isfinite(arrays[key]).all()):
                raise AxisError(f"{folder} is damaged: its {key} is not finite, or not the size that {RECORD} gives.")
        return Interactions(robot, record["source"], tuple(clips))
