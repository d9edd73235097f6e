"""The two-armed TIAGo. Its base's frame is on the floor, with +x ahead of it, +y to its left and +z up."""

import functools
from importlib import resources

import mujoco
import numpy as np

from axis_jax.sim import shapes
from axis_jax.sim.frames import Pose
from axis_jax.sim.kinematics import Chain

SIDES = ("left", "right")
BASE, TORSO, HEAD = slice(0, 3), 3, slice(4, 6)
"""Places among both the joints and the controls. The base's three are x, y and heading."""
ARM = {"left": slice(6, 13), "right": slice(15, 22)}
FINGERS = {"left": slice(13, 15), "right": slice(22, 24)}
SERVOS = np.r_[0:13, 15:22]
"""The joint that each control moves, but for the last two, which shut the left and the right gripper."""
POSITIONS = 24
FINGER_TRAVEL = 0.06
FOOTPRINT = np.array([0.358, 0.247])
"""Half the base's length and width."""
TORSO_ORIGIN = np.array([-0.062, 0, 0.8662])
"""In the base's frame, when the torso is lowest."""
REST = {
    "left": np.array([-1.1, 1.47, 2.71, 1.71, -1.57, 1.39, 0]),
    "right": np.array([0.71, -0.35, 1.5, 1.92, -0.41, -1.12, 1.26]),
}
"""The left arm is tucked in. The right reaches ahead with its elbow out."""
SLANTED = np.array([[0.5**0.5, 0, 0.5**0.5], [0, -1, 0], [0.5**0.5, 0, -(0.5**0.5)]])
"""A hand that points ahead and 45° down, its fingers closing sideways."""


def spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(resources.files("axis_jax.sim").joinpath("robots/tiago.xml").read_text())


@functools.cache
def model() -> mujoco.MjModel:
    return spec().compile()


@functools.cache
def chain(side: str) -> Chain:
    """An arm, in the frame that the base would have if it rose with the torso."""
    arm = Chain.of(model(), f"grip_{side}", REST[side], np.full(7, 0.05), "torso_lift")
    arm.links.position[0] += TORSO_ORIGIN
    return arm


def grip(qpos: np.ndarray, side: str) -> Pose:
    """The point between the fingertips, in the frame of `chain`."""
    return chain(side).poses(qpos[..., ARM[side]]).at(-1)


def closure(qpos: np.ndarray, side: str) -> np.ndarray:
    """0 when the fingers are wide open, and 1 when they meet."""
    return 1 - qpos[..., FINGERS[side]].mean(-1) / FINGER_TRAVEL


def joints(qpos: np.ndarray) -> np.ndarray:
    """`[..., 19]`: the torso, the head, the left and right arms, and each gripper's closure."""
    return np.concat([qpos[..., SERVOS[TORSO:]], *(closure(qpos, side)[..., None] for side in SIDES)], axis=-1)


@functools.cache
def looks() -> list[tuple[shapes.Shape, int]]:
    """Its shapes, each with its body's number in any model that starts from `spec`."""
    drawn = np.flatnonzero(model().geom_group == 2).tolist()
    return [(shape, model().geom_bodyid[geom]) for geom in drawn for shape in shapes.of_geom(model(), geom)]
