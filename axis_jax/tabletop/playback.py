"""Checking one live recording quickly: its joint targets go straight through C MuJoCo, with no JAX call a step.

The physics is the `batch` engine's, down to rounding the state to float32 after each control step. The browser rounds
too, which keeps its run and this one together unless contacts are chaotic, as a pour's are.
"""

import copy
import functools

import jax
import mujoco
import numpy as np

from axis_jax.data.attempts import Attempt
from axis_jax.data.outcomes import Flaw
from axis_jax.sim import fr3
from axis_jax.sim.physics import Dynamics, scaled_fields
from axis_jax.tabletop import model, predicates, things, worlds
from axis_jax.tabletop.replay import GRACE
from axis_jax.tabletop.validation import find_flaw, judge_ends, task_of

_CHUNK = 256
_IK_ERROR, _IK_SHARE = 0.01, 0.02
"""Radians, and the share of samples that may be off by more: near a joint's limit, rounding can tip IK's weights."""
_ARM_ERROR = 0.1
_next_targets = jax.jit(functools.partial(worlds.joint_targets, "end_effector"))


def targets_of(previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """What the environment makes of each `[7]` action, after each `[8]` joint targets."""
    count = len(actions)
    padded = [np.resize(x.astype(np.float32), (-(-count // _CHUNK), _CHUNK, x.shape[1])) for x in (previous, actions)]
    return np.concat([_next_targets(*chunk) for chunk in zip(*padded, strict=True)])[:count]


def world_fields(physics: mujoco.MjModel, world: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The model's fields that an attempt's masses and frictions change."""
    dynamics = Dynamics(world["mass"][None], world["friction"][None])
    return {name: values[0] for name, values in scaled_fields(physics, dynamics).items()}


def data_in(physics: mujoco.MjModel, world: dict[str, np.ndarray]) -> mujoco.MjData:
    data = mujoco.MjData(physics)
    data.mocap_pos.flat, data.mocap_quat.flat = map(np.float32, model.mocap(world["fixture"], world["table_height"]))
    return data


def play(
    physics: mujoco.MjModel, world: dict[str, np.ndarray], start: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """`qpos` and `qvel` from rest at `start`, and after each of `targets`. None if the physics blows up."""
    physics = copy.copy(physics)
    for name, values in world_fields(physics, world).items():
        getattr(physics, name)[:] = values
    data, nq, nv = data_in(physics, world), physics.nq, physics.nv
    qpos = np.tile(start.astype(np.float32), (len(targets) + 1, 1))
    qvel = np.zeros((len(qpos), things.NV), np.float32)
    parked = things.parked(qpos[0], world["pinned"])[:nq]
    free, moving = ~things.numbers_of(world["pinned"], 7)[:nq], ~things.numbers_of(world["pinned"], 6)[:nv]
    position, velocity, warm, control = data.qpos, data.qvel, data.qacc_warmstart, data.ctrl
    for step, row in enumerate(targets):
        position[:], velocity[:], control[:] = np.where(free, qpos[step, :nq], parked), qvel[step, :nv], row
        warm[:] = warm.astype(np.float32)
        mujoco.mj_step(physics, data, model.SUBSTEPS)
        np.copyto(qpos[step + 1, :nq], position, "same_kind", free)
        np.copyto(qvel[step + 1, :nv], velocity, "same_kind", moving)
    return None if data.warning.number.any() else (qpos, qvel)


def _replay(attempt: Attempt, physics: mujoco.MjModel, check: predicates.Check) -> str | None:
    series, length = attempt.series, len(attempt.series["time"])
    targets = series["targets"][np.minimum(np.arange(length - 1 + GRACE), length - 1)]
    previous = np.concat([series["joints"][:1], targets[: length - 2]])
    astray = abs(targets_of(previous, series["action"][:-1]) - targets[: length - 1]).max(1) > _IK_ERROR
    if astray.mean() > _IK_SHARE:
        return f"its joint targets do not follow from its actions, first at sample {astray.argmax()}"
    if not (played := play(physics, attempt.world, series["qpos"][0], targets)):
        return "its commands make the physics blow up"
    verdict = judge_ends(check, *played, attempt.world["fixture"], targets, 1 + GRACE)
    if not verdict.success[1:].any():
        return f"its commands fail in physics ({predicates.unmet(task_of(attempt), verdict.truth[-1])})"
    apart = abs(played[0][:length] - series["qpos"])[:, : fr3.JOINTS].max(1) > _ARM_ERROR
    return f"the arm is not where its commands take it at sample {apart.argmax()}" if apart.any() else None


def verify_live(attempt: Attempt, physics: mujoco.MjModel, check: predicates.Check) -> Flaw | None:
    """As `replay.verify`, for an attempt that starts at rest and has every control step. The rest are its task's."""
    if flaw := find_flaw(attempt):
        return flaw
    if not np.allclose(np.diff(attempt.series["time"]), 1 / model.RATE, atol=1e-4):
        return Flaw("numerical", f"it is not sampled at {model.RATE} Hz")
    return Flaw("replay", reason) if (reason := _replay(attempt, physics, check)) else None
