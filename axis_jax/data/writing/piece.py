"""A piece of a dataset: some episodes, in a folder, before they are given their numbers."""

import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs
from axis_jax.data.depth import DepthCoding
from axis_jax.data.formats.lerobot_meta import BOOKKEEPING
from axis_jax.data.writing import stats
from axis_jax.data.writing.videos import Codec, VideoWriter
from axis_jax.errors import AxisError, some
from axis_jax.storage import write_json

SUMMARY, EPISODES, ROWS = "summary.json", "episodes.jsonl", "rows.f32"
"""The features and pixel counts; a line for each episode; and each episode's columns in turn, in name order."""


@dataclass(frozen=True)
class NewEpisode:
    """An episode to write. All of a dataset's episodes have the same columns, cameras and sizes.

    Attributes:
        columns: Finite numbers, each `[frame, width]` or `[frame]`. They are stored as float32.
        prompts: The instruction, or one for each frame.
        cameras: uint8 RGB `[height, width, 3]` for each frame, as an array or a stream. Streams advance together.
        depth: Float metres `[height, width]` for each frame, likewise, under names of their own.
        names: The names of a column's dimensions.
        extra: Small JSON values, which `Dataset.extra` returns. Snapshots read `task` and `split`.
        depth_coding: For a depth camera whose range is not the default, 1 cm to 10 m.
    """

    columns: Mapping[str, np.ndarray]
    prompts: str | Sequence[str]
    cameras: Mapping[str, Iterable[np.ndarray]]
    depth: Mapping[str, Iterable[np.ndarray]] = field(default_factory=dict)
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    extra: Mapping[str, Any] = field(default_factory=dict)
    depth_coding: Mapping[str, DepthCoding] = field(default_factory=dict)


def refuse_other_features(first: Mapping[str, Any], other: Mapping[str, Any]) -> None:
    if changed := configs.differences(first, other):
        listing = some(f"{name}: {how}" for name, how in changed.items())
        raise AxisError(f"A dataset's episodes must have the same columns and cameras, but these differ: {listing}.")


def _checked(episode: NewEpisode) -> tuple[dict[str, np.ndarray], Sequence[str]]:
    """The columns as float32 `[frame, width]` in name order, and a prompt for each frame."""
    names = [*episode.columns, *episode.cameras, *episode.depth, *BOOKKEEPING]
    for name in names:
        if names.count(name) > 1 or not re.fullmatch(r"[^./\\{}*?\[][^/\\{}*?\[]*", name):
            raise AxisError(f"'{name}' cannot name a column or camera: it is taken, or unfit to name a folder.")
    lengths = {len(values) for values in episode.columns.values()}
    lengths |= set() if isinstance(episode.prompts, str) else {len(episode.prompts)}
    if not episode.columns or len(lengths) > 1 or 0 in lengths:
        raise AxisError(f"An episode needs columns and prompts of one length above 0, not {sorted(lengths)}.")
    length, columns = lengths.pop(), {}
    for name in sorted(episode.columns):
        values = columns[name] = np.asarray(episode.columns[name], np.float32).reshape(length, -1)
        if not values.size or not np.isfinite(values).all():
            raise AxisError(f"'{name}' has NaN, infinite or missing values.")
        if name in episode.names and len(episode.names[name]) != values.shape[1]:
            raise AxisError(f"'{name}' has {values.shape[1]} dimensions and {len(episode.names[name])} names.")
    return columns, [episode.prompts] * length if isinstance(episode.prompts, str) else episode.prompts


def _film(streams: Mapping[str, Iterable[np.ndarray]], videos: Mapping[str, VideoWriter], length: int) -> None:
    frames = {name: iter(stream) for name, stream in streams.items()}
    for count in range(length + 1):
        for name, stream in frames.items():
            image = next(stream, None)
            if (image is None) != (count == length):
                raise AxisError(f"'{name}' has {count if image is None else 'too many'} frames for {length} rows.")
            if image is not None:
                videos[name].add(image)


def write_piece(folder: Path, episodes: Iterable[NewEpisode], fps: float, codec: Codec) -> None:
    """Fills an empty folder. Only one frame of each camera is in memory at a time."""
    videos: dict[str, VideoWriter] = {}
    pixels: dict[str, np.ndarray] = {}
    first: dict[str, Any] = {}
    with contextlib.ExitStack() as stack:
        rows, lines = (
            stack.enter_context((folder / ROWS).open("wb")),
            stack.enter_context((folder / EPISODES).open("w")),
        )
        for episode in episodes:
            columns, prompts = _checked(episode)
            streams = {**episode.cameras, **episode.depth}
            for name in streams.keys() - videos.keys():
                coding = episode.depth_coding.get(name, DepthCoding()) if name in episode.depth else None
                videos[name] = VideoWriter(folder / f"{name}.mp4", name, fps, codec, coding)
                stack.callback(videos[name].close)
            _film(streams, videos, len(prompts))

            features, found = {name: videos[name].feature() for name in streams}, {}
            for name in streams:
                counts = videos[name].take_counts()
                pixels[name] = pixels.get(name, 0) + counts
                found[name] = stats.of_pixels(counts, len(prompts), features[name])
            for name, values in columns.items():
                names = list(episode.names[name]) if name in episode.names else None
                features[name] = {"dtype": "float32", "shape": [values.shape[1]], "names": names}
                found[name] = stats.of_column(values)
                rows.write(values.tobytes())
            first = first or features
            refuse_other_features(first, features)
            tasks = {text: index for index, text in enumerate(dict.fromkeys(prompts))}
            entry = {"tasks": list(tasks), "task_of_frame": [tasks[text] for text in prompts], "stats": found}
            extra = json.dumps(dict(episode.extra), default=lambda value: value.tolist())
            lines.write(json.dumps(entry | {"extra": extra}) + "\n")
        for video in videos.values():
            video.flush()
    write_json(folder / SUMMARY, {"features": first, "pixels": {name: v.tolist() for name, v in pixels.items()}})
