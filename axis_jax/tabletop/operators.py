"""Synthetic recordings that look like a person's in a browser: slow, shaky, with pauses, and unevenly at 5 to 8 Hz.

A scripted expert does the task. Its commands are spoiled before the physics gets them, so a success is a real one.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax
import numpy as np

from axis_jax.data.attempts import Attempt
from axis_jax.sim import frames
from axis_jax.tabletop import model, rollouts
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.experts import Experts
from axis_jax.tabletop.worlds import State

_RATES = (5.2, 7.8)
_SLOWER = (3.0, 4.0)
"""Than the expert."""
_JITTER = np.array([0.0012] * 3 + [0.0037] * 3)
"""Metres and radians at 6.5 Hz. It is set so that the joints' acceleration and jerk are near the paper's raw ones."""
_WOBBLE = np.array([1, 2, 1])
"""Weights on the last few draws of noise: a hand's error lasts for more than one sample."""
_PAUSE_EVERY, _PAUSE_SECONDS = 12, (0.5, 1.5)


class _Operator:
    """One world's. It follows the expert's waypoints, and sends a command only when it records a sample."""

    def __init__(self, random: np.random.Generator, hand: np.ndarray) -> None:
        self.random, self.rate, self.slower = random, random.uniform(*_RATES), random.uniform(*_SLOWER)
        self.last = self.next = self.command = np.append(hand[:6].astype(float), 0)
        self.progress, self.samples, self.paused_until = 1.0, list[int](), 0.0
        self._schedule, self._noise = self._sample_steps(), np.zeros((len(_WOBBLE), 6))
        self._due = next(self._schedule)

    def _sample_steps(self) -> Iterator[int]:
        time = 0.0
        while True:
            yield round(time)
            time += self.random.uniform(0.8, 1.2) * model.RATE / self.rate

    def aim(self, waypoint: np.ndarray) -> None:
        self.last, self.next, self.progress = self.next, waypoint, self.progress - 1

    def _shaky_command(self) -> np.ndarray:
        last, goal = frames.from_vector(self.last[3:6]), frames.from_vector(self.next[3:6])
        self._noise = np.vstack([self._noise[1:], self.random.normal(size=6)])
        shake = _WOBBLE @ self._noise * _JITTER * (6.5 / self.rate) ** 2
        position = self.last[:3] + self.progress * (self.next[:3] - self.last[:3]) + shake[:3]
        rotation = frames.from_vector(self.progress * frames.to_vector(goal @ last.T) + shake[3:]) @ last
        return np.concat([position, frames.to_vector(rotation), self.next[6:]])

    def act(self, step: int) -> np.ndarray:
        if step >= self._due:
            self.samples.append(step)
            self._due = max(next(self._schedule), step + 1)
            if step >= self.paused_until:
                self.command = self._shaky_command()
                if self.random.random() < 1 / (self.rate * _PAUSE_EVERY):
                    self.paused_until = step + self.random.uniform(*_PAUSE_SECONDS) * model.RATE
        self.progress += (step >= self.paused_until) / self.slower
        return self.command


def record_operators(env: TabletopEnv, start: State, identifiers: Sequence[str]) -> list[Attempt]:
    """As `rollouts.record` with an expert. They get longer than the task allows, in proportion to their slowness."""
    seeds, steps = np.asarray(jax.random.key_data(start.key)), itertools.count()
    experts, spare = Experts(env.task, start, seeds), np.arange(env.num_envs) >= len(identifiers)
    operators = [
        _Operator(np.random.default_rng([*seed, 1]), hand)
        for seed, hand in zip(seeds, np.asarray(start.hand), strict=True)
    ]

    def act(state: State, running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step, arrived = next(steps), running & [operator.progress >= 1 for operator in operators]
        waypoints = experts.act(state, arrived)
        for world in np.flatnonzero(arrived):
            operators[world].aim(waypoints[world])
        commands = [one.act(step) if runs else one.command for one, runs in zip(operators, running, strict=True)]
        return np.array(commands, np.float32), experts.gave_up | spare

    attempts = []
    whole = rollouts.record(env, start, act, identifiers, limit=round(env.max_steps * _SLOWER[1]))
    for attempt, operator in zip(whole, operators, strict=False):
        samples = np.union1d(operator.samples, [len(attempt.series["time"]) - 1])
        header = replace(attempt.header, source="synthetic", history=("scripted, with an operator's flaws added",))
        attempts.append(Attempt(header, {name: rows[samples] for name, rows in attempt.series.items()}, attempt.world))
    return attempts
