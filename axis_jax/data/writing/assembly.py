"""Pieces become a LeRobot v3.0 dataset. It can be killed and begun again, and `meta/info.json` is written last."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from axis_jax.data.formats.lerobot_meta import BOOKKEEPING, EXTRA, INFO
from axis_jax.data.writing import piece, stats
from axis_jax.errors import AxisError
from axis_jax.storage import read_json, sync, write_json

_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _VIDEO, _EPISODES = (
    f"data/{_FILE}.parquet",
    f"videos/{{video_key}}/{_FILE}.mp4",
    f"meta/episodes/{_FILE}.parquet",
)
_FILES_IN_CHUNK = 1000
_DATA_FILE_MB, _EPISODES_IN_FILE = 100, 1000
_TEXT_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": "task_index",
            "field_name": "task_index",
            "pandas_type": "int64",
            "numpy_type": "int64",
            "metadata": None,
        },
        {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None},
    ],
}
"""LeRobot reads the tasks with pandas, and takes their text from the frame's index."""


def _place(number: int) -> dict[str, int]:
    return {"chunk_index": number // _FILES_IN_CHUNK, "file_index": number % _FILES_IN_CHUNK}


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _arrow(values: np.ndarray) -> pa.Array:
    """LeRobot stores a column of width 1 as scalars."""
    flat = pa.array(values.ravel())
    return flat if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _episodes(folder: Path, widths: Mapping[str, int]) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    with (folder / piece.EPISODES).open() as lines, (folder / piece.ROWS).open("rb") as rows:
        for entry in map(json.loads, lines):
            length = len(entry["task_of_frame"])
            yield entry, {n: np.fromfile(rows, np.float32, length * w).reshape(length, w) for n, w in widths.items()}


class _Tables:
    """The data files, the episode table and the tasks, written an episode at a time."""

    def __init__(self, out: Path, fps: float) -> None:
        self._out, self._fps = out, fps
        self.tasks: dict[str, int] = {}
        self.episodes = self.frames = self._file = self._bytes = 0
        self._writer: pq.ParquetWriter | None = None
        self._entries: list[dict[str, Any]] = []

    def add(self, entry: Mapping[str, Any], columns: Mapping[str, np.ndarray], videos: Mapping[str, Any]) -> None:
        tasks = np.array([self.tasks.setdefault(text, len(self.tasks)) for text in entry["tasks"]])
        frames = np.arange(len(entry["task_of_frame"]))
        counters = (
            (frames / self._fps).astype(np.float32),
            frames,
            np.full_like(frames, self.episodes),
            self.frames + frames,
            tasks[entry["task_of_frame"]],
        )
        arrays = {name: _arrow(values) for name, values in columns.items()}
        table = pa.table(arrays | dict(zip(BOOKKEEPING, counters, strict=True)))
        if self._writer and self._bytes + table.nbytes > _DATA_FILE_MB << 20:
            self._writer.close()
            self._writer, self._file, self._bytes = None, self._file + 1, 0
        if not self._writer:
            file = _made(self._out / _DATA.format(**_place(self._file)))
            self._writer = pq.ParquetWriter(file, table.schema, use_dictionary=list(BOOKKEEPING))
        self._writer.write_table(table)
        self._bytes += table.nbytes

        row = {"episode_index": self.episodes, "tasks": entry["tasks"], "length": len(frames), EXTRA: entry["extra"]}
        row |= {f"data/{name}": value for name, value in _place(self._file).items()}
        row |= {"dataset_from_index": self.frames, "dataset_to_index": self.frames + len(frames), **videos}
        row |= {f"stats/{name}/{kind}": v for name, found in entry["stats"].items() for kind, v in found.items()}
        row |= {f"meta/episodes/{name}": value for name, value in _place(self.episodes // _EPISODES_IN_FILE).items()}
        self._entries.append(row)
        self.episodes, self.frames = self.episodes + 1, self.frames + len(frames)
        if len(self._entries) == _EPISODES_IN_FILE:
            self._write_entries()

    def _write_entries(self) -> None:
        file = self._out / _EPISODES.format(**_place((self.episodes - 1) // _EPISODES_IN_FILE))
        pq.write_table(pa.Table.from_pylist(self._entries), _made(file))
        self._entries = []

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        if self._entries:
            self._write_entries()
        tasks = {"task_index": list(self.tasks.values()), "task": list(self.tasks)}
        pq.write_table(
            pa.table(tasks, metadata={"pandas": json.dumps(_TEXT_AS_INDEX)}), self._out / "meta/tasks.parquet"
        )


def _survey(pieces: Sequence[Path]) -> tuple[list[Path], dict[str, Any], dict[str, np.ndarray]]:
    """The pieces that have episodes, their features, and each camera's pixel counts."""
    filled, features, pixels = [], dict[str, Any](), dict[str, np.ndarray]()
    for folder in pieces:
        summary = read_json(folder / piece.SUMMARY)
        if summary["features"]:
            features = features or summary["features"]
            piece.refuse_other_features(features, summary["features"])
            pixels = {name: pixels.get(name, 0) + np.array(counts) for name, counts in summary["pixels"].items()}
            filled.append(folder)
    return filled, features, pixels


def assemble(out: Path, pieces: Sequence[Path], fps: float, robot_type: str | None) -> None:
    """Numbers the episodes in the order of the pieces. Videos are moved into place, not encoded again."""
    filled, features, pixels = _survey(pieces)
    if not filled:
        raise AxisError(f"The job in {out} made no episode, so there is no dataset.")
    widths = {name: features[name]["shape"][0] for name in sorted(features.keys() - pixels.keys())}
    with contextlib.ExitStack() as stack:
        tables = stack.enter_context(contextlib.closing(_Tables(out, fps)))
        whole = {name: stack.enter_context(tempfile.TemporaryFile(dir=pieces[0].parent)) for name in widths}
        for number, folder in enumerate(filled):
            for camera in pixels:
                if not (video := _made(out / _VIDEO.format(video_key=camera, **_place(number)))).exists():
                    (folder / f"{camera}.mp4").rename(video)
            start = 0
            for entry, columns in _episodes(folder, widths):
                stop = start + len(entry["task_of_frame"])
                stretch = _place(number) | {"from_timestamp": start / fps, "to_timestamp": stop / fps}
                tables.add(entry, columns, {f"videos/{c}/{name}": v for c in pixels for name, v in stretch.items()})
                for name, values in columns.items():
                    whole[name].write(values.tobytes())
                start = stop
        found = {name: stats.of_pixels(counts, tables.frames, features[name]) for name, counts in pixels.items()}
        for name, file in whole.items():
            found[name] = stats.of_column(np.memmap(file, np.float32, "r", shape=(tables.frames, widths[name])))
    write_json(out / "meta/stats.json", found)
    sync([*(out / "data").rglob("*"), *(out / "meta").rglob("*")])

    kinds = dict.fromkeys(BOOKKEEPING, "int64") | {"timestamp": "float32"}
    info = {
        "codebase_version": "v3.0",
        "robot_type": robot_type,
        "fps": fps,
        "total_episodes": tables.episodes,
        "total_frames": tables.frames,
        "total_tasks": len(tables.tasks),
        "chunks_size": _FILES_IN_CHUNK,
        "data_files_size_in_mb": _DATA_FILE_MB,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{tables.episodes}"},
        "data_path": _DATA,
        "video_path": _VIDEO if pixels else None,
        "features": features | {name: {"dtype": kind, "shape": [1], "names": None} for name, kind in kinds.items()},
    }
    write_json(out / INFO, info)
    sync([out / INFO, out / "meta"])
