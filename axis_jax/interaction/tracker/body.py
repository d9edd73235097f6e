"""The H1 on a floor: its physics, its servos, and the poses that it is asked to follow. NumPy or JAX."""

import functools
from typing import NamedTuple

import mujoco
import numpy as np

from axis_jax.interaction.motion.skeleton import FPS, HANDS, HEAD
from axis_jax.interaction.retargeting.robot import H1_MJCF, load_robot
from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

RATE = 50
TICKS = RATE // FPS
"""Control steps from one reference pose to the next."""
JOINTS = 19
FEET, WRISTS = [5, 10], [21, 22]
"""Among `Moment.points`."""
_REACH = np.array([0.25] * 10 + [0.15] * 9, np.float32)
"""Radians that an action of 1 adds to each joint's target."""


@functools.cache
def model(substeps: int = 4) -> mujoco.MjModel:
    """Nothing acts on the robot but gravity, the floor and its own motors."""
    spec = mujoco.MjSpec.from_file(str(H1_MJCF))
    for geom in [geom for geom in spec.geoms if geom.group == 2]:
        spec.delete(geom)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    spec.add_numeric(name="max_contact_points", data=[-1], size=1)
    spec.option.timestep = 1 / (RATE * substeps)
    return spec.compile()


class Moment(NamedTuple):
    """A pose, with what follows from it.

    Attributes:
        points: `[..., 23, 3]`: the 20 bodies, the head and the wrists, as PHC measures an H1.
        rotations: `[..., 20, 3, 3]`, of the bodies.
    """

    qpos: Array
    points: Array
    rotations: Array

    @classmethod
    def of(cls, qpos: Array) -> Moment:
        robot, ends = load_robot(), [HEAD, *HANDS]
        links = robot.tree.links(qpos)
        tips = links.at(robot.carriers[ends]).point(robot.offsets[ends])
        return cls(qpos, frames.namespace(qpos).concat([links.position, tips], axis=-2), links.rotation)

    @property
    def centre_of_mass(self) -> Array:
        tree, bodies = load_robot().tree, model()
        offsets = Pose(tree.positions, tree.rotations).point(bodies.body_ipos[1:]).astype(np.float32)
        shares = (bodies.body_mass[1:, None] / bodies.body_mass.sum()).astype(np.float32)
        return (Pose(self.points[..., : JOINTS + 1, :], self.rotations).point(offsets) * shares).sum(-2)


def between(first: Array, second: Array, share: Array) -> Array:
    """The pose `share [...]` of the way from one to the other, turning the short way round."""
    xp, share = frames.namespace(first, second), share[..., None]
    agree = (first[..., 3:7] * second[..., 3:7]).sum(-1, keepdims=True) >= 0
    turn = (1 - share) * first[..., 3:7] + share * xp.where(agree, 1, -1) * second[..., 3:7]
    mixed = first + share * (second - first)
    return xp.concat([mixed[..., :3], turn / frames.length(turn)[..., None], mixed[..., 7:]], axis=-1)


def velocity(first: Array, second: Array) -> Array:
    """The `qvel` that goes from one reference pose to the next."""
    turn = frames.product(frames.from_quaternion(first[..., 3:7]).mT, frames.from_quaternion(second[..., 3:7]))
    moved = second - first
    return FPS * frames.namespace(moved).concat([moved[..., :3], frames.to_vector(turn), moved[..., 7:]], axis=-1)


def grounded(qpos: Array) -> Array:
    """Raised or lowered until the lower sole touches the floor."""
    return qpos - load_robot().soles(qpos).min(-1, keepdims=True) * np.eye(qpos.shape[-1], dtype=np.float32)[2]


def _gains() -> tuple[np.ndarray, np.ndarray]:
    stiffness, damping = -model().actuator_biasprm[:, 1:3].T.astype(np.float32)
    return stiffness, damping


def targets(now: Array, soon: Array, action: Array) -> Array:
    """The servos' angles: the reference a tick ahead, a lead that cancels their damping, and the policy's residual."""
    stiffness, damping = _gains()
    return soon[..., 7:] + damping / stiffness * RATE * (soon - now)[..., 7:] + _REACH * action


def torques(targets: Array, qpos: Array, qvel: Array) -> Array:
    stiffness, damping = _gains()
    wanted = stiffness * (targets - qpos[..., 7:]) - damping * qvel[..., 6:]
    return wanted.clip(*model().actuator_forcerange.T.astype(np.float32))
