"""The 2.5D layout: where objects may lie on the table, and fresh layouts that keep to those rules.

The task generator runs this in NumPy, and each reset runs it in JAX.
"""

from typing import NamedTuple

import numpy as np

from axis_jax.sim import fr3, frames
from axis_jax.sim.frames import Array
from axis_jax.tabletop.predicates import DIRECTIONS
from axis_jax.tabletop.task import SLOTS, TABLE, Task

WORKSPACE = np.array([[0.33, -0.3], [0.64, 0.3]])
"""The least and greatest x and y of an object that the goal needs."""
_CLUTTER = np.array([[0.24, -0.46], [0.76, 0.46]])
_PUSHING = np.array([[0.4, -0.24], [0.58, 0.24]])
_FIXTURE_EDGE = -0.05
"""A fixture's drawers and door, and the hand that works them, need the table to the left of this y."""
SPACING = (0.05, 0.045, 0.04, 0.03, 0.02)
"""Metres between footprints, at each difficulty."""


class Rules(NamedTuple):
    """One row an object. Only those that start on the table are bound.

    Attributes:
        region: `[slot, low/high, 2]`, for its origin.
        apart: `[slot, slot]`: the least distance between origins, and `within` the greatest.
        lane_end: An object may own a lane that others keep out of, such as the path that it will be pushed along. The
            lane starts `lane_back` metres behind it, and ends `lane_offset` from the object `lane_end`.
        lane_width: `[owner, other]`: how far the other's origin must be from the lane.
    """

    on_table: Array
    region: Array
    apart: Array
    within: Array
    lane_end: Array
    lane_offset: Array
    lane_back: Array
    lane_width: Array


def rules_of(task: Task) -> Rules:
    items, spacing, count = task.items, SPACING[task.difficulty - 1], len(task.items)
    literals = [
        (atom.predicate, [task.things[name] for name in atom.arguments], true) for atom, true in task.goal.literals()
    ]
    on_table, radius = np.zeros(SLOTS, bool), np.zeros(SLOTS)
    on_table[:count] = [task.things[task.layout[name].support] == TABLE for name in task.objects]
    radius[:count] = [item.radius for item in items]
    region = np.tile(_CLUTTER, (SLOTS, 1, 1))
    region[np.flatnonzero([spec.role != "clutter" for spec in task.objects.values()])] = WORKSPACE
    if task.fixture:
        region[:, 0, 1], region[:, 1, 1] = region[:, 0, 1] - 0.08, _FIXTURE_EDGE - radius
    apart, within = radius[:, None] + radius + spacing, np.full((SLOTS, SLOTS), np.inf)
    for slot, (spec, item) in enumerate(zip(task.objects.values(), items, strict=True)):
        if spec.role in ("subject", "tool", "bystander", "source") and item.grip is not None:
            tall = np.flatnonzero([other.height > item.grip[2] + fr3.PALM - 0.008 for other in items])
            apart[slot, tall] = np.maximum(apart[slot, tall], fr3.HAND_RADIUS + radius[tall])
    end, offset, back, width = np.arange(SLOTS), np.zeros((SLOTS, 2)), np.zeros(SLOTS), np.zeros((SLOTS, SLOTS))
    pushed = {
        things[0]: predicate for predicate, things, true in literals if not true and predicate in ("lifted", "touched")
    }
    anchors: dict[int, int] = {}
    for predicate, (a, *rest), true in literals:
        if not true or not rest or max(a, b := rest[0]) >= SLOTS:
            continue
        if predicate not in ("inside", "ontop"):
            apart[a, b] = max(apart[a, b], 1.42 * (radius[a] + radius[b]) + task.checker.tolerances.gap + 0.02)
        if a in pushed:
            for slot in (a, b):
                region[slot] = np.maximum(region[slot, 0], _PUSHING[0]), np.minimum(region[slot, 1], _PUSHING[1])
            within[a, b], end[a], back[a] = apart[a, b] + 0.12, b, 0.16 if pushed[a] == "touched" else 0.05
            width[a] = radius + max(radius[a], 0.05) + 0.01
            width[a, b] = 0
        elif predicate in DIRECTIONS:
            anchor = anchors[a] = anchors.get(b, b)
            offset[anchor] += np.multiply(DIRECTIONS[predicate], radius[a] + radius[b] + 0.03)
            width[anchor] = np.maximum(width[anchor], radius + radius[a] + 0.02)
        elif predicate in ("nextto", "aligned"):
            width[b] = np.maximum(
                width[b], radius + np.hypot(items[a].half[0], items[b].half[1] + 2 * items[a].half[1] + 0.03)
            )
    # What is put beside an object must be in reach too.
    region += np.stack([np.maximum(-offset - 0.04, 0), np.minimum(0.04 - offset, 0)], axis=1)
    bound = on_table[:, None] & on_table & ~np.eye(SLOTS, dtype=bool)
    apart, within = np.maximum(apart, apart.T) * bound, np.where(bound, np.minimum(within, within.T), np.inf)
    return Rules(on_table, region, apart, within, end, offset, back, width * bound)


class Breaches(NamedTuple):
    """By how many metres each object breaks the rules, `[..., slot]`."""

    outside: Array
    crowded: Array


def breaches(rules: Rules, places: Array) -> Breaches:
    """Of `places [..., slot, 2]`."""
    xp = frames.namespace(places)
    outside = (
        xp.maximum(xp.maximum(rules.region[:, 0] - places, places - rules.region[:, 1]), 0).sum(-1) * rules.on_table
    )
    between = places[..., None, :, :] - places[..., None, :]
    distance = frames.length(between)
    lane = (places[..., rules.lane_end, :] + rules.lane_offset - places)[..., None, :]
    span = xp.maximum(frames.length(lane), 1e-6)
    along = xp.clip((between * lane).sum(-1) / span, -rules.lane_back[:, None], span)
    in_lane = xp.maximum(rules.lane_width - frames.length(between - lane * (along / span)[..., None]), 0)
    pairs = xp.maximum(xp.maximum(rules.apart - distance, distance - rules.within), 0) + in_lane + in_lane.mT
    return Breaches(outside, pairs.sum(-1))


def relocate(rules: Rules, places: Array, slot: Array, draws: Array, spread: Array = 1.0) -> Array:
    """Moves one object to the first of some random places that keeps the rules, or else to the best that there is.

    Staying put is the last choice, so a good layout stays good. Done to each object in turn, this is a Gibbs sweep.

    Args:
        draws: `[try, 2]`, uniform from 0 to 1.
        spread: The share of the way to each random place that it goes.
    """
    xp, (low, high), now = frames.namespace(places, draws), rules.region[slot], places[slot]
    tries = xp.concat([now + spread * (low + draws * (high - low) - now), now[None]])
    layouts = xp.where(((xp.arange(SLOTS) == slot) & rules.on_table)[:, None], tries[:, None], places)
    return layouts[xp.argmin(xp.add(*breaches(rules, layouts)).sum(-1))]
