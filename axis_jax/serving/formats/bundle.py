"""Our own format, and the check that a served bundle still gives its recorded example's actions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.policy import protocol
from axis_jax.serving.formats.job import EXACT, Job, relative_difference
from axis_jax.storage import reading
from axis_jax.training import bundles
from axis_jax.vla import loading
from axis_jax.vla.policy import ModelPolicy

ROUNDED = 0.05
"""The RMS `relative_difference` that passes with shorter floats."""


def write(job: Job) -> None:
    bundles.write(job.folder, job.record(), job.params)
    (job.folder / bundles.EXAMPLE).write_bytes(protocol.pack(job.example))


def load(job: Job) -> ModelPolicy:
    return loading.load(job.folder, {"dtype": "float32"})


def check_example(source: loading.Source, weights: Mapping[str, Any], policy: ModelPolicy) -> float:
    """The difference from the recorded actions, as a share of their range. A real one is an error."""
    folder = Path(source.checkpoint.folder)
    if (stored := source.checkpoint.policy) and stored != policy.config:  # overrides are the user's, and not a fault
        policy = replace(source, config=stored).policy(weights)
    with reading(folder / bundles.EXAMPLE):
        example = protocol.unpack((folder / bundles.EXAMPLE).read_bytes())
        actions = policy.infer(example["observation"], example["noise"])["actions"]
        difference = relative_difference(example, actions)
    exact = source.dtype == np.float32 and jax.default_backend() == "cpu"
    if not (difference.max() <= EXACT if exact else np.sqrt(np.mean(difference**2)) <= ROUNDED):
        raise AxisError(
            f"{folder} no longer gives its recorded example's actions: they differ by up to {difference.max() / 2:.1%} "
            "of their range. A file in it has changed, or this device computes differently. Try --dtype float32."
        )
    return float(difference.max() / 2)
