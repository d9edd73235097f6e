"""A skill's networks: the VAE, and on its latent the detector, the Q-function, the proposal and the dynamics."""

from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from axis_jax.kitchen.learning.config import NetworkConfig
from axis_jax.kitchen.learning.frames import Frame, shrunk, views
from axis_jax.training.method import Params

CENTRE, SCALE = "encoder/centre", "encoder/scale"
"""Standardise a frame's numbers. They are measured on the first rounds, and do not train."""


class Layers(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths[:-1]:
            x = nn.relu(nn.Dense(width)(x))
        return nn.Dense(self.widths[-1])(x)


class Encoder(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, frame: Frame, keep: jax.Array | float) -> tuple[jax.Array, jax.Array]:
        config, count = self.config, len(frame.pixels)
        x = 2 * views(frame.pixels) - 1
        for patch, channels in zip(config.patches, config.channels, strict=True):
            x = einops.rearrange(x, "n v (h a) (w b) c -> n v h w (a b c)", a=patch, b=patch)
            x = nn.relu(nn.Dense(channels)(x))
        colour = shrunk(x, x.shape[2] // config.cells).reshape(count, -1) * keep
        centre = self.param("centre", nn.initializers.zeros, frame.numbers.shape[1:])
        scale = self.param("scale", nn.initializers.ones, frame.numbers.shape[1:])
        x = nn.Dense(config.width)(jnp.clip((frame.numbers - centre) / scale, -6, 6))
        x += nn.Dense(config.width, use_bias=False)(colour) / 2
        if config.outlines:
            outlines = shrunk(frame.pixels[..., 3:] / 255, 2).reshape(count, -1)
            x += Layers((config.width // 4, config.width))(outlines)
        x = nn.silu(x)
        for _ in range(2):
            x += nn.silu(nn.Dense(config.width)(nn.LayerNorm()(x)))
        x = nn.LayerNorm()(x)
        log_deviation = nn.Dense(config.latent, kernel_init=nn.initializers.zeros)(x) - 3
        return nn.Dense(config.latent)(x), jnp.minimum(log_deviation, 1)


class Network(nn.Module):
    config: NetworkConfig
    cameras: int
    dimensions: int

    def setup(self) -> None:
        config, head = self.config, self.config.head_width
        self.encoder = Encoder(config)
        self.decoder = Layers((head, (self.cameras + 2) * config.drawn**2 * 3))
        self.detector = Layers((head // 2, 1))
        self.proposal = Layers((head, self.dimensions))
        self.dynamics = Layers((head, config.latent))
        self.q_state, self.q_action = Layers((head, config.q_width)), nn.Dense(config.q_width, use_bias=False)
        self.q_value = Layers((config.q_width, 1))

    def encode(self, frame: Frame, keep: jax.Array | float = 1.0) -> tuple[jax.Array, jax.Array]:
        """The latent's mean and log standard deviation, each `[batch, latent]`. `keep` scales the colour features."""
        return self.encoder(frame, keep)

    def decode(self, latent: jax.Array) -> jax.Array:
        side = self.config.drawn
        return nn.sigmoid(self.decoder(latent)).reshape(len(latent), -1, side, side, 3)

    def detect(self, latent: jax.Array) -> jax.Array:
        """The logit of success."""
        return self.detector(latent)[..., 0]

    def propose(self, latent: jax.Array) -> jax.Array:
        """It reaches a little past [-1, 1], so that a full-speed action needs no infinite weights."""
        return 1.2 * jnp.tanh(self.proposal(latent))

    def predict(self, latent: jax.Array, action: jax.Array) -> jax.Array:
        return latent + self.dynamics(jnp.concatenate([latent, action], -1))

    def q(self, latent: jax.Array, actions: jax.Array) -> jax.Array:
        """Values in (0, 1), `[..., action]`, of `[..., action, dimension]`. The state's layers run once for all."""
        x = nn.relu(self.q_state(latent)[..., None, :] + self.q_action(actions))
        return nn.sigmoid(self.q_value(x)[..., 0])

    def __call__(self, frame: Frame) -> Any:
        latent = self.encode(frame)[0]
        action = self.propose(latent)
        return self.decode(latent), self.detect(latent), self.predict(latent, action), self.q(latent, action[:, None])

    @nn.nowrap
    def first_weights(self, key: jax.Array, frame: Frame) -> dict[str, jax.Array]:
        return flatten_dict(self.init(key, frame)["params"], sep="/")

    @nn.nowrap
    def having(self, params: Params) -> Network:
        return self.bind({"params": unflatten_dict(dict(params), "/")})
