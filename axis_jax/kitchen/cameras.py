"""What the head and the right wrist see."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from axis_jax.kitchen import randomization, scene
from axis_jax.sim import render
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.shapes import Shapes

CAMERAS = {"head": "head_2", "wrist": "hand_right"}
"""Each with the body that carries it."""


class Sight(NamedTuple):
    """All that pictures depend on, with a leading axis of worlds. The cameras are in the world's frame."""

    shapes: Shapes
    surfaces: render.Surfaces
    bodies: Pose
    lights: render.Lights
    cameras: render.Camera


def together(size: int) -> int | None:
    """Worlds to draw at once. One at a time stays in a CPU's cache, and an accelerator wants millions of rays."""
    return None if jax.default_backend() == "cpu" else max((1 << 23) // size**2, 1)


@functools.partial(jax.jit, static_argnames=("size", "plain"))
def photograph(sight: Sight, active: Array, size: int, plain: bool = False) -> tuple[Array, Array]:
    """Colours `[world, camera, size, size, 3]` and labels, which are zero in worlds that are not `active`.

    A `plain` picture has no textures or shadows, and even white light.
    """

    def take(one: Sight) -> tuple[Array, Array]:
        surfaces, lights = one.surfaces, one.lights
        casts = None if plain else (one.shapes.label > scene.ROOM) & (one.shapes.label != scene.SHELF)
        if plain:
            surfaces = surfaces._replace(second=surfaces.colour)
            usual = randomization.lights(randomization.Dice(0))
            lights = usual._replace(ambient=jnp.ones(3), sun_colour=jnp.zeros(3), lamp_colour=jnp.zeros(3))
        images = jax.lax.map(
            lambda camera: render.render(one.shapes, surfaces, one.bodies, lights, camera, (size, size), casts),
            one.cameras,
        )
        return images.rgb, images.segmentation.astype(jnp.int8)

    def skip(one: Sight) -> tuple[Array, Array]:
        shape = (len(one.cameras.field_of_view), size, size)
        return jnp.zeros((*shape, 3), jnp.uint8), jnp.zeros(shape, jnp.int8)

    return jax.lax.map(lambda row: jax.lax.cond(row[0], take, skip, row[1]), (active, sight), batch_size=together(size))


@jax.jit
def masks(labels: Array, first: Array, second: Array) -> Array:
    """uint8: 1 where a world's `first` label is seen, 2 where its `second` is, and 0 elsewhere."""
    one, two = (labels == jnp.reshape(label, (-1, 1, 1, 1)) for label in (first, second))
    return one + jnp.uint8(2) * two
