"""The compiled call from a batch of model inputs to a baseline's normalised actions."""

import functools

import jax
import numpy as np
from jax.typing import DTypeLike

from axis_jax.data.normalization import LIMIT, Embodiment
from axis_jax.errors import AxisError
from axis_jax.training.method import Params
from axis_jax.vla.baselines import diffusion, network
from axis_jax.vla.baselines.config import ActConfig
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.model import Observation


def trained_range(embodiment: Embodiment, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest normalised actions of the training data, zero-padded to `width`."""
    statistics, used = embodiment.action_statistics, embodiment.action_dim
    bounds = np.zeros((2, width), np.float32)
    for row, extreme, limit in zip(bounds, (statistics.min, statistics.max), (-LIMIT, LIMIT), strict=True):
        row[:used] = limit if extreme is None else embodiment.actions.normalize(np.array(extreme[:used]))
    return bounds[0], bounds[1]


class BaselineSampler:
    """ACT gives one answer, whatever the noise. Diffusion Policy denoises it in `flow_steps` steps."""

    def __init__(self, config: PolicyConfig[network.Config], weights: Params, dtype: DTypeLike) -> None:
        model, (self._embodiment,) = config.model, config.embodiments
        self._model, self._dtype = model, dtype
        if unknown := [slot for slot in self._embodiment.robot.slots if slot not in model.cameras]:
            raise AxisError(f"It was trained with the cameras {', '.join(model.cameras)}, and has no {unknown[0]}.")
        if not isinstance(model, ActConfig):
            self._levels = diffusion.visited_levels(model, config.flow_steps)
        self.weights = {name: weight for name, weight in weights.items() if not name.startswith("style/")}
        self._compiled = jax.jit(self.sample)

    def sample(self, weights: Params, observation: Observation, noise: jax.Array) -> jax.Array:
        model, run = self._model, functools.partial(network.run, self._model, self._dtype, weights)
        observation = network.with_every_camera(model, self._embodiment.robot.slots, observation)
        observation = network.centre_cropped(model, observation)
        if isinstance(model, ActConfig):
            return run(observation)[0]
        predict = functools.partial(run, run(observation, method="encode"), method="predict")
        return diffusion.sample(model, predict, noise, self._levels, trained_range(self._embodiment, model.action_dim))

    def __call__(self, observation: Observation, noise: np.ndarray, guidance: object = None) -> np.ndarray:
        return np.asarray(self._compiled(self.weights, observation, noise))
