"""Clips cut into the windows that the model reads: a history, padded at the start, and a future, masked at the end."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.model.config import NetworkConfig
from axis_jax.interaction.model.phrases import plain
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.motion.dataset import Clip
from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

_SIDED = re.compile(r"\b(left|right)|clockwise")


class Windows(NamedTuple):
    """In metres, in the world.

    Attributes:
        robot: `[window, history + horizon, 15, 3]`.
        partner: `[window, history + horizon, point, 3]`: a person's joints, or points on an object.
        text: `[window, width]`, the command's embedding.
        valid: `[window, horizon]`, false after the clip's end.
    """

    robot: Array
    partner: Array
    text: Array
    valid: Array


def divide(clips: Sequence[Clip], fold: int | None) -> dict[str, list[Clip]]:
    """The `train`, `val` and `test` clips. With a fold, clips that have none keep their own split."""
    parts: dict[str, list[Clip]] = {"train": [], "val": [], "test": []}
    for clip in clips:
        split = clip.split
        if fold is not None and clip.fold is not None:
            split = "test" if clip.fold == fold else split.replace("test", "train")
        parts[split] += [clip] * (len(clip) > 1)
    return parts


def partner_of(clip: Clip) -> str:
    if clip.person is None and clip.object_pose is None:
        raise AxisError(f"The clip {clip.name} has neither a partner nor an object, so there is nothing to answer.")
    return "object" if clip.person is None else "person"


def thinned(points: np.ndarray, count: int) -> np.ndarray:
    """`count` of the points `[..., point, 3]`, evenly spread over their order."""
    return points[..., np.arange(count) * points.shape[-2] // count, :]


def placement(robot: Array) -> Pose:
    """The frame on the floor under the pelvis of `robot [..., 15, 3]`, whose x axis is the way that it faces."""
    return Pose(
        robot[..., skeleton.PELVIS, :] * np.array([1, 1, 0], np.float32), frames.about(2, skeleton.heading(robot))
    )


class Footage:
    """Clips laid end to end. `moments` are the frames that have a next one, and `sided` clips' commands name a side."""

    def __init__(self, clips: Sequence[Clip], text: np.ndarray, network: NetworkConfig) -> None:
        """`text` has one embedding for each clip."""
        if len({partner_of(clip) for clip in clips}) > 1:
            raise AxisError("Some clips have a person and some an object. One model learns one of the two.")
        self.network, self.text, self.has_object = network, text, clips[0].person is None
        lengths = np.array([len(clip) for clip in clips])
        self.clip = np.repeat(np.arange(len(clips)), lengths)
        self.last = np.cumsum(lengths) - 1
        self.first = self.last - lengths + 1
        self.sided = np.array([bool(_SIDED.search(plain(clip.command))) for clip in clips])
        self.moments = np.delete(np.arange(lengths.sum()), self.last)
        self.robot = np.concat([clip.points for clip in clips], dtype=np.float32)
        each: list[Any] = [clip.object_pose if self.has_object else clip.person for clip in clips]
        self._partner = np.concat(each, dtype=np.float32)
        if self.has_object:
            self._clouds = np.stack([thinned(np.asarray(clip.object_points), network.cloud) for clip in clips])
            rotation = frames.from_quaternion(self._partner[:, 3:]).mT
            self._partner = np.concat([rotation, self._partner[:, None, :3]], axis=1)

    def speeds(self) -> np.ndarray:
        """`[15, 1]`: the RMS step of each of the robot's points along an axis, in metres a frame."""
        steps = self.robot[self.moments + 1] - self.robot[self.moments]
        return np.sqrt(np.mean(steps**2, axis=(0, 2), dtype=np.float64))[:, None].astype(np.float32)

    def windows(self, now: np.ndarray, tempo: np.ndarray | float = 1.0) -> Windows:
        """Those whose histories end at the frames `now`, with `tempo [window, 1]` recorded frames to each of theirs."""
        history, clip = self.network.history, self.clip[now]
        wanted = now[:, None] + tempo * np.arange(1 - history, self.network.horizon + 1)
        times = np.clip(wanted, self.first[clip, None], self.last[clip, None])
        before, after = np.floor(times).astype(int), np.ceil(times).astype(int)
        share = (times - before).astype(np.float32)[..., None, None]
        robot, partner = (x[before] + share * (x[after] - x[before]) for x in (self.robot, self._partner))
        if self.has_object:
            partner = self._clouds[clip, None] @ partner[:, :, :3] + partner[:, :, 3:]
        return Windows(robot, partner, self.text[clip], (wanted == times)[:, history:])
