"""A task's things as arrays of fixed shapes, and where they are in a physics state. Both NumPy and JAX can run it.

Every task has the same state layout: the robot, two leaves, then eight objects, whether it uses them or not.
"""

from typing import NamedTuple

import numpy as np

from axis_jax.sim import fr3, frames
from axis_jax.sim.frames import Array, Pose
from axis_jax.tabletop.fixtures import leaf_pose
from axis_jax.tabletop.task import FIXTURE, LEAVES, SLOTS, TABLE, THINGS, Task

FIRST_OBJECT = fr3.POSITIONS + len(LEAVES)
"""Where the objects start in both `qpos` and `qvel`."""
NQ, NV = FIRST_OBJECT + 7 * SLOTS, FIRST_OBJECT + 6 * SLOTS
TABLE_MIDDLE, TABLE_HALF = np.array([0.34, 0, -0.02]), np.array([0.58, 0.62, 0.02])
FIXTURE_PLACE = np.array([0.53, 0.29, np.pi / 2], np.float32)
"""x, y and yaw: to the robot's left, facing across the table."""
PARKED = np.array([[20 + slot, 0, -5, 1, 0, 0, 0] for slot in range(SLOTS)], np.float32)
"""Where objects wait when they are not in the scene: out of sight, and with nothing to touch."""


class Things(NamedTuple):
    """One row a thing, in its own frame, in metres.

    Attributes:
        middle: Of the box that holds it, and `half` that box's half edges.
        round: Its footprint is the ellipse within that box.
        cavity: The x of its middle, then as `Item.cavity`. Zeros if there is none.
        top: NaN if nothing can stand on it.
        support: What it starts on, and `start` its x, y, z and yaw there.
        rest: The height of its underside above the table at the start.
        slide: One row a leaf, as are `swing`, `hinge`, `travel`, and `opened`, its joint's value at the start.
    """

    middle: Array
    half: Array
    round: Array
    symmetry: Array
    cavity: Array
    top: Array
    painted: Array
    support: Array
    start: Array
    rest: Array
    slide: Array
    swing: Array
    hinge: Array
    travel: Array
    opened: Array


def things_of(task: Task) -> Things:
    widths = {"middle": (3,), "half": (3,), "cavity": (5,), "start": (4,), "slide": (3,), "swing": (3,), "hinge": (3,)}
    kinds = {"round": bool, "painted": bool, "support": np.int32}
    counts = [THINGS] * Things._fields.index("slide") + [len(LEAVES)] * 5
    shapes = {name: (count, *widths.get(name, ())) for name, count in zip(Things._fields, counts, strict=True)}
    t = Things(*(np.zeros(shape, kinds.get(name, np.float32)) for name, shape in shapes.items()))
    t.top[:], t.support[:], t.travel[:], t.half[:], t.symmetry[:] = np.nan, TABLE, 1, 1e-3, np.pi
    t.middle[TABLE], t.half[TABLE], t.top[TABLE] = TABLE_MIDDLE, TABLE_HALF, 0
    for slot, item in enumerate(task.items):
        t.middle[slot, 2], t.half[slot], t.round[slot] = item.half[2], item.half, "round" in item.tags
        t.symmetry[slot], t.painted[slot] = item.symmetry or np.pi, item.painted
        t.cavity[slot, 1:] = 0 if item.cavity is None else item.cavity
        t.top[slot] = np.nan if item.top is None else item.top
    if fixture := task.fixture:
        t.half[FIXTURE], t.top[FIXTURE] = np.divide(fixture.size, 2), fixture.size[2]
        t.middle[FIXTURE] = t.half[FIXTURE] * (1, 0, 1)
        for n, (leaf, space) in enumerate(zip(fixture.leaves, fixture.spaces, strict=True)):
            t.slide[n], t.swing[n], t.hinge[n], t.travel[n] = leaf.slide, leaf.swing, leaf.hinge, leaf.travel
            t.opened[n] = leaf.travel * task.scene.opened.get(leaf.name.replace(" ", "_"), 0)
            t.middle[LEAVES[n]] = leaf.handle
            t.cavity[FIXTURE if fixture.has_door else LEAVES[n]] = space.middle, *space.cavity
    for name, place in sorted(task.layout.items(), key=lambda entry: entry[1].support in task.layout):
        slot, support = task.things[name], task.things[place.support]
        height = t.cavity[support, 3] if t.cavity[support].any() else np.nan_to_num(t.top[support])
        t.support[slot], t.rest[slot] = support, height + t.rest[support]
        t.start[slot] = place.x, place.y, height, place.yaw
    return t


def upright_pose(place: Array) -> Pose:
    """Of `[..., 4]`: x, y, z and yaw."""
    return Pose(place[..., :3], frames.about(2, place[..., 3]))


def fixture_pose(fixture: Array) -> Pose:
    """Of `[..., 3]`: x, y and yaw."""
    return Pose(fixture * np.array([1, 1, 0], np.float32), frames.about(2, fixture[..., 2]))


def object_states(qpos: Array) -> Array:
    """`[..., slot, 7]`: position and quaternion."""
    return qpos[..., FIRST_OBJECT:].reshape(*qpos.shape[:-1], SLOTS, 7)


def numbers_of(chosen: Array, width: int) -> Array:
    """Which numbers of `qpos` (at a width of 7) or of `qvel` (at 6) belong to the objects `chosen [..., slot]`."""
    xp = frames.namespace(chosen)
    return xp.pad(xp.repeat(chosen, width, axis=-1), [(0, 0)] * (chosen.ndim - 1) + [(FIRST_OBJECT, 0)])


def parked(qpos: Array, chosen: Array) -> Array:
    """With the objects `chosen [..., slot]` out of the scene."""
    return frames.namespace(qpos, chosen).where(numbers_of(chosen, 7), np.pad(PARKED.ravel(), (FIRST_OBJECT, 0)), qpos)


def poses(things: Things, qpos: Array, fixture: Array) -> Pose:
    """`[..., thing]`, in the world."""
    xp, objects, frame = frames.namespace(qpos), object_states(qpos), fixture_pose(fixture[..., None, :])
    leaves = frame.then(leaf_pose(things.slide, things.swing, things.hinge, qpos[..., fr3.POSITIONS : FIRST_OBJECT]))
    table = Pose(xp.zeros_like(frame.position), xp.broadcast_to(np.eye(3, dtype=np.float32), frame.rotation.shape))
    return frames.join(Pose(objects[..., :3], frames.from_quaternion(objects[..., 3:])), frame, leaves, table)


def start_qpos(things: Things, start: Array, fixture: Array, present: Array, joints: Array) -> Array:
    """One world at rest, from each object's `start [slot, 4]` on its support. Absent objects are parked."""
    xp = frames.namespace(start, fixture)

    def state(position: Array, yaw: Array) -> Array:
        objects = xp.concat([position, frames.quaternion_of(yaw[:, None] * np.array([0, 0, 1], np.float32))], axis=-1)
        fingers = xp.full(2, fr3.FINGER_TRAVEL)
        return xp.concat([joints, fingers, things.opened, xp.where(present[:, None], objects, PARKED).reshape(-1)])

    # A support stands on the table, so its start is already its place in the world.
    placed = (
        poses(things, state(start[:, :3], start[:, 3]), fixture).at(things.support[:SLOTS]).then(upright_pose(start))
    )
    return state(placed.position, frames.yaw_of(placed.rotation))
