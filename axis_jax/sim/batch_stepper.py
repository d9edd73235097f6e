"""C MuJoCo on a thread pool, called directly or from compiled JAX. It is the fastest stepper on a CPU."""

import collections
import functools
import itertools
import os
import weakref
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch

from axis_jax.sim.frames import Array
from axis_jax.sim.physics import MOVING, Dynamics, Fault, Physics, scaled_fields

_FULL = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
_PIECE = 100_000
"""Bytes. JAX copies a larger argument of a callback on the thread pool, which may be waiting for that callback."""


class _Worlds:
    """A `Batch` keeps state, so each call writes all of it. Stepping one state twice then gives one result."""

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        self.batch = Batch(model, count, max((os.process_cpu_count() or 1) // jax.local_device_count(), 1))
        self.fields = {name: self.batch.bind(name).reshape(count, -1) for name in (*Physics._fields, "ctrl")}
        self.dynamics = Dynamics(np.empty(0), np.empty(0))

    def step(
        self, physics: Physics, control: np.ndarray, dynamics: Dynamics, active: np.ndarray, substeps: int
    ) -> np.ndarray:
        if not all(map(np.array_equal, dynamics, self.dynamics, strict=True)):
            self.dynamics = dynamics
            for name, values in scaled_fields(self.batch.model, dynamics).items():
                self.batch.expand(name)[:] = values
        for field, values in zip(self.fields.values(), (*physics, control), strict=True):
            field[:] = values[:, : field.shape[1]]
        self.batch.warning[:] = 0
        finite = np.isfinite(self.batch.state).all(1)
        self.batch.step(np.flatnonzero(finite & active), substeps)
        for name in MOVING:
            getattr(physics, name)[:, : self.fields[name].shape[1]] = self.fields[name]
        warned = self.batch.warning[..., 1] > 0
        faults = (warned.any(1) | ~finite) * np.int32(Fault.DIVERGED)
        faults[warned[:, _FULL].any(1)] = Fault.OVERFLOW
        return faults


class Host:
    """A model and its idle batches. Each shard takes a batch of its own, since one cannot serve two threads."""

    _numbers = itertools.count()
    by_number: ClassVar[weakref.WeakValueDictionary[int, Host]] = weakref.WeakValueDictionary()

    def __init__(self, model: mujoco.MjModel, substeps: int) -> None:
        self.model, self.substeps, self.number = model, substeps, next(self._numbers)
        self._idle: dict[int, list[_Worlds]] = collections.defaultdict(list)
        self.by_number[self.number] = self

    def step(self, physics: Physics, control: np.ndarray, dynamics: Dynamics, active: np.ndarray) -> np.ndarray:
        """Changes `physics` in place, and returns the faults."""
        try:
            worlds = self._idle[len(control)].pop()
        except IndexError:
            worlds = _Worlds(self.model, len(control))
        faults = worlds.step(physics, control, dynamics, active, self.substeps)
        self._idle[len(control)].append(worlds)
        return faults


def _step_packed(cuts: np.ndarray, *pieces: Array) -> np.ndarray:
    packed = np.concat(pieces)
    *state, control, mass, friction, active, last = np.split(packed, cuts, axis=1)
    if (host := Host.by_number.get(int(last[0, 0]))) is None:
        raise RuntimeError("This program steps an environment that no longer exists. Keep a reference to it.")
    last[:, 0] = host.step(Physics(*state), control, Dynamics(mass, friction), active[:, 0] > 0)
    return packed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BatchStepper:
    """It names its `Host` by a number, which is data, so that every model shares one compiled program."""

    number: Array

    def __call__(self, physics: Physics, control: Array, dynamics: Dynamics, active: Array) -> tuple[Physics, Array]:
        # Each array that crosses a callback costs about as much as stepping a world, so they cross as one.
        parts = [*physics, control, *dynamics, active[:, None]]
        cuts = np.cumsum([part.shape[1] for part in parts])
        packed = jnp.concat([*parts, jnp.full_like(control[:, :1], self.number)], axis=1)
        shape = jax.ShapeDtypeStruct(packed.shape, packed.dtype)
        pieces = jnp.array_split(packed, -(-len(packed) // max(_PIECE // packed[0].nbytes, 1)))
        stepped = jnp.split(jax.pure_callback(functools.partial(_step_packed, cuts), shape, *pieces), cuts, axis=1)
        return Physics(*stepped[: len(physics)]), stepped[-1][:, 0].astype(jnp.int32)
