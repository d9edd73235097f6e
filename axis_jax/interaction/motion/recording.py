"""What every reader gives: people and perhaps an object, in metres, z up, at `FPS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.motion.skeleton import ANKLE_HEIGHT, ANKLES, FPS, HIPS, JOINTS, NECK, PELVIS, SHOULDERS, unit

MEASURED = tuple(joint for joint in JOINTS if joint not in ("pelvis", "neck"))
"""The joints that are taken from a file. The other two lie between them."""

UP = {"y": np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]), "z": np.eye(3)}
"""Rotations that make an axis point up. A body that faces +z with y up comes to face +x."""
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Recording:
    """
    Attributes:
        people: `[person, frame, 15, 3]`, one or two.
        reactor: Who answers the other. If it is not known, the robot takes each part in turn.
        object_pose: `[frame, 7]`, and `object_points` `[1024, 3]`, as in a `Clip`.
    """

    name: str
    command: str
    people: np.ndarray
    split: str = "train"
    fold: int | None = None
    reactor: int | None = None
    object_pose: np.ndarray | None = None
    object_points: np.ndarray | None = None


@dataclass(frozen=True)
class Hints:
    """What files may not say. Each is the flag of the same name.

    Attributes:
        units: Metres in one of the file's.
        skip: Frames to drop from the start of each file.
        joint: A file's names for joints of the skeleton.
    """

    units: float | None = None
    up: str | None = None
    fps: float | None = None
    skip: int = 0
    body_model: Path | None = None
    objects: Path | None = None
    joint: Mapping[str, str] = field(default_factory=dict)


def to_skeleton(measured: np.ndarray) -> np.ndarray:
    """`[..., 15, 3]` from the `MEASURED` joints."""
    joints = np.empty((*measured.shape[:-2], len(JOINTS), 3))
    joints[..., [JOINTS.index(name) for name in MEASURED], :] = measured
    joints[..., PELVIS, :], joints[..., NECK, :] = joints[..., HIPS, :].mean(-2), joints[..., SHOULDERS, :].mean(-2)
    return joints


def resample(values: np.ndarray, fps: float, origin: object) -> np.ndarray:
    """Along the first axis, to `FPS`. Each frame is the mean of its own tenth of a second, so none knows of the next.

    Only capture that is slower than `FPS` is interpolated, which does look ahead.
    """
    if not 1 <= fps <= 2000:
        raise AxisError(f"{origin} would have {fps:g} frames a second. Give the right rate with --fps.")
    if not len(values):
        raise AxisError(f"{origin} has no frames.")
    if (bad := np.argwhere(~(abs(values) < 1e9))).size:
        raise AxisError(f"{origin} has a value that is not a usable number, at frame {bad[0, 0]}.")
    stride, shape = fps / FPS, (-1, *[1] * (values.ndim - 1))
    if stride < 1 - _SLACK:
        at = np.minimum(np.arange(int((len(values) - 1) / stride + _SLACK) + 1) * stride, len(values) - 1)
        before, share = at.astype(int), (at % 1).reshape(shape)
        return (values[before] * (1 - share) + values[np.ceil(at).astype(int)] * share).astype(np.float32)
    # A header's rounded rate, such as 120.00005, must not move a frame's edge.
    stride = round(stride) if abs(stride - round(stride)) < _SLACK else stride
    edges = np.ceil(np.arange(max(int(len(values) / stride), 1) + 1) * stride).astype(int).clip(max=len(values))
    counts, times = np.diff(edges), (edges[:-1] + edges[1:] - 1) / 2
    means = np.add.reduceat(values[: edges[-1]], edges[:-1], dtype=float) / counts.reshape(shape)
    # At a rate such as 24 the means are unevenly spaced in time, so each is moved along the step that led to it.
    early = times[0] + np.arange(1, len(times)) * stride - times[1:]
    means[1:] += (early / np.diff(times)).reshape(shape) * np.diff(means, axis=0)
    return means.astype(np.float32)


def resample_poses(position: np.ndarray, quaternion: np.ndarray, fps: float, origin: object) -> np.ndarray:
    """`[frame, 7]`. Quaternions are first given signs that do not jump."""
    signs = np.cumprod(np.append(1, np.where((quaternion[1:] * quaternion[:-1]).sum(-1) < 0, -1, 1)))
    poses = resample(np.c_[position, quaternion * signs[:, None]], fps, origin)
    return np.c_[poses[:, :3], unit(poses[:, 3:])]


def standing_height(joints: np.ndarray) -> float:
    """Of the lower ankle of `[frame, 15, 3]`, when it is on the ground."""
    return float(np.percentile(joints[:, ANKLES, 2].min(-1), 25))


def on_floor(joints: np.ndarray) -> np.ndarray:
    return joints - np.array([0, 0, standing_height(joints) - ANKLE_HEIGHT], np.float32)


def together(people: list[np.ndarray], origin: object) -> np.ndarray:
    if len({len(person) for person in people}) > 1:
        seconds = " and ".join(f"{len(person) / FPS:g} s" for person in people)
        raise AxisError(f"The two people of {origin} last {seconds}, so they were not recorded together.")
    return np.stack(people)
