"""`axis bench render`: third-view frames a second, beside MuJoCo's own ray casters on the same scene."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import mujoco
import numpy as np

from axis_jax import registry
from axis_jax.sim import frames
from axis_jax.tabletop import cameras, model, randomization
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.worlds import State
from axis_jax.workflows.bench_sim import demonstration, devices, rates, sweep

_GROUPS = np.array([1, 1, 1, 0, 0, 0], np.uint8)


def _drawable(env: TabletopEnv) -> mujoco.MjModel:
    """The robot as we draw it, the floor, the table and the objects' solids: less than we draw, and untextured."""
    spec, view = model.physics_spec(env.task), randomization.THIRD_VIEW
    spec.compiler.discardvisual = False
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    for geom in spec.geoms:
        geom.group = 0 if geom.contype else geom.group
    turn = frames.quaternion_of(frames.to_vector(view.rotation * (1, -1, -1)))
    spec.worldbody.add_camera(pos=view.position, quat=turn, fovy=np.degrees(cameras.FIELD_OF_VIEW["third"]))
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=(-0.3, -0.35, -1))
    return spec.compile()


def _plain_c(scene: mujoco.MjModel, state: State, size: int) -> Callable[[], object]:
    """One world's depth and segmentation, with no shading: without OpenGL, that is all that C MuJoCo can draw."""
    data, view = mujoco.MjData(scene), randomization.THIRD_VIEW
    data.qpos, data.mocap_pos.flat = state.physics.qpos[0, : scene.nq], state.physics.mocap_pos[0]
    pitch = 2 * np.tan(cameras.FIELD_OF_VIEW["third"] / 2) / size
    across = pitch * (np.indices((size, size))[::-1].reshape(2, -1).T + 0.5 - size / 2)
    rays = frames.rotate(view.rotation, np.pad(across, ((0, 0), (0, 1)), constant_values=1)).ravel()
    geoms, depths = np.zeros(size * size, np.int32), np.zeros(size * size)

    def draw() -> None:
        mujoco.mj_kinematics(scene, data)
        mujoco.mj_multiRay(scene, data, view.position, rays, _GROUPS, True, -1, geoms, depths, None, size * size, 10)

    return draw


def _warp(scene: mujoco.MjModel, state: State, size: int, shadows: bool) -> Callable[[], object]:
    """Its kinematics are not timed, though ours are."""
    from mujoco import mjx

    worlds, physics = len(state.steps), state.physics
    on_device, blank = mjx.put_model(scene, impl="warp"), mjx.make_data(scene, impl="warp", naconmax=worlds, njmax=1)
    context = mjx.create_render_context(scene, worlds, cam_res=(size, size), render_rgb=True, use_shadows=shadows)

    def place(qpos: jax.Array, mocap_pos: jax.Array) -> mjx.Data:
        return mjx.forward(on_device, blank.replace(qpos=qpos[: scene.nq], mocap_pos=mocap_pos.reshape(-1, 3)))

    def draw_world(data: mjx.Data) -> jax.Array:
        return mjx.render(on_device, mjx.refit_bvh(on_device, data, context.pytree()), context.pytree())[0]

    placed, draw = jax.jit(jax.vmap(place))(physics.qpos, physics.mocap_pos), jax.jit(jax.vmap(draw_world))
    return lambda: draw(placed)


def _measure(task: str, worlds: int, size: int, shadows: bool, warp: bool, repeats: int) -> dict[str, Any]:
    env = registry.make_env(task, worlds)
    state, scene = demonstration(env, env.reset(jax.random.key(0)))[1][-1], _drawable(env)
    jobs: dict[str, tuple[Callable[[], object], int]] = {
        "frames": (lambda: env.render(state, size, ["third"], shadows=shadows), worlds),
        "plain_c_depth": (_plain_c(scene, jax.device_get(state._replace(key=None)), size), 1),
    }
    jobs |= {"warp": (_warp(scene, state, size, shadows), worlds)} if warp else {}
    return {"worlds": worlds} | {f"{name}_per_s": rate for name, rate in rates(jobs, repeats).items()}


def bench_render(
    task: str, worlds: Sequence[int] | None, size: int, shadows: bool, warp: bool, repeats: int
) -> dict[str, Any]:
    counts = sweep(worlds, (1, 16, 64), (256, 1024, 4096), repeats)
    rows = [_measure(task, count, size, shadows, warp, repeats) for count in counts]
    result = {"task": task, "devices": devices(), "size": size, "shadows": shadows}
    result["frames_per_s"] = best = max(row["frames_per_s"] for row in rows)
    return result | ({"speedup": best / max(row["warp_per_s"] for row in rows)} if warp else {}) | {"sweep": rows}
