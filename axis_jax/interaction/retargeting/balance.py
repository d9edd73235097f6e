"""Captured motion made fit to stand on: feet that stay where they land, and the weight carried over them.

A depth camera's feet slide and hover, and a person's stance is too wide once it hangs from a robot's hips. So the legs
are made anew, under a trunk that stays near where it was and hands that stay where they were.
"""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.motion.puppet import ease
from axis_jax.interaction.motion.skeleton import ANKLES, ARMS, FPS, HANDS, HEAD, HIPS, LEGS, NECK, PELVIS, SHOULDERS
from axis_jax.sim import frames

_MASSES = np.array([0.47, 0, 0.05, 0.015, 0, 0.05, 0.015, 0.27, 0, 0, 0.05, 0.015, 0, 0.05, 0.015])
"""Roughly how a humanoid's mass is shared among its key points."""
_GRAVITY = 9.81
_CALM_HIPS, _CALM_TRUNK = 8, 3
"""Frames over which each is smoothed. The hips turn more slowly, since the feet must keep up."""
_SWING = 3
"""Frames that a step takes."""
_LIFT, _SHORTEST, _KICK = 0.07, 0.12, 0.25
"""Metres: a step's height, the shortest step that is taken, and the height above which a foot is kicking."""
_STRIDE, _WIDTHS, _LEG = 0.6, (0.5, 0.9), 1.02
"""The feet's spread along the way, as a share of the person's. Their spread across it, and a leg's greatest length, as
shares of the resting robot's."""
_ON_ONE, _ON_BOTH = 30, 6
"""What it costs to press beside the foot or the feet that are down, against moving the body as far."""


def _smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
    """Along the first axis, by a Gaussian of `sigma` frames. Steady motion is kept, right to the ends."""
    pad = int(4 * sigma) + 1
    padded = np.pad(values, [(pad, pad)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, sigma, axis=0)[pad:-pad]


def _axes(spine: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """Rows that point forward, left and up a spine."""
    forward = skeleton.unit(np.cross(frames.about(2, yaw)[..., 1], up := skeleton.unit(spine)))
    return np.stack([forward, np.cross(up, forward), up], axis=-2)


def _calmed(rest: np.ndarray, points: np.ndarray) -> np.ndarray:
    """With a rigid trunk that does not shake, and can only twist about its spine."""
    bones, resting = skeleton.bones(points), skeleton.bones(rest)
    spine, upright = _smoothed(bones[:, NECK], _CALM_TRUNK), resting @ _axes(resting[NECK], np.zeros(())).T
    for joints, sigma in ((HIPS, _CALM_HIPS), ([*SHOULDERS, NECK, HEAD], _CALM_TRUNK)):
        yaw = _smoothed(np.unwrap(skeleton.facing(points[:, joints[0]], points[:, joints[1]])), sigma)
        bones[:, joints] = upright[joints] @ _axes(spine, yaw)
    return skeleton.from_bones(bones) + _smoothed(points[:, [PELVIS]], 1)


def _homes(rest: np.ndarray, body: np.ndarray) -> np.ndarray:
    """`[frame, side, x/y/yaw]`: where the feet would stand, to either side of the centre of mass."""
    yaw = np.unwrap(skeleton.facing(*body[:, HIPS].swapaxes(0, 1)))
    turn = frames.about(2, yaw)
    middle = _smoothed(_MASSES @ body + frames.rotate(turn, rest[ANKLES].mean(0) - _MASSES @ rest), 2)
    half = _smoothed(frames.unrotate(turn, body[:, ANKLES[0]] - body[:, ANKLES[1]]) / 2, 1)
    half[:, 0] *= _STRIDE
    half[:, 1] = half[:, 1].clip(*np.multiply(_WIDTHS, rest[ANKLES[0], 1]))
    return np.stack([np.c_[(middle + sign * frames.rotate(turn, half))[:, :2], yaw] for sign in (1, -1)], axis=1)


def _walk(homes: np.ndarray, kicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each foot's x, y and yaw by frame, and how far through a swing it is. The one further from home steps."""
    count, start, last = len(homes), 0, -1
    feet, phase = np.repeat(homes[:1], count + _SWING, axis=0), np.zeros((count + _SWING, 2))
    while start < count - 1:
        moves = homes[min(start + _SWING + 2, count - 1)] - feet[start]
        needs = frames.length(moves * [1, 1, 0.3]) * (np.arange(2) != last) + kicks[start + 1]
        side, end = int(needs.argmax()), start + _SWING
        if needs[side] < _SHORTEST:
            feet[start + 1], start, last = feet[start], start + 1, -1
            continue
        while end < count and kicks[end, side]:
            end += 1
        span, share = slice(start, end + 2), np.minimum(np.arange(end + 2 - start) / (end - start), 1)
        feet[span] = feet[start].copy()
        feet[span, side] += ease(share)[:, None] * (homes[min(end + 2, count - 1), side] - feet[start, side])
        phase[span, side], start, last = share % 1, end + 1, side
    return feet[:count], phase[:count]


def _sway(centre: np.ndarray, support: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The least shifts `[frame, 2]` of the `centre` of mass with which an inverted pendulum presses on `support`."""
    count, lag = len(centre), centre[:, 2].mean() / _GRAVITY * FPS**2
    pressure = scipy.sparse.diags_array([-lag, 1 + 2 * lag, -lag], offsets=[0, 1, 2], shape=(count - 2, count))
    weighted = pressure.T * costs[1:-1]
    system = (weighted @ pressure + scipy.sparse.eye_array(count)).tocsc()
    return scipy.sparse.linalg.spsolve(system, weighted @ (support[1:-1] - pressure @ centre[:, :2]))


def balanced(rest: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Key points `[frame, 15, 3]`, for a robot whose own are `rest` as it stands. Kicks are kept, and jumps are not."""
    if len(points) < 3:
        return points
    body, floor = _calmed(rest, points), rest[ANKLES, 2]
    heights = points[:, ANKLES, 2] - points[:, ANKLES, 2].min(-1, keepdims=True)
    feet, phase = _walk(_homes(rest, body), maximum_filter1d(heights > _KICK, 3, axis=0) & (heights > 0))
    ankles, down = np.dstack([feet[..., :2], floor + _LIFT * np.sin(np.pi * phase)]), phase == 0
    kicking = np.clip(heights / _KICK - 0.5, 0, 1) * np.minimum(1.5 * np.sin(np.pi * phase), 1)
    ankles += kicking[..., None] * (points[:, ANKLES] - ankles)
    body[:, ANKLES] = ankles

    ahead = frames.about(2, feet[..., 2])
    soles = ankles + frames.rotate(ahead, _MASSES @ rest - rest[ANKLES].mean(0))
    support = (soles[..., :2] * down[..., None]).sum(1) / down.sum(1, keepdims=True)
    body[..., :2] += _sway(_MASSES @ body, support, np.where(down.all(1), _ON_BOTH, _ON_ONE))[:, None]

    # The hips come down until each leg reaches its foot with the knee still bent.
    leg, apart = _LEG * frames.length(rest[HIPS] - rest[ANKLES]), frames.length((body[:, HIPS] - ankles)[..., :2])
    spare = ankles[..., 2] + np.sqrt(np.maximum(leg**2 - apart**2, leg**2 / 2)) - body[:, HIPS, 2]
    highest = body[:, PELVIS, 2] + spare.min(-1).clip(max=0)
    body[..., 2] += (_smoothed(minimum_filter1d(highest, 3), 1.5) - body[:, PELVIS, 2])[:, None]
    legs = body[:, HIPS, None] + rest[LEGS] - rest[HIPS, None]
    body[:, LEGS] = skeleton.bend_limb(legs, ankles, ahead[..., 0] + [0, 0, 0.3])
    elbows = _smoothed(skeleton.bend_of(points[:, ARMS]), 2) - [0, 0, 0.02]
    body[:, ARMS] = skeleton.bend_limb(body[:, ARMS], points[:, HANDS], elbows)
    return body
