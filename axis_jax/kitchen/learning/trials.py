"""Trials of a skill. The simulator's true state judges them, and the skill's own detector only says when to stop."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.kitchen.learning.skill import LearnedSkill

if TYPE_CHECKING:
    from axis_jax.kitchen.env import SkillEnv

log = logging.getLogger(__name__)

LINGER = 2  # steps that a skill goes on for after its detector fires
REDRAWS = 4


def episode_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 1)


def _starts(env: SkillEnv, trials: int, seed: int, survey: bool = False) -> Iterator[np.ndarray]:
    """Starts enough episodes for the trials, and each time gives the worlds that count."""
    for done in range(0, trials, env.count):
        env.start(episode_seed(seed, done, survey), survey)
        yield np.arange(env.count) < trials - done


def balanced_accuracy(beliefs: np.ndarray, truths: np.ndarray) -> float | None:
    """The mean of the accuracies on successes and on failures. It needs some of each."""
    if truths.all() or not truths.any():
        return None
    return float((beliefs[truths].mean() + (~beliefs[~truths]).mean()) / 2)


def try_skill(env: SkillEnv, skill: LearnedSkill, trials: int, seed: int) -> dict[str, Any]:
    """`success` is the true state when the skill stops or time runs out, and `reached` the true state at any step."""
    ends, reached, seen = [], [], []
    for counted in _starts(env, trials, seed):
        observation, last = env.observe(counted), np.where(counted, env.horizon, -1)
        end, ever = np.zeros((2, len(counted)), bool)
        for step in range(env.horizon + 1):
            found, truth, live = skill.infer(observation), env.success(), step <= last
            belief = found["success"] > 0.5
            seen.append((belief[live], truth[live]))
            end, ever = np.where(live, truth, end), ever | (truth & live)
            last = np.where(belief, np.minimum(last, step + LINGER), last)
            if not (step < last).any():
                break
            observation = env.step(found["actions"], step < last)
        ends.append(end[counted])
        reached.append(ever[counted])
    surveyed = [
        (skill.detect(env.observe(counted))[counted] > 0.5, env.success()[counted])
        for counted in _starts(env, trials, seed, survey=True)
    ]
    return {
        "success": float(np.concatenate(ends).mean()),
        "reached": float(np.concatenate(reached).mean()),
        "detector": balanced_accuracy(*map(np.concatenate, zip(*seen, strict=True))),
        "detector_on_arrival": balanced_accuracy(*map(np.concatenate, zip(*surveyed, strict=True))),
    }


def try_baseline(env: SkillEnv, act: Callable[[], np.ndarray], trials: int, seed: int) -> float:
    """The share of the same trials that a policy without a detector has in a state of success at any step."""
    count = 0
    for counted in _starts(env, trials, seed):
        active = counted
        for _ in range(env.horizon):
            if active.any():
                env.advance(act(), active)
                active = active & ~env.success()
        count += int((counted & ~active).sum())
    return count / trials


def try_random(env: SkillEnv, trials: int, seed: int) -> float:
    """Flailing can, rarely, blow up the physics. The same starts are then tried with other actions."""
    random = np.random.default_rng(seed)

    def act() -> np.ndarray:
        return random.uniform(-1, 1, (env.count, env.dimensions))

    for _ in range(REDRAWS):
        try:
            return try_baseline(env, act, trials, seed)
        except AxisError as error:
            log.warning(f"{error} Drawing the random actions again.")
    return try_baseline(env, act, trials, seed)
