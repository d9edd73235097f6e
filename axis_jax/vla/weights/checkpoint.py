"""Stored weights of any origin, and what they need before use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from etils import epath

from axis_jax.vla.config import AnyModel, ModelConfig, PolicyConfig


@dataclass(frozen=True)
class Checkpoint[M: AnyModel]:
    """Weights whose names and shapes have been checked, and that have not been read yet.

    Attributes:
        folder: Holds whatever else was stored: statistics, a tokenizer, a config.
        model: Its sizes are the weights'. Its horizon and state input mean something only for a run or a bundle.
        parts: Reads the weights in our layout, with any LoRA merged, as few at a time as the format allows.
        policy: What a run or a bundle records of it.
    """

    kind: str
    folder: Path | epath.Path
    model: M
    parts: Callable[[], Iterable[dict[str, np.ndarray]]]
    policy: PolicyConfig | None = None

    def read(self) -> dict[str, np.ndarray]:
        return joined(self.parts())


def joined[W](parts: Iterable[dict[str, W]]) -> dict[str, W]:
    return {name: weight for part in parts for name, weight in part.items()}


def without_lora[M: AnyModel](config: M) -> M:
    if not isinstance(config, ModelConfig):
        return config
    return replace(config, language=replace(config.language, lora_rank=0), action=replace(config.action, lora_rank=0))


def merge_lora(params: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Folds each adapter into its kernel, in place. See `Linear` for their form."""
    for layer in [name.removesuffix("/lora_a") for name in params if name.endswith("/lora_a")]:
        a, b = params.pop(f"{layer}/lora_a"), params.pop(f"{layer}/lora_b").sum(axis=0)
        groups = a.shape[1] // len(b)
        blocks = map(np.matmul, np.split(a, groups, axis=1), np.split(b, groups, axis=1), strict=True)
        params[f"{layer}/kernel"] = params[f"{layer}/kernel"] + np.concatenate(list(blocks), axis=1)
    return params
