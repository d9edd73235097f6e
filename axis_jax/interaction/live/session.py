"""One robot and one person. It has no clock: call `tick` fifty times a second, and `offer` whenever a frame comes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.live.minds import Mind
from axis_jax.interaction.live.pacing import LATE
from axis_jax.interaction.motion.puppet import ease
from axis_jax.interaction.motion.skeleton import FPS, stance
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body
from axis_jax.interaction.tracker.body import RATE, TICKS
from axis_jax.interaction.tracker.stream import Tracker
from axis_jax.sim import frames

LOST = RATE // 2
"""Ticks without a frame, after which the person is lost."""
PIECE = 30 * FPS
"""The most frames of a recording that are held in memory."""
_JITTER = 3
"""Ticks by which a frame may be early, and for which a late one is waited for."""
_SETTLING, _ASTRAY = 12, 0.05


class Arrival(NamedTuple):
    person: np.ndarray
    arrived: float
    stamp: float | None = None


class Sample(NamedTuple):
    """One frame of a recording: the pose that was asked for, the one in physics, and the person's joints or the box."""

    asked: np.ndarray
    reached: np.ndarray
    partner: np.ndarray


def _rest_at(qpos: np.ndarray) -> np.ndarray:
    """The resting pose whose feet are where these are."""
    robot = load_robot()
    here, home = stance(robot.points(qpos)), stance(robot.points(robot.rest))
    turn = frames.quaternion_of(np.array([0, 0, frames.yaw_of(here.rotation)]))
    return np.concat([here.point(home.local(robot.rest[:3])), turn, robot.rest[7:]], dtype=np.float32)


class Session:
    """
    Attributes:
        person: The joints that were last answered, or None once the person is lost.
        stamp: The sender's time of that frame.
        dropped: How many frames were overtaken or late.
        falls: How often the robot has been stood up again in this interaction.
    """

    def __init__(self, tracker: Tracker) -> None:
        self._physics = tracker.stream()
        self.mind: Mind | None = None
        self.person: np.ndarray | None = None
        self.stamp: float | None = None
        self.ticks = self.dropped = self.falls = 0
        self._waiting: Arrival | None = None
        self._seen = self._allowed = self._deadline = self._left = 0
        self._samples: list[Sample] = []
        self._keep: Callable[[list[Sample]], None]
        self._stand()

    @property
    def qpos(self) -> np.ndarray:
        return self._physics.data.qpos

    @property
    def ready(self) -> bool:
        """The next tick would answer a frame."""
        return self._waiting is not None

    @property
    def unseen(self) -> float:
        """Seconds since the last frame, or since the interaction began."""
        return (self.ticks - self._seen) / RATE

    def offer(self, arrival: Arrival) -> None:
        """A source that is quicker than `FPS` is thinned to it. An early frame is dropped, since waiting adds up."""
        early = self.ticks < self._allowed
        self.dropped += early or self.ready
        if not early:
            self._waiting = arrival

    def begin(self, mind: Mind, keep: Callable[[list[Sample]], None]) -> None:
        """`keep` is handed the recording in pieces, each an unbroken stretch of motion."""
        self.end()
        self.mind, self._keep, self.falls = mind, keep, 0
        if self.person is None:
            self._seen = self.ticks
        if abs(_rest_at(self._goal) - load_robot().rest).max() > _ASTRAY:
            self._stand()

    def end(self) -> None:
        self._let_go()
        self.mind = None

    def _stand(self) -> None:
        self._physics.reset()
        self._goal, self._following = load_robot().rest, False
        self._way_back: list[np.ndarray] = []

    def _cut(self) -> None:
        samples, self._samples = self._samples, []
        if len(samples) > 1:
            self._keep(samples)

    def _let_go(self) -> None:
        if self._following:
            self._cut()
            shares = ease(np.linspace(1, 0, _SETTLING, endpoint=False, dtype=np.float32))
            self._way_back, self._following = list(body.between(self._goal, _rest_at(self._goal), shares)), False

    def _next_goal(self) -> np.ndarray:
        mind = self.mind
        if mind is None or (partner := self.person if mind.box is None else mind.box) is None:
            self._let_go()
            return self._way_back.pop() if self._way_back else self._goal
        if not self._following:
            mind.reset(self._goal)
            self._following = True
        if len(self._samples) == PIECE:
            self._cut()
        self._samples.append(Sample(self._goal, self.qpos.astype(np.float32), partner))
        if not np.isfinite(goal := mind.step(self.person)).all():
            raise AxisError("The model answered with numbers that are not finite.")
        return goal

    def _take(self, now: float) -> bool:
        if not (arrival := self._waiting):
            return False
        self._waiting = None
        if now - arrival.arrived > LATE:
            self.dropped += 1
            return False
        self.person, self.stamp, self._seen = arrival.person, arrival.stamp, self.ticks
        self._allowed = max(self._allowed, self.ticks - _JITTER) + TICKS
        return True

    def tick(self, now: float) -> None:
        """Simulates a fiftieth of a second. A frame is answered in the first tick that sees it."""
        if self.ticks - self._seen > LOST:
            self.person = None
        # The box is not paced by the person, who only watches.
        fresh = self._take(now) and (self.mind is None or self.mind.box is None)
        if fresh or self.ticks >= self._deadline:
            self._goal, self._left = self._next_goal(), TICKS
            self._deadline = self.ticks + TICKS + _JITTER * fresh
        elif self._left == 2 and self._physics.failed:
            self.falls += 1
            self._cut()
            self._stand()
        self._physics.tick(body.between(self._physics.reference, self._goal, np.float32(1 / max(self._left, 1))))
        self.ticks, self._left = self.ticks + 1, self._left - 1
