"""Diffusion Policy's network: keypoints from each camera condition a U-Net over the steps of a chunk."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from axis_jax.vla.baselines.config import UNET_GROUPS, DiffusionConfig
from axis_jax.vla.baselines.encoders import NORM_EPSILON, Instruction, ResNet, sinusoids
from axis_jax.vla.model import Observation


def mish(x: jax.Array) -> jax.Array:
    """`x tanh(softplus(x))`, with one exponential in place of three such functions."""
    grown = jnp.exp(jnp.minimum(x, 20))
    grown *= grown + 2
    return x * (grown / (grown + 2))


class Keypoints(nn.Module):
    """One camera's `[batch, 2 * keypoints]`, from where in its image each of some learned features lies."""

    config: DiffusionConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, images: jax.Array, instruction: jax.Array | None) -> jax.Array:
        features = ResNet(self.config.vision, self.dtype, name="vision")(images, instruction)
        batch, side, count = *features.shape[:2], self.config.keypoints
        heat = nn.softmax(nn.Dense(count, name="heat")(features).reshape(batch, side**2, count), axis=1)
        line = np.linspace(-1, 1, side, dtype=np.float32)
        points = jnp.einsum("bpk,pd->bkd", heat, np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2))
        return nn.relu(nn.Dense(2 * count, name="out")(points.reshape(batch, -1)))


class Condition(nn.Module):
    """All that the U-Net knows of an observation, `[batch, width]`. An absent camera gives zeros."""

    config: DiffusionConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, observation: Observation) -> jax.Array:
        instruction = Instruction(self.config, name="instruction")(observation.tokens, observation.token_count)
        parts = [part for part in (observation.state, instruction) if part is not None]
        for index, slot in enumerate(self.config.cameras):
            seen = Keypoints(self.config, self.dtype, name=slot)(observation.images[:, index], instruction)
            parts.append(seen if observation.image_mask is None else seen * observation.image_mask[:, index, None])
        return jnp.concatenate(parts, axis=-1)


class Stage(nn.Module):
    """A convolution over steps, a group norm and Mish."""

    config: DiffusionConfig
    dtype: DTypeLike
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.Conv(self.width, (self.config.kernel,), dtype=self.dtype, name="conv")(x)
        return mish(nn.GroupNorm(UNET_GROUPS, epsilon=NORM_EPSILON, name="norm")(x))


class Block(nn.Module):
    """Two stages and a shortcut. The condition scales and shifts what passes between the stages."""

    config: DiffusionConfig
    dtype: DTypeLike
    width: int

    @nn.compact
    def __call__(self, x: jax.Array, condition: jax.Array) -> jax.Array:
        stage = functools.partial(Stage, self.config, self.dtype, self.width)
        scale, shift = jnp.split(nn.Dense(2 * self.width, dtype=self.dtype, name="film")(condition)[:, None], 2, -1)
        branch = stage(name="second")(stage(name="first")(x) * scale + shift)
        return branch + (x if x.shape[-1] == self.width else nn.Dense(self.width, dtype=self.dtype, name="skip")(x))


class UNet(nn.Module):
    """As in the authors' code, the way up has no blocks at the first level, whose features are not carried across."""

    config: DiffusionConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array, level: jax.Array, condition: jax.Array) -> jax.Array:
        config, widths = self.config, self.config.widths
        noisiness = mish(nn.Dense(4 * config.level_width, name="level_in")(sinusoids(level, config.level_width)))
        condition = mish(jnp.concatenate([nn.Dense(config.level_width, name="level_out")(noisiness), condition], -1))

        def blocks(name: str, width: int, x: jax.Array) -> jax.Array:
            for index in range(config.blocks):
                x = Block(config, self.dtype, width, name=f"{name}_{index}")(x, condition)
            return x

        across = []
        for depth, width in enumerate(widths):
            if depth:
                x = nn.Conv(x.shape[-1], (3,), 2, 1, dtype=self.dtype, name=f"halve_{depth}")(x)
            across.append(x := blocks(f"down_{depth}", width, x))
        x = blocks("middle", widths[-1], x)
        for depth in range(len(widths) - 1, 0, -1):
            x = blocks(f"up_{depth}", widths[depth - 1], jnp.concatenate([x, across[depth]], axis=-1))
            x = nn.ConvTranspose(x.shape[-1], (4,), (2,), dtype=self.dtype, name=f"double_{depth}")(x)
        return Stage(config, self.dtype, widths[0], name="last")(x)


class Denoiser(nn.Module):
    config: DiffusionConfig
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.condition = Condition(self.config, self.dtype)
        self.unet = UNet(self.config, self.dtype)
        self.action_out = nn.Dense(self.config.action_dim)

    def encode(self, observation: Observation) -> jax.Array:
        return self.condition(observation)

    def predict(self, condition: jax.Array, noisy: jax.Array, level: jax.Array) -> jax.Array:
        """The config's `prediction`, for `noisy [batch, step, action_dim]` at noise `level [batch]`."""
        return self.action_out(self.unet(noisy, level, condition))

    def __call__(self, observation: Observation, noisy: jax.Array) -> jax.Array:
        """Reaches every weight."""
        return self.predict(self.encode(observation), noisy, jnp.zeros(len(noisy)))
