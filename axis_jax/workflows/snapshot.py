"""`axis data snapshot`: nested subsets by task, the held-out tasks, and a control with as many episodes."""

import collections
import itertools
import logging
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from axis_jax import configs
from axis_jax.data.digests import digest, episode_digests
from axis_jax.data.episodes import Dataset
from axis_jax.data.manifest import Layout, Manifest, Member, manifests_in, write_manifest
from axis_jax.data.robot import choose_robot
from axis_jax.data.sources import DataSource
from axis_jax.data.tasks import HeldOut, Label, hold_out, label_of, task_key
from axis_jax.errors import AxisError, some
from axis_jax.storage import is_remote

log = logging.getLogger(__name__)

CONTROL, HELD_OUT = "control", "held_out"


def parse_shares(text: str) -> list[int]:
    parts = [part.strip().removesuffix("%") for part in text.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]?|100", part) for part in parts):
        raise AxisError(f"--shares must be whole percentages from 1 to 100, as in 25,50,100, not '{text[:100]}'.")
    return [int(part) for part in parts]


class _Entry(NamedTuple):
    dataset: int
    episode: int
    label: Label


def _layout(sources: Sequence[DataSource], datasets: Sequence[Dataset]) -> Layout:
    """The cameras and columns that all have. They must be one robot's, as they will share statistics."""
    first, pairs = datasets[0], list(zip(sources, datasets, strict=True))
    cameras = {name: size for name, size in first.cameras.items() if all(name in d.cameras for d in datasets)}
    columns = {name: width for name, width in first.columns.items() if all(name in d.columns for d in datasets)}
    specs = [configs.dump(choose_robot(d, source.robot)) for source, d in pairs if source.robot or d.robot]
    facts: dict[str, list[Any]] = {
        "frame rates": [d.fps for d in datasets],
        "robot types": [d.robot_type for d in datasets],
        "robot specs": specs,
        "depth ranges": [{name: d.depth.get(name) for name in cameras} for d in datasets],
    }
    facts |= {f"widths of '{name}'": [d.columns[name] for d in datasets] for name in columns}
    named = some(source.path for source in sources)
    for what, values in facts.items():
        if any(value != values[0] for value in values):
            raise AxisError(
                f"{named} have different {what}: {some(values, ' and ')}. A snapshot holds one robot's data. "
                "Make one for each, and give training several --data."
            )
    if not cameras or not columns:
        raise AxisError(f"There is no {'column' if cameras else 'camera'} in all of {named}.")
    for dataset in datasets if specs else ():
        choose_robot(dataset, specs[0])
    if partial := {name for d in datasets for name in (*d.cameras, *d.columns)} - {*cameras, *columns}:
        log.info(f"Left out, as not every dataset has them: {some(sorted(partial))}.")
    return Layout(cameras, columns, first.fps, first.robot_type, specs[0] if specs else None)


class _Pool:
    """Datasets to draw episodes from."""

    def __init__(self, sources: Sequence[DataSource]) -> None:
        self.sources, self.datasets = sources, [source.open() for source in sources]
        self.entries, seen = list[_Entry](), set[tuple[str, int]]()
        for index, (source, dataset) in enumerate(zip(sources, self.datasets, strict=True)):
            if dataset.format == "snapshot" or source.transform or source.prompt:
                raise AxisError(f"{source.path}: a snapshot is made of datasets as they are stored.")
            if seen & (own := set(itertools.product([str(dataset.path.resolve())], dataset.lengths))):
                raise AxisError(f"{source.path} is given twice.")
            seen |= own
            self.entries += [_Entry(index, episode, label_of(dataset, episode)) for episode in dataset.lengths]
        self.layout = _layout(sources, self.datasets)
        self._digests: list[dict[int, str]] = [{} for _ in sources]

    def split(self, held_out: HeldOut) -> tuple[list[_Entry], list[_Entry]]:
        """The episodes to train on, and the held-out ones."""
        pairs = list(zip(self.entries, held_out.covers([entry.label for entry in self.entries]), strict=True))
        return [entry for entry, held in pairs if not held], [entry for entry, held in pairs if held]

    def members(self, entries: Sequence[_Entry], folder: Path) -> Iterable[Member]:
        for index, (source, dataset) in enumerate(zip(self.sources, self.datasets, strict=True)):
            if episodes := sorted(entry.episode for entry in entries if entry.dataset == index):
                remote = not Path(source.path).expanduser().exists()
                path = source.path if remote else os.path.relpath(dataset.path.resolve(), folder)
                known = self._digests[index]
                new = [episode for episode in episodes if episode not in known]
                known |= episode_digests(dataset, new, self.layout.columns, self.layout.cameras)
                yield Member(path, remote, {episode: known[episode] for episode in episodes})


def _count_tasks(entries: Sequence[_Entry]) -> dict[str, int]:
    spelling: dict[str, str] = {}
    counts = collections.Counter(spelling.setdefault(task_key(e.label.task), e.label.task) for e in entries)
    return dict(sorted(counts.items()))


def _nested(entries: Sequence[_Entry], shares: Iterable[int], seed: int) -> dict[str, list[_Entry]]:
    """Each share takes the first tasks of one random order, in which new tasks do not reorder the old ones."""
    keys = [task_key(entry.label.task) for entry in entries]
    order, subsets = sorted(set(keys), key=lambda key: digest([str(seed), key])), {}
    for share in sorted(shares):
        chosen = set(order[: math.ceil(len(order) * share / 100)])
        subsets[str(share)] = [entry for entry, key in zip(entries, keys, strict=True) if key in chosen]
    if len({len(subset) for subset in subsets.values()}) < len(subsets):
        log.info(f"With {len(order)} task(s) to train on, some of the shares hold the same episodes.")
    return subsets


def _sampled(entries: Sequence[_Entry], count: int, seed: int) -> list[_Entry]:
    if len(entries) < count:
        raise AxisError(f"--control has {len(entries):,} episodes that are not held out, and {count:,} are needed.")
    return sorted(entries, key=lambda entry: digest([f"{seed} {entry.dataset} {entry.episode}"]))[:count]


def _warn_of_seen(earlier: Mapping[Path, Manifest], held_out: HeldOut) -> None:
    keys = set(map(task_key, held_out.tasks))
    for path, manifest in earlier.items():
        if manifest.name != HELD_OUT and (seen := [task for task in manifest.tasks if task_key(task) in keys]):
            log.warning(f"{path.name} is from before {some(map(repr, seen))} was held out, and trains on it.")


def snapshot(
    sources: Sequence[DataSource],
    out: str | os.PathLike[str],
    shares: Sequence[int] = (25, 50, 100),
    held_out_tasks: Sequence[str] = (),
    control: Sequence[DataSource] = (),
    seed: int = 0,
) -> dict[str, Any]:
    """Writes the snapshots, and returns each one's path and size. What any snapshot in `out` holds out stays so."""
    folder = Path(out).expanduser().resolve()
    if is_remote(out) or folder.is_file():
        raise AxisError(f"--out {out} must be a local or mounted folder.")
    pool, other = _Pool(sources), _Pool(control) if control else None
    if any(folder.is_relative_to(d.path.resolve()) for d in pool.datasets + (other.datasets if other else [])):
        raise AxisError(f"--out {out} is inside a dataset, which is never written to.")
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"):
        earlier = manifests_in(folder)
        labels = [entry.label for entry in pool.entries + (other.entries if other else [])]
        held_out = hold_out(labels, [manifest.held_out for manifest in earlier.values()], held_out_tasks)
        train, held = pool.split(held_out)
        if not train:
            raise AxisError(f"Every episode is of a held-out task: {some(map(repr, held_out.tasks))}.")
        subsets = {name: (pool, entries) for name, entries in _nested(train, shares, seed).items()}
        if other:
            subsets[CONTROL] = other, _sampled(other.split(held_out)[0], len(subsets[str(max(shares))][1]), seed)
        if held:
            subsets[HELD_OUT] = pool, held
        _warn_of_seen(earlier, held_out)

        made = {}
        for name, (origin, entries) in subsets.items():
            tasks, members = _count_tasks(entries), tuple(origin.members(entries, folder))
            path = write_manifest(folder, Manifest(name, seed, tasks, held_out, origin.layout, members))
            frames = sum(origin.datasets[entry.dataset].lengths[entry.episode] for entry in entries)
            made[name] = {"path": str(path), "tasks": tasks, "episodes": len(entries), "frames": frames}
    return {"snapshots": made, "held_out_tasks": list(held_out.tasks)}
