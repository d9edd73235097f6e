"""Training-time image augmentation, on the device: a crop, a rotation and colour jitter."""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import Field, NonNegativeFloat

from axis_jax.configs import strict

Fraction = Annotated[float, Field(ge=0, le=1)]


@strict
@dataclass(frozen=True)
class Augmentation:
    """The defaults are the AXIS paper's. Each amount is drawn per sample, uniformly within plus or minus its value.

    Attributes:
        crop: The side of the random crop, as a share of the image's. Wrist cameras are not cropped or rotated.
        rotation: Degrees.
        hue: Turns of the colour wheel.
        jitter: The share of samples whose colours change. All cameras of a sample change alike.
    """

    crop: Annotated[float, Field(gt=0, le=1)] = 0.95
    rotation: NonNegativeFloat = 5.0
    brightness: Fraction = 0.3
    contrast: Annotated[float, Field(ge=0, lt=1)] = 0.4
    saturation: Fraction = 0.5
    hue: Fraction = 0.0
    jitter: Fraction = 0.5


OPENPI_AUGMENTATION = Augmentation(saturation=0.0, hue=0.1)
"""What openpi's settings do in augmax 0.4.1, where saturation has no effect and the hue shifts by default."""


def warp(image: jax.Array, scale: float, shift: jax.Array, angle: jax.Array) -> jax.Array:
    """Crops, enlarges and rotates uint8 `image [size, size, 3]` in one bilinear resampling, black beyond its edge.

    The crop is `scale` of the side and lies `shift [2]` pixels from the centre; `angle` is in radians.
    """
    size = image.shape[0]
    centre = (size - 1) / 2
    y, x = jnp.mgrid[:size, :size] - centre
    rows = centre + shift[0] + scale * (jnp.cos(angle) * y - jnp.sin(angle) * x)
    columns = centre + shift[1] + scale * (jnp.sin(angle) * y + jnp.cos(angle) * x)
    # A pixel is fetched as one word, which is several times faster than a fetch per colour.
    shifts = jnp.array([0, 8, 16])
    words = jnp.pad((image.astype(jnp.int32) << shifts).sum(axis=-1), 1).ravel()
    rows, columns = jnp.clip(rows + 1, 0, size + 1), jnp.clip(columns + 1, 0, size + 1)
    top, left = jnp.minimum(jnp.floor(rows), size), jnp.minimum(jnp.floor(columns), size)
    corner = (top * (size + 2) + left).astype(jnp.int32)
    a, b, c, d = (
        (words.at[corner + offset].get(mode="promise_in_bounds")[..., None] >> shifts & 255).astype(jnp.float32)
        for offset in (0, 1, size + 2, size + 3)
    )
    down, right = (rows - top)[..., None], (columns - left)[..., None]
    return (1 - down) * (a + right * (b - a)) + down * (c + right * (d - c))


def _toward_ends(x: jax.Array, amount: jax.Array) -> jax.Array:
    return jnp.where(amount < 0, x * (1 + amount), x * (1 - amount) + amount)


def recolour(image: jax.Array, amounts: jax.Array) -> jax.Array:
    """Changes RGB `image [..., 3]` on [0, 1] by `amounts [4]` of brightness, contrast, saturation and hue, in HSV."""
    brightness, contrast, saturate, turn = amounts
    red, green, blue = jnp.unstack(image, axis=-1)
    value = jnp.maximum(jnp.maximum(red, green), blue)
    chroma = value - jnp.minimum(jnp.minimum(red, green), blue)
    per_chroma = 1 / jnp.maximum(chroma, 1e-9)
    sector = jnp.select(
        [value == red, value == green],
        [(green - blue) * per_chroma, 2 + (blue - red) * per_chroma],
        4 + (red - green) * per_chroma,
    )
    saturation = jnp.minimum(chroma / jnp.maximum(value, 1e-9) * (1 + saturate), 1)

    # Contrast is three straight pieces through (0, 0), (0.5, 0.5) and (1, 1); the outer slopes invert the middle one.
    value = _toward_ends(value, brightness)
    slope = jnp.tan((1 + contrast) * jnp.pi / 4)
    knee = slope / (2 * (1 + slope))
    middle = jnp.clip(value, knee, 1 - knee)
    value = 0.5 + slope * (middle - 0.5) + (value - middle) / slope

    wheel = (sector + 6 * turn)[..., None] + jnp.array([5.0, 3.0, 1.0])
    wheel -= 6 * jnp.floor(wheel / 6)
    return value[..., None] * (1 - saturation[..., None] * jnp.clip(jnp.minimum(wheel, 4 - wheel), 0, 1))


def augment(config: Augmentation, wrist: tuple[bool, ...], key: jax.Array, images: jax.Array) -> jax.Array:
    """One sample's uint8 `images [camera, size, size, 3]`, as floats from 0 to 255. `wrist` marks each camera."""
    amounts = jax.random.uniform(key, (8,), minval=-1, maxval=1)
    if config.crop < 1 or config.rotation:
        size = images.shape[1]
        kept = int(size * config.crop)
        view = kept / size, amounts[:2] * (size - kept) / 2, amounts[2] * jnp.radians(config.rotation)
        images = jnp.stack([image if held else warp(image, *view) for image, held in zip(images, wrist, strict=True)])
    if config.jitter:
        limits = jnp.array([config.brightness, config.contrast, config.saturation, config.hue])
        changed = jnp.abs(amounts[3]) <= config.jitter
        images = 255 * recolour(images / 255, amounts[4:] * limits * changed)
    return images
