"""`axis data convert`: any dataset that can be read, written as LeRobot v3.0."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from axis_jax.data.digests import digest, rows_digest
from axis_jax.data.episodes import Dataset, refuse_faults
from axis_jax.data.formats.lerobot_meta import BOOKKEEPING
from axis_jax.data.jobs import Shard
from axis_jax.data.ranges import format_ranges
from axis_jax.data.robot import RobotSpec, choose_robot
from axis_jax.data.sources import DataSource
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode
from axis_jax.errors import AxisError

log = logging.getLogger(__name__)

PIECE_FRAMES = 2000
_USUAL = {"state": "observation.state", "actions": "action"}


def _lerobot_names(dataset: Dataset) -> dict[str, str]:
    """LeRobot forbids slashes, and its policies look for `observation.images.*`, `observation.state` and `action`."""
    names = {name: name.replace("/", ".") for name in (*dataset.columns, *dataset.cameras)}
    if dataset.file_of(next(iter(dataset.lengths))).suffix != ".parquet":  # LeRobot's own names stay
        names |= {old: new for old, new in _USUAL.items() if old in names and new not in names.values()}
        for camera in dataset.cameras:
            names[camera] = "observation.images." + re.sub(r"^(observation\.)?(images?\.)?", "", names[camera])
    names |= {old: f"source.{new}" for old, new in names.items() if new in BOOKKEEPING}
    for new in names.values():
        if len(rivals := [old for old in names if names[old] == new]) > 1:
            raise AxisError(f"{' and '.join(rivals)} would both be named {new}. Rename one with --transform.")
    return names


def _renamed(robot: RobotSpec, names: Mapping[str, str]) -> RobotSpec:
    cameras = {slot: names[camera] for slot, camera in robot.cameras.items()}
    state, action = (tuple(names[column] for column in part) for part in (robot.state, robot.action))
    return replace(robot, cameras=cameras, state=state, action=action)


def _survey(dataset: Dataset) -> str:
    """Checks every row before anything is written, and returns what tells this source from another."""
    faults, parts, files = {}, [], dict[Path, None]()
    for index in dataset.lengths:
        episode = dataset.episode(index)
        for name, values in episode.columns.items():
            if values.shape[1] != dataset.columns[name] or not np.isfinite(values).all():
                faults[index] = f"'{name}' has NaN, infinite or missing values (--transform can drop a column)"
        parts.append(rows_digest(dataset, episode))
        files |= {dataset.locate(index, camera)[0].path: None for camera in dataset.cameras}
    refuse_faults(dataset.path, list(dataset.lengths), faults)
    return digest([*parts, *(str(file.stat().st_size) for file in files)])


def _in_pieces(lengths: Mapping[int, int]) -> list[list[int]]:
    pieces, frames = list[list[int]](), PIECE_FRAMES
    for episode, length in lengths.items():
        if frames + length > PIECE_FRAMES:
            pieces.append([])
            frames = 0
        pieces[-1].append(episode)
        frames += length
    return pieces


@dataclass(frozen=True)
class _Copier:
    dataset: Dataset
    pieces: Sequence[Sequence[int]]
    names: Mapping[str, str]
    prompt: str | None

    def _frames(self, episode: int, camera: str) -> Iterator[np.ndarray]:
        dataset = self.dataset
        for image in (dataset.depths if camera in dataset.depth else dataset.frames)(episode, camera):
            if image.shape[:2] != dataset.cameras[camera]:
                raise AxisError(
                    f"'{camera}' is {image.shape[:2]} in episode {episode}, and {dataset.cameras[camera]} in the "
                    "first. Resize it with --transform or leave it out with --exclude, and choose another --out."
                )
            yield image

    def __call__(self, piece: int) -> Iterator[NewEpisode]:
        dataset, names = self.dataset, self.names
        for index in self.pieces[piece]:
            episode = dataset.episode(index)
            yield NewEpisode(
                {names[name]: values for name, values in episode.columns.items()},
                episode.prompts if self.prompt is None else self.prompt,
                {names[name]: self._frames(index, name) for name in dataset.cameras if name not in dataset.depth},
                {names[name]: self._frames(index, name) for name in dataset.depth},
                {names[name]: dimensions for name, dimensions in dataset.names.items()},
                dataset.extra(index) | {"source_episode": index},
                {names[name]: coding for name, coding in dataset.depth.items()},
            )


def convert(source: DataSource, out: str, fps: float | None = None, processes: int = 1, shard: Shard = (0, 1)) -> bool:
    """Returns whether the dataset is whole. `fps` is for a source that stores none."""
    return write_copy(source.open(), source, out, fps, processes, shard)


def write_copy(dataset: Dataset, source: DataSource, out: str, fps: float | None, processes: int, shard: Shard) -> bool:
    """As `convert`, of the source's dataset or of a view of it."""
    if Path(out).expanduser().resolve().is_relative_to(dataset.path.resolve()):
        raise AxisError(f"--out {out} is inside the source, which is never written to.")
    if (fps := dataset.fps if fps is None else fps) is None:
        raise AxisError(f"{source.path} does not store its frame rate. Give it with --fps.")
    if dataset.fps not in (None, fps):
        raise AxisError(f"{source.path} is at {dataset.fps:g} fps, and converting does not resample. Leave out --fps.")
    names, pieces = _lerobot_names(dataset), _in_pieces(dataset.lengths)
    robot = _renamed(choose_robot(dataset, source.robot), names) if source.robot or dataset.robot else None
    job = {
        "command": "convert",
        "episodes": format_ranges(dataset.lengths),
        "source": _survey(dataset),
        "cameras": dataset.cameras,
        "prompt": source.prompt,
        "transform": getattr(dataset, "digest", None),
    }
    log.info(f"Data: {source.path} ({dataset.format}), {len(dataset.lengths):,} episodes, {len(dataset):,} frames.")
    for note in (*dataset.notes, *(f"'{old}' becomes '{new}'." for old, new in names.items() if old != new)):
        log.info(note)
    copier = _Copier(dataset, pieces, names, source.prompt)
    whole = write_dataset(
        out, job, len(pieces), copier, fps, dataset.robot_type, robot=robot, processes=processes, shard=shard
    )
    if whole:
        log.info(f"The dataset is in {out}.")
    return whole
