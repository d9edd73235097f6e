"""Sources of motion. Each kind of frame is checked as it is parsed, and gives the person's joints or None."""

import base64
import functools
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.interaction import gestures
from axis_jax.interaction.lidar import estimator
from axis_jax.interaction.lidar.kind import KIND as LIDAR
from axis_jax.interaction.motion import skeleton, smpl
from axis_jax.interaction.motion.puppet import Puppet
from axis_jax.interaction.motion.recording import UP
from axis_jax.interaction.motion.skeleton import FPS, HEAD, JOINTS, PELVIS, STANDING
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.sim import frames

Number = Annotated[float, Field(ge=-1000, le=1000)]
Point = tuple[Number, Number, Number]
_LONGEST_BONE, _EYES = 1.0, 0.09


@strict
@dataclass(frozen=True, kw_only=True)
class Frame:
    """
    Attributes:
        time: When it was captured, in seconds on any steady clock of the sender's.
    """

    type: str
    time: float | None = None

    def person(self) -> np.ndarray | None:
        """`[15, 3]` in the robot's world: metres, z up, the floor at zero. None if nobody is there."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Joints(Frame):
    type: Literal["joints"] = "joints"
    joints: Annotated[list[Point], Field(min_length=len(JOINTS), max_length=len(JOINTS))]
    up: Literal["y", "z"] = "z"

    def person(self) -> np.ndarray:
        joints = np.array(self.joints) @ UP[self.up].T
        if (longest := frames.length(skeleton.bones(joints)).max()) > _LONGEST_BONE:
            raise AxisError(f"A bone is {longest:.1f} m long. Joints are in metres, in the order {', '.join(JOINTS)}.")
        return joints


@dataclass(frozen=True, kw_only=True)
class Smpl(Frame):
    """The rotation vectors of SMPL, SMPL-H or SMPL-X, on a body of average shape, and where its root joint is."""

    type: Literal["smpl"] = "smpl"
    pose: Annotated[list[Number], Field(min_length=66, max_length=165)]
    pelvis: Point
    up: Literal["y", "z"]

    def person(self) -> np.ndarray:
        return smpl.joints(np.array(self.pose), np.array(self.pelvis)) @ UP[self.up].T


def _reaching(puppet: Puppet, hands: tuple[Point | None, Point | None]) -> np.ndarray:
    for side, hand in enumerate(hands):
        if hand is not None:
            puppet.move_hand(side, np.array(hand), np.ones(1))
    return puppet.joints()[0]


@dataclass(frozen=True, kw_only=True)
class Drag(Frame):
    """A figure that stands at `place` and faces the robot's. A hand that is not given hangs."""

    type: Literal["drag"] = "drag"
    place: tuple[Number, Number]
    left: Point | None = None
    right: Point | None = None

    def person(self) -> np.ndarray:
        x, y = self.place
        return _reaching(Puppet.standing(STANDING, 1, np.array([x, y, 0]), np.atan2(-y, -x)), (self.left, self.right))


@dataclass(frozen=True, kw_only=True)
class Headset(Frame):
    """The eyes, the way that they look, and the wrists. A standing body is scaled to fit under them."""

    type: Literal["headset"] = "headset"
    head: Point
    gaze: Point
    left: Point | None = None
    right: Point | None = None

    def person(self) -> np.ndarray:
        scale = np.clip(self.head[2] / STANDING[HEAD, 2], 0.8, 1.25)
        yaw = np.atan2(self.gaze[1], self.gaze[0])
        puppet = Puppet.standing(scale * STANDING, 1, self.head - _EYES * frames.about(2, yaw)[:, 0], yaw)
        puppet.shift[:, 2] = np.clip(self.head[2] - puppet.rest[HEAD, 2], -0.6 * puppet.rest[PELVIS, 2], 0)
        return _reaching(puppet, (self.left, self.right))


@functools.cache
def _lidar() -> estimator.Estimator:
    return LIDAR.open(estimator.SHIPPED, {})


def from_base64(text: str, name: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise AxisError(f"'{name}' is not base64.") from None


@dataclass(frozen=True, kw_only=True)
class Scan(Frame):
    """A LiDAR's returns from one person, as base64 of little-endian float32 triples, and the sensor's position."""

    type: Literal["lidar"] = "lidar"
    points: str
    sensor: Point

    def person(self) -> np.ndarray | None:
        if len(packed := from_base64(self.points, "points")) % 12:
            raise AxisError("'points' must hold three float32 numbers for each point.")
        try:
            return _lidar()(np.frombuffer(packed, "<f4").reshape(-1, 3), self.sensor)
        except estimator.NobodyThere:
            return None


def scripted_clip(command: str, random: np.random.Generator, seconds: float = 7) -> np.ndarray:
    """`[frame, 15, 3]`: a scripted person who offers a gesture to the robot. Any other command gets a wave."""
    robot, known = load_robot(), command if command in gestures.GESTURES else "wave"
    return gestures.script(random, known, robot.points(robot.rest), round(seconds * FPS))[0].joints()
