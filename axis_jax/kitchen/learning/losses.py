"""One loss a sample for all of a skill's networks. A sample is two frames that follow each other in replay."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from axis_jax.kitchen.learning.config import LossConfig
from axis_jax.kitchen.learning.frames import Frame, shrunk, views
from axis_jax.kitchen.learning.network import Network
from axis_jax.training.method import Metrics, Params

RIVALS = 8  # actions that the scripted one must outrank
MARGIN = 0.1  # by this much Q for each unit of distance


class Rows(NamedTuple):
    """Frames, with what happened at each."""

    frame: Frame
    success: Any  # bool: the simulator's truth, which labels the detector's examples and nothing else
    scripted: Any  # float32 [..., dimension]: what the script would do
    labelled: Any  # bool: `scripted` means something
    action: Any  # float32 [..., dimension]: what was done
    moved: Any  # bool: the next row is where `action` led


def q_target(reward: jax.Array, best_next: jax.Array, discount: float) -> jax.Array:
    """The paper prints `reward` in place of `1 - reward`, which would leave Q at 0 two steps from success."""
    return reward + discount * (1 - reward) * best_next


def loss(
    network: Network, config: LossConfig, params: Params, batch: tuple[Rows, jax.Array], keys: jax.Array
) -> tuple[jax.Array, Metrics]:
    """`batch` is rows of shape `[sample, 2]`, and their weights, which balance successes against failures."""
    net, (rows, balance), count = network.having(params), batch, len(keys)
    sizes = (2, network.config.latent), (config.target_samples + RIVALS, network.dimensions)

    def draw(key: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        first, second, third = jax.random.split(key, 3)
        keep = jax.random.bernoulli(third, 1 - config.dropout, (2, 1))
        return jax.random.normal(first, sizes[0]), jax.random.uniform(second, sizes[1], minval=-1), keep

    def merged(x: jax.Array) -> jax.Array:
        return x.reshape(2 * count, *x.shape[2:])

    noise, uniform, keep = jax.vmap(draw)(keys)
    frame = jax.tree.map(merged, rows.frame)
    mean, log_deviation = (x.reshape(count, 2, -1) for x in net.encode(frame, merged(keep)))
    latent = mean + jnp.exp(log_deviation) * noise
    images = views(frame.pixels)
    error = net.decode(merged(latent)) - shrunk(images, images.shape[2] // network.config.drawn)
    terms = {
        "reconstruction": (error**2).reshape(count, -1).mean(1),
        "kl": ((mean**2 + jnp.exp(2 * log_deviation) - 1) / 2 - log_deviation).mean((1, 2)),
    }

    fixed = jax.lax.stop_gradient(latent)
    shaped = latent if config.shaping else fixed
    logit = net.detect(shaped)
    terms["detector"] = (balance * optax.sigmoid_binary_cross_entropy(logit, rows.success)).mean(1)
    miss = optax.huber_loss(net.propose(shaped), rows.scripted, delta=0.1).mean(2) / 0.1
    terms["imitation"] = (rows.labelled * miss).mean(1)

    before, after, action, moved = fixed[:, 0], fixed[:, 1], rows.action[:, 0], rows.moved[:, 0]
    best_next = net.q(after, uniform[:, RIVALS:]).max(1)
    target = jax.lax.stop_gradient(q_target((logit[:, 1] > 0).astype(jnp.float32), best_next, config.discount))
    scripted = rows.scripted[:, :1]
    rivals = scripted + (uniform[:, :RIVALS] - scripted) * jnp.linspace(0.2, 1, RIVALS)[:, None]
    values = net.q(before, jnp.concatenate([action[:, None], scripted, rivals], 1))
    terms["q"] = moved * (values[:, 0] - target) ** 2
    lead = values[:, 1:2] - values[:, 2:] - MARGIN * jnp.linalg.norm(rivals - scripted, axis=-1)
    terms["margin"] = rows.labelled[:, 0] * (jnp.minimum(lead, 0) ** 2).mean(1)
    means = jax.lax.stop_gradient(mean)
    terms["dynamics"] = moved * ((net.predict(means[:, 0], action) - means[:, 1]) ** 2).mean(1)

    total = jnp.stack([getattr(config, name, 1.0) * term for name, term in terms.items()]).sum(0)
    return total, terms | {"value": values[:, 0]}
