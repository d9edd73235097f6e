"""The `meta` folder of a LeRobot dataset: its info, its tasks and its episode table."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pyarrow.parquet as pq
from pydantic import Field, NonNegativeInt, PositiveInt

from axis_jax import configs
from axis_jax.data.depth import DepthCoding
from axis_jax.data.episodes import file_fault
from axis_jax.data.formats import parquet
from axis_jax.errors import AxisError, unknown_name
from axis_jax.storage import read_json, read_versioned, reading

VERSIONS = ("v2.0", "v2.1", "v3.0")
BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
INFO = "meta/info.json"
RECORD, RECORD_FORMAT, RECORD_VERSION = "meta/axis.json", "axis-dataset", 1
"""In a dataset that was written here: the job that made it, and its robot spec."""
EXTRA = "axis/extra"
"""A column of the episode table, with each episode's extra metadata as JSON."""
MAX_LINES_BYTES, MAX_EPISODES = 1 << 30, 10_000_000

Entry = dict[str, Any]


@dataclass(frozen=True)
class Feature:
    dtype: str
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None

    @property
    def depth(self) -> DepthCoding | None:
        return DepthCoding.of((self.video_info or {}) | (self.info or {}))

    @property
    def dimensions(self) -> list[str]:
        """They are named in a list, a list of lists, or lists under headings such as `motors`."""
        parts = list(self.names.values()) if isinstance(self.names, dict) else self.names
        parts = parts if isinstance(parts, list) else []
        flat = [name for part in parts for name in (part if isinstance(part, list) else [part])]
        return flat if all(isinstance(name, str) for name in flat) else []


@dataclass(frozen=True)
class Info:
    """What is used of `meta/info.json`."""

    codebase_version: str
    fps: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: PositiveInt = 1000
    total_episodes: Annotated[int, Field(le=MAX_EPISODES)] = 0
    robot_type: str | None = None

    def __post_init__(self) -> None:
        for template in filter(None, (self.data_path, self.video_path)):
            if not re.fullmatch(r"(?!/)(?:[^{}]|\{[a-z_]+(?::0?\dd)?\})+", template):
                raise ValueError(f"the path {template!r} must be relative, with fields like {{name}} or {{name:03d}}")

    @property
    def shared_files(self) -> bool:
        """Whether a file may hold several episodes."""
        return self.codebase_version == "v3.0"


@dataclass(frozen=True)
class _Task:
    task_index: NonNegativeInt
    task: str | None


@dataclass(frozen=True)
class _Listed:
    episode_index: Annotated[int, Field(ge=0, lt=1 << 53)]


def read_info(root: Path) -> Info:
    info = configs.parse(Info, read_json(root / INFO), root / INFO)
    if info.codebase_version not in VERSIONS:
        raise unknown_name("reader for LeRobot format", info.codebase_version, VERSIONS)
    return info


def read_record(root: Path) -> dict[str, Any]:
    return read_versioned(root / RECORD, RECORD_FORMAT, RECORD_VERSION)


def find_files(folder: Path, template: str) -> list[Path]:
    """The files that fit a path template or glob, in numbered order, without the hidden ones that macOS adds."""
    with reading(f"The path template {template!r} in {folder / INFO}"):
        found = [path for path in folder.glob(re.sub(r"(\{.*?\})+", "*", template)) if not path.name.startswith(".")]
    return sorted(found, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))])


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    """A metadata table's rows without their statistics, each with where it is."""
    if fault := file_fault(path):
        raise AxisError(f"{path} {fault}.")
    with reading(name := str(path)):
        if path.suffix == ".parquet":
            names = [name for name in pq.read_schema(path).names if not name.startswith("stats/") and name != "tasks"]
            yield from ((name, row) for row in parquet.read_table(path, names).to_pylist())
            return
        if path.stat().st_size > MAX_LINES_BYTES:
            raise AxisError(f"{path} is over the limit of {MAX_LINES_BYTES >> 30} GiB for a JSON Lines file.")
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    with reading(place := f"Line {number} of {name}"):
                        yield place, json.loads(line)


def read_tasks(root: Path, info: Info) -> dict[int, str]:
    tasks: dict[int, str] = {}
    for place, row in _rows(root / "meta" / ("tasks.parquet" if info.shared_files else "tasks.jsonl")):
        if info.shared_files and "__index_level_0__" in row:  # pandas' name for an index that has none
            row["task"] = row["__index_level_0__"]
        task = configs.parse(_Task, row, place)
        if tasks.setdefault(task.task_index, task.task or "") != (task.task or ""):
            raise AxisError(f"{place} gives task_index {task.task_index} to a second instruction.")
    return tasks


def read_episodes(root: Path, info: Info) -> dict[int, Entry]:
    """The episode table, with an empty entry for each episode that it has lost. Before v3.0 all are empty."""
    files = find_files(root, "meta/episodes/*/*.parquet") if info.shared_files else [root / "meta/episodes.jsonl"]
    entries: dict[int, Entry] = {
        configs.parse(_Listed, row, place).episode_index: row if info.shared_files else {}
        for file in files
        for place, row in _rows(file)
    }
    if len(entries) >= info.total_episodes:
        return entries
    others: Iterable[int] = range(info.total_episodes)  # the table itself is cut, or the total is stale
    if not info.shared_files:
        others = (int(n) for file in find_files(root, info.data_path) for n in re.findall(r"\d+$", file.stem))
    return {episode: {} for episode in others} | entries
