"""Batches through Grain. A batch depends on the seed and the step alone: not on hosts, threads or restarts."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import grain
import numpy as np

from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.normalization import Embodiment
from axis_jax.data.sample import Sample
from axis_jax.data.table import Table
from axis_jax.errors import AxisError


class Samples:
    """Every frame of some episodes as a training sample. It is a random-access source for Grain."""

    def __init__(
        self, table: Table, episodes: Sequence[int], embodiment: Embodiment, horizon: int, frames: FrameCache
    ) -> None:
        self._table, self._episodes, self._embodiment = table, episodes, embodiment
        self._horizon, self._frames = horizon, frames
        self._starts = np.cumsum([0, *(table.dataset.lengths[episode] for episode in episodes)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def position(self, index: int) -> tuple[int, int]:
        """A sample's episode and frame."""
        place = int(self._starts.searchsorted(index, side="right")) - 1
        return self._episodes[place], index - int(self._starts[place])

    def __getitem__(self, index: int) -> Sample:
        (episode, frame), images = self.position(index), {}
        state, actions, prompt = self._table.chunk(episode, frame, self._horizon)
        for slot, camera in self._table.robot.cameras.items():
            clip, frames = self._table.dataset.locate(episode, camera)
            try:
                images[slot] = self._frames.get(clip, frames[frame])
            except (AxisError, OSError) as error:
                advice = f"Restore the file to resume, or start a new run with --exclude {episode}."
                raise AxisError(f"Episode {episode}: {error} {advice}") from None
        embodiment = self._embodiment
        return Sample(images, embodiment.state.normalize(state), prompt, embodiment.encode_actions(actions, state))


def shuffled(sources: Sequence[Samples], weights: Sequence[float], seed: int) -> grain.MapDataset:
    """An endless mixture. Each source gives all its samples, in a fresh order, before it repeats one."""
    streams = [
        grain.MapDataset.source(source).shuffle((seed + 1_000_003 * index) % 2**32).repeat()
        for index, source in enumerate(sources)
    ]
    return grain.MapDataset.mix(streams, [weight / sum(weights) for weight in weights])


def _read_ahead(samples: grain.MapDataset, threads: int | None, buffered: int = 0) -> grain.IterDataset:
    """Samples in order, read by threads: decoding and resizing release the interpreter lock."""
    threads = threads or min(os.process_cpu_count() or 1, 32)
    return samples.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=max(buffered, 4 * threads)))


def spaced_indices(source: Samples, count: int) -> list[int]:
    """Up to `count` of a source's samples, from its first to its last."""
    return np.linspace(0, len(source) - 1, min(count, len(source))).round().astype(int).tolist()


def read_samples(wanted: Sequence[tuple[Samples, int]], threads: int | None = None) -> list[Sample]:
    return list(_read_ahead(grain.MapDataset.source(wanted).map(lambda place: place[0][place[1]]), threads))


class BatchSource:
    """A stream of samples as the training loop's source. Its whole state is the number of batches taken.

    Args:
        share: The samples of each batch to read, if not all.
    """

    def __init__(
        self,
        samples: grain.MapDataset,
        batch_size: int,
        collate: Callable[[Sequence[Sample]], Any],
        threads: int | None = None,
        share: range | None = None,
    ) -> None:
        self._samples, self._batch_size, self._collate, self._threads = samples, batch_size, collate, threads
        self._share, self._taken = share or range(batch_size), 0
        self._batches: Any = None

    def _sample(self, index: int) -> Any:
        batch, place = divmod(index, len(self._share))
        return self._samples[batch * self._batch_size + self._share[place]]

    def next_batch(self, params: object = None) -> Any:
        if self._batches is None:
            size = len(self._share)
            rest = grain.MapDataset.range(self._taken * size, sys.maxsize).map(self._sample)
            batches = _read_ahead(rest, self._threads, size).batch(size, batch_fn=self._collate)
            self._batches = iter(grain.experimental.ThreadPrefetchIterDataset(batches, prefetch_buffer_size=2))
        self._taken += 1
        return next(self._batches)

    def get_state(self) -> Mapping[str, Any]:
        return {"batches": np.array(self._taken)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.close()
        self._taken = int(state["batches"])

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None
