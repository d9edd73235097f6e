"""What chooses the robot's next pose, ten times a second: a model with a person, one with a box, or imitation."""

from typing import Any, Protocol

import numpy as np

from axis_jax.interaction import gestures
from axis_jax.interaction.live import styles
from axis_jax.interaction.motion.puppet import Puppet
from axis_jax.interaction.motion.skeleton import ANKLES, HIPS, LEGS, NECK, PELVIS, bend_limb, bend_of, facing, stance
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.retarget import Imitator
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker.body import between
from axis_jax.sim import frames

BOX = np.array([0.11, 0.17, 0.12], np.float32)
"""Its half edges, in metres."""
_FROM_NECK = np.array([0.56, 0, -0.53])
"""Where it starts, in arm's lengths."""
_QUICKEST = 0.5
"""Radians a frame, in imitation."""
_COUNTERWEIGHT, _DEEPEST = 0.3, 0.15


class Mind(Protocol):
    """
    Attributes:
        box: Its position and quaternion `[7]`, if this mind's partner is the box.
    """

    box: np.ndarray | None

    def reset(self, qpos: np.ndarray) -> None:
        """Carries on from this pose."""

    def step(self, person: Any) -> np.ndarray:
        """The pose for a tenth of a second from now."""


def box_surface() -> np.ndarray:
    return gestures.box_surface(np.random.default_rng(0), BOX.astype(float)).astype(np.float32)


def box_start() -> np.ndarray:
    robot = load_robot()
    rest = robot.points(robot.rest)
    return rest[NECK] + Puppet.standing(rest, 1, np.zeros(3), 0).arm * _FROM_NECK


class Answering:
    """`policy` needs only `stream(qpos).step(partner, command)`, as `model.policy.Responder` has it."""

    box: np.ndarray | None = None

    def __init__(self, policy: Any, command: str, style: np.ndarray) -> None:
        self._policy, self._command, self._style = policy, command, style

    def reset(self, qpos: np.ndarray) -> None:
        self._stream, self._qpos = self._policy.stream(qpos), qpos

    def _reach(self, targets: np.ndarray) -> np.ndarray:
        """The model does not see the style, or it would undo it."""
        self._qpos = np.asarray(ik.follow(load_robot(), self._qpos, targets))
        return self._qpos

    def step(self, person: Any) -> np.ndarray:
        return self._reach(styles.applied(self._stream.step(person, self._command).points[0], self._style))


class Handling(Answering):
    """The box moves as the model predicts while a hand touches it. It is not in the physics, and does not turn."""

    def __init__(self, policy: Any, command: str, style: np.ndarray) -> None:
        super().__init__(policy, command, style)
        self._surface, self._start = box_surface(), box_start()
        self._centre, self.box = self._start, np.r_[self._start, 1, 0, 0, 0]

    def step(self, person: Any) -> np.ndarray:
        answer = self._stream.step(self._surface + self._centre, self._command)
        self._centre = self._centre + answer.shift
        shift = self._style * min(frames.length(self._centre - self._start) / styles.WORKING, 1)
        self.box = np.r_[self._centre + shift, 1, 0, 0, 0]
        return self._reach(styles.shifted(answer.points[0], shift))


class Imitating:
    """The robot takes the person's arms, trunk and crouch, with its feet planted on its own spot."""

    box: np.ndarray | None = None

    def reset(self, qpos: np.ndarray) -> None:
        self._imitator = Imitator(robot := load_robot())
        self._imitator.qpos = self._qpos = qpos
        self._spot, self._rest = stance(robot.points(qpos)), robot.points(robot.rest)

    def step(self, person: Any) -> np.ndarray:
        legs, rest = person[LEGS], self._rest
        bent = frames.length(np.diff(legs, axis=1)).sum(1) - (legs[:, 0, 2] - legs[:, 2, 2])
        upper = frames.unrotate(frames.about(2, facing(*person[HIPS])), person[NECK:] - person[PELVIS])
        # The hips go back as the trunk leans, which keeps the weight over the feet.
        joints = rest - [_COUNTERWEIGHT * upper[0, 0], 0, np.clip(bent.min() - 0.03, 0, _DEEPEST)]
        joints[NECK:] = joints[PELVIS] + upper
        joints[LEGS] = bend_limb(joints[LEGS], rest[ANKLES], bend_of(rest[LEGS]))
        wanted = self._imitator.step(self._spot.point(joints))
        share = _QUICKEST / max(abs(wanted - self._qpos)[7:].max(), _QUICKEST)
        self._qpos = between(self._qpos, wanted, np.float32(share))
        return self._qpos


MINDS = {"person": Answering, "object": Handling}
"""By the model's partner."""
