"""Simulated LiDAR scans: rays cast at a body of simple shapes, with range noise, lost returns and occlusion."""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from pydantic import Field, NonNegativeFloat

from axis_jax.configs import strict
from axis_jax.interaction.motion.skeleton import ARMS, HEAD, HIPS, LEGS, NECK, PELVIS, SHOULDERS
from axis_jax.sim import frames, raycast, shapes
from axis_jax.sim.frames import Array, Pose

FLOOR = 0.03
"""Returns below this height are taken for the floor's."""
MAX_RETURNS = 768
_ROWS, _COLUMNS, _TILE = 64, 48, 8
_BOX, _BALL, _TUBE = (shape.profile for shape in (shapes.box([1] * 3), shapes.ellipsoid([1] * 3), shapes.lathe([1], 1)))
_Z = np.eye(3, dtype=np.float32)[2]
_LOOKING_ALONG_X = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]], np.float32)
Share = Annotated[float, Field(ge=0, le=1)]


@strict
@dataclass(frozen=True)
class ScanConfig:
    """The sensor is 2.5 to 8 m away and 0.8 to 2 m up, and its rays are 3.6 to 5.5 cm apart at the person.

    Attributes:
        noise: The standard deviation of a range, in metres.
        dropout: The share of returns that are lost.
        occlusion: The share of scans with a board, 0.2 to 0.6 m on a side, between the sensor and the person.
    """

    noise: NonNegativeFloat = 0.015
    dropout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    occlusion: Share = 0.3


def _unit(vector: Array) -> Array:
    return vector / jnp.maximum(frames.length(vector), 1e-6)[..., None]


def body(joints: Array, girth: Array) -> tuple[Array, Array, np.ndarray]:
    """Each shape's two ends `[shape, 2, 3]`, its half width and depth as vectors `[shape, 2, 3]`, and its profile."""
    hips, shoulders = (_unit(joints[left] - joints[right]) for left, right in (HIPS, SHOULDERS))
    pelvis, neck, head = joints[PELVIS], joints[NECK], joints[HEAD]
    spine, up = neck - pelvis, _unit(head - neck)
    parts = [
        (pelvis - 0.26 * spine, pelvis + 0.4 * spine, hips, 0.175, 0.12, _BALL),
        (pelvis + 0.05 * spine, pelvis + 0.85 * spine, hips + shoulders, 0.145, 0.1, _TUBE),
        (pelvis + 0.45 * spine, neck + 0.14 * spine, shoulders, 0.18, 0.12, _BALL),
        (joints[SHOULDERS[0]], joints[SHOULDERS[1]], spine, 0.05, 0.055, _TUBE),
        (neck, head, shoulders, 0.05, 0.05, _TUBE),
        (head - 0.11 * up, head + 0.12 * up, shoulders, 0.08, 0.1, _BALL),
    ]
    for (shoulder, elbow, wrist), (hip, knee, ankle) in zip(joints[ARMS], joints[LEGS], strict=True):
        shin = _unit(ankle - knee)
        toes = _unit(jnp.cross(shin, hips))
        # A foot lies level on the floor, and square to its shin in the air.
        toes = _unit(toes - _Z * toes[2] * jnp.clip(2 - ankle[2] / 0.12, 0, 1))
        sole = ankle + 0.035 * shin
        parts += [
            (shoulder + 0.04 * _unit(shoulder - elbow), elbow, shoulders, 0.046, 0.046, _TUBE),
            (elbow + 0.02 * _unit(elbow - wrist), wrist, shoulders, 0.036, 0.036, _TUBE),
            (wrist - 0.02 * _unit(wrist - elbow), wrist + 0.16 * _unit(wrist - elbow), shoulders, 0.03, 0.042, _BALL),
            (hip, knee, hips, 0.072, 0.072, _TUBE),
            (knee - 0.03 * shin, ankle, hips, 0.05, 0.05, _TUBE),
            (sole - 0.07 * toes, sole + 0.2 * toes, hips, 0.048, 0.048, _BALL),
        ]
    starts, ends, sides, widths, depths, profiles = (list(column) for column in zip(*parts, strict=True))
    along = jnp.stack(ends) - jnp.stack(starts)
    deep = _unit(jnp.cross(along, jnp.stack(sides)) + 1e-7)
    across = jnp.stack([_unit(jnp.cross(deep, along)), deep], 1) * np.c_[widths, depths][..., None] * girth
    return jnp.stack([jnp.stack(starts), jnp.stack(ends)], 1), across, np.array(profiles, np.float32)


def scan(key: jax.Array, joints: Array, config: ScanConfig) -> tuple[Array, Array, Array]:
    """Returns `[MAX_RETURNS, 3]`, how many of them are real, and the sensor's position. The first is repeated to fill.

    The person's pelvis must be over the origin, and the sensor looks along +x. Only the person's returns are kept, as
    they would be once the background is subtracted.
    """
    draws, noise, loss = jax.random.split(key, 3)
    ranges = np.array([[2.5, 8], [0.8, 2], [0.036, 0.055], [0.85, 1.2], *[[0, 1]] * 3, [-0.35, 0.35], [0.1, 1.6]])
    ranges = np.r_[ranges, [[0.1, 0.3]] * 2]
    drawn = jax.random.uniform(draws, (len(ranges),), minval=ranges[:, 0], maxval=ranges[:, 1])
    distance, height, spacing, girth, left, low, chance, board_y, board_z, board_width, board_height = drawn
    sensor = Pose(jnp.array([-distance, 0, height]), _LOOKING_ALONG_X)

    ends, across, profiles = body(joints, girth)
    axes = jnp.concat([across, (ends[:, 1:] - ends[:, :1]) / 2], axis=1).mT
    board = jnp.diag(jnp.array([0.01, board_width, board_height]))
    axes = jnp.concat([board[None], axes])
    centres = jnp.concat([jnp.array([[-0.9, board_y, board_z]]), ends.mean(1)])
    inverse, zeros = (axes / (axes * axes).sum(1, keepdims=True)).mT, np.zeros(len(axes), np.int32)
    solids = shapes.Shapes(axes, inverse, centres, np.r_[[_BOX], profiles], zeros, None, zeros, zeros)
    scene = raycast.view(solids, Pose(np.zeros((1, 3)), np.eye(3)[None]), sensor)

    grid = jnp.meshgrid(
        (np.arange(_COLUMNS) - _COLUMNS / 2 + left) * spacing / distance,
        ((np.arange(_ROWS) + low) * spacing - 0.05 - height) / distance,
    )
    u, v = (rearrange(part, "(a i) (b j) -> (a b) (i j)", i=_TILE, j=_TILE) for part in grid)
    depth, shape = raycast.first_hits(scene, jnp.ones(len(axes), bool).at[0].set(chance < config.occlusion), u, v)
    hit = ((depth < raycast.FAR / 2) & (shape > 0) & (height + depth * v > FLOOR)).ravel()
    (chosen,) = jnp.nonzero(hit, size=MAX_RETURNS)
    rays = jnp.stack([u.ravel()[chosen], v.ravel()[chosen], jnp.ones(MAX_RETURNS)], -1)
    error = config.noise * jax.random.normal(noise, (MAX_RETURNS, 1))
    points = sensor.point(rays * depth.ravel()[chosen, None] + _unit(rays) * error)
    kept = (np.arange(MAX_RETURNS) < hit.sum()) & (jax.random.uniform(loss, (MAX_RETURNS,)) >= config.dropout)
    (order,) = jnp.nonzero(kept, size=MAX_RETURNS, fill_value=kept.argmax())
    return points[order], kept.sum(), sensor.position
