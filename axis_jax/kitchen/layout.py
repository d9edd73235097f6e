"""Generated kitchens: a room with a cupboard, a drawer, a counter and a bucket, each by a wall of its own.

The room's centre is the origin. A fixture's frame is at the middle of its front, level with its shelf, with +x into it.
"""

from typing import Literal, NamedTuple

import numpy as np

from axis_jax.errors import AxisError, unknown_name
from axis_jax.kitchen import randomization
from axis_jax.kitchen.randomization import Dice, Finish
from axis_jax.sim import frames, render
from axis_jax.sim.frames import Array, Pose

Split = Literal["train", "validation", "test"]
HOUSES = {"train": (), "validation": (1,), "test": (2, 3, 4)}
"""The seeds of the fixed kitchens and their objects. A training kitchen is new each time, with objects of seed 0."""
INSTANCES = {"train": 1000, "validation": 18, "test": 18}

CUPBOARD, DRAWER, BUCKET, FLOOR, COUNTER = 0, 1, 2, 3, 3
"""Places. The last row of `Kitchen.sites` is the counter, where the robot has no business."""
FIXTURES = ("cupboard", "drawer")
ITEMS = ("cloth", "object_1", "object_2", "object_3")
CLOTH = 0
HOMES = np.array([CUPBOARD, CUPBOARD, DRAWER, DRAWER])
CATEGORIES = ("carton", "can", "bottle", "jar", "cup")

DEPTH, WING = 0.45, 0.4
"""Of every unit, and the width of the plain units on each side of a fixture."""
HEADROOM = (0.32, 0.1)
TRAVEL = np.array([np.radians(95), 0.34])
BUCKET_HEIGHT = 0.28
DUST_GRID = (3, 6)
SURFACES = ("floor", "wall", "ceiling", "outdoors", "carcass", "front", "worktop", "shelf", "handle", "bucket")


class Item(NamedTuple):
    """`half` is its half edges, and `home` its pose in its fixture."""

    category: Array
    half: Array
    finish: Finish
    home: Pose


class Kitchen(NamedTuple):
    """One kitchen, or with a leading axis on everything, many.

    Attributes:
        room: Half its length and width.
        sites: The frames of the cupboard, the drawer, the bucket and the counter, each facing its wall.
        widths: Of the same four.
        items: With an axis of `ITEMS`. The last may be absent.
        friction: A factor on every coefficient, as `inertia` is on every mass but the robot's.
    """

    room: Array
    sites: Pose
    widths: Array
    finishes: dict[str, Finish]
    items: Item
    present: Array
    lights: render.Lights
    cameras: render.Camera
    friction: Array
    inertia: Array


def stack(rows: list) -> Array:
    """Named tuples and dicts of arrays, as one with a leading axis."""
    first = rows[0]
    if isinstance(first, dict):
        return {name: stack([row[name] for row in rows]) for name in first}
    if isinstance(first, tuple):
        return type(first)(*(stack(list(column)) for column in zip(*rows, strict=True)))
    return np.array(rows)


def _floor_plan(dice: Dice) -> tuple[np.ndarray, Pose, np.ndarray]:
    room, walls = dice.between([2.1, 2.1], [2.6, 2.6]), [0, 1, 2, 3]
    walls = [walls.pop(dice.choice(len(walls))) for _ in range(4)]
    widths = dice.between([0.38, 0.4, 0.28, 1], [0.44, 0.48, 0.36, 2])
    gaps = [DEPTH, DEPTH, dice.between(0.25, 0.5), DEPTH]
    heights = [*dice.between([0.6, 0.6], [0.88, 0.8]), 0, 0]
    rotation = frames.about(2, np.array(walls) * np.pi / 2)
    local = [
        [room[wall % 2] - gap, dice.within(room[1 - wall % 2] - 1.8), height]
        for wall, gap, height in zip(walls, gaps, heights, strict=True)
    ]
    return room, Pose(frames.rotate(rotation, np.array(local)), rotation), widths


def _item(dice: Dice, instance: Dice, paint: Dice, slot: int, across: float) -> Item:
    if slot == CLOTH:
        half = instance.between([0.058, 0.026, 0.017], [0.066, 0.032, 0.02])
        home = Pose(np.array([dice.between(0.08, 0.12), across, half[2]]), frames.about(2, dice.within(0.25)))
        return Item(0, half, randomization.finish(paint, 0.45, 0.06), home)
    category, radius = instance.choice(len(CATEGORIES)), instance.between(0.019, 0.023)
    half = np.array([radius, radius, instance.between(0.026, 0.042)]) * dice.between([0.9] * 3, [1.1] * 3)
    half[1] = half[1] if CATEGORIES[category] == "carton" else half[0]
    in_drawer = HOMES[slot] == DRAWER
    lying = dice.chance(0.25) or (in_drawer and half[2] > 0.035)
    rotation = frames.about(2, dice.within(0.4 if CATEGORIES[category] == "carton" else np.pi))
    if lying:
        rotation = frames.about(2, dice.within(0.4)) @ frames.about(1, np.pi / 2)
    depth = dice.between(0.15, 0.19) if in_drawer else dice.between(0.06, 0.14)
    home = Pose(np.array([depth, across, half[0 if lying else 2]]), rotation)
    return Item(category, half, randomization.finish(paint, 0.45, 0.06), home)


def generate(split: Split, seed: int, number: int, scale: float = 1) -> Kitchen:
    """Kitchen `number` of a `seed`. The fixed kitchens take turns, and keep their plans, finishes and objects."""
    if split not in HOUSES:
        raise unknown_name("split", split, HOUSES)
    if not 0 <= scale <= 1:
        raise AxisError(f"The randomisation must be from 0 to 1, not {scale}.")
    if min(seed, number) < 0:
        raise AxisError(f"A seed and a kitchen's number must not be negative, as {min(seed, number)} is.")
    pool = HOUSES[split][number % len(HOUSES[split])] if HOUSES[split] else 0
    dice = Dice(scale, 1, pool, seed, number)
    house = Dice(1, 2, pool) if pool else dice
    room, sites, widths = _floor_plan(house)
    finishes = {name: randomization.finish(house, 0.3 if name in SURFACES[-2:] else 0.12, 0.6) for name in SURFACES}
    finishes |= {"outdoors": randomization.finish(house, 0.4, 1), "arm": randomization.arm_finish(dice)}
    items, sides = [], np.repeat([1 - 2 * dice.chance(0.5), 1 - 2 * dice.chance(0.5)], 2) * [1, -1, 1, -1]
    for slot, side in enumerate(sides):
        instance = Dice(1 if pool else scale, 3, pool, dice.choice(INSTANCES[split]), slot == CLOTH)
        across = side * dice.between(0.062, widths[HOMES[slot]] / 2 - 0.09)
        items.append(_item(dice, instance, instance if pool else dice, slot, across))
    present = np.array([True, True, True, dice.chance(0.5)])
    optics = randomization.lights(dice), randomization.cameras(dice)
    physics = dice.factor(0.5, 3.5), dice.factor(0.5, 3.5)
    return Kitchen(room, sites, widths, finishes, stack(items), present, *optics, *physics)


def dust_spots(width: Array) -> np.ndarray:
    """`[..., spot, 3]` in the cupboard's frame: a grid over the part of the shelf that the cloth can reach."""
    deep, across = np.meshgrid(np.linspace(0.05, 0.15, DUST_GRID[0]), np.linspace(-1, 1, DUST_GRID[1]))
    across = across.ravel() * (np.asarray(width)[..., None] / 2 - 0.07)
    return np.stack(np.broadcast_arrays(deep.ravel(), across, 0.0), axis=-1)


def obstacles(kitchen: Kitchen) -> tuple[np.ndarray, np.ndarray]:
    """The map: the centres and half edges `[..., 4, 2]` of what stands on the floor, square to the walls."""
    span = kitchen.widths / 2 + [WING, WING, 0, 0]
    deep = np.where(np.arange(4) == BUCKET, span, DEPTH / 2)
    centres = kitchen.sites.point(np.array([[DEPTH / 2 * (site != BUCKET), 0, 0] for site in range(4)]))
    return centres[..., :2], abs(frames.rotate(kitchen.sites.rotation[..., :2, :2], np.stack([deep, span], axis=-1)))
