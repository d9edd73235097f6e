"""Which frames of which video file belong to each episode of a LeRobot dataset.

Row k of an episode is frame k of its stretch of video. A stretch is accepted only if its length agrees with the rows.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from axis_jax.data.formats.parquet import Rows
from axis_jax.data.video import VideoInfo

Probe = Callable[[Path], VideoInfo | str]


class Stretch(NamedTuple):
    path: Path
    start: int
    stop: int


def declared_stretch(entry: Mapping[str, Any], camera: str, fps: float, path_of: Callable[..., Path]) -> Stretch | None:
    """What a v3.0 episode table says, if it says anything. Each camera has its own file index."""
    fields = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
    values: list[Any] = [entry.get(f"videos/{camera}/{field}") for field in fields]
    if any(value is None or value != value for value in values):
        return None
    chunk, file, start, stop = values
    return Stretch(path_of(int(chunk), int(file)), round(start * fps), round(stop * fps))


def stale_stretches(stretches: Mapping[int, Stretch], probe: Probe) -> dict[int, str]:
    """The episodes of every file that the table fails to describe: they overlap, overrun it or leave its end over."""
    by_file: dict[Path, list[int]] = {}
    for episode in sorted(stretches, key=lambda episode: stretches[episode][1:]):
        by_file.setdefault(stretches[episode].path, []).append(episode)
    stale, last_file = dict[int, str](), max(by_file, default=None)
    for path, episodes in by_file.items():
        spans = [stretches[episode] for episode in episodes]
        info, end = probe(path), spans[-1].stop
        if spans[0].start < 0 or any(a.stop > b.start for a, b in itertools.pairwise(spans)):
            stale |= dict.fromkeys(episodes, "is claimed by episodes that overlap in the episode table")
        elif not isinstance(info, str) and (end > info.frames or (end + 1 < info.frames and path != last_file)):
            stale |= dict.fromkeys(episodes, f"has {info.frames} frames, but the episode table says {end}")
    return stale


def stretches_by_counting(lengths: Mapping[int, int], files: Sequence[Path], probe: Probe) -> dict[int, Stretch] | None:
    """Episodes laid end to end over the files, as LeRobot writes them, provided that each file comes out exactly."""
    stretches, episodes = {}, iter(sorted(lengths))
    for path in files:
        info, position = probe(path), 0
        if isinstance(info, str):
            return None
        while position < info.frames and (episode := next(episodes, None)) is not None:
            stretches[episode] = Stretch(path, position, position + lengths[episode])
            position += lengths[episode]
        if position != info.frames:
            return None
    return stretches if len(stretches) == len(lengths) else None


def length_fault(stretch: Stretch, rows: Rows) -> str | None:
    """Encoders sometimes add a last frame. It can be ignored only if the rows say which frames they are."""
    frames, count = stretch.stop - stretch.start, len(rows.positions)
    if frames == count or (frames == count + 1 and rows.numbered):
        return None
    return f"has {frames} frames for the episode's {count} rows"
