"""Choosing an action by the cross-entropy method: over Q (M-EMBER), or through the dynamics (EMBER and BEE)."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.kitchen.learning.config import ControlConfig
from axis_jax.kitchen.learning.frames import Frame
from axis_jax.kitchen.learning.network import Network
from axis_jax.training.method import Params

UNIFORM_SPREAD = 3**-0.5  # the standard deviation of a uniform action


def cem(score: Callable[[jax.Array], jax.Array], mean: jax.Array, spread: float, config: ControlConfig) -> jax.Array:
    """The mean of the last elites. `score` takes `[sample, *mean.shape]` in [-1, 1]. The draws are always the same."""

    def refit(guess: tuple[jax.Array, jax.Array], noise: jax.Array) -> tuple[tuple[jax.Array, jax.Array], None]:
        samples = jnp.clip(guess[0] + guess[1] * noise, -1, 1)
        elites = samples[jax.lax.top_k(score(samples), config.elites)[1]]
        return (elites.mean(0), elites.std(0)), None

    noises = np.random.default_rng(0).standard_normal((config.rounds, config.samples, *mean.shape), np.float32)
    noises[:, 0] = 0  # the mean itself always competes
    return jax.lax.scan(refit, (mean, jnp.full_like(mean, spread)), jnp.asarray(noises))[0][0]


def choose(net: Network, config: ControlConfig, latent: jax.Array) -> jax.Array:
    """The action for one latent."""
    horizon = config.horizon if config.method in ("ember", "bee") else 1
    start, imagined = jnp.zeros((horizon, net.dimensions)), latent
    for step in range(horizon if config.guided or config.method == "proposal" else 0):
        start = start.at[step].set(jnp.clip(net.propose(imagined), -1, 1))
        imagined = net.predict(imagined, start[step])
    if config.method == "proposal":
        return start[0]

    def score(plans: jax.Array) -> jax.Array:
        if config.method == "q":
            value = net.q(latent, plans[:, 0])
        else:
            latents = [jnp.broadcast_to(latent, (len(plans), len(latent)))]
            for step in range(horizon):
                latents.append(net.predict(latents[-1], plans[:, step]))
            if config.method == "ember":
                value = net.q(latents[-2], plans[:, -1:])[:, 0]
            else:
                value = jax.nn.sigmoid(net.detect(jnp.stack(latents[1:]))).mean(0)
        return value - config.guided * config.trust * ((plans - start) ** 2).sum((1, 2))

    return cem(score, start, config.spread if config.guided else UNIFORM_SPREAD, config)[0]


@functools.partial(jax.jit, static_argnums=(0, 1))
def decide(network: Network, config: ControlConfig, params: Params, frame: Frame) -> dict[str, jax.Array]:
    """For a batch of frames: the actions, the detector's probability of success, and each action's Q."""
    net = network.having(params)
    latent = net.encode(frame)[0]
    actions = jax.vmap(functools.partial(choose, net, config))(latent)
    value = net.q(latent, actions[:, None])[:, 0]
    return {"actions": actions, "success": jax.nn.sigmoid(net.detect(latent)), "value": value}
