"""LeRobot v2.0, v2.1 and v3.0. Where the metadata and the files disagree, the files are believed."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from axis_jax.data import video
from axis_jax.data.clips import Clip
from axis_jax.data.episodes import Dataset, Episode, Selection, refuse_faults
from axis_jax.data.formats import lerobot_meta as meta
from axis_jax.data.formats import lerobot_videos as videos
from axis_jax.data.formats import parquet
from axis_jax.data.formats.lerobot_meta import BOOKKEEPING, EXTRA, Entry
from axis_jax.errors import AxisError
from axis_jax.storage import reading


class LeRobotDataset(Dataset):
    def __init__(self, path: Path, selection: Selection) -> None:
        self.path = path
        info = self._info = meta.read_info(path)
        self.format, self.fps, self.robot_type = f"LeRobot {info.codebase_version}", info.fps, info.robot_type
        self.notes: list[str] = []
        self._shared_files = info.shared_files
        self._clip = functools.cache(self._open_clip)
        self._numbers = functools.lru_cache(2)(self._read_numbers)

        self._tasks, entries = meta.read_tasks(path, info), meta.read_episodes(path, info)
        chosen = selection.of(list(entries))
        faults: dict[int, str] = {}
        self._rows = self._find_rows(entries, chosen, faults)
        self._stretches: dict[str, dict[int, videos.Stretch]] = {}
        self.cameras = {}
        for camera, feature in info.features.items():
            if feature.dtype == "video":
                self._add_video(camera, entries, [episode for episode in chosen if episode not in faults], faults)
        refuse_faults(path, chosen, faults)
        self.lengths = {episode: len(self._rows[episode].positions) for episode in chosen}
        self._describe_columns(self._rows[chosen[0]].path)
        self._extras = {episode: entries[episode][EXTRA] for episode in chosen if entries[episode].get(EXTRA)}
        self.robot = meta.read_record(path).get("robot") if (path / meta.RECORD).exists() else None
        self.depth = {camera: coding for camera in self._stretches if (coding := info.features[camera].depth)}
        names = {name: feature.dimensions for name, feature in info.features.items()}
        self.names = {name: names[name] for name, width in self.columns.items() if len(names.get(name, ())) == width}

    def _file(self, template: str | None, camera: str, chunk: int, file: int) -> Path:
        """Fills a path template. Before v3.0 a file's number is its episode's."""
        numbers = {"chunk_index": chunk, "episode_chunk": chunk}
        numbers |= {"file_index": file, "episode_file": file, "episode_index": file}
        with reading(f"The path template {template!r} in {self.path / meta.INFO}"):
            return self.path / str(template).format(video_key=camera, **numbers)

    def _named(self, file: Path, fault: str) -> str:
        return f"{str(file).removeprefix(f'{self.path}/')} {fault}"

    def _find_rows(
        self, entries: Mapping[int, Entry], chosen: Sequence[int], faults: dict[int, str]
    ) -> dict[int, parquet.Rows]:
        template, rows, broken = self._info.data_path, dict[int, parquet.Rows](), {}
        files: dict[Path, int | None]
        if self._shared_files:  # file indices go stale, so the rows themselves say where each episode is
            files = dict.fromkeys(meta.find_files(self.path, template))
        else:
            files = {self._file(template, "", e // self._info.chunks_size, e): e for e in chosen}
        for file, only in files.items():
            found = parquet.find_rows(file, only)
            if isinstance(found, str):
                broken[file] = self._named(file, found)
                faults |= {} if only is None else {only: broken[file]}
                continue
            for episode in found.keys() & rows.keys():
                faults[episode] = self._named(file, f"repeats rows of {rows[episode].path.name}")
            rows |= found
        for episode in chosen:
            if episode not in rows and episode not in faults:
                place = [entries[episode].get(f"data/{name}_index") for name in ("chunk", "file")]
                file = self._file(template, "", *(int(number or 0) for number in place))
                absent = "no data file has its rows" if file in files else self._named(file, "is missing")
                faults[episode] = broken.get(file) or next(iter(broken.values()), absent) if file in files else absent
        return rows

    def _add_video(
        self, camera: str, entries: Mapping[int, Entry], chosen: Sequence[int], faults: dict[int, str]
    ) -> None:
        path_of = functools.partial(self._file, self._info.video_path, camera)
        probe = functools.cache(video.probe)
        template = (self._info.video_path or "").replace("{video_key}", camera)
        files = meta.find_files(self.path, template) if template else []
        if not files:
            self.notes.append(f"Camera '{camera}' is declared but has no files, so it is left out.")
            return
        stretches, stale = self._shared_stretches(camera, entries, files, probe) if self._shared_files else ({}, {})
        for episode in chosen:
            if self._shared_files and episode not in stretches:
                faults[episode] = f"the episode table does not say where its '{camera}' frames are"
                continue
            file = (
                stretches[episode].path if self._shared_files else path_of(episode // self._info.chunks_size, episode)
            )
            info = probe(file)
            if isinstance(info, str):
                faults[episode] = self._named(file, info)
                continue
            self.cameras.setdefault(camera, info.shape)
            stretch = stretches.setdefault(episode, videos.Stretch(file, 0, info.frames))
            if fault := stale.get(episode) or videos.length_fault(stretch, self._rows[episode]):
                faults[episode] = self._named(file, fault)
        self._stretches[camera] = stretches

    def _shared_stretches(
        self, camera: str, entries: Mapping[int, Entry], files: Sequence[Path], probe: videos.Probe
    ) -> tuple[dict[int, videos.Stretch], dict[int, str]]:
        """The table's stretches, or counted ones if the table is stale and counting fits every file exactly."""
        path_of = functools.cache(functools.partial(self._file, self._info.video_path, camera))
        with reading(self.path / "meta/episodes"):
            listed = {
                e: videos.declared_stretch(entry, camera, self._info.fps, path_of) for e, entry in entries.items()
            }
        declared = {episode: stretch for episode, stretch in listed.items() if stretch}
        stale = videos.stale_stretches(declared, probe)
        lengths = {episode: len(rows.positions) for episode, rows in self._rows.items()}
        fitting = (e in declared and not videos.length_fault(declared[e], rows) for e, rows in self._rows.items())
        sound = not stale and all(fitting) and {stretch.path for stretch in declared.values()} <= set(files)
        if (
            sound
            or lengths.keys() != entries.keys()
            or not (counted := videos.stretches_by_counting(lengths, files, probe))
        ):
            return declared, stale
        if declared:
            self.notes.append(f"The episode table is stale for '{camera}', so its frames were placed by counting them.")
        return counted, {}

    def _describe_columns(self, file: Path) -> None:
        schema = pq.read_schema(file)
        names = [field.name for field in schema if parquet.is_numeric(field.type) and field.name not in BOOKKEEPING]
        table = parquet.read_table(file, [name for name in names if not name.startswith("__")])
        self.columns = {name: parquet.numbers(table[name]).shape[1] for name in table.column_names}
        for camera, feature in self._info.features.items():
            if feature.dtype != "video" and camera not in (*schema.names, *BOOKKEEPING):
                self.notes.append(f"'{camera}' is declared as '{feature.dtype}' but has no column, so it is left out.")
            elif feature.dtype == "image" and feature.depth:
                self.notes.append(f"Camera '{camera}' holds depth as images and not as video, so it is left out.")
            elif feature.dtype == "image":
                height, width, _ = next(self._clip(file, camera).decode(0, 1)).shape
                self.cameras[camera] = height, width

    def _open_clip(self, file: Path, camera: str) -> Clip:
        return video.VideoClip(file) if camera in self._stretches else parquet.EmbeddedClip(file, camera)

    def _read_numbers(self, file: Path, columns: tuple[str, ...]) -> dict[str, np.ndarray]:
        table = parquet.read_table(file, [*columns, "task_index"])
        if missing := {*columns, "task_index"} - set(table.column_names):
            raise AxisError(f"{file} has no column '{min(missing)}'.")
        with reading(file):
            values = {name: parquet.numbers(table[name]) for name in columns}
            return values | {"task_index": parquet.numbers(table["task_index"], np.float64)[:, 0]}

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        file, positions, _ = self._rows[episode]
        rows = slice(positions.start, positions.stop) if isinstance(positions, range) else np.array(positions)
        values = {name: column[rows].copy() for name, column in self._numbers(file, tuple(columns)).items()}
        tasks = values.pop("task_index").tolist()
        if unknown := set(tasks).difference(self._tasks):
            raise AxisError(f"Episode {episode} in {file} has task_index {min(unknown):g}, which meta/tasks lacks.")
        return Episode(episode, values, [self._tasks[task] for task in tasks])

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        if camera not in self._stretches:
            return self._clip(self._rows[episode].path, camera), self._rows[episode].positions
        file, start, _ = self._stretches[camera][episode]
        return self._clip(file, camera), range(start, start + self.lengths[episode])

    def extra(self, episode: int) -> dict[str, Any]:
        if episode not in self._extras:
            return {}
        with reading(f"The '{EXTRA}' of episode {episode} in {self.path}"):
            return dict(json.loads(self._extras[episode]))

    def file_of(self, episode: int) -> Path:
        return self._rows[episode].path
