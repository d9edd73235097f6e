"""The statistics that LeRobot keeps of each feature. Training here computes its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from axis_jax.data.depth import DepthCoding

Stats = dict[str, list[Any]]
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_NAMES = ("min", "max", "mean", "std", *_QUANTILES)
_BLOCK_VALUES = 1 << 22


def of_column(values: np.ndarray) -> Stats:
    """Exact, for `[frame, width]`. A few dimensions are in memory at a time, so `values` may be a mapped file."""
    blocks, step = [], max(_BLOCK_VALUES // len(values), 1)
    ranks = np.array(list(_QUANTILES.values())) * (len(values) - 1)  # `np.quantile` is slow on a short episode
    for first in range(0, values.shape[1], step):
        block = np.sort(values[:, first : first + step], axis=0).astype(np.float64)
        below = block[ranks.astype(int)]
        quantiles = below + (block[np.ceil(ranks).astype(int)] - below) * (ranks % 1)[:, None]
        blocks.append(np.array([block[0], block[-1], block.mean(0), block.std(0), *quantiles]))
    return dict(zip(_NAMES, np.concatenate(blocks, axis=1).tolist(), strict=True)) | {"count": [len(values)]}


def of_pixels(counts: np.ndarray, frames: int, feature: Mapping[str, Any]) -> Stats:
    """From counts `[channel, level]`, each as `[channel, 1, 1]`: on [0, 1] for colour, and in metres for depth."""
    coding = DepthCoding.of(feature["info"])
    levels = coding.metres.astype(np.float64) if coding else np.arange(256) / 255
    channels = []
    for weights in counts:
        seen, weights = levels[weights > 0], weights[weights > 0] / weights.sum()
        mean, quantiles = seen @ weights, seen[weights.cumsum().searchsorted(list(_QUANTILES.values()))]
        channels.append([seen[0], seen[-1], mean, np.sqrt((seen - mean) ** 2 @ weights), *quantiles])
    return dict(zip(_NAMES, np.transpose(channels)[..., None, None].tolist(), strict=True)) | {"count": [frames]}
