"""The base's 360° range finder, and the stop that it triggers. No skill sees its readings."""

import numpy as np

from axis_jax.kitchen import layout
from axis_jax.sim import frames, tiago

RAYS, MARGIN = 180, 0.03
_ANGLES = np.linspace(-np.pi, np.pi, RAYS, endpoint=False)


def directions(base: np.ndarray) -> np.ndarray:
    angles = base[:, 2:] + _ANGLES
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def scan(kitchens: layout.Kitchen, base: np.ndarray) -> np.ndarray:
    """`[world, ray]` in metres from `base [world, x/y/heading]`, anticlockwise from behind. A bucket is a square."""
    (centres, halves), rays = layout.obstacles(kitchens), directions(base)
    inverse = 1 / np.where(rays == 0, 1e-12, rays)
    walls = (kitchens.room[:, None] * abs(inverse) - base[:, None, :2] * inverse).min(-1)
    middle, half = (
        (centres - base[:, None, :2])[:, :, None] * inverse[:, None],
        halves[:, :, None] * abs(inverse[:, None]),
    )
    enter, leave = (middle - half).max(-1), (middle + half).min(-1)
    return np.minimum(walls, np.where((enter <= leave) & (enter > 0), enter, np.inf).min(1))


def _clearance(points: np.ndarray, base: np.ndarray) -> np.ndarray:
    local = frames.unrotate(frames.about(2, base[:, 2:])[..., :2, :2], points - base[:, None, :2])
    return (abs(local) - tiago.FOOTPRINT).max(-1).min(-1)


def stops(kitchens: layout.Kitchen, base: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Whether the move to `wanted` would bring the base within the margin of a reading. It may always back away."""
    points = base[:, None, :2] + scan(kitchens, base)[..., None] * directions(base)
    after = np.minimum(_clearance(points, wanted), _clearance(points, (base + wanted) / 2))
    return (after < MARGIN) & (after < _clearance(points, base))
