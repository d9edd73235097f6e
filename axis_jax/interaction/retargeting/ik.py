"""Whole-body inverse kinematics: damped Gauss-Newton on the key points, within joint limits, with level soles."""

import functools
import heapq
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.interaction.motion.skeleton import ANKLES, HANDS, HEAD, JOINTS, PELVIS, heading
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.sim import frames
from axis_jax.sim.frames import Array

MAX_TURN = 1.2
"""Radians that a hinge may turn from one frame to the next."""
STEPS = 4
"""Enough for a frame of a dance."""

_WEIGHTS = np.ones((len(JOINTS), 1), np.float32)
_WEIGHTS[HEAD], _WEIGHTS[HANDS], _WEIGHTS[ANKLES] = 0.5, 2, 3
# Metres that a radian counts for: of a sole's tilt, away from rest, and within one step.
_LEVEL, _REST, _DAMPING = 0.2, 0.025, 0.06
_STRIDE = 0.6
_LANES, _SETTLING = 8, 4


def _turned(quaternion: Array, vector: Array) -> Array:
    """After a further turn in the world's frame."""
    half = frames.quaternion_of(vector)
    (a, u), (b, v) = (half[0], half[1:]), (quaternion[0], quaternion[1:])
    turned = jnp.append(a * b - (u * v).sum(), a * v + b * u + jnp.cross(u, v))
    return turned / frames.length(turned)


def _step(robot: Robot, qpos: Array, targets: Array, low: Array, high: Array) -> Array:
    """The unknowns are the root's shift, its turn, and the hinges. A hinge that pushes on a bound is held."""
    links, eye, count = robot.tree.links(qpos), np.eye(3, dtype=np.float32), len(JOINTS)
    points, soles = robot.markers(links)
    ups = frames.rotate(links.at(robot.carriers[ANKLES]).rotation, robot.ups)
    level = _LEVEL * jnp.clip(1.5 - soles / 0.1, 0.1, 1)[:, None]
    weights = jnp.concat([_WEIGHTS, level])
    error = (weights * jnp.concat([targets - points, eye[2] - ups])).ravel()

    axes = jnp.concat([eye, frames.rotate(links.rotation[1:], robot.tree.axes)])
    pivots = links.position[np.r_[0, 0, 0 : len(robot.tree.parents)], None]
    is_point = (np.arange(count + 2) < count)[:, None]
    moved = np.pad(robot.tree.moved_by(robot.carriers[np.r_[:count, ANKLES]]).T, ((3, 0), (0, 0)), constant_values=True)
    turning = jnp.cross(axes[:, None], jnp.concat([points, ups]) - pivots * is_point) * moved[..., None]
    jacobian = (jnp.concat([eye[:, None] * is_point, turning]) * weights).reshape(robot.nq - 1, -1)

    angles = qpos[7:]
    downhill = frames.rotate(jacobian, error) + jnp.pad(_REST**2 * (robot.rest[7:] - angles), (6, 0))
    held = ((angles <= low) & (downhill[6:] < 0)) | ((angles >= high) & (downhill[6:] > 0)) | (low >= high)
    stiffness = jnp.pad(_REST**2 + 1e4 * held, (6, 0)) + _DAMPING**2 + 0.1 * (error * error).sum()
    square = jnp.matmul(jacobian, jacobian.T, precision="highest") + jnp.diag(stiffness)
    step = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(square), downhill)
    angles = jnp.clip(angles + jnp.clip(step[6:], -_STRIDE, _STRIDE), low, high)
    return jnp.concat([qpos[:3] + step[:3], _turned(qpos[3:7], step[3:6]), angles])


@functools.partial(jax.jit, static_argnums=(0, 3))
def follow(robot: Robot, qpos: Array, targets: Array, steps: int = 2) -> Array:
    """The next pose, from the last one and the key points `[15, 3]` to reach. No sole ends under the floor."""
    low, high = (jnp.clip(qpos[7:] + turn, *robot.limits.T) for turn in (-MAX_TURN, MAX_TURN))
    # The root goes first, so that neither a spin nor a far start is left to the linear steps.
    points = robot.points(qpos)
    yaw = frames.wrap(heading(targets) - heading(points))
    position = targets[PELVIS] + frames.rotate(frames.about(2, yaw), qpos[:3] - points[PELVIS])
    qpos = jnp.concat([position, _turned(qpos[3:7], yaw * np.array([0, 0, 1])), qpos[7:]])
    qpos = jax.lax.fori_loop(0, steps, lambda _, qpos: _step(robot, qpos, targets, low, high), qpos)
    return qpos.at[2].add(-jnp.minimum(robot.soles(qpos).min(), 0))


@functools.partial(jax.jit, static_argnums=0)
def _advance(robot: Robot, qpos: Array, targets: Array, fresh: Array) -> Array:
    qpos = jnp.where(fresh[:, None], robot.rest, qpos)
    return jax.vmap(lambda qpos, targets: follow(robot, qpos, targets, STEPS))(qpos, targets)


def solve_clips(robot: Robot, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Poses `[frame, nq]` for each clip's key points `[frame, 15, 3]`. A clip's result does not depend on the others.

    Clips are queued in lanes that advance together, so one program serves every length. Each frame starts from the one
    before, which keeps a limb from flipping between solutions, and the first is repeated until it has settled.
    """
    lanes, places = [(0, lane) for lane in range(_LANES)], {}
    for index in sorted(range(len(clips)), key=lambda index: -len(clips[index])):
        start, lane = places[index] = lanes[0]
        heapq.heapreplace(lanes, (start + _SETTLING + len(clips[index]), lane))
    targets = np.tile(robot.points(robot.rest), (max(lanes)[0], _LANES, 1, 1))
    fresh, poses = np.zeros(targets.shape[:2], bool), np.empty((*targets.shape[:2], robot.nq), np.float32)
    for index, (start, lane) in places.items():
        settled = np.pad(clips[index], ((_SETTLING, 0), (0, 0), (0, 0)), "edge")
        targets[start : start + len(settled), lane], fresh[start, lane] = settled, True
    qpos = np.tile(robot.rest, (_LANES, 1))
    for frame in range(len(targets)):
        qpos = poses[frame] = np.asarray(_advance(robot, qpos, targets[frame], fresh[frame]))
    spans = ((*places[index], len(clip)) for index, clip in enumerate(clips))
    return [poses[start + _SETTLING : start + _SETTLING + length, lane].copy() for start, lane, length in spans]
