"""Forward kinematics of trees, batched over leading axes, in NumPy or JAX: skeletons, and robots that stand free."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

if TYPE_CHECKING:
    import mujoco


def compose(parents: Sequence[int] | np.ndarray, local: Pose) -> Pose:
    """Each node in the world, from each in its parent's frame, `[..., node]`. A root's parent is -1.

    Every round doubles the stretch of ancestors that a node has taken in, so a depth of 8 takes three.
    """
    xp, above, poses = frames.namespace(*local), np.asarray(parents), local
    while (rising := above >= 0).any():
        joined = poses.at(np.maximum(above, 0)).then(poses)
        poses = Pose(
            xp.where(rising[:, None], joined.position, poses.position),
            xp.where(rising[:, None, None], joined.rotation, poses.rotation),
        )
        above = np.where(rising, above[above], -1)
    return poses


@dataclass(frozen=True, eq=False)
class Tree:
    """A free root and its hinges. Link 0 is the root, and link `n` turns about hinge `n - 1`, where its origin is.

    In the model's own pose every link has the root's axes.

    Attributes:
        parents: `[link]`.
        offsets: `[hinge, 3]`, from the parent link, and `axes` likewise.
        zero: `[hinge]`, the angles of the model's own pose.
        carriers: `[body]`, the link that each of MuJoCo's bodies but the world is fixed to.
        positions: `[body, 3]` on that link, and `rotations` `[body, 3, 3]`.
    """

    parents: np.ndarray
    offsets: np.ndarray
    axes: np.ndarray
    zero: np.ndarray
    carriers: np.ndarray
    positions: np.ndarray
    rotations: np.ndarray

    @classmethod
    def of(cls, model: mujoco.MjModel) -> Tree:
        import mujoco

        kinds = [mujoco.mjtJoint.mjJNT_FREE] + [mujoco.mjtJoint.mjJNT_HINGE] * (model.njnt - 1)
        if model.jnt_type.tolist() != list(map(int, kinds)) or (model.body_rootid[1:] != 1).any():
            raise AxisError("The model must hold one robot and no other body, with a free joint and then only hinges.")
        data = mujoco.MjData(model)
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        mujoco.mj_kinematics(model, data)
        parents, carriers = [], [-1]
        for body in range(1, model.nbody):
            link = carriers[model.body_parentid[body]]
            for joint in range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]):
                parents.append(link)
                link = joint
            carriers.append(link)
        return cls(
            parents=np.array(parents),
            offsets=(data.xanchor - data.xanchor[parents])[1:].astype(np.float32),
            axes=data.xaxis[1:].astype(np.float32),
            zero=model.qpos0[7:].astype(np.float32),
            carriers=np.array(carriers[1:]),
            positions=(data.xpos[1:] - data.xanchor[carriers[1:]]).astype(np.float32),
            rotations=data.xmat[1:].reshape(-1, 3, 3).astype(np.float32),
        )

    def links(self, qpos: Array) -> Pose:
        """`[..., link]` in the world, from MuJoCo's `qpos [..., 7 + hinge]`."""
        xp, half = frames.namespace(qpos), (qpos[..., 7:, None] - self.zero[:, None]) / 2
        root = qpos[..., None, 3:7] / frames.length(qpos[..., 3:7])[..., None, None]
        turns = xp.concat([root, xp.concat([xp.cos(half), xp.sin(half) * self.axes], axis=-1)], axis=-2)
        offsets = xp.broadcast_to(self.offsets, (*qpos.shape[:-1], *self.offsets.shape))
        local = Pose(xp.concat([qpos[..., None, :3], offsets], axis=-2), frames.from_quaternion(turns))
        return compose(self.parents, local)

    def bodies(self, qpos: Array) -> Pose:
        """MuJoCo's `xpos[1:]` and `xmat[1:]`."""
        return self.links(qpos).at(self.carriers).then(Pose(self.positions, self.rotations))

    def moved_by(self, links: np.ndarray) -> np.ndarray:
        """`[link, hinge]`: whether turning the hinge moves each of these links."""
        moved = np.eye(len(self.parents), dtype=bool)
        for link, parent in enumerate(self.parents[1:], 1):
            moved[link] |= moved[parent]
        return moved[links, 1:]
