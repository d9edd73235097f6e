"""The five skills: what counts as success, what is masked, and a script that does each from the true state.

A script remembers nothing, so it gives an action in any state, and can label the states that a learner visits.
`target [world]` is an item for grasp and place, and a fixture for the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from axis_jax.kitchen import layout, scene
from axis_jax.kitchen.layout import BUCKET, CLOTH, CUPBOARD, DRAWER, FLOOR
from axis_jax.kitchen.worlds import STRIDE, Worlds
from axis_jax.sim import frames, tiago
from axis_jax.sim.frames import Pose

OPEN = np.array([np.radians(70), 0.26])
CLOSED = np.array([np.radians(6), 0.02])
LIFTED = 0.03
_UP = np.array([0, 0, 1.0])


def _site(worlds: Worlds, place: np.ndarray) -> Pose:
    return Pose(*(part[worlds.each, place] for part in worlds.kitchens.sites))


def places(worlds: Worlds) -> np.ndarray:
    """`[world, item]`: the fixture or bucket that each is in or just over, and otherwise `FLOOR`."""
    sites, half = worlds.kitchens.sites, worlds.kitchens.widths[:, None] / 2
    local = Pose(sites.position[:, None], sites.rotation[:, None]).local(worlds.items.position[:, :, None])
    x, y, z = np.moveaxis(local, -1, 0)
    within = (abs(y) < half) & (z > 0) & (x > -0.45) & (x < layout.DEPTH)
    pail = np.hypot(x, y)[..., BUCKET] < half[..., BUCKET]
    return np.select([within[..., CUPBOARD], within[..., DRAWER], pail], [CUPBOARD, DRAWER, BUCKET], FLOOR)


def _supports(worlds: Worlds, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place that an item is at, and the height of its surface."""
    place = places(worlds)[worlds.each, target]
    return place, _site(worlds, place).position[:, 2]


def grasped(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    lifted = worlds.undersides()[worlds.each, target] > _supports(worlds, target)[1] + LIFTED
    return worlds.held()[worlds.each, target] & lifted


def placed(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    inside = (places(worlds) == BUCKET) & (worlds.items.position[..., 2] < layout.BUCKET_HEIGHT) & ~worlds.held()
    return inside[worlds.each, target]


def opened(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    return (worlds.openings >= OPEN)[worlds.each, target]


def closed(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    return (worlds.openings <= CLOSED)[worlds.each, target]


def wiped(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    return worlds.dust.mean(1) < 0.5


def _offset(worlds: Worlds, point: np.ndarray) -> np.ndarray:
    """From the grip to a point of the room, in the base's frame."""
    return frames.unrotate(worlds.body("base").rotation, point - worlds.grip())


def _action(shift: np.ndarray, shut: np.ndarray | None = None) -> np.ndarray:
    shift = shift / np.maximum(abs(shift).max(1, keepdims=True), STRIDE)
    return np.column_stack([shift] if shut is None else [shift, np.where(shut, 1, -1)]).astype(np.float32)


def _pinch(worlds: Worlds, offset: np.ndarray, back: np.ndarray, holding: np.ndarray, carry: np.ndarray) -> np.ndarray:
    """Comes in along `back` once it is lined up, shuts, and then shifts by `carry`. After a miss it opens again."""
    shut = tiago.closure(worlds.qpos, "right") > 0.3
    astray = np.clip(2 * (abs(offset[:, 1]) - 0.035) + 0.04 * shut, 0, 0.09)
    arrived = (frames.length(offset) < 0.035) & ~shut
    return _action(np.where(holding[:, None], carry, offset + astray[:, None] * back), holding | arrived)


def _grasp(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    (place, surface), point = _supports(worlds, target), worlds.items.position[worlds.each, target]
    point[:, 2] = np.maximum(point[:, 2] - 0.005, surface + 0.027)
    rise = surface + np.where(place == CUPBOARD, 0.12, 0.19) - worlds.grip()[:, 2]
    holding = worlds.held()[worlds.each, target]
    offset = _offset(worlds, point) + np.array([0.012, 0, 0])
    return _pinch(worlds, offset, np.array([-0.5, 0, 0.87]), holding, rise[:, None] * _UP)


def _place(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    offset = _offset(worlds, worlds.kitchens.sites.position[:, BUCKET] + (layout.BUCKET_HEIGHT + 0.13) * _UP)
    arrived = (frames.length(offset[:, :2]) < 0.045) & (offset[:, 2] > -0.07)
    return _action(offset, ~arrived & worlds.held()[worlds.each, target])


def _on_front(worlds: Worlds, target: np.ndarray, opening: np.ndarray, out: float, across: np.ndarray) -> np.ndarray:
    """A point at the handle's height, `out` from the front and `across` it from the hinge or the drawer's middle."""
    local = np.column_stack([np.full(worlds.count, -out), across, np.array(scene.HANDLE_HEIGHTS)[target]])
    hinge = worlds.kitchens.widths[:, CUPBOARD, None] / 2 * [0, 1, 0]
    door, drawer = hinge + frames.rotate(frames.about(2, -opening), local), local - opening[:, None] * [1, 0, 0]
    return _site(worlds, target).point(np.where((target == CUPBOARD)[:, None], door, drawer))


def handle(worlds: Worlds, target: np.ndarray, opening: np.ndarray) -> np.ndarray:
    across = np.where(target == CUPBOARD, scene.HANDLE_INSET - worlds.kitchens.widths[:, CUPBOARD], 0)
    return _on_front(worlds, target, opening, scene.STANDOFF, across)


def _open(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    now = worlds.openings[worlds.each, target]
    bar, closure = handle(worlds, target, now), tiago.closure(worlds.qpos, "right")
    offset = _offset(worlds, bar)
    holding = (frames.length(offset * [1, 2, 0.7]) < 0.06) & (closure > 0.6) & (closure < 0.9)
    further = np.minimum(now + np.array([0.22, STRIDE])[target], np.array([np.radians(88), 0.335])[target])
    carry = frames.unrotate(worlds.body("base").rotation, handle(worlds, target, further) - bar)
    clear = np.outer(np.sin(now) * (target == CUPBOARD), [-0.008, 0.025, 0]) + np.array([0.008, 0, 0])
    return _pinch(worlds, offset + clear, np.array([-1, 0, 0]), holding, carry + 0.5 * offset)


def _close(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    """Pushes with shut fingers, clear of the handle."""
    now, across = worlds.openings[worlds.each, target], np.where(target == CUPBOARD, -0.26, 0.11)
    further = np.maximum(now - np.array([0.35, STRIDE])[target], np.array([-0.06, -0.02])[target])
    above = np.outer(target == CUPBOARD, 0.08 * _UP)
    return _action(_offset(worlds, _on_front(worlds, target, further, 0.035, across) + above))


def _wipe(worlds: Worlds, target: np.ndarray) -> np.ndarray:
    """Comes down on the dust that is furthest right, and presses the cloth along to the left."""
    shelf, columns = worlds.kitchens.sites.at(CUPBOARD), worlds.spots[:, :: layout.DUST_GRID[0], 1]
    dusty = worlds.dust.reshape(worlds.count, -1, layout.DUST_GRID[0]).sum(-1) >= 2
    first = np.where(dusty, columns, columns[:, -1:]).min(1)
    cloth = shelf.local(worlds.items.position[:, CLOTH])
    height = worlds.undersides()[:, CLOTH] - shelf.position[:, 2]
    sweeping = (height < 0.008) & (cloth[:, 1] < first + 0.025)
    across = np.clip(np.where(sweeping, cloth[:, 1] + 0.06, first), columns[:, 0] + 0.015, columns[:, -1] - 0.015)
    shift = np.column_stack([0.1 - cloth[:, 0], across - cloth[:, 1], -height - 0.01])
    shift[:, 2] += np.where(sweeping, 0, np.clip(0.5 * (frames.length(shift[:, :2]) - 0.06), 0, 0.05))
    shift = frames.unrotate(worlds.body("base").rotation, frames.rotate(shelf.rotation, shift))
    return _action(np.where(worlds.held()[:, CLOTH, None], shift, 0))


class Skill(NamedTuple):
    """An action is the right hand's shift, and with four `dimensions`, the right gripper's change.

    Attributes:
        masked: From the target, the labels that a mask shows as 1 and as 2.
    """

    dimensions: int
    horizon: int
    success: Callable[[Worlds, np.ndarray], np.ndarray]
    script: Callable[[Worlds, np.ndarray], np.ndarray]
    masked: Callable[[np.ndarray], tuple]


SKILLS = {
    "grasp": Skill(4, 14, grasped, _grasp, lambda item: (scene.ITEM + item, -2)),
    "place": Skill(4, 10, placed, _place, lambda item: (scene.ITEM + item, scene.PAIL)),
    "open": Skill(4, 20, opened, _open, lambda fixture: (scene.HANDLE + fixture, scene.FRONT + fixture)),
    "close": Skill(3, 16, closed, _close, lambda fixture: (scene.HANDLE + fixture, scene.FRONT + fixture)),
    "wipe": Skill(3, 14, wiped, _wipe, lambda _: (scene.SHELF, scene.ITEM + CLOTH)),
}
