"""How the baselines read images and the instruction: a ResNet whose blocks the instruction modulates."""

import functools

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from axis_jax.vla.baselines.config import CHANNELS_PER_GROUP, BaselineConfig, ResNetConfig

NORM_EPSILON = 1e-5
_IMAGENET_MEAN, _IMAGENET_STD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def sinusoids(positions: ArrayLike, width: int) -> jax.Array:
    """`[..., width]`: sines, then cosines, whose periods run from 2π to nearly 10,000 times that."""
    angles = jnp.asarray(positions, jnp.float32)[..., None] * 1e-4 ** np.linspace(0, 1, width // 2, endpoint=False)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class Instruction(nn.Module):
    """A prompt's tokens as `[batch, instruction_width]`: the strongest match of each of a set of learned phrases."""

    config: BaselineConfig

    @nn.compact
    def __call__(self, tokens: jax.Array, count: jax.Array) -> jax.Array | None:
        if not (width := self.config.instruction_width):
            return None
        real = (jnp.arange(tokens.shape[1]) < count[:, None])[..., None]
        words = nn.Embed(self.config.vocab_size, width, embedding_init=nn.initializers.normal(1), name="words")(tokens)
        padded = jnp.pad(words * real, ((0, 0), (1, 1), (0, 0)))
        phrases = nn.Dense(width, name="phrases")(jnp.concatenate([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1))
        return nn.LayerNorm(NORM_EPSILON, name="norm")((nn.relu(phrases) * real).max(axis=1))


class FrozenNorm(nn.Module):
    """Batch norm with its statistics folded into a scale and a bias."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        return x * scale.astype(x.dtype) + self.param("bias", nn.initializers.zeros, x.shape[-1:]).astype(x.dtype)


class ConvNorm(nn.Module):
    config: ResNetConfig
    dtype: DTypeLike
    width: int
    kernel: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        window, padding = (self.kernel, self.kernel), self.kernel // 2
        x = nn.Conv(self.width, window, self.stride, padding, use_bias=False, dtype=self.dtype, name="conv")(x)
        if self.config.norm == "frozen":
            return FrozenNorm(name="norm")(x)
        return nn.GroupNorm(self.width // CHANNELS_PER_GROUP, epsilon=NORM_EPSILON, dtype=self.dtype, name="norm")(x)


class ResNet(nn.Module):
    """`images [batch, size, size, 3]`, from 0 to 255, to features `[batch, row, column, width]`.

    The instruction scales and shifts each block's branch (FiLM). That starts as no change, so pretrained weights give
    the features that they were trained to.
    """

    config: ResNetConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array, instruction: jax.Array | None) -> jax.Array:
        config, layer = self.config, functools.partial(ConvNorm, self.config, self.dtype)
        x = (images.astype(jnp.float32) - _IMAGENET_MEAN) / _IMAGENET_STD
        if config.patch:
            x = einops.rearrange(x, "b (h p) (w q) c -> b h w (p q c)", p=config.patch, q=config.patch)
            x = nn.relu(nn.Dense(config.widths[0], dtype=self.dtype, name="patches")(x))
        else:
            x = nn.relu(layer(config.widths[0], 7, 2, name="stem")(x))
            x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, width in enumerate(config.widths):
            for block in range(config.blocks):
                name, stride = f"{stage}_{block}", 2 if stage and not block else 1
                branch = layer(width, 3, stride, name=f"{name}_first")(x)
                if instruction is not None:
                    film = nn.Dense(2 * width, kernel_init=nn.initializers.zeros, dtype=self.dtype, name=f"{name}_film")
                    scale, shift = jnp.split(film(instruction)[:, None, None], 2, axis=-1)
                    branch = branch * (1 + scale) + shift
                branch = layer(width, 3, name=f"{name}_second")(nn.relu(branch))
                x = nn.relu(branch + (x if stride == 1 else layer(width, 1, stride, name=f"{name}_skip")(x)))
        return x
