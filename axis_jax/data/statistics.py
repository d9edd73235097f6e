"""Exact statistics of states and action chunks, computed without decoding any image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from axis_jax.data.table import Table

Vector = tuple[float, ...]
QUANTILES = (0.01, 0.99)
_BLOCK_FRAMES = 2048
_BINS, _NEGATIVE = 1 << 16, 1 << 15
_ASCENDING = np.concatenate([np.arange(_NEGATIVE, _BINS)[::-1], np.arange(_NEGATIVE)])
"""The upper halves of floats, from the most negative to the most positive."""


@dataclass(frozen=True)
class Statistics:
    """Per dimension. Foreign checkpoints store only some of them."""

    mean: Vector | None = None
    std: Vector | None = None
    q01: Vector | None = None
    q99: Vector | None = None
    min: Vector | None = None
    max: Vector | None = None


Stream = Callable[[], Iterable[tuple[int, np.ndarray, np.ndarray | int]]]
"""Yields a dimension, some of its float32 values, and how many times each counts. It is read twice."""


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper and lower 16 bits of each float."""
    bits = values.view(np.uint32)
    return bits >> 16, bits.astype(np.uint16)


def _find_rank(counts: np.ndarray, order: np.ndarray, rank: int) -> tuple[int, int]:
    """The bin that holds the value of a rank when bins are taken in `order`, and the value's rank within it."""
    reached = counts[order].cumsum()
    position = reached.searchsorted(rank, side="right")
    return int(order[position]), int(rank - reached[position] + counts[order[position]])


def describe(stream: Stream, width: int) -> Statistics:
    """Statistics in memory that does not grow with the data. Quantiles interpolate linearly, as NumPy's do.

    The first pass counts values by their upper 16 bits, which finds the bin of each rank that is needed. The second
    counts those bins' values by their lower 16 bits, which finds the values themselves.
    """
    upper, sums = np.zeros((width, _BINS), np.int64), np.zeros((2, width))
    origin, low, high = np.full(width, np.nan), np.full(width, np.inf), np.full(width, -np.inf)
    for dim, values, repeats in stream():
        np.add.at(upper[dim], _halves(values)[0], repeats)
        low[dim], high[dim] = min(low[dim], values.min()), max(high[dim], values.max())
        if np.isnan(origin[dim]):  # sums about a typical value lose nothing to a large offset
            origin[dim] = values.mean(dtype=np.float64)
        centred = values - origin[dim]
        weighted = centred * repeats
        sums[:, dim] += weighted.sum(), np.einsum("n,n", weighted, centred)

    total = int(upper[0].sum()) if width else 1
    wanted = np.array(QUANTILES) * (total - 1)
    ranks = np.unique([np.floor(wanted), np.ceil(wanted)]).astype(int).tolist()
    places = [[_find_rank(counts, _ASCENDING, rank) for rank in ranks] for counts in upper]
    lower = [{top: np.zeros(_BINS, np.int64) for top, _ in found} for found in places]
    for dim, values, repeats in stream():
        tops, bottoms = _halves(values)
        for top, counts in lower[dim].items():
            inside = np.flatnonzero(tops == top)
            np.add.at(counts, bottoms[inside], np.broadcast_to(repeats, values.shape)[inside])

    quantiles = np.zeros((len(QUANTILES), width))
    for dim, found in enumerate(places):
        orders = [np.arange(_BINS)[:: -1 if top >= _NEGATIVE else 1] for top, _ in found]
        bits = [
            top << 16 | _find_rank(lower[dim][top], order, rank)[0]
            for (top, rank), order in zip(found, orders, strict=True)
        ]
        quantiles[:, dim] = np.interp(wanted, ranks, np.array(bits, np.uint32).view(np.float32))
    shift, squares = sums / total
    columns = origin + shift, np.sqrt(np.maximum(squares - shift**2, 0)), *quantiles, low, high
    return Statistics(*(tuple(column.tolist()) for column in columns))


def _blocks(table: Table, episodes: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """States, actions and the episodes' lengths, for several whole episodes at a time."""
    held, frames = [], 0
    for position, episode in enumerate(episodes, 1):
        held.append(table.read(episode))
        frames += len(held[-1].states)
        if frames >= _BLOCK_FRAMES or position == len(episodes):
            states, actions, _ = (np.concatenate(part) for part in zip(*held, strict=True))
            yield states, actions, np.array([len(part.states) for part in held])
            held, frames = [], 0


def compute_statistics(parts: Sequence[tuple[Table, Sequence[int]]], horizon: int) -> tuple[Statistics, Statistics]:
    """Statistics of the states, and of all action chunks as they are trained on: clamped, then made relative.

    Args:
        parts: Tables of one robot, each with the episodes to count.
    """
    first = parts[0][0]

    def all_states() -> Iterator[tuple[int, np.ndarray, int]]:
        for states, _, _ in (block for part in parts for block in _blocks(*part)):
            yield from ((dim, values, 1) for dim, values in enumerate(states.T.copy()))

    def all_chunks() -> Iterator[tuple[int, np.ndarray, np.ndarray | int]]:
        for states, actions, lengths in (block for part in parts for block in _blocks(*part)):
            last = np.repeat(lengths.cumsum() - 1, lengths)
            ahead = np.arange(len(states)) + np.arange(horizon)[:, None]
            steps = np.minimum(ahead, last)
            repeats = np.bincount(steps.ravel())
            for dim, values in enumerate(actions.T.copy()):
                if dim in first.robot.delta:
                    yield dim, (values.take(steps) - states[:, dim].copy()).ravel(), 1
                else:
                    yield dim, values, repeats

    return describe(all_states, first.state_dim), describe(all_chunks, first.action_dim)
