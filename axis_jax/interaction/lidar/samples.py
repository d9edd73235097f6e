"""Scans of the people in a dataset's clips, with their true joints."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.lidar.network import spread
from axis_jax.interaction.lidar.scans import ScanConfig, scan
from axis_jax.interaction.motion import dataset, skeleton
from axis_jax.interaction.motion.skeleton import ANKLES, ARMS, HEAD, JOINTS, LEGS, NECK, PELVIS
from axis_jax.sim import frames
from axis_jax.sim.frames import Array

_CHUNK = 64


def people(data: dataset.Interactions, split: str, origin: object) -> np.ndarray:
    """`[frame, 15, 3]` of all the split's clips."""
    if not (found := [clip.person for clip in data.split(split) if clip.person is not None]):
        raise AxisError(f"{origin} has no {split} clips with a person in them.")
    return np.concat(found)


def _facing(joints: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """Over the origin."""
    turn = frames.about(2, yaw - skeleton.heading(joints))
    return ((joints - joints[:, PELVIS, None] * [1, 1, 0]) @ turn.mT).astype(np.float32)


def draw(random: np.random.Generator, sets: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Frames from each set in turn, facing any way."""
    joints = np.stack([(own := sets[index % len(sets)])[random.integers(len(own))] for index in range(count)])
    return _facing(joints, random.uniform(-np.pi, np.pi, count))


def _lengths(random: np.random.Generator, own: np.ndarray) -> np.ndarray:
    """Skeletons differ in where they put a joint, far more than people do in their bones."""
    lengths = own + random.random((len(own), 1)) * (frames.length(skeleton.bones(skeleton.STANDING)) - own)
    lengths *= random.uniform(0.92, 1.08, (len(own), 1)) * random.uniform(0.8, 1.2, own.shape)
    lengths[:, NECK] *= random.uniform(0.85, 1, len(own))
    return (lengths + lengths[:, skeleton.MIRROR]) / 2 * random.uniform(0.95, 1.05, own.shape)


def _legs(random: np.random.Generator, count: int) -> np.ndarray:
    """Directions `[count, side, thigh/shin, 3]` of legs that stand, stride or kick, with the knee nearly straight."""
    swing = random.normal(0, 0.25, (count, 2)) - (random.random((count, 2)) < 0.04) * random.uniform(0, 1.5, (count, 2))
    pitch = np.stack([swing, swing + random.normal(0.08, 0.2, (count, 2))], axis=-1)
    return -(frames.about(0, random.normal(0, 0.12, (count, 2, 1))) @ frames.about(1, pitch))[..., 2]


def varied(random: np.random.Generator, joints: np.ndarray) -> np.ndarray:
    """Other bodies in nearby poses, leaning and a little off the floor. Some take other arms, legs or a level head.

    Without that, the network tells front from back by one capture's habits, such as a dancer's bent knees.
    """
    count, bones = len(joints), skeleton.bones(_facing(joints, 0.0))
    lengths, bones = _lengths(random, frames.length(bones)), skeleton.unit(bones)

    def some(share: float) -> np.ndarray:
        return random.random(count) < share

    for arm in ARMS[:, 1:]:
        swapped = np.ix_(some(0.25), arm)
        bones[swapped] = bones[random.permutation(count)][swapped]
    striding, legs = np.flatnonzero(some(0.5)), LEGS[:, 1:]
    bones[striding[:, None, None], legs] = _legs(random, count)[striding]
    level = some(0.5)
    bones[level, HEAD] = bones[level, NECK]
    looseness, amount = np.full((len(JOINTS), 1), 0.15), random.random((count, 1, 1))
    looseness[ARMS[:, 1:]] = 0.5
    bones = skeleton.unit(bones + random.normal(size=bones.shape) * looseness * amount) * lengths[..., None]
    for left, right in (skeleton.HIPS, skeleton.SHOULDERS):
        bones[:, right] = -bones[:, left]
    lean = frames.from_vector(random.normal(0, [0.22, 0.18, 0], (count, 3)) * amount[:, 0])
    posed = skeleton.from_bones(bones) @ lean.mT
    ankle = joints[:, ANKLES, 2].min(1) + random.exponential(0.03, count) * amount[:, 0, 0]
    posed[..., 2] += (ankle - posed[:, ANKLES, 2].min(1))[:, None]
    return _facing(posed, random.uniform(-np.pi, np.pi, count))


@functools.partial(jax.jit, static_argnums=(2, 3))
def _scan_chunk(key: jax.Array, joints: Array, config: ScanConfig, count: int) -> tuple[Array, Array]:
    def one(inputs: tuple[jax.Array, Array]) -> tuple[Array, Array]:
        points, middle = spread(scan(*inputs, config)[0], count)
        return points, inputs[1] - middle

    return jax.lax.map(one, (jax.random.split(key, len(joints)), joints))


def scanned(seed: int, joints: np.ndarray, config: ScanConfig, count: int) -> dict[str, np.ndarray]:
    """The network's `points [n, count, 3]` for people over the origin, and their `joints` in the same frame."""
    padded = np.pad(joints, ((0, -len(joints) % _CHUNK), (0, 0), (0, 0)), "edge").reshape(-1, _CHUNK, *joints.shape[1:])
    keys = jax.random.split(jax.random.key(seed), len(padded))
    chunks = [jax.device_get(_scan_chunk(key, chunk, config, count)) for key, chunk in zip(keys, padded, strict=True)]
    points, moved = (np.concat(column)[: len(joints)] for column in zip(*chunks, strict=True))
    return {"points": points, "joints": moved}
