"""The SigLIP vision tower, shared by all cameras."""

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from axis_jax.vla.attention import self_attention
from axis_jax.vla.config import Execution, VisionConfig
from axis_jax.vla.layers import Linear, Stack


def _layer_norm(x: jax.Array, name: str) -> jax.Array:
    return nn.LayerNorm(epsilon=1e-6, dtype=x.dtype, name=name)(x)


def hue_keypoints(images: jax.Array, hues: int) -> jax.Array:
    """A spatial softmax for each hue: `[n, 3 * hues]`, as x, y and strength, each of about unit size."""
    wheel = np.cos(2 * np.pi * (np.arange(hues)[:, None] / hues - np.arange(3) / 3)).astype(np.float32)
    red, green, blue = (images[:, None, :, :, channel] / np.float32(255) for channel in range(3))
    logits = 30 * sum(part * weights[:, None, None] for part, weights in zip((red, green, blue), wheel.T, strict=True))
    mass, places = jnp.exp(logits), np.linspace(-3, 3, images.shape[1], dtype=np.float32)
    across, down = mass.sum(2), mass.sum(3)
    total = down.sum(-1)
    return jnp.concat([across @ places / total, down @ places / total, jnp.log(total) / 5 - 3], axis=-1)


class VisionLayer(nn.Module):
    config: VisionConfig
    execution: Execution

    @nn.compact
    def __call__(self, x: jax.Array, own: tuple[()], shared: None) -> tuple[jax.Array, None]:
        config = self.config
        qkv = Linear(3 * config.width, name="qkv")(_layer_norm(x, "attention_norm"))
        q, k, v = (part.reshape(*x.shape[:2], config.heads, -1) for part in jnp.split(qkv, 3, axis=-1))
        x += Linear(config.width, name="out")(self_attention(q, k, v, None, self.execution))
        hidden = nn.gelu(Linear(config.mlp_width, name="up")(_layer_norm(x, "mlp_norm")))
        return x + Linear(config.width, name="down")(hidden), None


class VisionTower(nn.Module):
    config: VisionConfig
    features: int
    execution: Execution
    dtype: DTypeLike

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        """RGB `images [n, size, size, 3]` from 0 to 255, to tokens `[n, patches, features]`."""
        config = self.config
        patches = einops.rearrange(images, "n (h y) (w x) rgb -> n (h w) (y x rgb)", y=config.patch, x=config.patch)
        x = Linear(config.width, name="patches")(patches.astype(jnp.float32) / 255 * 2 - 1)
        x += self.param("positions", nn.initializers.normal(config.width**-0.5), (config.tokens, config.width))
        if config.hues:
            x += Linear(config.width, name="hues")(hue_keypoints(images, config.hues))[:, None]
        layers = Stack(VisionLayer, (config, self.execution), config.depth, self.execution, name="layers")
        x, _ = layers(x.astype(self.dtype))
        return Linear(self.features, name="head")(_layer_norm(x, "norm"))
