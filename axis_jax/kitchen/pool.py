"""A `SkillEnv` for a host with many cores and an accelerator: processes simulate, and this one draws.

Threads would share out MuJoCo's work alone. Building kitchens, IK and the scripts are Python, and need processes.
"""

import contextlib
import itertools
import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.kitchen.cameras import Sight
from axis_jax.kitchen.env import Observation, SkillEnv, pictures, posture
from axis_jax.kitchen.worlds import active_worlds, checked_action
from axis_jax.sim.frames import Array

WAVES = 2
"""A process takes its worlds in this many lots. One wave of lots is drawn while the next is simulated."""


class _Start(NamedTuple):
    seed: int
    survey: bool


class _Report(NamedTuple):
    """Of some worlds. After a step, `sight` has None for all that never changes."""

    sight: Sight
    target: np.ndarray
    posture: Observation
    scripted: np.ndarray
    success: np.ndarray


def _carry_out(env: SkillEnv, lot: slice, order: tuple) -> _Report | AxisError:
    try:
        if isinstance(order, _Start):
            env.start(*order, first=lot.start, threads=1)
        else:
            env.advance(*order)
    except AxisError as error:
        return AxisError(f"{error} Its worlds count from the pool's world {lot.start}." if lot.start else str(error))
    sight = env.worlds.sight()
    if not isinstance(order, _Start):
        blank = jax.tree.map(lambda _: None, sight)
        shapes = blank.shapes._replace(label=sight.shapes.label)
        sight = blank._replace(shapes=shapes, bodies=sight.bodies, cameras=sight.cameras)
    sight = jax.tree.map(lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), sight)
    return _Report(sight, env.target, posture(env.worlds), env.scripted(), env.success())


def _work(pipe: Connection, whole: SkillEnv, lots: Sequence[slice]) -> None:
    """Runs until the pipe closes, as it does if the pool's process is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    envs = [whole.resized(lot.stop - lot.start) for lot in lots]
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            for env, lot, order in zip(envs, lots, pipe.recv(), strict=True):
                pipe.send(_carry_out(env, lot, order))


def _joined(parts: Sequence[Any], xp: Any = np) -> Any:
    return jax.tree.map(lambda *arrays: xp.concat(arrays), *parts)


class SkillPool:
    """Gives the episodes that `env` would, from `processes` processes. Close it when it is done with."""

    def __init__(self, env: SkillEnv, processes: int) -> None:
        if not 1 <= processes <= env.count // WAVES:
            raise AxisError(
                f"Each of a pool's processes needs {WAVES} worlds or more, so {env.count} worlds allow "
                f"from 1 to {env.count // WAVES} processes, not {processes}."
            )
        self.env, self.dimensions, self.horizon = env.resized(env.count), env.dimensions, env.horizon
        cuts = np.linspace(0, env.count, WAVES * processes + 1).astype(int).tolist()
        self._lots = [slice(*ends) for ends in itertools.pairwise(cuts)]
        self._waves = [slice(*ends) for ends in itertools.pairwise(cuts[::processes])]
        self._scenery: dict[int, Sight] = {}
        self._reports: list[_Report] = []
        self._pipes: list[Connection] = []
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        for number in range(processes):
            ours, theirs = context.Pipe()
            with theirs:
                context.Process(
                    target=_work, args=(theirs, self.env, self._lots[number::processes]), daemon=True
                ).start()
            self._pipes.append(ours)

    def _answers(self, orders: Sequence[tuple]) -> Iterator[list[_Report | AxisError]]:
        """Each wave's, as it comes in."""
        try:
            for number, pipe in enumerate(self._pipes):
                pipe.send(orders[number :: len(self._pipes)])
            for _ in range(WAVES):
                yield [pipe.recv() for pipe in self._pipes]
        except EOFError, OSError:
            self.close()
            raise RuntimeError("The pool is closed, or one of its processes has died.") from None
        except BaseException:  # the next call would take this one's answers for its own
            self.close()
            raise

    def _draw(self, wave: int, report: _Report, active: np.ndarray) -> dict[str, Array]:
        if report.sight.lights.sun is not None:
            self._scenery[wave] = jax.device_put(report.sight)
        sight = jax.tree.map(lambda kept, new: kept if new is None else new, self._scenery[wave], report.sight)
        return pictures(sight, self.env.skill, report.target, active[self._waves[wave]], self.env.size, self.env.plain)

    def _run(self, orders: Sequence[tuple], active: np.ndarray) -> Observation:
        self._reports, reports, drawn, errors = [], [], [], []
        for wave, answers in enumerate(self._answers(orders)):
            errors += [answer for answer in answers if isinstance(answer, AxisError)]
            if not errors:
                reports.append(_joined(answers))
                drawn.append(self._draw(wave, reports[-1], active))
        if errors:
            raise errors[0]
        self._reports = reports
        return jax.device_get(_joined(drawn, jnp)) | self._latest("posture")

    def _latest(self, name: str) -> Any:
        if not self._reports:
            raise AxisError("No episode has begun. Call reset first.")
        return _joined([getattr(report, name) for report in self._reports])

    def reset(self, seed: int, survey: bool = False) -> Observation:
        return self._run([_Start(seed, survey)] * len(self._lots), active_worlds(None, self.env.count))

    def step(self, action: Array, active: Array | None = None) -> Observation:
        active = active_worlds(active, self.env.count)
        action = checked_action(action, active, self.dimensions)
        return self._run([(action[lot], active[lot]) for lot in self._lots], active)

    def scripted(self) -> np.ndarray:
        return self._latest("scripted")

    def success(self) -> np.ndarray:
        return self._latest("success")

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
