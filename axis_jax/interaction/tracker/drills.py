"""Procedural practice for the H1: walking, turning, shuffling, kicking, leaning and reaching, in random mixtures.

They are scripts, not captured motion, and make no attempt at balance: finding that is the tracker's job.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from axis_jax.interaction.motion.puppet import ease
from axis_jax.interaction.motion.skeleton import ANKLES, FPS
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body
from axis_jax.sim import frames

FRAMES = 100
_OUTWARD = np.array([1, -1])
_ARM = np.array([[-2.2, -0.2, -1.3, -0.9], [0.8, 1.4, 0.9, 1.4]])
"""The range of the left arm's angles."""


def _wander(random: np.random.Generator, columns: int, frames: float) -> np.ndarray:
    """Smooth noise with a standard deviation of about 1, which changes over `frames`."""
    noise = random.normal(size=(FRAMES, columns))
    return gaussian_filter1d(noise, frames, axis=0, mode="wrap") * (2 * np.pi**0.5 * frames) ** 0.5


def _spells(random: np.random.Generator, values: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    """Holds each of `FRAMES` rows for a while, and glides between them."""
    held = np.repeat(values, random.integers(shortest, longest, FRAMES), axis=0)[:FRAMES]
    return gaussian_filter1d(held, random.uniform(1.5, 3.5), axis=0)


def _path(random: np.random.Generator, pace: float) -> np.ndarray:
    """`[frame, x/y/yaw]`."""
    speeds = pace * random.uniform([-0.8, -0.4, -1.2], [1.1, 0.4, 1.2], (FRAMES, 3))
    speeds = _spells(random, speeds * (random.random((FRAMES, 3)) < 0.7) * (random.random((FRAMES, 1)) < 0.7), 8, 30)
    yaw = speeds[:, 2].cumsum() / FPS
    return np.c_[frames.rotate(frames.about(2, yaw), speeds)[:, :2].cumsum(0) / FPS, yaw]


def _feet(random: np.random.Generator, path: np.ndarray, homes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each ankle's x, y, z and yaw by frame, and how far the pelvis sways to the left.

    The feet take turns to catch up with `homes [frame, foot, 4]`. One that is there already sometimes kicks.
    """
    feet, sway, times = np.repeat(homes[:1], FRAMES, axis=0), np.zeros(FRAMES), np.arange(FRAMES)
    lift, lean, kicks = random.uniform(0, 0.14), random.uniform(0, 0.07), random.choice([0, 0, 0.15])
    quickest, side, start = random.integers(3, 5), random.integers(2), 1
    while start < FRAMES:
        swing, pause = int(quickest + random.integers(2)), int(random.integers(2))
        move = homes[min(start + swing + (swing + 1) // 2, FRAMES - 1), side] - feet[start, side]
        if np.hypot(*move[:2]) > 0.05 or abs(move[3]) > 0.15:
            arch = np.array([0, 0, lift, 0])
            move[:2] += random.normal(0, 0.02, 2)
        elif random.random() < kicks:
            swing, reach, yaw = int(random.integers(6, 11)), random.uniform(0.2, 1), path[start, 2]
            arch = reach * np.array([0.6 * np.cos(yaw), 0.6 * np.sin(yaw), random.uniform(0.2, 0.5), 0])
        else:
            start, side = start + 2, 1 - side
            continue
        share = np.clip((times - start) / swing, 0, 1)[:, None]
        feet[:, side] += ease(share) * move + np.sin(np.pi * share) * arch
        sway[start - 1 : start + swing] -= _OUTWARD[side] * lean
        start, side = start + swing + pause, 1 - side
    return feet, gaussian_filter1d(sway, 1)


def _legs(pelvis: frames.Pose, feet: np.ndarray) -> np.ndarray:
    """`[frame, 10]`: angles that put each ankle in its place, or as near as the leg reaches, with a level sole."""
    offsets = load_robot().tree.offsets
    (hip, forward, outward), thigh = offsets[:3], -offsets[3, 2]
    ankle = frames.unrotate(pelvis.rotation[:, None], feet[..., :3] - pelvis.position[:, None])
    toe = frames.unrotate(pelvis.rotation[:, None], frames.about(2, feet[..., 3])[..., 0])
    yaw = np.atan2(toe[..., 1], toe[..., 0]).clip(-0.43, 0.43)
    hips = hip * np.c_[[1, 1], _OUTWARD, [1, 1]]
    x, y, z = np.moveaxis(frames.unrotate(frames.about(2, yaw), ankle - hips) - forward, -1, 0)
    down = np.sqrt(np.maximum(y**2 + z**2 - outward[1] ** 2, 0.01))
    roll = np.atan2(y, -z) - np.atan2(_OUTWARD * outward[1], down)
    bend = np.acos(np.minimum(np.hypot(x, down) / (2 * thigh), 0.998))
    pitch = -np.atan2(x, down) - bend
    sole = -np.asin(toe[..., 2])
    return np.stack([yaw, roll, pitch, 2 * bend, sole - pitch - 2 * bend], axis=-1).reshape(FRAMES, 10)


def _upper_body(random: np.random.Generator, rough: float) -> np.ndarray:
    """`[frame, 9]`: the torso and the arms."""
    arms = []
    for signs in ([1, 1, 1, 1], [1, -1, -1, 1]):
        raised = random.random((FRAMES, 1)) * (random.random((FRAMES, 1)) < 0.6)
        rest = load_robot().rest[-8:-4]
        held = _spells(random, rest + raised**0.5 * (random.uniform(_ARM[0], _ARM[1], (FRAMES, 4)) - rest), 5, 25)
        arms.append(signs * (held + (0.05 + 0.35 * rough) * _wander(random, 4, 2.5)))
    twist = random.uniform(0, 0.3) * _wander(random, 1, 5) + 0.15 * rough * _wander(random, 1, 1)
    return np.hstack([twist, *arms])


def drill(random: np.random.Generator) -> np.ndarray:
    """Ten seconds of poses, `[frame, nq]`.

    Most are rough, as a depth camera's capture is: the pelvis shakes, the feet slide, and the weight is not over them.
    """
    robot, (pace, loose), rough = load_robot(), random.random(2), max(random.uniform(-0.4, 1), 0)
    path = _path(random, pace * (1 - 0.3 * rough))
    floor = frames.Pose(path * [1, 1, 0], frames.about(2, path[:, 2]))
    stance = robot.points(robot.rest)[ANKLES] * [1, random.uniform(0.55, 1.1), 1]
    stance[:, 0] += random.uniform(-0.01, 0.05) + rough * random.normal(0.08, 0.08)
    stance[:, 0] += loose * random.normal(0, 0.12) * _OUTWARD
    homes = np.stack([np.c_[floor.point(ankle), path[:, 2]] for ankle in stance], axis=1)
    feet, sway = _feet(random, path, homes)
    for span, sizes in ((1.2, [0.04, 0.04, 0.015, 0.2]), (5, [0.08, 0.08, 0.01, 0.4])):
        feet += rough * _wander(random, 8, span).reshape(FRAMES, 2, 4) * sizes

    roll, pitch, yaw, crouch, x, y = loose * _wander(random, 6, random.uniform(3, 8)).T
    pitch = np.where(pitch > 0, 0.18, 0.06) * pitch
    height = robot.rest[2] + random.uniform(-0.02, 0.04) + 0.04 * rough - 0.02 * pace - 0.04 * np.maximum(crouch, 0)
    shift = np.c_[0.025 * x + 0.05 * pitch, 0.025 * y + sway, height] + rough * 0.015 * _wander(random, 3, 1)
    angles = np.c_[path[:, 2] + 0.15 * yaw, pitch, 0.04 * roll]
    angles += rough * (_wander(random, 3, 1) * [0.22, 0.04, 0.04] + _wander(random, 3, 6) * [0.25, 0.1, 0.17])
    turn = Rotation.from_euler("ZYX", angles)
    pelvis = frames.Pose(floor.point(shift), turn.as_matrix())
    joints = np.hstack([_legs(pelvis, feet), _upper_body(random, rough)]).clip(*robot.limits.T)
    return body.grounded(np.hstack([pelvis.position, turn.as_quat(scalar_first=True), joints], dtype=np.float32))


def drills(count: int, seed: int = 0) -> list[np.ndarray]:
    return [drill(np.random.default_rng([seed, index, 1])) for index in range(count)]
