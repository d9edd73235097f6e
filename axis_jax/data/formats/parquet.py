"""Parquet files of frames: where each episode's rows are, their numbers, and the images stored among them."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from axis_jax.data.clips import ImageClip
from axis_jax.data.episodes import file_fault
from axis_jax.errors import AxisError
from axis_jax.storage import reading

_CLOCKS = ("frame_index", "index", "timestamp")


class Rows(NamedTuple):
    """An episode's rows in a file, in the order of time. `numbered` says that they count their frames from 0."""

    path: Path
    positions: Sequence[int]
    numbered: bool


def _open(path: Path) -> pq.ParquetFile:
    """Arrow's reading ahead hands every read to another thread, which takes longer than a small file does."""
    return pq.ParquetFile(path, pre_buffer=False)


def read_table(path: Path, columns: Sequence[str]) -> pa.Table:
    """Those of `columns` that the file has."""
    with reading(path), _open(path) as file:
        names = set(file.schema_arrow.names)
        return file.read([name for name in columns if name in names], use_threads=False)


def _in_time_order(rows: np.ndarray, clocks: dict[str, np.ndarray]) -> tuple[np.ndarray, bool]:
    """Sorts by the first clock that is sound. Merging leaves counters with gaps or repeats, which say nothing."""
    for name, clock in clocks.items():
        ordered = rows[np.argsort(clock[rows])]
        steps = np.diff(clock[ordered])
        if (steps > 0 if name == "timestamp" else steps == 1).all():
            return ordered, name == "frame_index" and clock[ordered[0]] == 0
    return rows, False


def find_rows(path: Path, only: int | None = None) -> dict[int, Rows] | str:
    """The episodes in a file, by its own rows, or what is wrong with it. `only` names a one-episode file's episode."""
    if fault := file_fault(path):
        return fault
    try:
        table = read_table(path, ["episode_index", *_CLOCKS])
    except AxisError:
        return "is cut short, or is not a Parquet file"
    if only is None and "episode_index" not in table.column_names:
        return "has no episode_index column"
    if not len(table):
        return "has no rows"
    owners = numbers(table["episode_index"], np.float64)[:, 0] if only is None else np.full(len(table), only)
    if not np.isfinite(owners).all():
        return "has rows without an episode_index"
    clocks = {name: numbers(table[name], np.float64)[:, 0] for name in _CLOCKS if name in table.column_names}
    order = np.argsort(owners, kind="stable")
    episodes, starts = np.unique(owners[order].astype(int), return_index=True)
    if (np.diff(owners) >= 0).all() and "frame_index" in clocks:
        stops = np.append(starts[1:], len(order))
        if (clocks["frame_index"] == order - starts.repeat(stops - starts)).all():  # as a recorder leaves them
            spans = map(range, starts.tolist(), stops.tolist(), strict=True)
            return {episode: Rows(path, span, True) for episode, span in zip(episodes.tolist(), spans, strict=True)}
    found = {}
    for episode, unordered in zip(episodes.tolist(), np.split(order, starts[1:]), strict=True):
        rows, numbered = _in_time_order(unordered, clocks)
        together = (np.diff(rows) == 1).all()
        found[episode] = Rows(path, range(rows[0], rows[-1] + 1) if together else rows.tolist(), numbered)
    return found


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind)


def is_numeric(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    if _is_list(kind):
        return is_numeric(kind.value_type)
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def numbers(column: pa.ChunkedArray, dtype: type = np.float32) -> np.ndarray:
    """A column of scalars or nested lists as `[row, width]`. A null, or a row of another width, becomes NaN."""
    values = column.combine_chunks()
    values = getattr(values, "storage", values)
    whole = np.ones(len(column), bool)
    if _is_list(values.type):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        whole = lengths == np.bincount(lengths).argmax()
        values = values if whole.all() else values.filter(whole)
    while _is_list(values.type):
        values = values.flatten()
    with np.errstate(over="ignore"):
        rows = values.to_numpy(zero_copy_only=False).astype(dtype, copy=False).reshape(whole.sum(), -1)
    if whole.all():
        return rows
    padded = np.full((len(whole), rows.shape[1]), np.nan, dtype)
    padded[whole] = rows
    return padded


class EmbeddedClip(ImageClip):
    """A column of encoded images. Parquet is read a row group at a time, so neighbours come cheap."""

    @functools.cached_property
    def _starts(self) -> list[int]:
        metadata = pq.read_metadata(self.path)
        return [0, *itertools.accumulate(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))]

    def group(self, frame: int) -> range:
        after = bisect.bisect_right(self._starts, frame)
        first, end = self._starts[after - 1 : after + 1]
        size = max(16, (end - first) // 8)
        start = frame - (frame - first) % size
        return range(start, min(start + size, end))

    def stored(self, start: int, stop: int) -> Iterator[bytes]:
        first, last = (bisect.bisect_right(self._starts, frame) - 1 for frame in (start, stop - 1))
        with reading(self.path), _open(self.path) as file:
            for group in range(first, last + 1):
                column = file.read_row_group(group, [self.part], use_threads=False)[self.part]
                for cell in column[max(start - self._starts[group], 0) : stop - self._starts[group]]:
                    yield bytes(cell.as_py()["bytes"])
