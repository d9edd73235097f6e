"""Styles: shifts of the working hands, in metres forward, outward and up.

A model is deterministic, so training it on its own best answers would teach it nothing. Each interaction therefore has
a small random style, and the ratings choose among them.
"""

import functools

import numpy as np

from axis_jax.interaction.motion.skeleton import ELBOWS, HANDS, heading
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.sim import frames

VARIETY = 0.04
WORKING = 0.15
"""A hand or the box that is this many metres from its resting place has the whole of the style."""
_SIDES = np.array([[1, 1, 1], [1, -1, 1]])


def draw(random: np.random.Generator, variety: float = VARIETY) -> np.ndarray:
    """`variety` is the standard deviation of the height, and twice that of the other two."""
    return variety * random.standard_normal(3).clip(-2, 2) * [0.5, 0.5, 1]


@functools.cache
def _hanging() -> np.ndarray:
    return load_robot().points(load_robot().rest)[HANDS, 2:]


def _posture(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hand's share of a style `[..., 2, 1]`, and the way that the robot faces `[..., 1, 3, 3]`."""
    working = ((points[..., HANDS, 2:] - _hanging()) / WORKING).clip(0, 1)
    return working, frames.about(2, heading(points))[..., None, :, :]


def shifted(points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Key points `[..., 15, 3]` whose hands have moved by `shifts` in the world, and whose elbows by half of that."""
    moved = np.array(points, np.float32)
    moved[..., HANDS, :] += shifts
    moved[..., ELBOWS, :] += shifts / 2
    return moved


def applied(points: np.ndarray, style: np.ndarray) -> np.ndarray:
    working, facing = _posture(points)
    return shifted(points, working * frames.rotate(facing, style * _SIDES))


def fitted(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The style that brings the hands of `[frame, 15, 3]` nearest to those of `wanted`, by least squares."""
    working, facing = _posture(points)
    away = frames.unrotate(facing, (wanted - points)[:, HANDS]) * _SIDES
    return (working * away).sum((0, 1)) / max((working**2).sum(), 1)
