"""An object's model, and the parts that the catalogue builds models from.

An object's origin is the middle of its underside. Its length lies along x, so that fingers close along y. The builders
take millimetres, and a part's `at` is the middle of its own underside.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axis_jax.sim import frames, shapes
from axis_jax.sim.shapes import Colour, Shape
from axis_jax.sim.solids import Solid

COLOURS: dict[str, Colour] = {
    "red": (0.86, 0.12, 0.12),
    "orange": (0.98, 0.52, 0.08),
    "yellow": (0.97, 0.86, 0.14),
    "green": (0.16, 0.68, 0.22),
    "blue": (0.14, 0.34, 0.9),
    "purple": (0.56, 0.22, 0.76),
    "pink": (0.98, 0.56, 0.72),
    "brown": (0.52, 0.32, 0.16),
    "white": (0.96, 0.96, 0.94),
    "grey": (0.58, 0.6, 0.63),
    "black": (0.13, 0.13, 0.14),
}
Point = Sequence[float]
Part = Shape | Solid
_MM = 1e-3
_WALL = 5


@dataclass(frozen=True, eq=False)
class Item:
    """A rigid object. Lengths are metres, in its own frame.

    Attributes:
        colours: Those it comes in, unless an instruction asks for another.
        grip: Where fingers take it and how far apart they then are, as `x, y, z, width`. None if they cannot.
        symmetry: The turn about z after which it can be gripped as before; 0 if any will do.
        cavity: The half length and half width of what it can hold, and the heights of its floor and its rim.
        top: The height of a flat surface that things can stand on.
        blade: For a tool, how far ahead its pushing face is.
        painted: It lies flat on the table, where nothing collides with it or moves it.
    """

    name: str
    parts: Sequence[Part]
    mass: float
    colours: Sequence[str]
    tags: frozenset[str] = frozenset()
    grip: Point | None = None
    symmetry: float = np.pi
    cavity: Point | None = None
    top: float | None = None
    blade: float | None = None
    painted: bool = False

    @property
    def looks(self) -> list[Shape]:
        return [part for part in self.parts if isinstance(part, Shape)]

    @property
    def solids(self) -> list[Solid]:
        return [part for part in self.parts if isinstance(part, Solid)]

    @functools.cached_property
    def half(self) -> np.ndarray:
        """Half the size of the box, centred above the origin, that holds it."""
        return abs(np.concat([solid.extremes() for solid in self.solids])).max(0) * (1, 1, 0.5)

    @property
    def height(self) -> float:
        return 2 * self.half[2]

    @property
    def radius(self) -> float:
        """Of the circle about the origin that holds its footprint."""
        return float(self.half[:2].max() if "round" in self.tags else frames.length(self.half[:2]))


def _place(shape: Shape, at: Point, lift: float, colour: str | None, turn: Point = (0, 0, 0)) -> Shape:
    moved = shape.moved(np.add(at, (0, 0, lift)) * _MM, frames.from_vector(np.radians(turn)))
    return moved.painted(COLOURS[colour] if colour else None)


def slab(size: Point, at: Point = (0, 0, 0), colour: str | None = None, turn: Point = (0, 0, 0)) -> Shape:
    return _place(shapes.box(np.multiply(size, _MM / 2)), at, size[2] / 2, colour, turn)


def blob(size: Point, at: Point = (0, 0, 0), colour: str | None = None, turn: Point = (0, 0, 0)) -> Shape:
    return _place(shapes.ellipsoid(np.multiply(size, _MM / 2)), at, size[2] / 2, colour, turn)


def turned(
    widths: Point, height: float, at: Point = (0, 0, 0), colour: str | None = None, shell: bool = False
) -> Shape:
    """A round part, from its width at the bottom, at the top, and perhaps in the middle between them."""
    return _place(shapes.lathe(list(np.multiply(widths, _MM / 2)), height * _MM / 2, shell), at, height / 2, colour)


def rod(widths: Point, length: float, at: Point = (0, 0, 0), colour: str | None = None, yaw: float = 0) -> Shape:
    """A round part lying along x, or `yaw` degrees from it."""
    lying = shapes.lathe(list(np.multiply(widths, _MM / 2)), length * _MM / 2).moved(0, frames.about(1, np.pi / 2))
    return _place(lying, at, max(widths) / 2, colour, (0, 0, yaw))


def solid(size: Point, at: Point = (0, 0, 0)) -> Solid:
    return Solid("box", np.multiply(size, _MM / 2), np.add(at, (0, 0, size[2] / 2)) * _MM)


def block(size: Point, at: Point = (0, 0, 0), colour: str | None = None) -> list[Part]:
    """A box that is both seen and felt."""
    return [slab(size, at, colour), solid(size, at)]


def column(width: float, height: float) -> list[Part]:
    """Feels round at the sides and flat at both ends. Cylinders are left out because MJX cannot collide them all."""
    barrel = Solid("capsule", np.array([width / 2, max(height - width - 2, 0.2) / 2]) * _MM)
    return [solid((0.7 * width, 0.7 * width, height)), barrel.moved((0, 0, max(height, width + 2) / 2 * _MM))]


def globe(width: float) -> list[Part]:
    """Feels like a ball with a flat foot, so that it stays where it is put."""
    return [solid((0.5 * width, 0.5 * width, width / 2)), column(width, width)[1]]


def tub(size: Point, wall: float = _WALL, floor: float = _WALL) -> list[Part]:
    """An open box that is both seen and felt."""
    length, width, height = size
    parts = block((length, width, floor))
    for side in (-1, 1):
        parts += block((wall, width, height - floor), (side * (length - wall) / 2, 0, floor))
        parts += block((length - 2 * wall, wall, height - floor), (0, side * (width - wall) / 2, floor))
    return parts


def vessel(widths: Point, height: float, inside: str | None = None) -> list[Part]:
    """A round, open container. It is seen as a thin shell, and felt as a floor with eight staves."""
    bottom, top = widths[0] / 2, widths[-1] / 2
    lean, rise = np.atan2(top - bottom, height - _WALL), np.hypot(top - bottom, height - _WALL)
    parts: list[Part] = [turned(widths, height, shell=True), turned([2 * bottom] * 2, _WALL, colour=inside)]
    floor = np.array([0.9 * bottom, 0.62 * bottom, _WALL / 2]) * _MM
    parts += [Solid("box", floor, floor * (0, 0, 1), np.array([0, 0, yaw])) for yaw in (0, np.pi / 2)]
    for yaw in np.arange(8) * np.pi / 4:
        rotation = frames.about(2, yaw) @ frames.about(1, lean)
        centre = frames.about(2, yaw) @ ((bottom + top - _WALL) / 2 - 1, 0, (height + _WALL) / 2 - 0.5)
        half = np.array([_WALL / 2, 0.4 * top, rise / 2])
        parts.append(Solid("box", half * _MM, centre * _MM, frames.to_vector(rotation)))
    return parts
