"""Which shape each ray meets first.

Rays come in tiles. Each tile visits only the shapes whose outline overlaps its own, so the cost follows what is in
view and not the size of the scene. Vectors are tuples of arrays, so that neighbouring rays are neighbours in memory.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.shapes import Shapes

Vector = Sequence[Array]
NEAR, FAR = 0.01, 100.0
_GROUPS = 16
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], np.float32)


class View(NamedTuple):
    """Shapes in the frame of a camera or a light, which looks along its +z.

    Attributes:
        rows: `[shape, 18]`: the matrix and the offset that take a point to the shape's cube, its profile, and 1 for a
            shell.
        corners: `[shape, 8, 3]`, of each cube.
    """

    rows: Array
    corners: Array


def view(shapes: Shapes, bodies: Pose, viewer: Pose) -> View:
    body = jax.tree.map(jnp.asarray, bodies).at(shapes.body)
    rotation = frames.product(viewer.rotation.T, body.rotation)
    centre = viewer.local(body.point(shapes.centre))
    inverse = frames.product(shapes.inverse, rotation.mT)
    rows = [inverse.reshape(-1, 9), -frames.rotate(inverse, centre), shapes.profile, shapes.shell[:, None]]
    corners = centre[:, None] + frames.rotate(frames.product(rotation, shapes.axes)[:, None], _CORNERS)
    return View(jnp.concat(rows, axis=1), corners)


def dot(first: Vector, second: Vector) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def to_cube(row: Vector, point: Vector) -> Vector:
    return [dot(row[3 * axis : 3 * axis + 3], point) + row[9 + axis] for axis in range(3)]


def _distance(row: Vector, origin: Vector, direction: Vector, near: float = NEAR) -> Array:
    """Along a ray in a cube's own frame to its shape, or `FAR`."""
    enter, leave = jnp.float32(-FAR), jnp.float32(FAR)
    for start, step in zip(origin, direction, strict=True):
        inverse = 1 / jnp.where(step == 0, 1e-9, step)
        middle, half = -start * inverse, abs(inverse)
        enter, leave = jnp.maximum(enter, middle - half), jnp.minimum(leave, middle + half)
    # The quadric is solved from where the ray enters the cube, where float32 is still exact enough for small shapes.
    (x, y, z), (u, v, w) = [start + enter * step for start, step in zip(origin, direction, strict=True)], direction
    j, k, a, b, c, shell = row[12:18]
    squared = j * u * u + k * v * v - c * w * w
    linear = j * x * u + k * y * v - (c * z + b / 2) * w
    outside = j * x * x + k * y * y - (a + z * (b + c * z))
    root = jnp.sqrt(linear * linear - squared * outside)
    inward, outward = enter + outside / (root - linear), enter - outside / (root + linear)
    first = jnp.where((outside <= 0) & (shell == 0), enter, inward)

    def real(distance: Array) -> Array:
        return (distance >= enter) & (distance <= leave) & (distance > near)

    return jnp.where(real(first), first, jnp.where(real(outward) & (shell > 0), outward, FAR))


def _least(measure: Callable[[Array, Vector], Array], overlap: Array, rays: Vector, start: Array) -> Array:
    """The least `measure(shape [tile], rays [tile, ray])` over the shapes that `overlap [shape, tile]` gives a tile.

    Tiles are taken in groups that are about equally busy. One with turns to spare tries the scene's first shape.
    """
    turn, (shape, tile) = jnp.cumsum(overlap, axis=0, dtype=jnp.int32), jnp.indices(overlap.shape)
    order = jnp.zeros_like(turn).at[jnp.where(overlap, turn - 1, len(turn)), tile].set(shape, mode="drop")

    def group(tiles: Array) -> Array:
        own, shapes = [part[tiles] for part in rays], order[:, tiles]
        best = jnp.full(own[0].shape, start)
        return jax.lax.fori_loop(
            0, turn[-1, tiles[-1]], lambda n, best: jnp.minimum(best, measure(shapes[n], own)), best
        )

    by_load = jnp.argsort(turn[-1])
    size = next(
        n for n in range(min(max(len(by_load) // _GROUPS, 4), len(by_load)), len(by_load) + 1) if len(by_load) % n == 0
    )
    return jax.lax.map(group, by_load.reshape(-1, size)).reshape(rays[0].shape)[jnp.argsort(by_load)]


def _overlap(outlines: Array, tiles: Array) -> Array:
    """`[shape, tile]`, of rectangles `[..., low/high, 2]`."""
    return ((outlines[:, None, 0] <= tiles[:, 1]) & (outlines[:, None, 1] >= tiles[:, 0])).all(-1)


def _bounds(points: Array, axis: int) -> Array:
    return jnp.stack([points.min(axis), points.max(axis)], axis=-2)


def _seen_outlines(corners: Array) -> Array:
    """Where cubes fall on the plane z = 1. One that crosses the camera's plane runs off to the sides that it is on."""
    across, depth = corners[..., :2], corners[..., 2:]
    bounds, sides = _bounds(across / jnp.maximum(depth, NEAR), 1), _bounds(across, 1)
    outward = np.array([[-1], [1]], np.float32)
    return jnp.where((depth.min(1, keepdims=True) < NEAR) & (sides * outward > 0), outward * np.inf, bounds)


def first_hits(scene: View, shown: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Depth and shape for the rays `(u, v, 1)` from the origin, each `[tile, ray]`. The depth of a miss is `FAR`.

    A tile's first and last rays are at its opposite corners.
    """
    shown &= scene.corners[..., 2].max(1) > NEAR
    overlap = _overlap(_seen_outlines(scene.corners), jnp.stack([u[:, [0, -1]], v[:, [0, -1]]], -1)) & shown[:, None]
    bits = (len(shown) - 1).bit_length()

    def tagged(shape: Array, rays: Vector) -> Array:
        """One number for a ray: its depth, with the shape in the lowest bits."""
        row = scene.rows[shape].T[..., None]
        depth = _distance(row, row[9:12], [dot(row[3 * axis : 3 * axis + 3], (*rays, 1)) for axis in range(3)])
        return depth.view(jnp.int32) >> bits << bits | shape[:, None]

    best = _least(tagged, overlap, (u, v), np.float32(FAR).view(np.int32))
    return (best >> bits << bits).view(jnp.float32), best & (1 << bits) - 1


def blocked(scene: View, casts: Array, points: Vector, wanted: Array) -> Array:
    """Whether a shape lies along +z from each wanted point, `[tile, ray]`. The scene's first shape must cast none."""
    low, high = (
        [extreme(jnp.where(wanted, x, far), 1) for x in points] for extreme, far in ((jnp.min, FAR), (jnp.max, -FAR))
    )
    tiles = jnp.moveaxis(jnp.array([low[:2], high[:2]]), -1, 0)
    above = scene.corners[..., 2].max(1)[:, None] > low[2]

    def distance(shape: Array, points: Vector) -> Array:
        row = scene.rows[shape].T[..., None]
        return _distance(row, to_cube(row, points), row[2:9:3], near=0)

    overlap = _overlap(_bounds(scene.corners[..., :2], 1), tiles) & casts[:, None] & above
    return wanted & (_least(distance, overlap, points, np.float32(FAR)) < FAR)
