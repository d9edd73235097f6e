"""Shapes and poses, as `client/src/drawing/figure.ts` takes them."""

from typing import Any

import mujoco
import numpy as np

from axis_jax.sim import shapes


def shapes_record(packed: shapes.Shapes) -> list[dict[str, Any]]:
    """The renderer's own shapes, so that a page shows what a policy's cameras will."""
    names = ("axes", "centre", "profile", "colour")
    return [
        {name: getattr(packed, name)[row].astype(float).round(5).ravel().tolist() for name in names}
        | {"shell": bool(packed.shell[row]), "body": int(packed.body[row])}
        for row in np.flatnonzero(packed.label >= 0)
    ]


def model_shapes(model: mujoco.MjModel, groups: tuple[int, ...] = (0, 1, 2)) -> shapes.Shapes:
    """A model's visible primitives, each carried by its MuJoCo body. Planes and meshes are left out."""
    flat = [int(kind) for kind in (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_MESH)]
    drawn = np.flatnonzero(np.isin(model.geom_group, groups) & ~np.isin(model.geom_type, flat)).tolist()
    return shapes.pack([(shape, model.geom_bodyid[geom], 0) for geom in drawn for shape in shapes.of_geom(model, geom)])


def body_poses(model: mujoco.MjModel, data: mujoco.MjData, qpos: np.ndarray) -> np.ndarray:
    """`[body, 7]` in float32: each position and quaternion at `qpos`, which may be longer than the model's."""
    data.qpos = qpos[: model.nq]
    mujoco.mj_kinematics(model, data)
    return np.concat([data.xpos, data.xquat], axis=1, dtype=np.float32)
