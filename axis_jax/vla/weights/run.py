"""The weights in a run: one checkpoint's trained ones, the frozen ones, and the rest of the embedding table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from etils import epath

from axis_jax.storage import reading
from axis_jax.training.arrays import StoredArrays
from axis_jax.training.checkpoints import StepChoice, served_weights
from axis_jax.training.run import FROZEN, RECORD, read_record
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.families import recorded_policy
from axis_jax.vla.recipe import UNREACHED_SCALE
from axis_jax.vla.weights.checkpoint import Checkpoint, merge_lora, without_lora

EMBEDDING_FOLDER = "embedding"
"""Holds the whole table as it was at step 0, when only some of its rows train."""


def policy_config(run: epath.Path, record: Mapping[str, Any] | None = None) -> PolicyConfig:
    with reading(run / RECORD):
        return recorded_policy(record or read_record(run), run / RECORD)


def with_whole_embedding(run: epath.Path, params: dict[str, np.ndarray], vocabulary: Any) -> dict[str, np.ndarray]:
    """Puts the rows that trained, if only those of `vocabulary` did, back among the others."""
    if vocabulary is not None:
        table = np.require(StoredArrays(run / EMBEDDING_FOLDER).read()["embedding"], requirements="W")
        table *= params.pop(UNREACHED_SCALE)
        table[vocabulary] = params["embedding"]
        params["embedding"] = table
    return params


def open_checkpoint(run: epath.Path, step: StepChoice) -> Checkpoint:
    record = read_record(run)
    trained = served_weights(run, step)

    def parts() -> list[dict[str, np.ndarray]]:
        params = trained.read() | (StoredArrays(run / FROZEN).read() if record["has_frozen"] else {})
        return [merge_lora(with_whole_embedding(run, params, record["vocabulary"]))]

    config = policy_config(run, record)
    model = without_lora(config.model)
    return Checkpoint("run", run, model, parts, replace(config, model=model))
