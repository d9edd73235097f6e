"""The state of many worlds, and the compiled programs that start, move and photograph them.

A task reaches them as arrays, so environments with the same number of worlds share them. A step is three programs,
`aim`, `simulate` and `settle`, so that the first and last serve every engine and can be kept in the compile cache.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from axis_jax.mesh import BATCH
from axis_jax.sim import fr3, render
from axis_jax.sim.frames import Array
from axis_jax.sim.physics import Dynamics, Fault, Physics, Stepper
from axis_jax.tabletop import cameras, layout, model, predicates, randomization, things
from axis_jax.tabletop.cameras import Shot, Sight
from axis_jax.tabletop.randomization import Look, Randomization
from axis_jax.tabletop.task import SLOTS, THINGS

Control = Literal["end_effector", "joints"]
_IK_STEPS = 2


class Referee(NamedTuple):
    """What ends a world."""

    check: predicates.Check
    max_steps: Array


class Setting(NamedTuple):
    """What a start is drawn from."""

    rules: layout.Rules
    roles: Array
    room: render.Surfaces
    strength: Randomization


class State(NamedTuple):
    """Each array has a leading axis of worlds.

    Attributes:
        joints: The seven joints in radians, then the hand's closure from 0 (open) to 1.
        hand: The grip's position, its rotation vector from pointing down, and the closure.
        targets: What the joints and the hand were last told to be, laid out as `joints`.
        pinned: Objects that take no part in the physics: absent ones, and those painted on the table.
        done: The goal holds, or the task's time is up.
        truth: Of each of `task.goal.atoms`, and then padding.
        key: Draws this world's next start.
    """

    joints: Array
    hand: Array
    success: Array
    done: Array
    truth: Array
    steps: Array
    physics: Physics
    targets: Array
    dynamics: Dynamics
    pinned: Array
    fixture: Array
    table_height: Array
    memory: Array
    look: Look
    key: Array

    @property
    def reward(self) -> Array:
        return self.success.astype(jnp.float32)

    @property
    def objects(self) -> Array:
        """`[world, slot, 7]`: position and quaternion, in the order of the task's objects."""
        return things.object_states(self.physics.qpos)

    @property
    def moment(self) -> predicates.Moment:
        return predicates.Moment(self.physics.qpos, self.physics.qvel, self.fixture, self.targets[..., -1], self.memory)

    @property
    def sight(self) -> Sight:
        return Sight(self.physics.qpos, self.fixture, self.table_height, self.look)


def _observed(referee: Referee, state: State) -> State:
    qpos, verdict = state.physics.qpos, predicates.judge(referee.check, state.moment)
    return state._replace(
        joints=jnp.concat([qpos[..., : fr3.JOINTS], fr3.closure(qpos)], axis=-1),
        hand=jnp.concat([fr3.to_numbers(fr3.grip_pose(qpos)), fr3.closure(qpos)], axis=-1),
        success=verdict.success,
        done=verdict.success | (state.steps >= referee.max_steps),
        truth=verdict.truth,
        memory=verdict.memory,
    )


def _fresh(referee: Referee, setting: Setting, key: Array) -> State:
    key, for_start, for_look = jax.random.split(key, 3)
    scene = referee.check.things
    start = randomization.draw_start(for_start, scene, setting.rules, setting.roles, setting.strength)
    qpos = things.start_qpos(scene, start.places, start.fixture, start.present, start.joints)
    still = jnp.zeros(things.NV)
    state = State(
        **dict.fromkeys(("joints", "hand", "success", "done", "truth")),
        steps=jnp.int32(0),
        physics=Physics(qpos, still, still, *model.mocap(start.fixture, start.table_height)),
        targets=jnp.append(start.joints, 0.0),
        dynamics=start.dynamics,
        pinned=~start.present | scene.painted[:SLOTS],
        fixture=start.fixture,
        table_height=start.table_height,
        memory=jnp.zeros((THINGS, len(predicates.REMEMBERED)), bool),
        look=randomization.draw_look(for_look, setting.room, setting.strength),
        key=key,
    )
    return _observed(referee, state)


def joint_targets(control: Control, previous: Array, action: Array) -> Array:
    """Within the joints' ranges, and no further from the last targets than their speed limits allow."""
    joints, before = action[:, :-1], previous[:, :-1]
    if control == "end_effector":
        grip = fr3.from_numbers(action)
        joints = jax.lax.fori_loop(0, _IK_STEPS, lambda _, angles: fr3.chain().toward(angles, grip), before)
    move = jnp.clip(joints, *fr3.chain().limits.T) - before
    move /= jnp.maximum((abs(move) * model.RATE / fr3.SPEEDS).max(-1, keepdims=True), 1)
    return jnp.concat([before + move, jnp.clip(action[:, -1:], 0, 1)], axis=-1)


def _spread(mesh: Mesh, function: Callable[..., Any], shared: Any, *by_world: Any) -> Any:
    """Runs `function(shared, *by_world)` on each device's share of the worlds."""
    specs = (PartitionSpec(), *[BATCH] * len(by_world))
    return jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=BATCH, check_vma=False)(shared, *by_world)


@functools.partial(jax.jit, static_argnums=0)
def reset(mesh: Mesh, referee: Referee, setting: Setting, keys: Array) -> State:
    return _spread(mesh, jax.vmap(lambda both, key: _fresh(both[0], both[1], key), (None, 0)), (referee, setting), keys)


@functools.partial(jax.jit, static_argnums=0)
def observe(mesh: Mesh, referee: Referee, state: State) -> State:
    return _spread(mesh, _observed, referee, state)


@jax.jit
def choose(where: Array, chosen: Any, other: Any) -> Any:
    return jax.vmap(lambda pick, *pair: jax.tree.map(functools.partial(jnp.where, pick), *pair))(where, chosen, other)


@functools.partial(jax.jit, static_argnums=0)
def aim(control: Control, targets: Array, qpos: Array, pinned: Array, action: Array) -> tuple[Array, Array]:
    """The joint targets, which are NaN after a bad action, and `qpos` with the pinned objects parked."""
    targets = jnp.where(jnp.isfinite(action).all(-1, keepdims=True), joint_targets(control, targets, action), np.nan)
    return targets, things.parked(qpos, pinned)


@functools.partial(jax.jit, static_argnums=0)
def simulate(mesh: Mesh, stepper: Stepper, *by_world: Any) -> tuple[Physics, Array]:
    return _spread(mesh, type(stepper).__call__, stepper, *by_world)


@jax.jit
def settle(
    referee: Referee, state: State, after: Physics, targets: Array, fault: Array, active: Array
) -> tuple[State, Array]:
    """The fields of the state that a step changes, with None for the rest, and each world's `Fault`."""
    qpos = jnp.where(things.numbers_of(state.pinned, 7), state.physics.qpos, after.qpos)
    after = after._replace(qpos=qpos, qvel=jnp.where(things.numbers_of(state.pinned, 6), 0, after.qvel))
    moved = choose(active, (after, targets, state.steps + 1), (state.physics, state.targets, state.steps))
    state = _observed(referee, state._replace(physics=moved[0], targets=moved[1], steps=moved[2]))
    fault = jnp.where(jnp.isnan(targets).any(-1), Fault.BAD_ACTION, fault)
    return state._replace(pinned=None, fixture=None), active * fault


@functools.partial(jax.jit, static_argnums=(0, 1))
def photograph(mesh: Mesh, shot: Shot, scene: Any, sights: Sight) -> dict[str, dict[str, Array]]:
    def shard(scene: Any, sights: Sight) -> Any:
        take = functools.partial(cameras.photograph, shot, *scene)
        return jax.lax.map(take, sights, batch_size=render.together(shot.size))

    return _spread(mesh, shard, scene, sights)
