"""An observation as the encoder reads it and replay keeps it: small images, and a vector of numbers."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import einops
import jax
import jax.numpy as jnp

from axis_jax.kitchen.learning.config import NetworkConfig

KEYS = ("images", "masks", "joints", "hand")


class Frame(NamedTuple):
    pixels: Any  # uint8 [..., camera, side, side, 5]: colour, and how much the target and the second object cover
    numbers: Any  # float32 [..., n]: joint angles, then with `outlines` the hand's position and the masks' moments


def shrunk(images: jax.Array, factor: int) -> jax.Array:
    """Averages squares of `[..., height, width, channel]`."""
    return einops.reduce(images, "... (h a) (w b) c -> ... h w c", "mean", a=factor, b=factor)


@functools.partial(jax.jit, static_argnums=1)
def prepare(observation: Mapping[str, jax.Array], config: NetworkConfig) -> Frame:
    """From a batch of the environment's observations."""
    colours = observation["images"].astype(jnp.float32) / 255
    masks = (observation["masks"][..., None] == jnp.array([1, 2])).astype(jnp.float32)
    pixels = jnp.round(255 * shrunk(jnp.concatenate([colours, masks], -1), config.shrink)).astype(jnp.uint8)
    numbers = [observation["joints"]]
    if config.outlines:
        marks = jax.vmap(jax.vmap(functools.partial(_marks, config.tints)))(colours, masks[..., 0])
        masks = jnp.concatenate([masks, marks], -1)
        moments = jax.vmap(jax.vmap(jax.vmap(_moments, (None, 2))))(colours, masks)
        numbers += [observation["hand"], moments.reshape(len(moments), -1)]
    return Frame(pixels, jnp.concatenate(numbers, -1).astype(jnp.float32))


def _marks(tints: bool, colours: jax.Array, mask: jax.Array) -> jax.Array:
    """More masks: where the target differs a little, and a lot, from its brighter part, in colour and then in hue."""
    brightness = colours.sum(-1)
    bright = mask * (brightness * mask.sum() >= (brightness * mask).sum() - 1e-3)
    usual = jnp.einsum("hw,hwc->c", bright, colours) / jnp.maximum(bright.sum(), 1)
    contrast = abs(colours - usual).sum(-1) / (usual.sum() + 0.03)
    marks = [contrast > 0.2, contrast > 0.4]
    if tints:
        tint = abs(colours / (brightness[..., None] + 0.03) - usual / (usual.sum() + 0.03)).sum(-1)
        marks += [tint > 0.05, tint > 0.1]
    return mask[..., None] * jnp.stack(marks, -1)


def _moments(colours: jax.Array, mask: jax.Array) -> jax.Array:
    """One mask's size, centre, spread and bounds, and the colours under it. All are 0 if it is empty."""
    line = jnp.linspace(-1, 1, len(mask))
    rows, columns, area = mask.sum(1), mask.sum(0), jnp.maximum(mask.sum(), 1)
    y, x = rows @ line / area, columns @ line / area
    spreads = jnp.sqrt(jnp.stack([rows @ (line - y) ** 2, columns @ (line - x) ** 2]) / area)
    lean = (line - y) @ mask @ (line - x) / area / (spreads.prod() + 1e-3)
    bounds = [jnp.where(counts > 0, sign * line, -1).max() for counts in (rows, columns) for sign in (1, -1)]
    side = jnp.sqrt(area) / len(mask)
    mean = jnp.einsum("hw,hwc->c", mask, colours) / area
    deviation = jnp.sqrt(jnp.einsum("hw,hwc->c", mask, (colours - mean) ** 2) / area)
    shape = jnp.stack([jnp.ones(()), side, jnp.log(side), x, y, lean, *bounds])
    return jnp.concatenate([shape, spreads, mean, deviation]) * mask.max()


def views(pixels: jax.Array) -> jax.Array:
    """The VAE's images, float32 `[batch, camera + 2, side, side, 3]`.

    After each camera's come the in-view image, from the camera that sees most of the target, and that image masked.
    """
    best = pixels[..., 3].astype(jnp.int32).sum((-1, -2)).argmax(-1)
    in_view = pixels[jnp.arange(len(pixels)), best][:, None].astype(jnp.float32) / 255
    return jnp.concatenate([pixels[..., :3] / 255, in_view[..., :3], in_view[..., :3] * in_view[..., 3:4]], 1)
