"""The 15 joints that stand for a person, and for a humanoid's key points. Metres, z up, with the floor at zero.

They are the joints that every source has. The pelvis is midway between the hips, the neck midway between the shoulders,
and a hand is at the wrist.
"""

import numpy as np

from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

FPS = 10
JOINTS = (
    *("pelvis", "left_hip", "left_knee", "left_ankle", "right_hip", "right_knee", "right_ankle", "neck", "head"),
    *("left_shoulder", "left_elbow", "left_hand", "right_shoulder", "right_elbow", "right_hand"),
)
PARENTS = (-1, 0, 1, 2, 0, 4, 5, 0, 7, 7, 9, 10, 7, 12, 13)
PELVIS, NECK, HEAD = 0, 7, 8
HIPS, KNEES, ANKLES = [1, 4], [2, 5], [3, 6]
SHOULDERS, ELBOWS, HANDS = [9, 12], [10, 13], [11, 14]
ARMS = np.array([SHOULDERS, ELBOWS, HANDS]).T
LEGS = np.array([HIPS, KNEES, ANKLES]).T
"""`[side, 3 joints]`, left first."""

_LEFT, _RIGHT = np.array([HIPS, SHOULDERS]).T
MIRROR = [0, 4, 5, 6, 1, 2, 3, 7, 8, 12, 13, 14, 9, 10, 11]
"""Swaps left and right."""

ANKLE_HEIGHT = 0.08
STANDING = np.array(
    [
        *([0, 0, 0.9], [0, 0.09, 0.9], [0.03, 0.1, 0.49], [0, 0.11, ANKLE_HEIGHT]),
        *([0, -0.09, 0.9], [0.03, -0.1, 0.49], [0, -0.11, ANKLE_HEIGHT], [0, 0, 1.4], [0.02, 0, 1.6]),
        *([0, 0.18, 1.4], [-0.03, 0.22, 1.12], [0.04, 0.24, 0.87]),
        *([0, -0.18, 1.4], [-0.03, -0.22, 1.12], [0.04, -0.24, 0.87]),
    ],
    np.float32,
)
"""A person of about 1.72 m at the origin, facing +x."""


def facing(left: Array, right: Array) -> Array:
    """The yaw of a body that has these points `[..., 3]` to its sides, where zero is +x."""
    return frames.namespace(left).atan2(right[..., 0] - left[..., 0], left[..., 1] - right[..., 1])


def heading(joints: Array) -> Array:
    """The yaw that the hips and shoulders of `[..., 15, 3]` face."""
    left = (joints[..., _LEFT, :] - joints[..., _RIGHT, :]).sum(-2)
    return frames.namespace(joints).atan2(-left[..., 0], left[..., 1])


def stance(joints: np.ndarray) -> Pose:
    """The frame on the floor between the ankles of `[..., 15, 3]`, which stays put when the body leans or twists."""
    left, right = np.moveaxis(joints[..., ANKLES, :], -2, 0)
    return Pose((left + right) / 2 * [1, 1, 0], frames.about(2, facing(left, right)))


def bones(joints: Array) -> Array:
    """Each joint less its parent. The pelvis gives zero."""
    return joints - joints[..., np.maximum(PARENTS, 0), :]


def from_bones(bones: np.ndarray) -> np.ndarray:
    """The joints, with the pelvis at the origin."""
    joints = bones.copy()
    for joint in range(1, len(JOINTS)):
        joints[..., joint, :] += joints[..., PARENTS[joint], :]
    return joints


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.maximum(frames.length(vector), 1e-9)[..., None]


def bend_limb(limb: np.ndarray, end: np.ndarray, toward: np.ndarray) -> np.ndarray:
    """A limb `[..., 3 joints, 3]` that keeps its root and its lengths, and comes as near to `end` as it can.

    Its middle joint leaves the straight line on the side of the direction `toward`.
    """
    root = limb[..., 0, :]
    upper, lower = np.moveaxis(frames.length(np.diff(limb, axis=-2)), -1, 0)[..., None]
    along = unit(end - root)
    reach = np.clip(frames.length(end - root)[..., None], abs(upper - lower) + 0.05, upper + lower)
    near = (reach**2 + upper**2 - lower**2) / (2 * reach)
    aside = unit(toward - along * (toward * along).sum(-1, keepdims=True)) * np.sqrt(np.maximum(upper**2 - near**2, 0))
    return np.stack([root, root + along * near + aside, root + along * reach], axis=-2)


def bend_of(limb: np.ndarray) -> np.ndarray:
    """How a limb's middle joint stands off from the line between its ends."""
    along, middle = unit(limb[..., 2, :] - limb[..., 0, :]), limb[..., 1, :] - limb[..., 0, :]
    return middle - along * (middle * along).sum(-1, keepdims=True)
