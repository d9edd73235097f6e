"""The diffusion process: the cosine schedule (arXiv 2102.09672), and DDIM's sampler (arXiv 2010.02502)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from axis_jax.errors import AxisError
from axis_jax.vla.baselines.config import DiffusionConfig


def signal_shares(levels: int) -> np.ndarray:
    """How much of the actions' variance is left at each noise level, which the papers call alpha bar."""
    curve = np.cos((np.arange(levels + 1) / levels + 0.008) / 1.008 * np.pi / 2) ** 2
    return np.cumprod(np.maximum(curve[1:] / curve[:-1], 0.001))


def _amplitudes(shares: np.ndarray) -> np.ndarray:
    """`[level, 2]`: the weights of the actions and of the noise."""
    return np.sqrt(np.stack([shares, 1 - shares], axis=-1)).astype(np.float32)


def add_noise(config: DiffusionConfig, actions: jax.Array, noise: jax.Array, level: jax.Array) -> jax.Array:
    """`actions` and `noise` are `[batch, step, action_dim]`, and `level` is int32 `[batch]`."""
    weights = jnp.asarray(_amplitudes(signal_shares(config.noise_levels)))[level, :, None, None]
    return weights[:, 0] * actions + weights[:, 1] * noise


def visited_levels(config: DiffusionConfig, steps: int) -> np.ndarray:
    """Evenly spaced levels, from the noisiest down to 0."""
    if steps > config.noise_levels:
        raise AxisError(f"flow_steps can be at most {config.noise_levels}, the noise levels that it was trained on.")
    return np.arange(steps)[::-1] * config.noise_levels // steps


def sample(
    config: DiffusionConfig,
    predict: Callable[[jax.Array, jax.Array], jax.Array],
    noise: jax.Array,
    levels: np.ndarray,
    bounds: tuple[ArrayLike, ArrayLike],
) -> jax.Array:
    """Actions from `noise [batch, step, action_dim]`, with no further randomness.

    Args:
        predict: `(noisy, level [batch]) ->` the config's `prediction`.
        bounds: The least and greatest actions. Each estimate of the clean chunk is kept within them.
    """
    amplitudes = _amplitudes(np.append(signal_shares(config.noise_levels)[levels], 1))

    def step(x: jax.Array, at: tuple[Any, Any, Any]) -> tuple[jax.Array, None]:
        level, now, then = at
        predicted = predict(x, jnp.full(len(x), level))
        if config.prediction == "noise":
            actions, added = (x - now[1] * predicted) / now[0], predicted
        else:
            actions, added = predicted, (x - now[0] * predicted) / now[1]
        return then[0] * jnp.clip(actions, *bounds) + then[1] * added, None

    return jax.lax.scan(step, noise, (levels.astype(np.float32), amplitudes[:-1], amplitudes[1:]))[0]
