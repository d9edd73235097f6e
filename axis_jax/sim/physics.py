"""The small state that task logic sees, and what any stepper of it must do.

Arrays have a leading axis of worlds. They may be longer than a model needs, so that scenes of different sizes share
one compiled program: a stepper uses the start of each and leaves the rest alone.
"""

import enum
from typing import Literal, NamedTuple, Protocol, get_args

import jax
import mujoco
import numpy as np

from axis_jax.errors import AxisError, some, unknown_name
from axis_jax.sim.frames import Array

Engine = Literal["batch", "warp", "jax"]
ENGINES: tuple[Engine, ...] = get_args(Engine)


class Physics(NamedTuple):
    """MuJoCo's fields of the same names, each flattened to `[world, n]`."""

    qpos: Array
    qvel: Array
    qacc_warmstart: Array
    mocap_pos: Array
    mocap_quat: Array


MOVING = Physics._fields[:3]


class Dynamics(NamedTuple):
    """`[world, body]` factors on the model's values. Only a free body without children may change its mass."""

    mass: Array
    friction: Array


class Fault(enum.IntEnum):
    NONE = 0
    BAD_ACTION = 1
    DIVERGED = 2
    OVERFLOW = 3


_CAUSES = {
    Fault.BAD_ACTION: "The action is NaN or infinite",
    Fault.DIVERGED: "The physics went to NaN or blew up",
    Fault.OVERFLOW: "There were more contacts than the buffers hold (raise `contacts`)",
}


class Stepper(Protocol):
    """A pytree. Two with the same structure share compiled programs."""

    def __call__(self, physics: Physics, control: Array, dynamics: Dynamics, active: Array) -> tuple[Physics, Array]:
        """Holds `control` for one control period. Returns the new state and each world's `Fault`.

        It may skip the worlds that are not `active`.
        """


def choose_engine(engine: str | None = None) -> Engine:
    """By default the fastest on this machine: C MuJoCo on a CPU, Warp on NVIDIA, and MJX's JAX on anything else."""
    for known in ENGINES:
        if engine == known:
            return known
    if engine is not None:
        raise unknown_name("physics engine", engine, ENGINES)
    device = jax.devices()[0]
    return "batch" if device.platform == "cpu" else "warp" if "NVIDIA" in device.device_kind else "jax"


def scaled_fields(model: mujoco.MjModel, dynamics: Dynamics) -> dict[str, Array]:
    """The model's fields that differ by world, with the constants that `mj_setConst` would derive from the masses.

    The model may be MJX's.
    """
    mass, friction = dynamics.mass[:, : model.nbody], dynamics.friction[:, model.geom_bodyid, None]
    return {
        "body_mass": model.body_mass * mass,
        "body_subtreemass": model.body_subtreemass * mass,
        "body_inertia": model.body_inertia * mass[..., None],
        "body_invweight0": model.body_invweight0 / mass[..., None],
        "dof_M0": model.dof_M0 * mass[:, model.dof_bodyid],
        "dof_invweight0": model.dof_invweight0 / mass[:, model.dof_bodyid],
        "geom_friction": model.geom_friction * friction,
    }


def _raise(faults: Array) -> None:
    faults = np.asarray(faults)
    if faults.any():
        worlds = {cause: np.flatnonzero(faults == fault) for fault, cause in _CAUSES.items()}
        raise AxisError(" ".join(f"{cause} in world {some(hit)}." for cause, hit in worlds.items() if len(hit)))


def check(faults: Array) -> None:
    """Raises an error that names the worlds with a fault. Under `jit`, it ends the program with the same message."""
    if isinstance(faults, jax.core.Tracer):
        jax.lax.cond(faults.any(), lambda: jax.debug.callback(_raise, faults), lambda: None)
    else:
        _raise(faults)
