"""Small transformer parts. Each takes `[batch, token, width]`, normalises it, and adds its result to it."""

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp


class Dense(nn.Module):
    """Flax's layer, as one two-dimensional product and with plain normal weights. Both compile and run sooner."""

    features: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        inputs = x.shape[-1]
        kernel = self.param("kernel", nn.initializers.normal(self.gain * inputs**-0.5), (inputs, self.features))
        y = x.reshape(-1, inputs) @ kernel + self.param("bias", nn.initializers.zeros, (self.features,))
        return y.reshape(*x.shape[:-1], self.features)


def norm(x: jax.Array) -> jax.Array:
    """It has no weights, since a `Dense` always follows."""
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


class Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: jax.Array, memory: jax.Array | None = None, bias: jax.Array | float = 0.0) -> jax.Array:
        """Attends to `memory`, or else to itself. `bias` is `[batch, head, token, memory's token]`."""
        width = x.shape[-1]
        if memory is None:
            parts = jnp.split(Dense(3 * width, name="qkv")(norm(x)), 3, -1)
        else:
            parts = [Dense(width, name="q")(norm(x)), *jnp.split(Dense(2 * width, name="kv")(memory), 2, -1)]
        q, k, v = (einops.rearrange(part, "b t (h d) -> b h t d", h=self.heads) for part in parts)
        weights = jax.nn.softmax(q @ k.mT * q.shape[-1] ** -0.5 + bias)
        return x + Dense(width, 0.5, name="out")(einops.rearrange(weights @ v, "b h t d -> b t (h d)"))


class FeedForward(nn.Module):
    """With a `reach`, its first layer is a convolution over that many tokens to each side."""

    reach: int = 0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        _, tokens, width = x.shape
        padded = jnp.pad(norm(x), [(0, 0), (self.reach, self.reach), (0, 0)])
        near = jnp.concat([padded[:, start : start + tokens] for start in range(2 * self.reach + 1)], axis=-1)
        return x + Dense(width, 0.5, name="down")(nn.relu(Dense(2 * width, name="up")(near)))


class Block(nn.Module):
    """Self-attention, attention to a memory if there is one, and a feed-forward layer."""

    heads: int
    reach: int

    @nn.compact
    def __call__(self, x: jax.Array, memory: jax.Array | None) -> tuple[jax.Array, None]:
        x = Attention(self.heads, name="own")(x)
        if memory is not None:
            x = Attention(self.heads, name="cross")(x, memory)
        return FeedForward(self.reach, name="feed")(x), None


def stack(
    name: str, depth: int, heads: int, x: jax.Array, memory: jax.Array | None = None, reach: int = 0
) -> jax.Array:
    """`depth` blocks, compiled as one. Call it inside a compact method."""
    blocks = nn.scan(Block, {"params": 0}, split_rngs={"params": True}, in_axes=nn.broadcast, length=depth)
    return blocks(heads, reach, name=name)(x, memory)[0]
