"""The layout manager's last step: a task as a MuJoCo model, and as shapes to draw."""

from collections.abc import Sequence

import mujoco
import numpy as np

from axis_jax.sim import fr3, shapes
from axis_jax.sim.frames import Array
from axis_jax.sim.solids import JAX_CONTACTS, Solid
from axis_jax.tabletop.items import COLOURS, Item, Part
from axis_jax.tabletop.task import FIXTURE, LEAVES, SLOTS, TABLE, THINGS, Task
from axis_jax.tabletop.things import PARKED, TABLE_HALF, TABLE_MIDDLE

RATE, SUBSTEPS = 20, 10
"""Control steps a second, and physics steps in each."""
FIRST_OBJECT_BODY = 1 + len(fr3.BODIES) + 2 + len(LEAVES)
BODIES = FIRST_OBJECT_BODY + SLOTS
FRICTION = 0.7
"""An object's. MuJoCo takes the greater of two geoms' frictions, so the scene's is kept below its range."""
_SCENE_FRICTION = 0.3
ROBOT, ROOM = THINGS, THINGS + 1
"""Labels in a segmentation image. Each thing's label is its number."""
_THICKER = np.array([0, 0, 0.03])
_FLOOR = np.array([[1.0, 0, -0.5], [5, 5, 0.5]])


def _padded(item: Item | None, boxes: int) -> list[Solid]:
    """An object's solids in a fixed order of kinds, filled up with specks that are hidden within it."""
    solids = item.solids if item else [Solid("box", np.full(3, 0.01))]
    inside = solids[0].extremes().mean(0)
    speck = {"box": Solid("box", np.full(3, 2e-4), inside), "capsule": Solid("capsule", np.full(2, 1e-4), inside)}
    padded = [solid for solid in solids if solid.kind == "mesh"]
    for kind, count in (("box", boxes), ("capsule", 1)):
        padded += ([solid for solid in solids if solid.kind == kind] + [speck[kind]] * count)[:count]
    return padded


def _add_object(spec: mujoco.MjSpec, slot: int, item: Item | None, solids: Sequence[Solid]) -> None:
    """It weighs as its box would, or hollow, with the weight of a container low down."""
    half, mass = (item.half, item.mass) if item else (np.full(3, 0.01), 0.1)
    body = spec.worldbody.add_body(name=f"object{slot}", pos=PARKED[slot, :3], mass=mass, explicitinertial=True)
    body.ipos = (0, 0, half[2] * (0.6 if item and item.cavity is not None else 1))
    body.inertia = mass * ((half**2).sum() - half**2) / 3
    joint = body.add_joint(type=mujoco.mjtJoint.mjJNT_FREE)
    joint.damping[0] = 3e-6  # stands in for rolling resistance, so that a bead comes to rest
    loose = bool(item and "loose" in item.tags)
    for solid in solids:
        # Beads are smooth against everything, or they would lock each other's rolling and stay in a tipped cup.
        solid.add_to(spec, body, 0.15 if loose else FRICTION).priority = loose


def _add_fixture(spec: mujoco.MjSpec, task: Task) -> None:
    """A scene with fewer than two leaves gets idle ones, which keeps the state's layout the same."""

    def fill(body: mujoco.MjsBody, parts: Sequence[Part]) -> None:
        for solid in (part for part in parts if isinstance(part, Solid)):
            solid.add_to(spec, body, _SCENE_FRICTION)

    frame, leaves = spec.worldbody.add_body(name="fixture", mocap=True), task.fixture.leaves if task.fixture else ()
    fill(frame, task.fixture.parts if task.fixture else ())
    for n in range(len(LEAVES)):
        body = frame.add_body(name=f"leaf{n}", mass=0.5, inertia=[0.003] * 3, ipos=[0, 0, 0.1], explicitinertial=True)
        joint = body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[1, 0, 0])
        spec.add_exclude(bodyname1=frame.name, bodyname2=body.name)
        if n < len(leaves):
            leaf = leaves[n]
            fill(body, leaf.parts)
            joint.axis, joint.pos, joint.range = np.add(leaf.slide, leaf.swing), leaf.hinge, (0, leaf.travel)
            joint.type = mujoco.mjtJoint.mjJNT_HINGE if any(leaf.swing) else joint.type
            joint.damping[0], joint.armature = (0.4, 0.02) if any(leaf.swing) else (20, 0.5)
    spec.add_exclude(bodyname1="leaf0", bodyname2="leaf1")


def physics_spec(task: Task, padded: bool = False) -> mujoco.MjSpec:
    """The floor and the fixture are mocap bodies, in that order, so that a world's state places them.

    Args:
        padded: Rounds the counts of objects and their geoms up, so that MJX compiles a few programs for all tasks.
    """
    spec = fr3.spec()
    spec.compiler.discardvisual = True
    spec.option.timestep, spec.option.integrator = 1 / RATE / SUBSTEPS, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    spec.option.iterations, spec.option.ls_iterations, spec.option.tolerance = 20, 20, 1e-6
    spec.add_numeric(name=JAX_CONTACTS, size=1)
    Solid("box", TABLE_HALF + _THICKER, TABLE_MIDDLE - _THICKER).add_to(spec, spec.worldbody, _SCENE_FRICTION)
    floor = spec.worldbody.add_body(name="floor", mocap=True)
    Solid("box", _FLOOR[1], _FLOOR[0]).add_to(spec, floor, _SCENE_FRICTION)
    _add_fixture(spec, task)
    items: list[Item | None] = [*task.items]
    boxes = next(n for n in (2, 5, 11) if all(sum(s.kind == "box" for s in item.solids) <= n for item in task.items))
    items += [None] * (next(n for n in (2, 5, SLOTS) if n >= len(items)) - len(items)) * padded
    for slot, item in enumerate(items):
        _add_object(spec, slot, item, item.solids if item and not padded else _padded(item, boxes))
    return spec


def physics_model(task: Task, padded: bool = False) -> mujoco.MjModel:
    return physics_spec(task, padded).compile()


def mocap(fixture: Array, table_height: Array) -> tuple[Array, Array]:
    """One world's `mocap_pos` and `mocap_quat`, flattened. The world's origin is on the table, so the floor moves."""
    xp, (x, y, yaw) = fixture.__array_namespace__(), fixture
    return xp.asarray([0, 0, -table_height, x, y, 0]), xp.asarray([1, 0, 0, 0, xp.cos(yaw / 2), 0, 0, xp.sin(yaw / 2)])


SURFACES = ("floor", "table", "wall")
ROOM_SHAPES = np.array([0, 1, 2, 2, 2, 2])
"""Which of `SURFACES` each of a scene's first shapes is. They cast no shadows."""
FLOOR_POSE = THINGS + len(fr3.BODIES)
"""A scene's poses are its things', then the robot's, then the floor's."""


def scene_shapes(task: Task) -> shapes.Shapes:
    grey = COLOURS["grey"]
    walls = [((-0.75, 0), (0.05, 3)), ((3.2, 0), (0.05, 3)), ((1, -2), (3, 0.05)), ((1, 2), (3, 0.05))]
    rows = [
        (shapes.box(_FLOOR[1]).moved(_FLOOR[0]), FLOOR_POSE, ROOM),
        (shapes.box(TABLE_HALF).moved(TABLE_MIDDLE), TABLE, TABLE),
    ]
    rows += [(shapes.box((*half, 2)).moved((*at, 2)), FLOOR_POSE, ROOM) for at, half in walls]
    for corner in np.array([[x, y, 0] for x in (-1, 1) for y in (-1, 1)]) * (TABLE_HALF - 0.06) + TABLE_MIDDLE:
        rows.append((shapes.box((0.03, 0.03, 0.6)).moved(corner - (0, 0, 0.6)), TABLE, TABLE))
    rows = [(shape.painted(grey), body, label) for shape, body, label in rows]
    rows += [(shape, THINGS + body, ROBOT) for shape, body in fr3.looks()]
    things = [
        (slot, item.parts, spec.colour)
        for slot, (item, spec) in enumerate(zip(task.items, task.objects.values(), strict=True))
    ]
    if task.fixture:
        pieces = zip((FIXTURE, *LEAVES), (task.fixture.parts, *(x.parts for x in task.fixture.leaves)), strict=False)
        things += [(thing, parts, task.scene.fixture_colour) for thing, parts in pieces]
    for thing, parts, colour in things:
        rows += [(s.painted(s.colour or COLOURS[colour]), thing, thing) for s in parts if isinstance(s, shapes.Shape)]
    return shapes.pack(rows, multiple=128)
