"""ACT: a transformer decodes a chunk of actions from camera features, the state and a CVAE's style variable."""

import functools

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from axis_jax.vla.baselines.config import ActConfig
from axis_jax.vla.baselines.encoders import NORM_EPSILON, Instruction, ResNet, sinusoids
from axis_jax.vla.model import Observation

_XAVIER, _UNIT_NORMAL = nn.initializers.xavier_uniform(), nn.initializers.normal(1)


class Layer(nn.Module):
    """A post-norm transformer layer. As in DETR, places are added to queries and keys, and not to values."""

    config: ActConfig
    dtype: DTypeLike
    training: bool

    @nn.compact
    def __call__(
        self, x: jax.Array, places: jax.Array, mask: jax.Array | None = None, memory: tuple | None = None
    ) -> jax.Array:
        """`memory` is an encoder's output, places and mask, which a decoder layer also attends to."""
        config, drop = self.config, nn.Dropout(self.config.dropout, deterministic=not self.training)
        dense = functools.partial(nn.Dense, kernel_init=_XAVIER, dtype=self.dtype)

        def added(name: str, x: jax.Array, change: jax.Array) -> jax.Array:
            return nn.LayerNorm(NORM_EPSILON, name=f"{name}_norm")(x + drop(change))

        def attend(name: str, x: jax.Array, to: jax.Array, at: jax.Array, mask: jax.Array | None) -> jax.Array:
            attention = nn.MultiHeadDotProductAttention(
                config.heads,
                self.dtype,
                dropout_rate=config.dropout,
                broadcast_dropout=False,
                deterministic=not self.training,
                kernel_init=_XAVIER,
                name=name,
            )
            return added(name, x, attention(x + places, to + at, to, mask=mask))

        x = attend("own", x, x, places, mask)
        if memory is not None:
            x = attend("cross", x, *memory)
        hidden = drop(nn.relu(dense(config.mlp_width, name="up")(x)))
        return added("mlp", x, dense(config.width, name="down")(hidden))


class StyleEncoder(nn.Module):
    """The mean and log variance `[batch, style_dim]` of the style in which some actions were taken."""

    config: ActConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, state: jax.Array | None, actions: jax.Array) -> list[jax.Array]:
        config = self.config
        tokens = [jnp.tile(self.param("summary", _UNIT_NORMAL, (config.width,)), (len(actions), 1, 1))]
        if state is not None:
            tokens.append(nn.Dense(config.width, name="state_in")(state)[:, None])
        x = jnp.concatenate([*tokens, nn.Dense(config.width, name="action_in")(actions)], axis=1)
        for index in range(config.style_depth):
            x = Layer(config, self.dtype, True, name=str(index))(x, sinusoids(np.arange(x.shape[1]), config.width))
        return jnp.split(nn.Dense(2 * config.style_dim, name="out")(x[:, 0]), 2, axis=-1)


def _grid_places(side: int, width: int) -> jax.Array:
    """`[side * side, width]`: half for the row, and half for the column."""
    line = sinusoids(2 * np.pi * np.arange(1, side + 1) / side, width // 2)
    return jnp.concatenate([jnp.repeat(line, side, axis=0), jnp.tile(line, (side, 1))], axis=-1)


class Act(nn.Module):
    config: ActConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, observation: Observation, actions: jax.Array | None = None) -> tuple[jax.Array, jax.Array]:
        """Normalised actions `[batch, step, action_dim]`, and the style's KL divergence from its prior `[batch]`.

        Given the recorded `actions` it trains: the style is drawn from their encoding, and there is dropout. Both use
        the `dropout` key. Otherwise the style is zero.
        """
        config, training = self.config, actions is not None
        batch, cameras = observation.images.shape[:2]
        style, divergence = jnp.zeros((batch, config.style_dim)), jnp.zeros(batch)
        if actions is not None:
            mean, log_variance = StyleEncoder(config, self.dtype, name="style")(observation.state, actions)
            style = mean + jnp.exp(log_variance / 2) * jax.random.normal(self.make_rng("dropout"), mean.shape)
            divergence = (mean**2 + jnp.expm1(log_variance) - log_variance).sum(axis=-1) / 2

        instruction = Instruction(config, name="instruction")(observation.tokens, observation.token_count)
        features = ResNet(config.vision, self.dtype, name="vision")(
            einops.rearrange(observation.images, "b camera h w c -> (b camera) h w c"),
            None if instruction is None else jnp.repeat(instruction, cameras, axis=0),
        )
        side = features.shape[1]
        grid = jnp.tile(_grid_places(side, config.width), (cameras, 1))
        seen = nn.Dense(config.width, dtype=self.dtype, name="image_in")(features).reshape(batch, -1, config.width)
        if config.mark_places:
            marks = self.param("camera_marks", _UNIT_NORMAL, (cameras, config.width))
            seen += grid + jnp.repeat(marks, side**2, axis=0)
        given = {"style_in": style, "state_in": observation.state, "instruction_in": instruction}
        tokens = [nn.Dense(config.width, name=name)(x)[:, None] for name, x in given.items() if x is not None]
        places = jnp.concatenate([self.param("places", _UNIT_NORMAL, (len(tokens), config.width)), grid])
        memory, mask = jnp.concatenate([*tokens, seen], axis=1), None
        if observation.image_mask is not None:
            real = jnp.repeat(observation.image_mask, side**2, axis=1)
            mask = jnp.pad(real, ((0, 0), (len(tokens), 0)), constant_values=True)[:, None, None]

        layer = functools.partial(Layer, config, self.dtype, training)
        for index in range(config.encoder_depth):
            memory = layer(name=f"encoder_{index}")(memory, places, mask)
        queries = self.param("queries", _UNIT_NORMAL, (config.action_horizon, config.width))
        x = jnp.zeros((batch, *queries.shape))
        for index in range(config.decoder_depth):
            x = layer(name=f"decoder_{index}")(x, queries, memory=(memory, places, mask))
        return nn.Dense(config.action_dim, name="action_out")(nn.LayerNorm(NORM_EPSILON, name="norm")(x)), divergence
