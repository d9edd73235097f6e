"""Scripted bodies: a standing skeleton, a person's or a robot's, posed over time by its trunk, hands and feet."""

from dataclasses import dataclass

import numpy as np

from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.motion.skeleton import ANKLES, ARMS, FPS, HANDS, HIPS, LEGS, NECK, PELVIS, SHOULDERS
from axis_jax.sim import frames
from axis_jax.sim.frames import Pose

OUTWARD = np.array([[0, 1, 0], [0, -1, 0]])
"""Of the left side and the right."""


def ease(share: np.ndarray) -> np.ndarray:
    """From 0 to 1 with the least jerk."""
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def drift(random: np.random.Generator, times: np.ndarray, size: int, hertz: float = 0.25) -> np.ndarray:
    """Smooth noise `[frame, size]` within ±1."""
    rates, phases = random.uniform(0.3, 1.5, (size, 3)) * hertz, random.uniform(0, 1, (size, 3))
    return np.sin(2 * np.pi * (times[:, None, None] * rates + phases)).mean(-1)


def floor_pose(position: np.ndarray, yaw: np.ndarray | float) -> Pose:
    return Pose(np.asarray(position) * [1, 1, 0], frames.about(2, np.asarray(yaw)))


def random_person(random: np.random.Generator) -> np.ndarray:
    """Standing, from about 1.55 to 1.9 m tall."""
    joints = skeleton.STANDING * random.uniform(0.9, 1.1) * [1, random.uniform(0.9, 1.12), 1]
    joints[ARMS[:, 1:], 2] -= random.uniform(-0.015, 0.015) * np.array([1, 2])
    joints[HANDS, 0] += random.uniform(0, 0.08)
    return joints


@dataclass
class Puppet:
    """A script fills in the controls, each by frame, and then asks for the joints.

    Attributes:
        rest: `[15, 3]`, standing at the origin and facing +x.
        place: Where it stands, `[frame]`.
        lean: Of the trunk, forward, and `twist` to the left, in radians.
        shift: `[frame, 3]`, of the pelvis over the feet.
        goals: `[frame, side, 3]` in the world, and `reach` `[frame, side]` the share of the way to them.
        steps: `[frame, side, 3]`, of the ankles from where they would stand.
    """

    rest: np.ndarray
    place: Pose
    lean: np.ndarray
    twist: np.ndarray
    shift: np.ndarray
    goals: np.ndarray
    reach: np.ndarray
    steps: np.ndarray

    @classmethod
    def standing(cls, rest: np.ndarray, count: int, position: np.ndarray, yaw: float) -> Puppet:
        place = floor_pose(np.tile(position, (count, 1)), np.full(count, yaw))
        return cls(rest, place, *(np.zeros((count, *shape)) for shape in ((), (), (3,), (2, 3), (2,), (2, 3))))

    @property
    def arm(self) -> float:
        return float(frames.length(np.diff(self.rest[ARMS[0]], axis=0)).sum())

    def from_shoulder(self, side: int, offset: np.ndarray) -> np.ndarray:
        """A point in the world, given in arm's lengths forward, outward and up from a standing shoulder."""
        return self.place.point(self.rest[SHOULDERS[side]] + self.arm * offset * [1, OUTWARD[side, 1], 1])

    def move_hand(self, side: int, goal: np.ndarray, share: np.ndarray) -> None:
        goals, reach, moving = self.goals[:, side], self.reach[:, side], share[:, None] > 0
        np.copyto(goals, goal, where=moving)
        np.maximum(reach, share, out=reach)

    def walk_in(self, start: np.ndarray, seconds: float) -> None:
        """It begins at `start [3]` from its place, and steps there. A foot that is down stays where it is."""
        times = np.arange(len(self.lean)) / FPS
        count = max(round(seconds / 0.55), 2)
        step = times[:, None] / seconds * count - np.arange(count)
        # Step n lands one foot at the n-th mark, and the last step brings the feet together.
        marks = np.minimum(np.arange(1, count + 1) / (count - 1), 1)
        strides = marks - np.append([0, 0], marks[:-2])
        by_foot = np.arange(count)[:, None] % 2 == np.arange(2)
        feet = (ease(step) * strides) @ by_foot
        done, lifted = feet.mean(1), np.sin(np.pi * np.clip(step, 0, 1)) ** 2 @ by_foot
        self.place = Pose(self.place.position + (1 - done)[:, None] * start, self.place.rotation)
        self.steps += (done[:, None] - feet)[..., None] * frames.unrotate(self.place.rotation, start)[:, None]
        self.steps[..., 2] += 0.07 * lifted
        self.shift[:, 2] -= 0.7 * (self.steps[:, 0, :2] ** 2).sum(-1)

    def joints(self) -> np.ndarray:
        """`[frame, 15, 3]` in the world. Every bone keeps its length, so a goal that is too far is not reached."""
        place = Pose(self.place.position[:, None], self.place.rotation[:, None])
        trunk = frames.about(1, self.lean) @ frames.about(2, self.twist)
        joints = self.rest + self.shift[:, None]
        joints[:, NECK:] = joints[:, PELVIS, None] + (self.rest[NECK:] - self.rest[PELVIS]) @ trunk.mT
        ankles = self.rest[ANKLES] + self.steps
        legs = self.rest[LEGS] + (joints[:, HIPS] - self.rest[HIPS])[:, :, None]
        joints[:, LEGS] = skeleton.bend_limb(legs, ankles, skeleton.bend_of(self.rest[LEGS]))
        arms, share = joints[:, ARMS], self.reach[..., None]
        hanging = arms[:, :, 2] - self.steps * [0.6, 0, 0]
        goals = place.local(self.goals)
        # A hand that rises past its shoulder swings out in front of it.
        arc = 4 * share * (1 - share) * np.maximum(goals - hanging, 0)[..., 2:] * [0.22, 0, 0]
        elbows = skeleton.unit(skeleton.bend_of(arms)) * (1 - share) + share * (0.5 * OUTWARD + [0, 0, -1])
        joints[:, ARMS] = skeleton.bend_limb(arms, hanging + share * (goals - hanging) + arc, elbows)
        return place.point(joints).astype(np.float32)
