"""Pictures of one world by ray casting in JAX: colour, depth and segmentation, on any device and without OpenGL."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax.lax import optimization_barrier

from axis_jax.sim import frames, raycast, textures
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.raycast import Vector, dot
from axis_jax.sim.shapes import Shapes

TILE = 16
SHADOW_RANGE = 3.0
"""Metres from the camera, beyond which no shadow is drawn."""


class Camera(NamedTuple):
    """A pinhole that looks along its +z, with +x to the right and +y down, as in OpenCV.

    Attributes:
        field_of_view: Across a square image, in radians. One of another shape has square pixels and sees the same area.
    """

    pose: Pose
    field_of_view: Array


class Lights(NamedTuple):
    """Colours are linear RGB, scaled by brightness.

    Attributes:
        sun: The frame of the main light, which is far along its +z and casts the shadows.
        lamp: The position of a point light.
    """

    ambient: Array
    sun: Array
    sun_colour: Array
    lamp: Array
    lamp_colour: Array


class Surfaces(NamedTuple):
    """The look of each shape: a pattern that repeats every `period` metres and blends `colour` into `second`."""

    colour: Array
    second: Array
    pattern: Array
    period: Array


class Image(NamedTuple):
    """Each is `[height, width, ...]`.

    Attributes:
        rgb: uint8.
        depth: Metres along the camera's axis; `raycast.FAR` where there is nothing.
        segmentation: The label of the shape that is seen, or -1.
    """

    rgb: Array
    depth: Array
    segmentation: Array


def look_at(position: Array, target: Array) -> Pose:
    """An upright camera."""
    xp, forward = frames.namespace(position, target), target - position
    right = xp.cross(forward, np.array([0.0, 0, 1]))
    axes = [right, xp.cross(forward, right), forward]
    return Pose(position, xp.stack([axis / frames.length(axis)[..., None] for axis in axes], axis=-1))


def kelvin_to_rgb(kelvin: Array) -> Array:
    """Planck's law at a red, a green and a blue wavelength, as a camera balanced for 5,000 K sees it. Green is 1."""
    xp, per_kelvin = frames.namespace(kelvin), 1.4388e7 / np.array([610, 550, 465])
    radiance = np.expm1(per_kelvin / 5000) / xp.expm1(per_kelvin / xp.asarray(kelvin)[..., None])
    return radiance / radiance[..., 1:2]


def together(size: tuple[int, int]) -> int | None:
    """`jax.lax.map`'s batch size. One picture stays in a CPU's cache; an accelerator wants millions of rays at once."""
    return None if jax.default_backend() == "cpu" else max((1 << 23) // (size[0] * size[1]), 1)


def _unit(vector: Vector) -> Vector:
    scale = jax.lax.rsqrt(dot(vector, vector) + 1e-20)
    return [part * scale for part in vector]


def _surface(row: Vector, point: Vector) -> tuple[Vector, Vector]:
    """The normal that faces the camera at a point of a shape, and the point's two texture coordinates in metres."""
    cube = x, y, z = raycast.to_cube(row, point)
    j, k, a, b, c, shell = row[12:18]
    slope = [2 * j * x, 2 * k * y, -b - 2 * c * z]
    half = row[18:21]
    gaps = [abs(1 - abs(place)) * size for place, size in zip(cube, half, strict=True)]
    nearest = jnp.minimum(jnp.minimum(gaps[0], gaps[1]), gaps[2])
    steepness = jnp.sqrt(sum((part / size) ** 2 for part, size in zip(slope, half, strict=True)))
    curved = (abs(j * x * x + k * y * y - a - z * (b + c * z)) < (nearest + 1e-4) * steepness) | (shell > 0)
    curved &= (k > 0) | (j == 0)
    local = [jnp.where(curved, part, gap == nearest) for part, gap in zip(slope, gaps, strict=True)]
    normal = _unit([dot(row[axis:9:3], local) for axis in range(3)])
    facing = -jnp.sign(dot(normal, point))
    x, y, z = (place * size for place, size in zip(cube, half, strict=True))
    return [part * facing for part in normal], (
        jnp.where(gaps[0] == nearest, y, x),
        jnp.where(gaps[2] == nearest, y, z),
    )


def render(
    shapes: Shapes,
    surfaces: Surfaces,
    bodies: Pose,
    lights: Lights,
    camera: Camera,
    size: tuple[int, int],
    casts_shadow: Array | None = None,
) -> Image:
    """One image of `size`, which is its height and width. The first shape must be one that is shown.

    Args:
        bodies: The poses that `shapes.body` counts.
        casts_shadow: For each shape. Without it, there are no shadows.
    """
    height, width = size
    down, across = jnp.indices([length + -length % TILE for length in size], jnp.float32)
    pitch = 2 * jnp.tan(camera.field_of_view / 2) / np.sqrt(height * width)
    u, v = (
        pitch * rearrange(pixels + 0.5 - length / 2, "(y h) (x w) -> (y x) (h w)", h=TILE, w=TILE)
        for pixels, length in ((across, width), (down, height))
    )
    scene, shown = raycast.view(shapes, bodies, camera.pose), shapes.label >= 0
    depth, shape = raycast.first_hits(scene, shown, u, v)
    point, missed = (u * depth, v * depth, depth), depth >= raycast.FAR

    table = [scene.rows, frames.length(shapes.axes.mT), surfaces.colour, surfaces.second]
    table += [surfaces.pattern[:, None], surfaces.period[:, None]]
    # Look-ups are kept out of the arithmetic, which a CPU can then do on many pixels at once.
    row = optimization_barrier(
        [column.at[shape].get(mode="promise_in_bounds") for column in jnp.concat(table, axis=1).T]
    )
    normal, place = optimization_barrier(_surface(row, point))
    s, t = (jnp.floor(metres * textures.SIZE / row[28]).astype(jnp.int32) & textures.SIZE - 1 for metres in place)
    blend = jnp.asarray(textures.patterns()).ravel()[
        (row[27].astype(jnp.int32) * textures.SIZE + t) * textures.SIZE + s
    ]

    to_sun = frames.product(lights.sun.T, camera.pose.rotation)
    sun = jnp.maximum(dot(normal, to_sun[2]), 0)
    if casts_shadow is not None:
        raised = [part + 0.002 * out for part, out in zip(point, normal, strict=True)]
        lit = raycast.view(shapes, bodies, Pose(camera.pose.position, lights.sun))
        wanted = (sun > 0) & (depth < SHADOW_RANGE)
        sun *= ~raycast.blocked(lit, shown & casts_shadow, [dot(axis, raised) for axis in to_sun], wanted)
    to_lamp = _unit([at - part for at, part in zip(camera.pose.local(lights.lamp), point, strict=True)])
    lamp = jnp.maximum(dot(normal, to_lamp), 0)
    sky = 0.8 + 0.2 * dot(normal, camera.pose.rotation[2])

    def channel(index: int) -> Array:
        light = lights.ambient[index] * sky + lights.sun_colour[index] * sun + lights.lamp_colour[index] * lamp
        colour = row[21 + index] + blend * (row[24 + index] - row[21 + index])
        return jnp.where(missed, 0, jnp.clip(255.5 * colour * jnp.sqrt(light), 0, 255)).astype(jnp.int32) << 8 * index

    def whole(tiles: Array) -> Array:
        return rearrange(tiles, "(y x) (h w) ... -> (y h) (x w) ...", y=len(down) // TILE, h=TILE)[:height, :width]

    rgb = jax.lax.bitcast_convert_type(whole(optimization_barrier(channel(0) | channel(1) | channel(2))), jnp.uint8)[
        ..., :3
    ]
    return Image(rgb, whole(depth), whole(jnp.where(missed, -1, shapes.label[shape])))
