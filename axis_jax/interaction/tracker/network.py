"""What the tracker sees, and the network that answers.

The H1 is all but symmetric, and the network is exactly so: what one leg learns, the other knows. Each feature has
a part that a mirror keeps and a part whose sign it flips, and the layers keep the two apart.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker.body import FEET, JOINTS, RATE, WRISTS, Moment
from axis_jax.sim import frames
from axis_jax.sim.frames import Array
from axis_jax.training.method import Params
from axis_jax.training.ppo import Guess

_LEFT, _RIGHT, _TORSO = np.r_[0:5, 11:15], np.r_[5:10, 15:19], np.r_[10]
_SIGNS = np.array([-1, -1, 1, 1, 1, 1, -1, -1, 1], np.float32)
"""What a mirror does to each left joint's angle as it becomes the right's."""
_ORDER = np.argsort(np.r_[_LEFT, _RIGHT, _TORSO])
_HALF = 0.5**0.5
_FIRST_NOISE = 0.25


class Features(NamedTuple):
    kept: Array
    flipped: Array


def _sides(left: Array, right: Array) -> Features:
    return Features(_HALF * (left + right), _HALF * (left - right))


def _joints(values: Array) -> Features:
    kept, flipped = _sides(values[..., _LEFT], _SIGNS * values[..., _RIGHT])
    return Features(kept, jnp.concat([flipped, values[..., _TORSO]], axis=-1))


def _vector(values: Array) -> Features:
    return Features(values[..., ::2], values[..., 1:2])


def _turn(values: Array) -> Features:
    return Features(*_vector(values)[::-1])


def _pair(values: Array) -> Features:
    return _sides(values[..., 0, :], values[..., 1, :] * np.array([1, -1, 1], np.float32))


def _join(*parts: Features) -> Features:
    return Features(*(jnp.concat(half, axis=-1).clip(-5, 5) for half in zip(*parts, strict=True)))


def _heading(robot: Moment) -> Array:
    return frames.about(2, frames.yaw_of(robot.rotations[..., 0, :, :]))


def sense(robot: Moment, qvel: Array, last_action: Array, now: Moment, soon: Moment) -> Features:
    """From the reference at this tick and the next. All is relative to the robot's heading, and scaled to about 1."""
    heading, pelvis = _heading(robot), robot.rotations[..., 0, :, :]

    def local(vectors: Array) -> Array:
        return frames.unrotate(heading[..., None, :, :], vectors)

    error, speed = local(now.points - robot.points), local(RATE * (soon.points - now.points))
    feet = local(robot.points[..., FEET, :] - robot.centre_of_mass[..., None, :])
    turn, later = (frames.to_vector(frames.product(pelvis.mT, pose.rotations[..., 0, :, :])) for pose in (now, soon))
    heights = [20 * (pose.points[..., FEET, 2:] - 0.07) for pose in (robot, now)]
    soles = jnp.concat([*heights, 8 * robot.rotations[..., FEET, 2, 0][..., None]], axis=-1)
    return _join(
        _vector(8 * (pelvis[..., 2, :] - np.array([0, 0, 1], np.float32))),
        _vector(4 * frames.unrotate(heading, qvel[..., :3])),
        _turn(1.5 * qvel[..., 3:6]),
        _joints(2 * (robot.qpos - load_robot().rest)[..., 7:]),
        _joints(0.4 * qvel[..., 6:]),
        _joints(last_action),
        _pair(10 * (feet - np.array([[0, 0.2, -0.9], [0, -0.2, -0.9]], np.float32))),
        _sides(soles[..., 0, :], soles[..., 1, :]),
        _joints(6 * (now.qpos - robot.qpos)[..., 7:]),
        _joints(0.6 * RATE * (soon.qpos - now.qpos)[..., 7:]),
        _turn(6 * turn),
        _turn(RATE * (later - turn)),
        _vector(12 * error[..., 0, :]),
        _vector(3 * speed[..., 0, :]),
        _pair(10 * error[..., FEET, :]),
        _pair(1.5 * speed[..., FEET, :]),
        _pair(10 * error[..., WRISTS, :]),
    )


def foresee(robot: Moment, *shifts: Array) -> Features:
    """Where the reference's pelvis will go, which only the critic is told."""
    return _join(*(_vector(4 * frames.unrotate(_heading(robot), shift)) for shift in shifts))


class Trunk(nn.Module):
    widths: Sequence[int]

    @nn.compact
    def __call__(self, features: Features) -> Features:
        dense = functools.partial(nn.Dense, kernel_init=nn.initializers.orthogonal())
        for layer, width in enumerate(self.widths):
            kept = dense(width, name=f"kept_{layer}")(features.kept)
            flipped = dense(width, use_bias=False, name=f"flipped_{layer}")(features.flipped)
            features = _sides(nn.silu(kept + flipped), nn.silu(kept - flipped))
        return features


class Network(nn.Module):
    """An actor and a critic. The actor starts out adding nothing to the reference."""

    widths: Sequence[int]

    @nn.compact
    def __call__(self, sensed: Features, foreseen: Features | None) -> Guess:
        head, pairs = functools.partial(nn.Dense, kernel_init=nn.initializers.zeros), len(_LEFT)
        hidden = Trunk(self.widths, name="actor")(sensed)
        kept = head(pairs, name="kept")(hidden.kept)
        flipped = head(pairs + 1, use_bias=False, name="flipped")(hidden.flipped)
        left, right = _sides(kept, flipped[..., :pairs])
        mean = jnp.concat([left, _SIGNS * right, flipped[..., pairs:]], axis=-1)[..., _ORDER]
        noise = self.param("log_std", nn.initializers.constant(np.log(_FIRST_NOISE)), (pairs + 1,))
        log_std = jnp.broadcast_to(jnp.concat([noise[:pairs], noise])[_ORDER], mean.shape)
        if foreseen is None:
            return Guess(mean, log_std, None)
        hidden = Trunk(self.widths, name="critic")(_join(sensed, foreseen))
        return Guess(mean, log_std, 20 + 10 * head(1, name="value")(hidden.kept)[..., 0])

    def guess(self, params: Params, observation: tuple[Features, Features | None]) -> Guess:
        return self.apply({"params": unflatten_dict(dict(params), "/")}, *observation)  # type: ignore[return-value]

    def first_params(self, key: Array) -> dict[str, Array]:
        def observe() -> tuple[Features, Features]:
            still = Moment.of(jnp.asarray(load_robot().rest))
            sensed = sense(still, jnp.zeros(6 + JOINTS), jnp.zeros(JOINTS), still, still)
            return sensed, foresee(still, *jnp.zeros((2, 3)))

        blank = jax.tree.map(lambda x: jnp.zeros(x.shape), jax.eval_shape(observe))
        return flatten_dict(self.init(key, *blank)["params"], sep="/")
