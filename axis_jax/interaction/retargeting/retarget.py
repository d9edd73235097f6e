"""A person's motion on a robot: for whole recordings, and frame by frame as the imitation mode."""

import functools
from collections.abc import Sequence

import numpy as np

from axis_jax.interaction import checks
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.motion.dataset import Clip, placed
from axis_jax.interaction.motion.recording import Recording, standing_height
from axis_jax.interaction.motion.skeleton import ANKLE_HEIGHT, ANKLES, ARMS, HANDS, JOINTS, PELVIS
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.balance import balanced
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.sim import frames

_FLIGHT = 0.15
"""Both feet must be this many metres up to count as off the floor. Less is as likely to be tiptoe, or noise."""
_NEAR, _FAR = 0.15, 0.35
"""Distances from what a hand touches, over which it goes from keeping its place to following its arm."""


@functools.lru_cache(maxsize=8)
def _proportions(robot: Robot) -> tuple[np.ndarray, float]:
    """Its bones' lengths, and the height of its ankles."""
    rest = robot.points(robot.rest)
    return frames.length(skeleton.bones(rest)), float(rest[ANKLES, 2].min())


def _flight(person: np.ndarray, standing: float) -> np.ndarray:
    lift = person[..., ANKLES, 2].min(-1) - standing
    return np.clip(2 * (lift - _FLIGHT), 0, np.maximum(lift, 0))


def scaled(robot: Robot, person: np.ndarray, standing: float = ANKLE_HEIGHT) -> np.ndarray:
    """Key points `[..., 15, 3]` whose bones have the person's directions and the robot's lengths.

    The pelvis stays over the person's. `standing` is the height of the person's ankle when it is on the ground.
    """
    lengths, ankle = _proportions(robot)
    points = skeleton.from_bones(skeleton.unit(skeleton.bones(person)) * lengths[:, None]) + person[..., [PELVIS], :]
    points[..., 2] += (ankle + _flight(person, standing) - points[..., ANKLES, 2].min(-1))[..., None]
    return points


def targets_of(robot: Robot, recording: Recording, part: int) -> np.ndarray:
    """The scaled person, but for hands near the partner or the object: those stay where the person's were."""
    person = recording.people[part]
    points = scaled(robot, person, standing_height(person))
    if recording.object_pose is not None and recording.object_points is not None:
        touched = placed(recording.object_points, recording.object_pose)
    elif len(recording.people) == 2:
        touched = recording.people[1 - part]
    else:
        return points
    gaps = frames.length(person[:, HANDS, None] - touched[:, None]).min(-1, keepdims=True)
    hands = points[:, HANDS] + np.clip((_FAR - gaps) / (_FAR - _NEAR), 0, 1) * (person - points)[:, HANDS]
    elbows = skeleton.bend_of(points[:, ARMS]) - [0, 0, 1e-4]
    points[:, ARMS] = skeleton.bend_limb(points[:, ARMS], hands, elbows)
    return points


def retarget(robot: Robot, recordings: Sequence[Recording], balance: bool = False) -> tuple[list[Clip], np.ndarray]:
    """A clip for each part that the robot takes, and each key point's distance from the scaled person's, `[frame, 15]`.

    The lower sole is on the floor unless the person jumps. With `balance` it always is, and the steps are the robot's.
    """
    parts = [
        (recording, part)
        for recording in recordings
        for part in (range(len(recording.people)) if recording.reactor is None else [recording.reactor])
    ]
    targets = [targets_of(robot, recording, part) for recording, part in parts]
    goals = [balanced(robot.points(robot.rest), points) for points in targets] if balance else targets
    clips, errors = [], []
    for (recording, part), wanted, qpos in zip(parts, targets, ik.solve_clips(robot, goals), strict=True):
        person, paired = recording.people[part], len(recording.people) == 2
        points, soles = robot.markers(robot.tree.links(qpos))
        drop = soles.min(-1) - (0 if balance else _flight(person, standing_height(person)))
        qpos[:, 2] -= drop
        points[..., 2] -= drop[:, None]
        errors.append(frames.length(points - wanted))
        clips.append(
            Clip(
                name=recording.name + f"-{part + 1}" * (paired and recording.reactor is None),
                command=recording.command,
                split=recording.split,
                fold=recording.fold,
                qpos=qpos,
                points=points,
                person=recording.people[1 - part] if paired else None,
                object_pose=recording.object_pose,
                object_points=recording.object_points,
            )
        )
    return clips, np.concat(errors)


class Imitator:
    """The imitation mode: the robot takes the person's pose, at the person's place. Move the joints to move it."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.reset()

    def reset(self) -> None:
        self.qpos = self.robot.rest

    def step(self, person: np.ndarray) -> np.ndarray:
        """The next pose, from the person's joints `[15, 3]`."""
        targets = scaled(self.robot, checks.numbers("person", person, (len(JOINTS), 3)))
        self.qpos = np.asarray(ik.follow(self.robot, self.qpos, targets, ik.STEPS))
        return self.qpos
