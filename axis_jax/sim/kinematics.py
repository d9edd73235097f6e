"""Forward and inverse kinematics of a chain of hinges, batched over leading axes, in NumPy or JAX."""

from dataclasses import dataclass

import mujoco
import numpy as np

from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

_DAMPING = 2e-3
_RADIUS = 0.4
"""Metres that a radian of error counts for."""


def _solve(matrix: Array, vector: Array) -> Array:
    """Gauss-Jordan on small positive definite systems. It fuses with its neighbours, where LAPACK is a call a world."""
    xp, size = frames.namespace(matrix), vector.shape[-1]
    rows = xp.concat([matrix, vector[..., None]], axis=-1)
    for step, unit in enumerate(np.eye(size, dtype=np.float32)):
        pivot = rows[..., step, None, :] / rows[..., step, step, None, None]
        rows = rows - (rows[..., step] - unit)[..., None] * pivot
    return rows[..., -1]


@dataclass(frozen=True, eq=False)
class Chain:
    """Links from the world to a tip, each turning about its own z axis.

    Attributes:
        links: Each link's frame in its parent's, at an angle of zero.
        tip: The tip's frame in the last link's.
        limits: `[joint, low/high]`, in radians.
        rest: The angles that spare freedom is spent on keeping, and `pull` the share of the way there in each step.
    """

    links: Pose
    tip: Pose
    limits: np.ndarray
    rest: np.ndarray
    pull: np.ndarray

    @classmethod
    def of(cls, model: mujoco.MjModel, site: str, rest: np.ndarray, pull: np.ndarray, root: str = "world") -> Chain:
        """The chain from the body `root`, whose frame then stands for the world, to `site`."""
        data, body = mujoco.MjData(model), model.site(site).bodyid[0]
        joints: list[int] = []
        mujoco.mj_kinematics(model, data)
        while body != model.body(root).id:
            joints += range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])[::-1]
            body = model.body_parentid[body]
        joints.reverse()
        if (model.jnt_type[joints] != mujoco.mjtJoint.mjJNT_HINGE).any() or model.jnt_axis[joints, :2].any():
            raise ValueError(f"The joints that lead to {site} are not all hinges about z.")
        rotations = [
            data.body(root).xmat.reshape(3, 3),
            *data.xmat[model.jnt_bodyid[joints]].reshape(-1, 3, 3),
            data.site(site).xmat.reshape(3, 3),
        ]
        positions = [data.body(root).xpos, *data.xanchor[joints], data.site(site).xpos]
        world = Pose(np.stack(positions), np.stack(rotations))
        parents, children = world.at(slice(-1)), world.at(slice(1, None))
        steps = Pose(parents.local(children.position), parents.rotation.mT @ children.rotation)
        return cls(steps.at(slice(-1)), steps.at(-1), model.jnt_range[joints].copy(), rest, pull)

    def poses(self, angles: Array) -> Pose:
        """Each link in the world, and then the tip: `[..., joint + 1]`."""
        xp, turned = frames.namespace(angles), frames.product(self.links.rotation, frames.about(2, angles))
        poses = [Pose(xp.broadcast_to(self.links.position[0], (*angles.shape[:-1], 3)), turned[..., 0, :, :])]
        for joint in range(1, len(self.limits)):
            poses.append(poses[-1].then(Pose(self.links.position[joint], turned[..., joint, :, :])))
        positions, rotations = zip(*poses, poses[-1].then(self.tip), strict=True)
        return Pose(xp.stack(positions, axis=-2), xp.stack(rotations, axis=-3))

    def toward(self, angles: Array, target: Pose, reach: float = 0.3) -> Array:
        """One damped least-squares step that brings the tip to `target`.

        No joint moves by more than `reach` radians or leaves its limits. A joint near a limit, and heading for it,
        is made stiff, so that the others take over.
        """
        xp, poses = frames.namespace(angles, target.position), self.poses(angles)
        tip, links = poses.at(-1), poses.at(slice(-1))
        turn = frames.to_vector(frames.product(target.rotation, tip.rotation.mT))
        error = xp.concat([target.position - tip.position, _RADIUS * turn], axis=-1)
        axes = links.rotation[..., 2]
        jacobian = xp.concat([xp.cross(axes, tip.position[..., None, :] - links.position), _RADIUS * axes], axis=-1)
        low, high = self.limits.T
        room = xp.where(frames.rotate(jacobian, error) > 0, high - angles, angles - low)
        weighted = jacobian * xp.clip(room / 0.2, 0.02, 1)[..., None]
        lean = self.pull * (self.rest - angles)
        square = frames.product(weighted.mT, jacobian) + _DAMPING * np.eye(6, dtype=np.float32)
        step = lean + frames.rotate(weighted, _solve(square, error - frames.unrotate(jacobian, lean)))
        step = step / xp.maximum(abs(step).max(-1, keepdims=True) / reach, 1)
        return xp.clip(angles + step, low, high)

    def solve(self, target: Pose, steps: int = 25) -> tuple[np.ndarray, np.ndarray]:
        """The angles that `steps` steps from rest end at, and the tip's distance from each target in metres."""
        angles = np.broadcast_to(self.rest, (*target.position.shape[:-1], len(self.rest)))
        for _ in range(steps):
            angles = self.toward(angles, target)
        return angles, frames.length(self.poses(angles).position[..., -1, :] - target.position)
