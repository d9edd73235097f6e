"""Draws whose ranges one number scales, and the looks that are drawn with them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from axis_jax.sim import frames, render, textures
from axis_jax.sim.frames import Array, Pose

ARM_FINISHES = 24
_HEAD_VIEW = Pose(np.array([0.11, 0.07, 0]), np.array([[0.0, 0, 1], [0, -1, 0], [1, 0, 0]]))
_WRIST_VIEW = Pose(np.array([0.085, 0, 0.13]), frames.about(1, np.radians(-5)) @ frames.about(2, np.pi / 2))
_FIELDS_OF_VIEW = np.radians([70, 90])


class Dice:
    """At a `scale` of 1 a draw spans its whole range, at 0.5 the middle half, and at 0 it is always the middle."""

    def __init__(self, scale: float, *seed: int) -> None:
        self.scale, self.rng = scale, np.random.default_rng(seed)

    def within(self, limits: ArrayLike) -> Array:
        limits = limits if isinstance(limits, float) else np.asarray(limits)  # most are floats, which is quicker
        return self.scale * (2 * self.rng.random(getattr(limits, "shape", None)) - 1) * limits

    def between(self, low: Array, high: Array) -> Array:
        if isinstance(low, list):
            low, high = np.asarray(low), np.asarray(high)
        return (low + high) / 2 + self.within((high - low) / 2)

    def factor(self, low: float, high: float) -> float:
        """Spread evenly in its logarithm. It shrinks towards 1."""
        return float(np.exp(self.scale * self.rng.uniform(np.log(low), np.log(high))))

    def choice(self, count: int) -> int:
        """One of the first `scale * count`."""
        return int(self.rng.random() * self.scale * count)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share * self.scale


class Finish(NamedTuple):
    """One row of `render.Surfaces`."""

    colour: Array
    second: Array
    pattern: Array = 0
    period: Array = 0.1


def finish(dice: Dice, vivid: float, period: float) -> Finish:
    """A pattern of about `period` metres, in two colours that stray from grey by up to `vivid`."""
    colour = (dice.between(0.35, 0.85) + dice.within([vivid] * 3)).clip(0.05, 1)
    second = (colour * dice.between(0.55, 1.1) + dice.within([vivid / 3] * 3)).clip(0, 1)
    return Finish(colour, second, dice.choice(len(textures.NAMES)), period * dice.between(0.5, 1.5))


def arm_finish(dice: Dice) -> Finish:
    return finish(Dice(1, 0, dice.choice(ARM_FINISHES)), 0.15, 0.15)


def lights(dice: Dice) -> render.Lights:
    """Outdoors there is a sun and a sky, and indoors a lamp under the ceiling."""
    sun, lamp = render.kelvin_to_rgb(dice.between(4000, 7000)), render.kelvin_to_rgb(dice.between(2800, 6000))
    return render.Lights(
        ambient=dice.between(0.3, 0.6) * (1 + sun) / 2,
        sun=frames.from_vector(dice.within([0.7, 0.7, 0])),
        sun_colour=dice.between(0.15, 0.55) * sun,
        lamp=dice.between([-1, -1, 1.7], [1, 1, 2.4]),
        lamp_colour=dice.between(0.15, 0.5) * lamp,
    )


def cameras(dice: Dice) -> render.Camera:
    """The head's and the right wrist's, each in its link's frame."""
    usual = Pose(*map(np.stack, zip(_HEAD_VIEW, _WRIST_VIEW, strict=True)))
    error = Pose(dice.within(np.full((2, 3), 0.004)), frames.from_vector(dice.within(np.full((2, 3), np.radians(1.5)))))
    return render.Camera(usual.then(error), _FIELDS_OF_VIEW * (1 + dice.within([0.04, 0.04])))
