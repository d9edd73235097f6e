"""How well a robot follows its reference: PHC's imitation reward, and when it has failed. NumPy or JAX."""

from axis_jax.interaction.tracker.body import RATE, WRISTS, Moment
from axis_jax.sim import frames
from axis_jax.sim.frames import Array

STRAY, SINK, TILT = 0.5, 0.3, 0.8
"""Limits on the bodies' mean distance and on the pelvis's drop, in metres, and on its tilt in radians."""


def _spin(before: Moment, after: Moment) -> Array:
    """Each body's angular velocity in the world, for turns that are small within a tick."""
    return frames.namespace(after.qpos).cross(before.rotations.mT, after.rotations.mT).sum(-2) * (RATE / 2)


def imitation(robot: tuple[Moment, Moment], reference: tuple[Moment, Moment], power: Array) -> Array:
    """PHC's reward for a tick, from the poses at its start and its end, and the motors' power in watts."""
    xp = frames.namespace(power)
    before, after = (mine.points - theirs.points for mine, theirs in zip(robot, reference, strict=True))
    cosine = ((robot[1].rotations * reference[1].rotations).sum((-2, -1)) - 1) / 2
    position = (after**2).mean((-2, -1))
    rotation = (xp.acos(cosine.clip(-1, 1)) ** 2).mean(-1)
    speed = ((RATE * (after - before)) ** 2).mean((-2, -1))
    spin = ((_spin(*robot) - _spin(*reference)) ** 2).mean((-2, -1))
    gains = 0.5 * xp.exp(-100 * position) + 0.3 * xp.exp(-10 * rotation) + 0.1 * xp.exp(-0.1 * speed)
    return gains + 0.1 * xp.exp(-0.1 * spin) - 0.0005 * power


def wrist_errors(robot: Moment, reference: Moment) -> Array:
    """`[..., 2]`, in the world."""
    return frames.length((robot.points - reference.points)[..., WRISTS, :])


def fallen(robot: Moment, reference: Moment) -> Array:
    upright = (robot.rotations[..., 0, 2, :] * reference.rotations[..., 0, 2, :]).sum(-1)
    sunk = robot.qpos[..., 2] < reference.qpos[..., 2] - SINK
    return sunk | (frames.namespace(upright).acos(upright.clip(-1, 1)) > TILT)


def failed(robot: Moment, reference: Moment) -> Array:
    """It has fallen, or has been left behind."""
    return fallen(robot, reference) | (frames.length(robot.points - reference.points).mean(-1) > STRAY)
