"""`axis bench sim`: whole environment steps, beside C MuJoCo given the same scene and the same controls."""

import importlib.util
import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import mujoco
import numpy as np
from mujoco.batch import Batch

from axis_jax import registry
from axis_jax.errors import AxisError
from axis_jax.tabletop import model, rollouts, things
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.worlds import State

STEPS = 50
_SERIAL_WORLDS = 16


def sweep(worlds: Sequence[int] | None, on_cpu: Sequence[int], elsewhere: Sequence[int], repeats: int) -> Sequence[int]:
    if repeats < 1:
        raise AxisError("--repeats must be at least 1.")
    return worlds or [count * jax.device_count() for count in (on_cpu if jax.default_backend() == "cpu" else elsewhere)]


def devices() -> str:
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}"


def rates(jobs: dict[str, tuple[Callable[[], object], int]], repeats: int) -> dict[str, float]:
    """Each job's count per second, from its median time. They take turns, so that they meet the same machine."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, (job, _) in jobs.items():
            started = time.perf_counter()
            jax.block_until_ready(job())
            seconds[name].append(time.perf_counter() - started)
    return {name: jobs[name][1] / statistics.median(times[1:]) for name, times in seconds.items()}


def demonstration(env: TabletopEnv, start: State) -> tuple[list[np.ndarray], list[State]]:
    """An expert's first `STEPS` actions, which reach, grasp and lift in a picking task, and the states after them."""
    act, actions, states = rollouts.expert(env, start), [], [start]
    for _ in range(STEPS):
        actions.append(act(states[-1], np.ones(env.num_envs, bool))[0])
        states.append(env.step(states[-1], actions[-1]))
    return actions, states[1:]


def _c_jobs(env: TabletopEnv, start: State, controls: np.ndarray) -> dict[str, tuple[Callable[[], object], int]]:
    """Physics alone: no IK, checker, observation or randomised mass. Absent objects wait in the air."""
    scene, physics = model.physics_model(env.task), jax.device_get(start.physics)
    qpos = things.parked(physics.qpos, np.asarray(start.pinned))
    first = {"qpos": qpos[:, : scene.nq], "mocap_pos": physics.mocap_pos, "mocap_quat": physics.mocap_quat}
    batch = Batch(scene, env.num_envs, os.process_cpu_count())
    data, serial = mujoco.MjData(scene), min(env.num_envs, _SERIAL_WORLDS)

    def batched() -> None:
        batch.reset(stage=0)
        for name, values in first.items():
            batch.bind(name).reshape(values.shape)[:] = values
        for control in controls:
            batch.ctrl = control
            batch.step(nstep=model.SUBSTEPS)

    def one_by_one() -> None:
        for world in range(serial):
            mujoco.mj_resetData(scene, data)
            for name, values in first.items():
                getattr(data, name).flat = values[world]
            for control in controls:
                data.ctrl = control[world]
                mujoco.mj_step(scene, data, model.SUBSTEPS)

    return {"bare_batch": (batched, STEPS * env.num_envs), "plain_c": (one_by_one, STEPS * serial)}


def _playground_job(worlds: int, engine: str) -> tuple[Callable[[], object], int]:
    """Its control step is 4 physics steps of 5 ms, where ours is 10. Its buffers are sized as in its own config."""
    from mujoco_playground import registry as playground

    room = {"impl": "warp" if engine == "warp" else "jax", "naconmax": 24 * worlds, "naccdmax": 24 * worlds}
    env = playground.load("PandaPickCube", config_overrides=room)
    start = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), worlds))
    actions = jax.random.uniform(jax.random.key(1), (STEPS, worlds, env.action_size), minval=-1)
    run = jax.jit(lambda state: jax.lax.scan(lambda s, a: (jax.vmap(env.step)(s, a), None), state, actions)[0].reward)
    return lambda: run(start), STEPS * worlds


def _measure(task: str, worlds: int, engine: str | None, playground: bool, repeats: int) -> dict[str, Any]:
    started = time.perf_counter()
    env = registry.make_env(task, worlds, engine=engine)
    start = env.reset(jax.random.key(0))
    jax.block_until_ready(env.step(start, np.asarray(start.hand)))
    first_step_s = time.perf_counter() - started
    actions, states = demonstration(env, start)

    def ours() -> State:
        state = start
        for action in actions:
            state = env.step(state, action)
        return state

    jobs = {"steps": (ours, STEPS * worlds)} | _c_jobs(env, start, np.array([state.targets for state in states]))
    jobs |= {"playground": _playground_job(worlds, env.engine)} if playground else {}
    row = {f"{name}_per_s": rate for name, rate in rates(jobs, repeats).items()}
    return {"worlds": worlds, "engine": env.engine, **row, "first_step_s": first_step_s}


def bench_sim(
    task: str, worlds: Sequence[int] | None, engine: str | None, playground: bool, repeats: int
) -> dict[str, Any]:
    """Rates are control steps a second, over all worlds."""
    if playground and not importlib.util.find_spec("mujoco_playground"):
        raise AxisError("MuJoCo Playground is not installed. `pip install playground` adds it.")
    counts = sweep(worlds, (1, 16, 64, 256), (256, 1024, 4096), repeats)
    rows = [_measure(task, count, engine, playground, repeats) for count in counts]
    return {"task": task, "devices": devices(), "steps_per_s": max(row["steps_per_s"] for row in rows), "sweep": rows}
