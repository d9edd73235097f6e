"""Layers of the two Gemma experts: language for the prefix, and action for the noisy chunk."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from axis_jax.vla.attention import action_attention, rotate, self_attention
from axis_jax.vla.config import Execution, ExpertConfig, ModelConfig
from axis_jax.vla.layers import Linear

KeysValues = tuple[jax.Array, jax.Array]


def rms_norm(x: jax.Array, scale: jax.Array, shift: jax.Array | None = None) -> jax.Array:
    """Gemma's RMS norm, computed in float32. A `scale` of zero leaves the normalised value as it is."""
    wide = x.astype(jnp.float32)
    y = wide * jax.lax.rsqrt(jnp.mean(wide * wide, axis=-1, keepdims=True) + 1e-6) * (1 + scale.astype(jnp.float32))
    return (y if shift is None else y + shift).astype(x.dtype)


class _ExpertLayer(nn.Module):
    """The projections that a layer of either expert has."""

    config: ModelConfig
    expert: ExpertConfig
    execution: Execution

    def _linear(self, name: str, features: int, groups: int = 1, terms: int = 1, fp8: bool = False) -> Linear:
        rank = self.expert.lora_rank
        return Linear(features, False, lora_rank=rank, lora_groups=groups, lora_terms=terms, fp8=fp8, name=name)

    def _qkv(self, x: jax.Array, positions: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Queries [..., head, dim], and keys and values [..., 1, dim]."""
        heads = self.config.heads
        qkv = self._linear("qkv", (heads + 2) * self.config.head_dim, groups=heads + 2)(x)
        q, k, v = jnp.split(qkv.reshape(*x.shape[:-1], heads + 2, -1), [heads, heads + 1], axis=-2)
        return rotate(q, positions), rotate(k, positions), v

    def _out(self, attended: jax.Array) -> jax.Array:
        return self._linear("out", self.expert.width, terms=self.config.heads)(attended)

    def _mlp(self, x: jax.Array, fp8: bool = False) -> jax.Array:
        gate, up = jnp.split(self._linear("gate_up", 2 * self.expert.mlp_width, groups=2, fp8=fp8)(x), 2, axis=-1)
        return self._linear("down", self.expert.width, fp8=fp8)(nn.gelu(gate) * up)


class LanguageLayer(_ExpertLayer):
    @nn.compact
    def __call__(self, x: jax.Array, own: tuple[()], count: jax.Array) -> tuple[jax.Array, KeysValues]:
        """`x [batch, token, width]` has its `count [batch]` real tokens first. Also returns keys and values."""
        attention_scale = self.param("attention_norm", nn.initializers.zeros, (self.expert.width,))
        mlp_scale = self.param("mlp_norm", nn.initializers.zeros, (self.expert.width,))
        q, k, v = self._qkv(rms_norm(x, attention_scale), jnp.arange(x.shape[1]))
        x += self._out(self_attention(q, k, v, count, self.execution))
        x += self._mlp(rms_norm(x, mlp_scale), self.execution.fp8)
        return x, (k[:, :, 0], v[:, :, 0])


class ActionLayer(_ExpertLayer):
    @nn.compact
    def __call__(self, x: jax.Array, own: tuple[KeysValues, jax.Array], count: jax.Array) -> tuple[jax.Array, None]:
        """`x [batch, chunk, step, width]` follows a prefix of `count [batch]` tokens."""
        prefix, modulation = own
        scale, shift, gate, mlp_scale, mlp_shift, mlp_gate = jnp.split(modulation, 6, axis=-1)
        q, k, v = self._qkv(rms_norm(x, scale, shift), count[:, None, None] + jnp.arange(x.shape[2]))
        x += gate * self._out(action_attention(q, k[..., 0, :], v[..., 0, :], prefix, count))
        return x + mlp_gate * self._mlp(rms_norm(x, mlp_scale, mlp_shift)), None


class ModulationLayer(nn.Module):
    """Scale, shift and gate of one action layer's two adaptive norms. They depend on the flow time alone."""

    @nn.compact
    def __call__(self, time: jax.Array, own: tuple[()], shared: None) -> tuple[jax.Array, jax.Array]:
        return time, Linear(6 * time.shape[-1], zero_init=True, name="norms")(time)
