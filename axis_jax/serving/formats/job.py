"""What a format's writer is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs
from axis_jax.data.normalization import Scaling
from axis_jax.data.statistics import Statistics
from axis_jax.errors import AxisError
from axis_jax.vla.config import ModelConfig, PolicyConfig
from axis_jax.vla.families import PI05, family_of

EXACT = 2e-3
"""The largest `relative_difference` that passes in float32."""


@dataclass(frozen=True)
class Job:
    """One export.

    Attributes:
        folder: Already holds the tokenizer.
        params: float32, with any LoRA merged. A writer may empty it.
        example: An `observation` and `noise`, the `actions` that they give, and each action's `half_range`.
        notes: What the consumer has to be told. Writers add to it.
    """

    folder: Path
    config: PolicyConfig
    params: dict[str, np.ndarray]
    example: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        """What our own formats store of the policy."""
        method = family_of(self.config.model).name
        return {"method": method, "spec": self.config.describe(), "policy": configs.dump(self.config)}

    def note_sizes(self, consumer: str) -> None:
        sizes = ("vision", "language", "action", "depth", "heads", "head_dim", "vocab_size")
        if any(getattr(self.config.model, name) != getattr(ModelConfig(), name) for name in sizes):
            self.notes.append(f"These are not π0.5's sizes or tokenizer, so {consumer} needs its size table changed.")


def require_pi05(config: PolicyConfig, layout: str) -> None:
    if (family := family_of(config.model)) is not PI05:
        raise AxisError(
            f"That format is {layout} for π0.5's weights, and this is {family.title}. "
            "Export a bundle, stablehlo or onnx instead."
        )
    if config.model.vision.hues:
        raise AxisError(
            f"That format is {layout} for SigLIP, which has no hue input. Export a bundle, stablehlo or onnx."
        )


def relative_difference(example: dict[str, Any], actions: np.ndarray) -> np.ndarray:
    """How far `actions` are from an example's, in units of each action's half range."""
    return np.abs(actions - example["actions"]) / np.maximum(example["half_range"], 1e-3)


def as_quantiles(scaling: Scaling, statistics: Statistics, epsilon: float) -> dict[str, list[float]]:
    """Statistics from which the quantile formula, with `epsilon` added to its range, gives exactly this scaling."""
    low, span, width = np.array(scaling.low), np.array(scaling.span), len(scaling.low)
    known = statistics.mean and statistics.std and len(statistics.mean) >= width
    mean, std = (statistics.mean, statistics.std) if known else (low + span / 2, span / 2)
    values = {"mean": mean, "std": std, "q01": low, "q99": low + span - epsilon}
    return {name: np.array(vector)[:width].tolist() for name, vector in values.items()}
