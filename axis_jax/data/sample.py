"""One frame on its way into a model, from a dataset or from a robot."""

from typing import NamedTuple

import numpy as np

from axis_jax.data.robot import Slot


class Sample(NamedTuple):
    """One frame as a model takes it, before padding and tokenising."""

    images: dict[Slot, np.ndarray]
    """uint8 [size, size, 3]."""
    state: np.ndarray
    """[state_dim], normalised."""
    prompt: str
    actions: np.ndarray | None = None
    """[step, action_dim], normalised."""
