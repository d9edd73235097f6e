"""Attention within the prefix, and from the action tokens to the prefix. Scores and softmax are float32."""

import einops
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from axis_jax.vla.config import Execution
from axis_jax.vla.layers import EXPENSIVE

MASKED = -2.3819763e38


def rotate(x: jax.Array, positions: jax.Array) -> jax.Array:
    """Half-split RoPE on `x [..., token, head, dim]`, at `positions [..., token]`."""
    half = x.shape[-1] // 2
    angle = positions[..., None, None] / 10_000 ** (jnp.arange(half) / half)
    a, b = jnp.split(x.astype(jnp.float32), 2, axis=-1)
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1).astype(x.dtype)


def _cuda_generation() -> int:
    """8 for Ampere, 9 for Hopper, and 0 for anything that is not an NVIDIA GPU."""
    device = jax.local_devices()[0]
    return int(device.compute_capability.split(".")[0]) if "cuda" in device.client.platform_version else 0


def _has_fused_kernel(q: jax.Array) -> bool:
    """cuDNN takes bf16 heads of up to 128 values from Ampere on, and up to 256 on Hopper."""
    generation, dim = _cuda_generation(), q.shape[-1]
    return generation >= 8 and q.dtype == jnp.bfloat16 and dim % 8 == 0 and dim <= (256 if generation == 9 else 128)


def _first(count: jax.Array, total: int) -> jax.Array:
    return jnp.arange(total) < count[:, None]


def self_attention(q: jax.Array, k: jax.Array, v: jax.Array, count: jax.Array | None, how: Execution) -> jax.Array:
    """Bidirectional attention over the first `count [batch]` tokens, or over all of them.

    Args:
        q: [batch, token, head, dim].
        k, v: [batch, token, key_head, dim], with one key head or as many as `q` has.

    Returns:
        [batch, token, head * dim].
    """
    batch, tokens, _, dim = q.shape
    if how.attention == "auto" and _has_fused_kernel(q):
        if count is not None:  # whatever the kernel leaves in the padding's gradient is dropped here
            k, v = (jnp.where(_first(count, tokens)[..., None, None], x, 0) for x in (k, v))
        out = jax.nn.dot_product_attention(q, k, v, key_value_seq_lengths=count, implementation="cudnn")
    else:
        # Query heads that share a key head join the sequence, which makes two large products.
        q = einops.rearrange(q * dim**-0.5, "b t (key group) d -> b key (t group) d", key=k.shape[2])
        k, v = (einops.rearrange(x, "b s key d -> b key s d") for x in (k, v))
        scores = jnp.einsum("bktd,bksd->bkts", q, k, preferred_element_type=jnp.float32)
        if count is not None:
            scores = jnp.where(_first(count, tokens)[:, None, None], scores, MASKED)
        out = jnp.einsum("bkts,bksd->bktd", jax.nn.softmax(scores).astype(v.dtype), v)
        out = einops.rearrange(out, "b key (t group) d -> b t key group d", t=tokens)
    return checkpoint_name(out.reshape(batch, tokens, -1), EXPENSIVE)


def action_attention(
    q: jax.Array, k: jax.Array, v: jax.Array, prefix: tuple[jax.Array, jax.Array], count: jax.Array
) -> jax.Array:
    """Each chunk attends to itself and to the prefix, whose keys and values are never copied.

    Args:
        q: [batch, chunk, step, head, dim]. All chunks of a sample share its prefix.
        k, v: [batch, chunk, step, dim].
        prefix: Keys and values, each [batch, token, dim], of which the first `count [batch]` are real.

    Returns:
        [batch, chunk, step, head * dim].
    """
    prefix_k, prefix_v = prefix
    tokens = prefix_k.shape[1]
    q *= q.shape[-1] ** -0.5
    to_prefix = jnp.einsum("bcthd,bsd->bcths", q, prefix_k, preferred_element_type=jnp.float32)
    to_prefix = jnp.where(_first(count, tokens)[:, None, None, None], to_prefix, MASKED)
    to_chunk = jnp.einsum("bcthd,bcsd->bcths", q, k, preferred_element_type=jnp.float32)
    weights = jax.nn.softmax(jnp.concatenate([to_prefix, to_chunk], axis=-1)).astype(v.dtype)
    on_prefix, on_chunk = jax.lax.split(weights, (tokens, k.shape[2]), axis=4)
    out = jnp.einsum("bcths,bsd->bcthd", on_prefix, prefix_v) + jnp.einsum("bcths,bcsd->bcthd", on_chunk, v)
    return out.reshape(*q.shape[:3], -1)
