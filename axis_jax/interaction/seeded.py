"""A source for the training loop whose batches depend only on the step."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from axis_jax.training import hosts
from axis_jax.training.method import Params


class Seeded:
    """`batch` gives the global batch of a step, which counts from 1."""

    def __init__(self, batch: Callable[[int], Any]) -> None:
        self._batch, self._step = batch, 0

    def next_batch(self, params: Params) -> Any:
        self._step += 1
        return jax.tree.map(lambda part: part[np.array(hosts.share(len(part)))], self._batch(self._step))

    def get_state(self) -> Mapping[str, Any]:
        return {"step": np.array(self._step)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._step = int(state["step"])

    def close(self) -> None:
        pass
