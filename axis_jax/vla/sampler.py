"""The compiled call from a batch of model inputs to normalised actions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from axis_jax.mesh import batch_sharding, to_device
from axis_jax.training.method import Params
from axis_jax.vla import flow
from axis_jax.vla.config import Execution, PolicyConfig
from axis_jax.vla.model import Observation, Pi05, compute_dtype

Sampler = Callable[[Observation, np.ndarray, flow.Guidance | None], np.ndarray]
"""`(observation, noise, guidance) -> actions`, with noise and actions `[batch, step, action_dim]`."""

_TIME_WEIGHTS = ("time_in/", "time_out/", "modulation/", "final_modulation/")


def place_weights(params: dict[str, Any], dtype: DTypeLike) -> dict[str, jax.Array]:
    """Moves weights out of `params` and onto the device one at a time, in the types that the model reads."""
    return {name: to_device(params.pop(name), compute_dtype(name, dtype)) for name in list(params)}


def activation_dtype(dtype: DTypeLike) -> DTypeLike:
    """A CPU may multiply bfloat16 matrices quickly, but emulates all else in that type, so it keeps float32."""
    return np.float32 if jax.default_backend() == "cpu" else dtype


def spread(sampler: Any, mesh: Mesh) -> Sampler:
    """Gives each device a copy of a sampler's `weights`, and a share of each batch, which must divide evenly."""
    sampler.weights = jax.device_put(sampler.weights, NamedSharding(mesh, PartitionSpec()))
    return lambda *batch: sampler(*jax.device_put(batch, batch_sharding(mesh)))


class JaxSampler:
    """The flow's times are fixed, so their modulations are computed once and the weights behind them let go."""

    def __init__(
        self, config: PolicyConfig, weights: Params, dtype: DTypeLike, execution: Execution | None = None
    ) -> None:
        self.model = Pi05(config.model, execution or Execution(recompute="nothing"), activation_dtype(dtype))
        self.times = jax.jit(functools.partial(flow.schedule, self.model, steps=config.flow_steps))(weights)
        self.weights = {name: weight for name, weight in weights.items() if not name.startswith(_TIME_WEIGHTS)}
        self.compiled = jax.jit(functools.partial(flow.sample, self.model))

    def __call__(
        self, observation: Observation, noise: np.ndarray, guidance: flow.Guidance | None = None
    ) -> np.ndarray:
        return np.asarray(self.compiled(self.weights, self.times, observation, noise, guidance))
