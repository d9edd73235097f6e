"""What the renderer draws. There is one kind of shape: a stretched unit cube, cut by a quadric.

A point `(x, y, z)` of the cube `[-1, 1]³` belongs to the shape where `j x² + k y² <= a + b z + c z²`. That gives boxes,
cylinders, cones, ellipsoids, the shells of bowls and cups, and, with a shear, triangles.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from axis_jax.sim import frames
from axis_jax.sim.frames import Array

Colour = tuple[float, float, float]
"""Red, green and blue from 0 to 1, as a screen shows them."""

_CUBE, _BALL = (0, 0, 1, 0, 0), (1, 1, 1, 0, -1)


@dataclass(frozen=True, eq=False)
class Shape:
    """One shape in its body's frame. A shape with no colour takes its object's.

    Attributes:
        axes: Its columns are the cube's half edges.
        profile: `j, k, a, b, c`.
        shell: Draws the curved surface alone, from both sides.
    """

    axes: np.ndarray
    profile: Sequence[float] = _CUBE
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    shell: bool = False
    colour: Colour | None = None

    def moved(self, position: ArrayLike, rotation: np.ndarray | None = None) -> Shape:
        rotation = np.eye(3) if rotation is None else rotation
        return replace(self, axes=rotation @ self.axes, centre=rotation @ self.centre + position)

    def painted(self, colour: Colour | None) -> Shape:
        return replace(self, colour=colour)


def box(half: ArrayLike) -> Shape:
    return Shape(np.diag(np.asarray(half, float)))


def ellipsoid(radii: ArrayLike) -> Shape:
    return replace(box(radii), profile=_BALL)


def lathe(radii: Sequence[float], half_height: float, shell: bool = False) -> Shape:
    """A round shape about z, from its radius at the bottom and top, or at the bottom, middle and top."""
    low, middle, high = np.square(np.interp([0, 1, 2], np.linspace(0, 2, len(radii)), radii))
    profile = np.array([middle, (high - low) / 2, (high + low) / 2 - middle])
    widest = 1.001 * np.polyval(profile[::-1], np.linspace(-1, 1, 33)).max()
    return Shape(np.diag([widest**0.5, widest**0.5, half_height]), (1, 1, *profile / widest), shell=shell)


def triangle(corners: np.ndarray) -> Shape:
    """A wedge, sliced thin."""
    first, second, apex = corners
    base, normal = (first + second) / 2, np.cross(second - first, apex - first)
    axes = [(second - first) / 2, normal / np.linalg.norm(normal) * 5e-5, (apex - base) / 2]
    return Shape(np.stack(axes, axis=1), (1, 0, 0.25, -0.5, 0.25), (apex + base) / 2)


def of_geom(model: mujoco.MjModel, geom: int) -> list[Shape]:
    """A MuJoCo box, sphere, ellipsoid, cylinder or capsule, in its body's frame."""
    (radius, half, _), size = model.geom_size[geom], model.geom_size[geom]
    ball, tube = ellipsoid([radius] * 3), lathe([radius] * 2, half)
    shapes = {
        mujoco.mjtGeom.mjGEOM_BOX: [box(size)],
        mujoco.mjtGeom.mjGEOM_SPHERE: [ball],
        mujoco.mjtGeom.mjGEOM_ELLIPSOID: [ellipsoid(size)],
        mujoco.mjtGeom.mjGEOM_CYLINDER: [tube],
        mujoco.mjtGeom.mjGEOM_CAPSULE: [tube, ball.moved([0, 0, half]), ball.moved([0, 0, -half])],
    }[mujoco.mjtGeom(model.geom_type[geom])]
    rotation, colour = frames.from_quaternion(model.geom_quat[geom]), tuple(model.geom_rgba[geom, :3])
    return [shape.moved(model.geom_pos[geom], rotation).painted(colour) for shape in shapes]


class Shapes(NamedTuple):
    """A scene's shapes as arrays with one row each. Rows with a label of -1 only pad the arrays.

    Attributes:
        inverse: Takes a direction in the body's frame to the unit cube's.
        body: Which of the poses given to the renderer carries the shape.
        label: What the segmentation image says where the shape is seen.
    """

    axes: Array
    inverse: Array
    centre: Array
    profile: Array
    shell: Array
    colour: Array
    body: Array
    label: Array


def pack(rows: Sequence[tuple[Shape, int, int]], multiple: int = 1) -> Shapes:
    """Packs shapes, each with its body and label. Scenes padded to the same count share a compiled renderer."""
    shapes, bodies, labels = zip(
        *rows, *[(box([1, 1, 1]).painted((0, 0, 0)), 0, -1)] * (-len(rows) % multiple), strict=True
    )

    def column(name: str) -> np.ndarray:
        return np.array([getattr(shape, name) for shape in shapes], np.float32)

    inverse = np.linalg.inv([shape.axes for shape in shapes]).astype(np.float32)
    columns = {name: column(name) for name in ("axes", "centre", "profile", "shell", "colour")}
    return Shapes(**columns, inverse=inverse, body=np.array(bodies, np.int32), label=np.array(labels, np.int32))
