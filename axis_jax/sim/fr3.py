"""The Franka Research 3 with its hand. Its base is the world's origin, with +x ahead of it and +z up."""

import functools
from importlib import resources

import mujoco
import numpy as np

from axis_jax.sim import frames, shapes
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.kinematics import Chain

JOINTS = 7
POSITIONS = 9
"""The joints and the two fingers."""
HOME = np.array([0, -0.25, 0, -2.35, 0, 2.1, np.pi / 4], np.float32)
SPEEDS = np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26], np.float32)
"""Each joint's limit, in radians a second."""
FINGER_TRAVEL = 0.04
FINGER_OVERSHOOT = 0.005
"""How far past the stop a finger aims when it is told to shut."""
GRIP_DEPTH = 0.1034
"""From the hand's frame to the grip, between the fingertips."""
PALM = 0.037
"""From the grip back to the palm."""
HAND_RADIUS = 0.105
DOWN = np.diag(np.array([1, -1, -1], np.float32))
"""The hand pointing down, its fingers closing along y. A hand's rotation vector is the turn from this."""
BODIES = ("link0", *(f"link{n}" for n in range(1, 8)), "hand", "left_finger", "right_finger")


def spec() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(resources.files("axis_jax.sim").joinpath("robots/fr3.xml").read_text())


@functools.cache
def model() -> mujoco.MjModel:
    return spec().compile()


@functools.cache
def chain() -> Chain:
    """Its spare freedom goes to keeping the third joint straight, which holds the elbow up."""
    return Chain.of(model(), "grip", HOME, np.array([0, 0, 0.2, 0, 0, 0, 0], np.float32))


def grip_pose(qpos: Array) -> Pose:
    return chain().poses(qpos[..., :JOINTS]).at(-1)


def closure(qpos: Array) -> Array:
    """`[..., 1]`: 0 when the fingers are wide open, and 1 when they meet."""
    return 1 - qpos[..., JOINTS:POSITIONS].mean(-1, keepdims=True) / FINGER_TRAVEL


def closure_for(width: float) -> float:
    """The command that leaves the fingers `width` metres apart."""
    return max((FINGER_TRAVEL - width / 2) / (FINGER_TRAVEL + FINGER_OVERSHOOT), 0)


def to_numbers(grip: Pose) -> Array:
    """`[..., 6]`: the position, and the rotation vector from pointing down."""
    turn = frames.to_vector(frames.product(grip.rotation, DOWN))
    return frames.namespace(turn).concat([grip.position, turn], axis=-1)


def from_numbers(numbers: Array) -> Pose:
    return Pose(numbers[..., :3], frames.product(frames.from_vector(numbers[..., 3:6]), DOWN))


def body_poses(qpos: Array) -> Pose:
    """Of `BODIES`, for one world."""
    xp, poses = frames.namespace(qpos), chain().poses(qpos[:JOINTS])
    turns = np.stack([np.eye(3), np.eye(3), np.diag([-1, -1, 1])])
    depths = np.array([model().body(name).pos[2] * (name != "hand") for name in BODIES[-3:]]) - GRIP_DEPTH
    across = xp.stack([0 * qpos[7], qpos[7], -qpos[8]])
    hand = poses.at(-1).then(Pose(xp.stack([0 * across, across, xp.asarray(depths)], axis=-1), turns))
    return frames.join(Pose(np.zeros((1, 3)), np.eye(3)[None]), poses.at(slice(-1)), hand)


@functools.cache
def looks() -> list[tuple[shapes.Shape, int]]:
    """Its shapes, each with its place in `BODIES`."""
    drawn = np.flatnonzero(model().geom_group == 2).tolist()
    return [(shape, model().geom_bodyid[geom] - 1) for geom in drawn for shape in shapes.of_geom(model(), geom)]
