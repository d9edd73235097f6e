"""Permutation tests of whether two policies draw their chunks from one distribution."""

import numpy as np

PERMUTATIONS, SIGNIFICANCE = 3999, 0.00025
"""For each statistic and round, so that equal policies are called different less than once in 250 times."""
ROUNDING = 0.01
"""A difference below this share of an action's range is what shorter floats make, and is not held against either."""


def _gaps(samples: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Differences of two groups' means `[split, observation, ...]`, by `signs [split, observation, sample]`."""
    sums = signs.swapaxes(0, 1) @ samples.reshape(*samples.shape[:2], -1)
    return sums.swapaxes(0, 1).reshape(len(signs), -1, *samples.shape[2:]) / (samples.shape[1] / 2)


def differences(ours: np.ndarray, theirs: np.ndarray, suspect: np.ndarray | None = None) -> dict[str, dict[str, float]]:
    """Ways in which two sets of chunks `[observation, sample, step, joint]` can differ, in shares of the range.

    Each has its RMS `difference`, the `largest`, the RMS that sampling `noise` alone gives, and a p-value.
    `suspect [observation, step, joint]` is how the other prompt style moves our chunks. Looking along one known
    direction finds a much smaller difference than looking along all of them.
    """
    pooled = np.concatenate([ours, theirs], axis=1).astype(np.float32)
    pooled -= pooled.mean(axis=1, keepdims=True)
    views = {
        "offset": pooled.mean(axis=2),
        "offset_by_observation": pooled.mean(axis=2),
        "shape": pooled,
        "spread": np.abs(pooled).mean(axis=2),
    }
    if suspect is not None and suspect.any():
        views["prompt_style"] = (pooled * suspect[:, None]).mean(axis=(2, 3))[..., None] / np.sqrt(np.mean(suspect**2))
    signs = np.tile(np.repeat(np.array([1, -1], np.float32), ours.shape[1]), (1 + PERMUTATIONS, len(pooled), 1))
    signs[1:] = np.random.default_rng(0).permuted(signs[1:], axis=2)
    found = {}
    for name, view in views.items():
        over_observations = name in ("offset", "spread", "prompt_style")
        variance = view.var(axis=1)
        scale = (variance.mean(axis=0, keepdims=True) if over_observations else variance) + (ROUNDING / 4) ** 2
        scores, sizes = [], []
        for some in np.array_split(signs, 40):
            gaps = _gaps(view, some).mean(axis=1, keepdims=True) if over_observations else _gaps(view, some)
            scores.append((gaps**2 / scale).reshape(len(some), -1).mean(axis=1))
            squares = (gaps**2).reshape(len(some), -1)
            sizes.append(np.stack([squares.mean(axis=1), squares.max(axis=1)], axis=1))
        score, size = np.concatenate(scores), np.sqrt(np.concatenate(sizes))
        found[name] = {
            "difference": size[0, 0],
            "largest": size[0, 1],
            "noise": size[1:, 0].mean(),
            "p": np.mean(score >= score[0]),
        }
    return {name: {key: float(value) for key, value in one.items()} for name, one in found.items()}
