"""Furniture with drawers or a door. Its frame is at the foot of its front face, with +x going in and +y to the left."""

from collections.abc import Sequence
from dataclasses import dataclass

from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose
from axis_jax.tabletop.items import Part, Point, block, rod, slab, solid


@dataclass(frozen=True, eq=False)
class Leaf:
    """A drawer or a door. Its frame is the fixture's when it is shut.

    Attributes:
        slide: Metres that it moves for each unit of its joint, and `swing` the same in radians about `hinge`.
        travel: Its joint's value when it is wide open.
        handle: Where fingers take it, and `lean` how far from vertical the hand then is, in radians.
    """

    name: str
    parts: Sequence[Part]
    travel: float
    handle: Point
    lean: float
    slide: Point = (0, 0, 0)
    swing: Point = (0, 0, 0)
    hinge: Point = (0, 0, 0)


@dataclass(frozen=True, eq=False)
class Space:
    """Room for objects, as `Item.cavity` gives it, about `middle`.

    Attributes:
        spot: The x at which a hand can reach in, and `lean` the angle that it must do so at.
    """

    middle: float
    cavity: Point
    spot: float
    lean: float
    headroom: float


@dataclass(frozen=True, eq=False)
class Fixture:
    """`spaces` has one for each leaf. A drawer carries its own, and a door's is in the frame."""

    name: str
    colours: Sequence[str]
    size: Point
    parts: Sequence[Part]
    leaves: Sequence[Leaf]
    spaces: Sequence[Space]

    @property
    def has_door(self) -> bool:
        return any(self.leaves[0].swing)


def leaf_pose(slide: Array, swing: Array, hinge: Array, joint: Array) -> Pose:
    """A leaf's frame in its fixture's."""
    rotation = frames.from_vector(swing * joint[..., None])
    return Pose(slide * joint[..., None] + hinge - frames.rotate(rotation, hinge), rotation)


def _carcass(depth: float, width: float, height: float) -> list[Part]:
    parts = block((depth, width, 10), (depth / 2, 0, height - 10)) + block((10, width, height - 10), (depth - 5, 0, 0))
    return parts + [
        part for s in (-1, 1) for part in block((depth, 10, height - 10), (depth / 2, s * (width / 2 - 5), 0))
    ]


def _handle(y: float, z: float) -> list[Part]:
    """A stem that fingers pinch, and a knob that they cannot slip past."""
    knob: list[Part] = [rod((28, 28), 8, (-58, y, z - 14), "grey"), solid((8, 26, 24), (-58, y, z - 12))]
    return [rod((16, 16), 44, (-32, y, z - 8), "grey"), solid((44, 16, 16), (-32, y, z - 8)), *knob]


def _chest(name: str, colours: str, drawers: dict[str, float], *front: Part) -> Fixture:
    leaves, spaces = [], []
    for drawer, foot in drawers.items():
        parts = [*block((10, 236, 100), (-6, 0, foot)), slab((1, 212, 78), (-11.2, 0, foot + 11), "white")]
        parts += block((226, 212, 8), (113, 0, foot), "white") + block((6, 212, 40), (223, 0, foot + 8), "white")
        parts += [part for s in (-1, 1) for part in block((226, 6, 40), (113, 103 * s, foot + 8), "white")]
        handle = (-0.036, 0, (foot + 62) / 1000)
        leaves.append(Leaf(drawer, parts + _handle(0, foot + 62), 0.2, handle, 0.9, slide=(-1, 0, 0)))
        spaces.append(Space(0.11, (0.11, 0.1, (foot + 8) / 1000, (foot + 100) / 1000), 0.085, 0, 0.095))
    return Fixture(name, colours.split(), (0.24, 0.24, 0.23), [*_carcass(240, 240, 230), *front], leaves, spaces)


def _cupboard(name: str, colours: str, *front: Part) -> Fixture:
    parts = [*block((10, 296, 224), (-6, 0, 4)), *_handle(-115, 190), *front]
    door = Leaf("door", parts, 1.75, (-0.036, -0.115, 0.19), 0.25, swing=(0, 0, -1), hinge=(-0.011, 0.15, 0))
    frame = _carcass(220, 300, 230) + block((210, 280, 6), (105, 0, 0), "white")
    inside = Space(0.105, (0.105, 0.14, 0.006, 0.22), 0.065, 0.8, 0.12)
    return Fixture(name, colours.split(), (0.22, 0.3, 0.23), frame, [door], [inside])


_WINDOW = slab((1, 190, 150), (-11.2, 35, 40), "black")
_KEYS = [slab((1, 50, 20), (-11.2, -110, z), colour) for z, colour in ((40, "black"), (75, "black"), (125, "green"))]
_DIAL = [rod((70, 70), 6, (-13, 10, 80), "grey"), rod((40, 40), 16, (-16, 10, 95), "white")]
_VENTS = [slab((1, 130, 9), (-11.2, 20, z), "black") for z in range(120, 200, 22)]
FIXTURES = {
    fixture.name: fixture
    for fixture in (
        _chest("cabinet", "brown blue green", {"top drawer": 114, "bottom drawer": 4}),
        _chest("chest", "brown blue green", {"drawer": 114}, *block((10, 220, 108), (5, 0, 0))),
        _cupboard("microwave", "white grey red", _WINDOW, *_KEYS),
        _cupboard("cupboard", "brown green", slab((1, 190, 160), (-11.2, 20, 36), "white")),
        _cupboard("safe", "black green", *_DIAL),
        _cupboard("locker", "blue grey", *_VENTS),
    )
}
