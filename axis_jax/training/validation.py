"""The usual evaluation: an objective's loss on held-out samples."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from axis_jax.training import hosts
from axis_jax.training.method import Metrics, Objective, Params
from axis_jax.training.step import Trainer


def validation_share(count: int) -> np.ndarray:
    """The numbers of the samples that this process scores. Every process has as many, so the first few may repeat."""
    return np.array(hosts.share(count + -count % jax.process_count())) % count


def validation_loss(
    objective: Objective, trainer: Trainer, samples: Callable[[], tuple[Any, np.ndarray]]
) -> Callable[[Params], Metrics]:
    """Scores a batch with the same random draws each time and however it is split.

    Args:
        samples: Returns this process's samples, and their numbers from `validation_share`.
    """
    size = trainer.micro_batch * trainer.mesh.size // jax.process_count()

    @functools.partial(jax.jit, out_shardings=NamedSharding(trainer.mesh, PartitionSpec()))
    def score(params: Params, batch: Any, numbers: jax.Array) -> tuple[jax.Array, jax.Array]:
        with jax.sharding.use_abstract_mesh(trainer.mesh.abstract_mesh):
            return objective.loss(trainer.cast(params), batch, jax.vmap(jax.random.key)(numbers))[0], numbers

    def evaluate(params: Params) -> Metrics:
        own = samples()
        count = len(own[1])
        parts = (np.arange(start, start + size) % count for start in range(0, count, size))
        scored = [score(params, *trainer.place_batch(jax.tree.map(lambda x, i=i: x[i], own))) for i in parts]
        losses, numbers = map(np.concatenate, zip(*jax.device_get(scored), strict=True))
        return {"val_loss": float(losses[np.unique(numbers, return_index=True)[1]].mean())}

    return evaluate
