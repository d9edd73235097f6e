"""Running worlds to their ends, and turning what happened into attempts and back."""

import datetime
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import mujoco
import numpy as np

from axis_jax.data.attempts import Attempt, Header
from axis_jax.sim.physics import Dynamics, Physics
from axis_jax.tabletop import model, predicates
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.experts import Experts
from axis_jax.tabletop.task import Task
from axis_jax.tabletop.worlds import State

Act = Callable[[State, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the state and which worlds still run, to the actions and which worlds are to stop now."""
WORLD = ("fixture", "table_height", "pinned")
_TAIL = 4
"""Steps recorded after the goal first holds, so that an attempt shows it holding."""


def world_keys(purpose: str, task: str, seed: int, worlds: Sequence[int]) -> jax.Array:
    """A world's start depends on nothing but these, so demonstrations and evaluations never share one."""
    digests = [hashlib.sha256(f"{purpose} {task} {seed} {world}".encode()).digest()[:8] for world in worlds]
    return jax.random.wrap_key_data(jax.device_put(np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2)))


def roll(
    env: TabletopEnv,
    state: State,
    act: Act,
    tail: int = 0,
    limit: int | None = None,
    least: np.ndarray | int = 0,
    count: int | None = None,
) -> Iterator[tuple[State, np.ndarray, np.ndarray]]:
    """Each state with the action taken from it, and the worlds for which it counts, until none is left.

    Args:
        tail: The steps for which the goal must go on holding, before a world ends.
        least: The step before which a success does not end a world.
        limit: The last step, if not the task's own.
        count: How many of the worlds run, if not all.
    """
    running, held = np.arange(env.num_envs) < (count or env.num_envs), np.zeros(env.num_envs, int)
    for step in range(last := (limit or env.max_steps) + 1):
        action, stop = act(state, running)
        yield state, action, running
        held = (held + 1) * np.asarray(state.success)
        running = running & ~stop & ~((held > tail) & (step >= least))
        if not running.any() or step + 1 == last:
            return
        state = env.step(state, action, active=running)


def expert(env: TabletopEnv, state: State) -> Act:
    experts = Experts(env.task, state, np.asarray(jax.random.key_data(state.key)))
    return lambda state, running: (experts.act(state, running), experts.gave_up)


def record(
    env: TabletopEnv,
    start: State,
    act: Act,
    identifiers: Sequence[str],
    limit: int | None = None,
    least: np.ndarray | int = 0,
) -> list[Attempt]:
    """Scripted attempts in the first worlds, one for each identifier."""
    rows, lengths = [], np.zeros(env.num_envs, int)
    for state, action, running in roll(env, start, act, _TAIL, limit, least, len(identifiers)):
        lengths += running
        seen = {"qpos": state.physics.qpos, "qvel": state.physics.qvel, "joints": state.joints, "hand": state.hand}
        seen |= {"action": action, "targets": state.targets, "truth": state.truth, "success": state.success}
        rows.append({name: np.asarray(values) for name, values in seen.items()})
    series = {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}
    world = jax.device_get({name: getattr(start, name) for name in WORLD} | start.dynamics._asdict())
    task, now, attempts = env.task, datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"), []
    about = task.record(), "fr3", "tabletop", f"MuJoCo {mujoco.mj_versionString()} ({env.engine})"
    for index, (identifier, length) in enumerate(zip(identifiers, lengths, strict=False)):
        own, steps = {name: values[index, :length] for name, values in series.items()}, np.arange(length)
        truth, success = own.pop("truth"), bool(own.pop("success")[-1])
        own |= {"time": steps / model.RATE, "targets": own["targets"][np.minimum(steps + 1, length - 1)]}
        failure = None if success else predicates.unmet(task, truth[-1])
        header = Header(identifier, *about, "scripted", success, failure, None, now, _markers(task, truth))
        attempts.append(Attempt(header, own, {name: values[index] for name, values in world.items()}))
    return attempts


def _markers(task: Task, truth: np.ndarray) -> dict[str, float]:
    """The time at which each part of the goal came true for good."""
    wrong = predicates.mismatches(task, truth)
    return {name: (np.flatnonzero(at)[-1] + 1) / model.RATE for name, at in wrong.items() if at.any() and not at[-1]}


def start_of(env: TabletopEnv, attempts: Sequence[Attempt], keys: jax.Array) -> State:
    """Each world as its attempt began. The keys give the worlds their looks."""
    first = {
        name: np.stack([attempt.series[name][0] for attempt in attempts], dtype=np.float32)
        for name in ("qpos", "qvel", "joints")
    }
    world: dict[str, Any] = {
        name: np.stack([attempt.world[name] for attempt in attempts]) for name in (*WORLD, *Dynamics._fields)
    }
    mocap = map(np.stack, zip(*map(model.mocap, world["fixture"], world["table_height"], strict=True), strict=True))
    physics = Physics(
        first["qpos"], first["qvel"], np.zeros_like(first["qvel"]), *(part.astype(np.float32) for part in mocap)
    )
    dynamics = Dynamics(*map(world.pop, Dynamics._fields))
    return env.observe(env.reset(keys)._replace(physics=physics, targets=first["joints"], dynamics=dynamics, **world))
