"""The training loop's source: rounds of episodes go into replay, and batches come out of it."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.kitchen.learning.config import SkillConfig
from axis_jax.kitchen.learning.control import decide
from axis_jax.kitchen.learning.frames import KEYS, Frame, prepare
from axis_jax.kitchen.learning.losses import Rows
from axis_jax.kitchen.learning.network import CENTRE, SCALE, Network
from axis_jax.kitchen.learning.skill import Observation
from axis_jax.kitchen.learning.trials import LINGER, episode_seed
from axis_jax.training import hosts
from axis_jax.training.method import Params

if TYPE_CHECKING:
    from axis_jax.kitchen.env import SkillEnv
    from axis_jax.kitchen.pool import SkillPool

log = logging.getLogger(__name__)

_COLLECTING, _SURVEYING, _SAMPLING = 1, 2, 3  # keep the streams of random numbers apart
LEAST_SCALE = 0.05


class Practice:
    """Every draw depends on the seed and a count alone, so a resumed run collects and samples as the first would have.

    Args:
        first: The weights to start from. By default they are random, with statistics from the first rounds.
    """

    def __init__(self, config: SkillConfig, env: SkillEnv | SkillPool, first: Params | None = None) -> None:
        self.config, self.env, self.fresh = config, env, first is None
        observation = env.reset(0)
        _, cameras, *_ = observation["images"].shape
        self.record = {"cameras": cameras, "joints": observation["joints"].shape[1], "dimensions": env.dimensions}
        self.network = Network(config.network, cameras, env.dimensions)
        row = self._rows(observation, labelled=True)
        self.replay: Rows = jax.tree.map(lambda x: np.zeros((config.collection.capacity, *x.shape[1:]), x.dtype), row)
        random = jax.jit(self.network.first_weights)(jax.random.key(config.seed), row.frame)
        self.shapes = {name: weight.shape for name, weight in random.items()}
        self.first = {name: np.array(weight) for name, weight in (first or random).items()}
        self.batches = self.rounds = self.written = 0
        self.rate = 0.5  # of success, among the frames in replay

    @property
    def filled(self) -> int:
        return min(self.written, self.config.collection.capacity)

    def begin(self) -> dict[str, Any]:
        """Collects the first rounds, and gives the first weights."""
        for _ in range(self.config.collection.first_rounds):
            self.collect(None if self.fresh else self.first)
        if self.fresh:
            numbers = self.replay.frame.numbers[: self.filled]
            self.first |= {CENTRE: numbers.mean(0), SCALE: np.maximum(numbers.std(0), LEAST_SCALE)}
        return dict(self.first)

    def next_batch(self, params: Params) -> tuple[Rows, np.ndarray]:
        config = self.config
        if self.batches and self.batches % config.collection.every == 0:
            self.collect(jax.device_put({**self.first, **jax.device_get(params)}))  # `params` lacks the frozen ones
        random = np.random.default_rng([config.seed, _SAMPLING, self.batches])
        self.batches += 1
        pairs = random.integers(self.filled, size=config.batch_size)[hosts.share(config.batch_size), None] + [0, 1]
        rows: Rows = jax.tree.map(lambda x: x[pairs % self.filled], self.replay)
        return rows, np.where(rows.success, 0.5 / self.rate, 0.5 / (1 - self.rate)).astype(np.float32)

    def _rows(self, observation: Observation, labelled: bool) -> Rows:
        frame = Frame(*jax.device_get(prepare({key: observation[key] for key in KEYS}, self.config.network)))
        scripted, success = np.array(self.env.scripted(), np.float32), np.array(self.env.success(), bool)
        return Rows(frame, success, scripted, np.full_like(success, labelled), scripted, np.zeros_like(success))

    def collect(self, params: Params | None) -> None:
        """One episode in each world. Without weights, what the script does not do is random."""
        config, settings, env = self.config, self.config.collection, self.env
        random = np.random.default_rng([config.seed, _COLLECTING, self.rounds])
        script = settings.script * np.clip(1 - (self.rounds - settings.first_rounds) / settings.script_rounds, 0, 1)
        observation = env.reset(episode_seed(config.seed, _COLLECTING, self.rounds, 1))
        worlds = len(observation["joints"])
        noise, last, steps = random.uniform(0, settings.noise, (worlds, 1)), np.full(worlds, env.horizon), []
        for step in range(env.horizon + 1):
            rows = self._rows(observation, labelled=True)
            last = np.where(rows.success, np.minimum(last, step + LINGER + 1), last)
            uniform = random.uniform(-1, 1, rows.action.shape)
            own = uniform if params is None else decide(self.network, config.control, params, rows.frame)["actions"]
            action = np.where(random.random((worlds, 1)) < script, rows.scripted, own)
            action = np.clip(action + noise * random.standard_normal(action.shape), -1, 1)
            action = np.where(random.random((worlds, 1)) < settings.random, uniform, action).astype(np.float32)
            steps.append(rows._replace(action=action, moved=step < last))
            if not (step < last).any():
                break
            try:
                observation = env.step(action, step < last)
            except AxisError as error:  # a resumed run would meet the same blow-up, so it must not stop the run
                log.warning(f"{error} Round {self.rounds:,} ends early.")
                steps[-1] = rows
                break
        kept = np.arange(len(steps)) <= last[:, None]
        self._store(jax.tree.map(lambda *x: np.stack(x, 1)[kept], *steps))
        for survey in range(0 if self.rounds % settings.survey_every else settings.surveys):
            observation = env.reset(episode_seed(config.seed, _SURVEYING, self.rounds, 1 + survey), survey=True)
            self._store(self._rows(observation, labelled=False))
        self.rounds += 1

    def _store(self, rows: Rows) -> None:
        places = (self.written + np.arange(len(rows.moved))) % self.config.collection.capacity
        for column, values in zip(jax.tree.leaves(self.replay), jax.tree.leaves(rows), strict=True):
            column[places] = values
        self.written += len(places)
        self._measure()

    def _measure(self) -> None:
        self.rate = float(np.clip(self.replay.success[: self.filled].mean(), 0.01, 0.99))

    def get_state(self) -> Mapping[str, Any]:
        """Replay is copied, since a checkpoint is written while the next rounds go in."""
        replay = {str(number): column.copy() for number, column in enumerate(jax.tree.leaves(self.replay))}
        first = {str(number): self.first[name] for number, name in enumerate(sorted(self.first))}
        return {"counts": np.array([self.batches, self.rounds, self.written]), "replay": replay, "first": first}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.batches, self.rounds, self.written = map(int, state["counts"])
        self.first = {name: np.asarray(state["first"][str(number)]) for number, name in enumerate(sorted(self.first))}
        for number, column in enumerate(jax.tree.leaves(self.replay)):
            column[:] = state["replay"][str(number)]
        self._measure()

    def close(self) -> None:
        self.env.close()
