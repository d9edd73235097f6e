"""Where the robot stands for each skill, from the map alone, and how it holds its torso, head and hand there."""

from typing import NamedTuple

import numpy as np

from axis_jax.kitchen.layout import BUCKET, CUPBOARD, DRAWER, FLOOR
from axis_jax.kitchen.randomization import Dice
from axis_jax.sim import frames, tiago
from axis_jax.sim.frames import Pose

_WORKING_HEIGHT = 0.58
"""The torso rises until a shelf is this high in its frame, where the slanted hand has most reach."""
_STANCES = {
    # The site, ahead and to the left of the base. Then the hand, its closure, and the head's pan and tilt.
    ("open", CUPBOARD): ((0.82, -0.27), (0.5, -0.42, 0.7), 0, (-0.45, -0.55)),
    ("open", DRAWER): ((0.82, -0.27), (0.5, -0.27, 0.78), 0, (-0.45, -0.7)),
    ("close", CUPBOARD): ((0.77, -0.44), (0.44, -0.06, 0.73), 1, (-0.55, -0.6)),
    ("close", DRAWER): ((0.8, -0.33), (0.37, -0.22, 0.66), 1, (-0.55, -0.75)),
    ("grasp", CUPBOARD): ((0.62, -0.2), (0.54, -0.22, 0.7), 0, (-0.4, -0.7)),
    ("grasp", DRAWER): ((0.8, -0.25), (0.57, -0.25, 0.78), 0, (-0.5, -0.75)),
    ("grasp", FLOOR): ((0.62, -0.3), (0.55, -0.3, 0.22), 0, (-0.6, -1.0)),
    ("wipe", CUPBOARD): ((0.62, -0.2), (0.56, -0.24, 0.68), 1, (-0.4, -0.7)),
    ("place", BUCKET): ((0.68, -0.25), (0.52, -0.25, 0.64), 1, (-0.45, -0.95)),
}


class Stance(NamedTuple):
    """`base` is x, y and heading in the room, and `hand` the right grip in the frame of `tiago.chain`."""

    base: np.ndarray
    torso: np.ndarray
    head: np.ndarray
    hand: np.ndarray
    closure: float


def stance(skill: str, place: int, site: Pose, dice: Dice) -> Stance:
    """`dice` gives the errors of parking and of posture."""
    offset, hand, closure, head = _STANCES[skill, place]
    slack = 2 if place in (BUCKET, FLOOR) else 1
    heading = frames.yaw_of(site.rotation) + dice.within(0.05)
    base = site.position - frames.about(2, heading) @ (np.array([*offset, 0]) + slack * dice.within([0.02, 0.03, 0]))
    torso = np.clip(site.position[2] - _WORKING_HEIGHT + dice.within(0.015), *tiago.model().joint("torso_lift").range)
    head = np.clip(head + dice.within([0.08, 0.08]), *tiago.model().jnt_range[tiago.HEAD].T)
    return Stance(np.array([*base[:2], heading]), torso, head, hand + dice.within([0.02, 0.03, 0.02]), closure)
