"""What a learning method hands to the training loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

Params = Mapping[str, Any]
"""Arrays keyed by their path, such as `vision/head/kernel`."""

Metrics = dict[str, Any]


class Source(Protocol):
    """Where batches come from. Its state is saved in every checkpoint, so a resumed run sees the same batches."""

    def next_batch(self, params: Params) -> Any:
        """The next batch: a tree of arrays whose first axis is the sample. `params` are the trained weights.

        NumPy arrays hold this process's samples, which `hosts.share` names. JAX arrays hold the global batch.
        """

    def get_state(self) -> Mapping[str, Any]:
        """A tree of arrays, of the same shapes at every step. NumPy ones must be equal in every process."""

    def set_state(self, state: Mapping[str, Any]) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Objective:
    """The pure part of a method, which is all that a training step needs.

    Attributes:
        shapes: The shape of each weight. Weights are float32.
        loss: `(params, batch, keys) -> (loss, metrics)`, which the loop averages. There is one random key and one
            loss per sample, so neither sharding nor accumulation changes what is drawn.
        read_as: The type in which `loss` reads a weight. The loop casts to it once a step.
        frozen: Weights that do not train.
    """

    shapes: Mapping[str, tuple[int, ...]]
    loss: Callable[[Params, Any, jax.Array], tuple[jax.Array, Metrics]]
    read_as: Callable[[str], DTypeLike] = lambda name: jnp.float32
    frozen: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Method:
    """The part of a method that touches the world: its first weights, its data and its evaluation.

    Attributes:
        initial_params: Called only when the run has no checkpoint yet.
        evaluate: Scores the weights that would be served. The lowest `val_loss` marks the best checkpoint. Every
            process calls it, and the leader's scores are kept.
    """

    initial_params: Callable[[], dict[str, Any]]
    source: Source
    evaluate: Callable[[Params], Metrics] | None = None
