"""A policy: a batched function from a robot's observations to chunks of its actions."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from axis_jax.data.normalization import Embodiment


class Policy(Protocol):
    embodiment: Embodiment

    @property
    def action_horizon(self) -> int: ...

    def infer_batch(self, observations: Sequence[Mapping[str, Any]], noise: np.ndarray | None = None) -> np.ndarray:
        """float32 `[observation, step, action_dim]`, in the robot's own units."""
