"""Between a robot's units and a model's: scaling from statistics, and the embodiment that applies it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from axis_jax.data.robot import RobotSpec
from axis_jax.data.statistics import Statistics, Vector
from axis_jax.errors import AxisError

Normalization = Literal["quantile", "mean_std"]

LIMIT = 10.0
"""No normalised input or target is larger than this."""
SMALLEST_SPAN = 2e-4
"""Relative to the value, or absolute below 1. Movement that is much smaller is treated as noise."""


@dataclass(frozen=True)
class Scaling:
    """Maps `low` to -1 and `low + span` to 1, per dimension."""

    low: Vector
    span: Vector

    @classmethod
    def between(cls, low: np.ndarray, span: np.ndarray) -> Self:
        if len(unusable := np.flatnonzero(~np.isfinite(low + span))):
            raise AxisError(f"The statistics of dimension {unusable[0]} are NaN or infinite. Compute them again.")
        return cls(tuple(low.tolist()), tuple(span.tolist()))

    @classmethod
    def exact(cls, statistics: Statistics, normalization: Normalization, epsilon: float = 1e-6) -> Self:
        """openpi's formulas."""
        pair = (statistics.q01, statistics.q99) if normalization == "quantile" else (statistics.mean, statistics.std)
        if pair[0] is None or pair[1] is None or len(pair[0]) != len(pair[1]):
            raise AxisError(f"The statistics lack what {normalization} normalisation needs.")
        first, second = np.array(pair)
        if normalization == "quantile":
            return cls.between(first, second - first + epsilon)
        return cls.between(first - (second + epsilon), 2 * (second + epsilon))

    @classmethod
    def guarded(cls, statistics: Statistics, normalization: Normalization) -> Self:
        """openpi's formulas, widened about their centre in any dimension that they would blow up.

        A dimension that is still but for rare moves is scaled by those moves. Any other is widened just enough to
        keep its extremes within `LIMIT`.
        """
        exact = cls.exact(statistics, normalization)
        low, span = np.array(exact.low), np.array(exact.span)
        centre = low + span / 2
        wider = np.maximum(span, SMALLEST_SPAN * np.maximum(np.abs(centre), 1))
        if statistics.min is not None and statistics.max is not None:
            reach = 2 * np.maximum(statistics.max - centre, centre - statistics.min)
            wider = np.maximum(wider, np.where(reach > 1000 * span, reach, reach / LIMIT))
        return cls.between(np.where(wider > span, centre - wider / 2, low), wider)

    def resized(self, width: int) -> Self:
        """Cut to `width`, or extended with dimensions that are left as they are."""
        extra = max(width - len(self.low), 0)
        return type(self)(self.low[:width] + (-1.0,) * extra, self.span[:width] + (2.0,) * extra)

    def normalize(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - np.array(self.low)) / self.span * 2 - 1, -LIMIT, LIMIT)

    def unnormalize(self, values: np.ndarray) -> np.ndarray:
        return (values.astype(np.float64) + 1) / 2 * self.span + self.low


@dataclass(frozen=True)
class Embodiment:
    """One robot as a model knows it. Datasets of the same robot share one, and a run stores all that it trained on."""

    name: str
    robot: RobotSpec
    state: Scaling
    actions: Scaling
    state_statistics: Statistics
    action_statistics: Statistics
    state_widths: tuple[int, ...] = ()

    def widths_of(self, layout: RobotSpec) -> tuple[int, ...]:
        """The width of each of a layout's state columns, or nothing if that is not known."""
        widths = (7, 1) if layout.name == "droid" else self.state_widths
        return widths if len(widths) == len(layout.state) else ()

    @property
    def state_dim(self) -> int:
        return len(self.state.low)

    @property
    def action_dim(self) -> int:
        return len(self.actions.low)

    def encode_actions(self, actions: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Normalised targets from `actions [..., step, action_dim]` and the `state [..., state_dim]` they start at.

        Both are in the model's joint convention.
        """
        return self.actions.normalize(actions - self.robot.delta_origin(state, self.action_dim)[..., None, :])

    def decode_actions(self, predicted: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Actions for the robot, in float32, from a model's normalised and perhaps padded output."""
        actions = self.actions.unnormalize(predicted[..., : self.action_dim])
        actions += self.robot.delta_origin(state, self.action_dim)[..., None, :]
        return self.robot.actions_to_robot(actions).astype(np.float32)
