"""Rotations and rigid poses, batched over leading axes.

Everything here takes NumPy or JAX arrays, so that one piece of geometry serves compiled environments, scripted experts
and the task generator, which starts too quickly to import JAX. Products are written as sums, which keeps them in full
precision on GPUs. Quaternions are `w, x, y, z`.
"""

from typing import Any, NamedTuple

import numpy as np

Array = Any
"""A NumPy or a JAX array."""
_EYE = np.eye(3, dtype=np.float32)
_ALONG, _CROSS = _EYE[:, :, None] * _EYE[:, None], np.cross(_EYE[:, None], np.eye(3))


def namespace(*arrays: Array) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    return next((a.__array_namespace__() for a in arrays if not isinstance(a, np.ndarray | np.generic | float)), np)


def rotate(rotation: Array, vector: Array) -> Array:
    return (rotation * vector[..., None, :]).sum(-1)


def unrotate(rotation: Array, vector: Array) -> Array:
    return (rotation * vector[..., :, None]).sum(-2)


def product(first: Array, second: Array) -> Array:
    return (first[..., :, :, None] * second[..., None, :, :]).sum(-2)


def length(vector: Array) -> Array:
    return (vector * vector).sum(-1) ** 0.5


class Pose(NamedTuple):
    """A frame within another: `position [..., 3]` in metres, and `rotation [..., 3, 3]`, whose columns are its axes."""

    position: Array
    rotation: Array

    def point(self, local: Array) -> Array:
        return self.position + rotate(self.rotation, local)

    def local(self, point: Array) -> Array:
        return unrotate(self.rotation, point - self.position)

    def then(self, inner: Pose) -> Pose:
        return Pose(self.point(inner.position), product(self.rotation, inner.rotation))

    def at(self, index: Any) -> Pose:
        """Some of a row of poses, chosen along the last batch axis."""
        return Pose(self.position[..., index, :], self.rotation[..., index, :, :])


def join(*rows: Pose) -> Pose:
    """Rows of poses, joined along the last batch axis."""
    xp = namespace(*(row.position for row in rows))
    return Pose(xp.concat([row.position for row in rows], axis=-2), xp.concat([row.rotation for row in rows], axis=-3))


def from_quaternion(quaternion: Array) -> Array:
    w, x, y, z = (quaternion[..., axis] for axis in range(4))
    entries = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * namespace(quaternion).stack(entries, axis=-1).reshape(*w.shape, 3, 3)


def quaternion_of(vector: Array) -> Array:
    """Of a rotation vector: the axis times the angle in radians."""
    xp, half = namespace(vector), length(vector)[..., None] / 2
    return xp.concat([xp.cos(half), vector * xp.sinc(half / np.pi) / 2], axis=-1)


def from_vector(vector: Array) -> Array:
    return from_quaternion(quaternion_of(vector))


def to_vector(rotation: Array) -> Array:
    """The rotation vector, no longer than π. It divides by the quaternion's largest part, which is never small."""
    xp = namespace(rotation)
    a, b, c, d, e, f, g, h, i = (rotation[..., row, column] for row in range(3) for column in range(3))
    entries = [
        *(1 + a + e + i, h - f, c - g, d - b),
        *(h - f, 1 + a - e - i, b + d, c + g),
        *(c - g, b + d, 1 - a + e - i, f + h),
        *(d - b, c + g, f + h, 1 - a - e + i),
    ]
    outer = xp.stack(entries, axis=-1)
    largest = xp.argmax(outer[..., ::5], axis=-1)[..., None] == np.arange(4)
    quaternion = (outer.reshape(*a.shape, 4, 4) * largest[..., None]).sum(-2)
    w, axis = quaternion[..., :1], quaternion[..., 1:]
    sine = xp.maximum(length(axis)[..., None], 1e-12)
    return xp.where(w < 0, -axis, axis) * 2 * xp.atan2(sine, abs(w)) / sine


def about(axis: int, angle: Array) -> Array:
    """The rotation about the x, y or z axis."""
    xp = namespace(angle)
    angle = xp.asarray(angle)[..., None, None]
    return _ALONG[axis] + xp.cos(angle) * (_EYE - _ALONG[axis]) - xp.sin(angle) * _CROSS[axis]


def yaw_of(rotation: Array) -> Array:
    """The heading of a frame's x axis."""
    return namespace(rotation).atan2(rotation[..., 1, 0], rotation[..., 0, 0])


def wrap(angle: Array, period: float = 2 * np.pi) -> Array:
    """The equivalent angle nearest to zero."""
    return (angle + period / 2) % period - period / 2
