"""Flow matching: the loss, and the Euler sampler. Time 1 is noise and time 0 is the actions."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.training.method import Params
from axis_jax.vla.model import Modulation, Observation, Pi05

FADE_STEPS = 2


class Guidance(NamedTuple):
    """Real-time chunking (arXiv 2506.07339): what a new chunk should agree with."""

    target: Any
    """Normalised actions, shaped as the noise is."""
    weights: Any
    """How much each of them counts."""
    strength: Any
    """[batch]: the cap on the guidance weight, which the paper calls beta."""


def draw(key: jax.Array, chunks: int, shape: tuple[int, ...], pure_noise: float = 0) -> tuple[jax.Array, jax.Array]:
    """One sample's noise `[chunks, *shape]` and flow times `[chunks]`, which follow 0.001 + 0.999 Beta(1.5, 1).

    A share `pure_noise` of the times is 1 instead.
    """
    noise_key, time_key = jax.random.split(key)
    uniform = jnp.minimum(jax.random.uniform(time_key, (chunks,)) / (1 - pure_noise), 1)
    beta = uniform ** (1 / 1.5)  # the inverse of its distribution function
    return jax.random.normal(noise_key, (chunks, *shape)), 0.001 + 0.999 * beta


def flow_loss(
    model: Pi05, params: Params, observation: Observation, actions: jax.Array, noise: jax.Array, time: jax.Array
) -> jax.Array:
    """The velocity's mean squared error `[batch, chunk, step]`, over all dimensions, padding included.

    Args:
        actions: [batch, step, action_dim], normalised and zero-padded.
        noise: [batch, chunk, step, action_dim]. Each chunk is one draw on the same prefix.
        time: [batch, chunk].
    """
    actions, blend = actions[:, None], time[..., None, None]
    velocity = model.run(params, "__call__", observation, blend * noise + (1 - blend) * actions, time)
    return jnp.mean(jnp.square(velocity - (noise - actions)), axis=-1)


def schedule(model: Pi05, params: Params, steps: int) -> Modulation:
    """The modulation at each of the sampler's fixed times. With it, the sampler reads no time weights."""
    return model.run(params, "modulate", 1 - jnp.arange(steps) / steps)


def soft_mask(remaining: int, delay: int) -> np.ndarray:
    """How much each remaining action of the old chunk binds the new one: fully for `delay` steps, then ever less.

    The paper fades over the whole overlap. When chunks follow each other closely, that hands an old chunk's mistakes
    down the line, so the fade lasts `FADE_STEPS`.
    """
    end = min(remaining, delay + FADE_STEPS)
    ramp = np.clip((end - np.arange(remaining)) / (end - delay + 1), 0, 1)
    return ramp * np.expm1(ramp) / np.expm1(1)


def sample(
    model: Pi05,
    params: Params,
    times: Modulation,
    observation: Observation,
    noise: jax.Array,
    guidance: Guidance | None = None,
) -> jax.Array:
    """Normalised actions from `noise [batch, step, action_dim]`, by one Euler step per entry of `times`.

    Without guidance, `noise` may be `[batch, chunk, step, action_dim]`. A sample's chunks share its prefix.
    """
    chunks = noise.reshape(len(noise), -1, *noise.shape[-2:])
    prefix, steps = model.run(params, "encode", observation), len(times.final)
    time = 1 - np.arange(steps, dtype=np.float32) / steps
    strength = (time**2 + (1 - time) ** 2) / np.maximum(time * (1 - time), 1e-6)

    def euler(x: jax.Array, step: tuple[Modulation, Any, Any]) -> tuple[jax.Array, None]:
        modulation, now, pull = step

        def velocity_at(noisy: jax.Array) -> jax.Array:
            return model.run(params, "velocity", prefix, observation.state, noisy, modulation)

        if guidance is None:
            return x - velocity_at(x) / steps, None
        # Pseudoinverse guidance: the error of the chunk that this velocity leads to, carried back to x.
        pull = jnp.minimum(pull, guidance.strength)[:, None, None, None]
        velocity, backward = jax.vjp(velocity_at, x)
        error = guidance.weights[:, None] * (guidance.target[:, None] - (x - now * velocity))
        return x - (velocity - pull * (error - now * backward(error)[0])) / steps, None

    return jax.lax.scan(euler, chunks, (times, time, strength))[0].reshape(noise.shape)
