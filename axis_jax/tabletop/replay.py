"""Playing commands in physics, from where attempts began."""

import functools
import itertools
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from axis_jax.data import refine
from axis_jax.data.attempts import Attempt
from axis_jax.data.outcomes import Flaw
from axis_jax.errors import AxisError
from axis_jax.sim import frames
from axis_jax.tabletop import model, rollouts
from axis_jax.tabletop.env import TabletopEnv, batch_size
from axis_jax.tabletop.task import parse_task
from axis_jax.tabletop.validation import find_flaw
from axis_jax.tabletop.worlds import State

GRACE = model.RATE
"""Steps for which the last command is held, while things settle, before a replay counts as failed."""


@functools.lru_cache(8)
def _env(task: str, worlds: int, engine: str | None) -> TabletopEnv:
    return TabletopEnv(parse_task(json.loads(task), "The task"), worlds, engine=engine)


def env_for(attempt: Attempt, worlds: int, engine: str | None = None) -> TabletopEnv:
    """The last few are kept."""
    return _env(json.dumps(attempt.header.task), worlds, engine)


def recorded_commands(attempt: Attempt) -> np.ndarray:
    """The action in force at each control step."""
    time = attempt.series["time"]
    return attempt.series["action"][refine.in_force(time - time[0], refine.ticks_over(attempt.seconds, model.RATE))]


def actions_of(grips: np.ndarray, closing: np.ndarray) -> np.ndarray:
    """Of `[step, 7]` positions and quaternions."""
    turn = frames.to_vector(frames.from_quaternion(refine.unit(grips[:, 3:])))
    return np.column_stack([grips[:, :3], turn, closing]).astype(np.float32)


def result_of(source: Attempt, played: Attempt) -> Attempt:
    """What was played, under the header of the attempt that it came from."""
    found = {name: getattr(played.header, name) for name in ("simulator", "success", "failure", "markers")}
    return replace(played, header=replace(source.header, **found))


def _batch(env: TabletopEnv, attempts: Sequence[Attempt], commands: Sequence[np.ndarray]) -> list[Attempt]:
    lengths = np.pad([len(own) for own in commands], (0, env.num_envs - len(commands)))
    worlds = range(env.num_envs)
    rows, firsts, steps = np.concat(commands, dtype=np.float32), lengths.cumsum() - lengths, itertools.count()

    def act(state: State, running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = next(steps)
        return rows[firsts + np.minimum(step, lengths - 1)], step >= lengths + GRACE

    padded = [attempts[min(world, len(attempts) - 1)] for world in worlds]
    try:
        start = rollouts.start_of(env, padded, rollouts.world_keys("replay", "", 0, worlds))
        names = [attempt.header.id for attempt in attempts]
        played = rollouts.record(env, start, act, names, least=lengths - 1, limit=int(lengths.max()) + GRACE)
    except AxisError as error:  # one world's fault stops them all, so find which
        if len(attempts) == 1:
            return [replace(attempts[0], header=replace(attempts[0].header, success=False, failure=str(error)))]
        halves = slice(len(attempts) // 2), slice(len(attempts) // 2, None)
        return [one for half in halves for one in _batch(env, attempts[half], commands[half])]
    return list(map(result_of, attempts, played, strict=True))


def replay(env: TabletopEnv, attempts: Sequence[Attempt], commands: Sequence[np.ndarray]) -> list[Attempt]:
    """What happens when each attempt's world is given `[step, 7]` end-effector commands. See `header.success`."""
    batches = [slice(first, first + env.num_envs) for first in range(0, len(attempts), env.num_envs)]
    return [played for batch in batches for played in _batch(env, attempts[batch], commands[batch])]


def verify(attempt: Attempt, engine: str | None = None) -> Flaw | None:
    """Why an attempt from anywhere is not a real success: every check, and then its own commands in physics."""
    if flaw := find_flaw(attempt):
        return flaw
    (played,) = replay(env_for(attempt, batch_size(1), engine), [attempt], [recorded_commands(attempt)])
    return None if played.header.success else Flaw("replay", f"its commands fail in physics ({played.header.failure})")
