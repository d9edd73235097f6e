"""A kitchen as a MuJoCo model and as shapes to draw. All have the same counts, so they step and draw as one."""

import functools
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from axis_jax.kitchen import layout
from axis_jax.kitchen.layout import BUCKET, COUNTER, CUPBOARD, DEPTH, DRAWER, HEADROOM, ITEMS, WING, Kitchen
from axis_jax.kitchen.randomization import Finish
from axis_jax.sim import frames, render, shapes, tiago
from axis_jax.sim.shapes import Shape

TIMESTEP = 1 / 90
ROOM, FURNITURE, ROBOT, PAIL, SHELF, HANDLE, FRONT, ITEM = 0, 1, 2, 3, 4, 5, 7, 9
"""Labels in a segmentation. Add a fixture's number to `HANDLE` or `FRONT`, and an item's to `ITEM`."""
OPENINGS = slice(tiago.POSITIONS, tiago.POSITIONS + 2)
"""The door's and the drawer's joints. Seven numbers for each item follow."""
STANDOFF, HANDLE_HEIGHTS, HANDLE_INSET = 0.07, (0.08, 0.055), 0.04
_PANEL, _CEILING = 0.009, 2.5
_DUST = Finish(np.array([0.25, 0.21, 0.16]), np.array([0.42, 0.38, 0.3]), 4, 0.08)
_UNPAINTED = (0, 0, 0)  # what is seen of a shape is its `Finish`
_FIXED, _LOOSE = 0, 2
"""Contact types. Everything touches the robot, whose type is 1, and loose things."""


class Scene(NamedTuple):
    """The last shapes are the spots of dust."""

    model: mujoco.MjModel
    shapes: shapes.Shapes
    surfaces: render.Surfaces


@functools.cache
def _empty() -> mujoco.MjSpec:
    spec = tiago.spec()
    option = spec.option
    # The contact solver does not see implicit damping, so with any, what is held creeps out of a moving hand.
    option.timestep, option.disableflags = TIMESTEP, mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    option.cone, option.impratio, option.tolerance = mujoco.mjtCone.mjCONE_ELLIPTIC, 5, 1e-6
    option.enableflags, option.sleep_tolerance = mujoco.mjtEnableBit.mjENBL_SLEEP, 2e-3
    spec.memory = 1 << 20
    geom = spec.default.geom
    geom.type, geom.contype, geom.conaffinity, geom.group = mujoco.mjtGeom.mjGEOM_BOX, _FIXED, 3, 3
    geom.solref[0], geom.solimp[:2], geom.friction[0] = 0.025, (0.97, 0.995), 0.7
    return spec


@functools.cache
def _round(*radii: float, shell: bool = False) -> Shape:
    return shapes.lathe(radii, 1, shell)


def _stretched(shape: Shape, half: ArrayLike, centre: ArrayLike) -> Shape:
    return Shape(shape.axes * half, shape.profile, np.asarray(centre, float), shape.shell, _UNPAINTED)


@functools.cache
def _robot() -> list[tuple[Shape, int, Finish | None]]:
    """Its shapes, each with its body and finish. The arms' white parts have none, since they take the kitchen's."""
    rows = []
    for shape, body in tiago.looks():
        colour = np.array(shape.colour)
        varies = colour[0] > 0.5 and tiago.model().body(body).name.startswith("arm")
        rows.append((shape, body, None if varies else Finish(colour, colour)))
    return rows


class _Builder:
    def __init__(self, kitchen: Kitchen) -> None:
        self.kitchen, self.spec = kitchen, _empty().copy()
        self.drawn: list[tuple[Shape, str, int, Finish]] = []

    def draw(self, body: mujoco.MjsBody, shape: Shape, finish: str | Finish, label: int = FURNITURE) -> None:
        self.drawn.append(
            (shape, body.name, label, self.kitchen.finishes[finish] if isinstance(finish, str) else finish)
        )

    def block(
        self, body: mujoco.MjsBody, low: list, high: list, finish: str, label: int = FURNITURE, solid: bool = True
    ) -> None:
        centre, half = np.add(low, high) / 2, abs(np.subtract(high, low)) / 2
        self.draw(body, Shape(np.diag(half), centre=centre, colour=_UNPAINTED), finish, label)
        if solid:
            body.add_geom(pos=centre, size=half)

    def site(self, place: int, name: str) -> mujoco.MjsBody:
        position, rotation = self.kitchen.sites.at(place)
        return self.spec.worldbody.add_body(name=name, pos=position, euler=[0, 0, frames.yaw_of(rotation)])

    def room(self) -> None:
        world, (x, y) = self.spec.worldbody, self.kitchen.room
        world.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        self.block(world, [-x, -y, -0.1], [x, y, 0], "floor", ROOM, solid=False)
        self.block(world, [-x, -y, _CEILING], [x, y, _CEILING + 0.1], "ceiling", ROOM, solid=False)
        for sign in (-1, 1):
            self.block(world, [sign * x, -y, 0], [sign * (x + 0.1), y, _CEILING], "wall", ROOM)
            self.block(world, [-x, sign * y, 0], [x, sign * (y + 0.1), _CEILING], "wall", ROOM)
        counter, half = self.site(COUNTER, "counter"), self.kitchen.widths[COUNTER] / 2
        self.block(counter, [0, -half, 0], [DEPTH, half, 0.85], "front")
        self.block(counter, [-0.02, -half, 0.85], [DEPTH, half, 0.89], "worktop", solid=False)
        self.block(counter, [DEPTH - 0.01, -half, 1.05], [DEPTH, half, 2], "outdoors", ROOM, solid=False)

    def carcass(self, fixture: int) -> tuple[mujoco.MjsBody, float]:
        """A unit with one opening in its front."""
        body, half = self.site(fixture, layout.FIXTURES[fixture]), self.kitchen.widths[fixture] / 2
        floor, top, span = -self.kitchen.sites.position[fixture, 2], HEADROOM[fixture], half + WING
        for sign in (-1, 1):
            self.block(body, [0, sign * half, floor], [DEPTH, sign * span, top], "carcass")
        self.block(body, [0, -half, floor], [DEPTH, half, -0.02], "carcass")
        self.block(body, [0, -span, top], [DEPTH, span, top + 0.04], "worktop")
        if fixture == CUPBOARD:
            self.block(body, [0, -half, -0.02], [DEPTH, half, 0], "shelf", SHELF)
            self.block(body, [0.3, -half, 0], [DEPTH, half, top], "carcass")
        return body, half

    def handle(self, body: mujoco.MjsBody, fixture: int, across: float, half: float = 0.055) -> None:
        """An upright bar on a post."""
        centre, label = np.array([-STANDOFF, across, HANDLE_HEIGHTS[fixture]]), HANDLE + fixture
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, pos=centre, size=[0.012, half, 0])
        self.draw(body, _stretched(_round(1), [0.012, 0.012, half], centre), "handle", label)
        post = centre[2] - half
        self.block(body, [-STANDOFF, across - 0.008, post], [0, across + 0.008, post + 0.016], "handle", label, False)

    def moving(self, parent: mujoco.MjsBody, name: str, position: list, centre: list, mass: float) -> mujoco.MjsBody:
        mass *= self.kitchen.inertia
        return parent.add_body(
            name=name, pos=position, ipos=centre, mass=mass, inertia=[0.012 * mass] * 3, explicitinertial=True
        )

    def cupboard(self) -> None:
        body, half = self.carcass(CUPBOARD)
        door, friction = self.moving(body, "door", [0, half, 0], [0, -half, 0.16], 1), self.kitchen.friction
        door.add_joint(
            axis=[0, 0, -1], range=[0, layout.TRAVEL[CUPBOARD]], frictionloss=0.2 * friction, damping=0.5, armature=0.05
        )
        self.block(door, [-2 * _PANEL, -2 * half, -0.01], [0, 0, HEADROOM[CUPBOARD]], "front", FRONT + CUPBOARD)
        self.handle(door, CUPBOARD, HANDLE_INSET - 2 * half)

    def drawer(self) -> None:
        body, half = self.carcass(DRAWER)
        tray, label, top = (
            self.moving(body, "tray", [0, 0, 0], [0.2, 0, 0], 1.2),
            FRONT + DRAWER,
            HEADROOM[DRAWER] - 0.01,
        )
        slide, friction = mujoco.mjtJoint.mjJNT_SLIDE, 1.5 * self.kitchen.friction
        tray.add_joint(type=slide, axis=[-1, 0, 0], range=[0, layout.TRAVEL[DRAWER]], frictionloss=friction, damping=8)
        self.block(tray, [-2 * _PANEL, -half, -0.03], [0, half, top], "front", label)
        self.block(tray, [0, -half, -0.018], [0.4, half, 0], "shelf")
        self.block(tray, [0.27, -half, 0], [0.4, half, top - 0.01], "shelf")
        for sign in (-1, 1):
            self.block(tray, [0, sign * (half - 0.012), 0], [0.4, sign * (half - 0.001), top - 0.01], "shelf")
        self.handle(tray, DRAWER, 0)

    def bucket(self) -> None:
        body, radius, half = self.site(BUCKET, "bucket"), self.kitchen.widths[BUCKET] / 2, layout.BUCKET_HEIGHT / 2
        for angle in np.arange(8) * np.pi / 4:
            centre = [(radius - 0.01) * np.cos(angle), (radius - 0.01) * np.sin(angle), half]
            body.add_geom(pos=centre, size=[0.01, 0.42 * radius, half], euler=[0, 0, angle])
        self.draw(body, _stretched(_round(0.92, 1, shell=True), [radius, radius, half], [0, 0, half]), "bucket", PAIL)
        self.draw(body, _stretched(_round(0.92), [radius, radius, 0.001], [0, 0, 0.001]), "bucket", PAIL)

    def item(self, slot: int) -> None:
        """It is drawn as a body and a top, and collides as the box or cylinder around them."""
        items, cloth = self.kitchen.items, slot == layout.CLOTH
        half, finish = items.half[slot], Finish(*(part[slot] for part in items.finish))
        body = self.spec.worldbody.add_body(name=ITEMS[slot])
        body.add_freejoint()
        geom = body.add_geom(size=half, mass=0.08 * self.kitchen.inertia, contype=_LOOSE, priority=int(cloth))
        geom.friction = (0.25 if cloth else 0.7, 0.005, 0.004)
        if layout.CATEGORIES[items.category[slot]] != "carton":
            geom.type, geom.size, geom.condim = mujoco.mjtGeom.mjGEOM_CYLINDER, [half[0], half[2], 0], 6
        lower, upper, share = {
            "carton": (shapes.box([1, 1, 1]), shapes.box([1, 1, 1]), 0.7),
            "can": (_round(1), _round(0.95), 0.92),
            "bottle": (_round(1), _round(1, 0.35), 0.6),
            "jar": (_round(0.9, 1, 0.9), _round(0.8), 0.8),
            "cup": (_round(0.7, 0.95), _round(1), 0.85),
        }[layout.CATEGORIES[items.category[slot]]]
        top = finish._replace(colour=finish.second, second=finish.colour)
        self.draw(body, _stretched(lower, half * [1, 1, share], half * [0, 0, share - 1]), finish, ITEM + slot)
        self.draw(body, _stretched(upper, half * [1, 1, 1 - share], half * [0, 0, share]), top, ITEM + slot)


def build(kitchen: Kitchen) -> Scene:
    builder = _Builder(kitchen)
    builder.room()
    builder.cupboard()
    builder.drawer()
    builder.bucket()
    for slot in range(len(ITEMS)):
        builder.item(slot)
    model, arm = builder.spec.compile(), kitchen.finishes["arm"]
    model.geom_friction[:, 0] *= kitchen.friction
    rows = [(shape, model.body(body).id, label, finish) for shape, body, label, finish in builder.drawn]
    rows += [(shape, body, ROBOT, finish or arm) for shape, body, finish in _robot()]
    cupboard, spots = model.body("cupboard").id, layout.dust_spots(kitchen.widths[CUPBOARD])
    rows += [(_stretched(_round(1), [0.024, 0.023, 5e-4], spot), cupboard, SHELF, _DUST) for spot in spots]
    surfaces = render.Surfaces(*(np.array(part, np.float32) for part in zip(*(row[3] for row in rows), strict=True)))
    return Scene(model, shapes.pack([row[:3] for row in rows]), surfaces)
