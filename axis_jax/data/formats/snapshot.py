"""A snapshot as one dataset: the episodes that it pins, checked against their digests and numbered from 0."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from axis_jax.data.clips import Clip
from axis_jax.data.digests import episode_digests
from axis_jax.data.episodes import Dataset, Episode, Selection
from axis_jax.data.manifest import Layout, read_manifest
from axis_jax.data.ranges import format_ranges
from axis_jax.errors import AxisError

Opener = Callable[[str, Selection], Dataset]


def _digests(dataset: Dataset, layout: Layout) -> dict[int, str]:
    if lost := {*layout.cameras, *layout.columns} - {*dataset.cameras, *dataset.columns}:
        raise AxisError(f"it no longer has '{min(lost)}'.")
    return episode_digests(dataset, list(dataset.lengths), layout.columns, layout.cameras)


def _find(opener: Opener, source: str, pinned: Mapping[int, str], layout: Layout) -> tuple[Dataset, list[int]]:
    """The dataset and the pinned episodes' numbers in it, which adding or removing others may have changed."""
    try:
        dataset = opener(source, Selection(format_ranges(pinned)))
        found = _digests(dataset, layout)
        if found == pinned:
            return dataset, list(pinned)
        changed = format_ranges(episode for episode in pinned if found.get(episode) != pinned[episode])
        fault = AxisError(f"episode {changed} has changed or is missing.")
    except AxisError as error:
        fault = error
    try:
        dataset, numbers = opener(source, Selection()), dict[str, list[int]]()
        for episode, digest in _digests(dataset, layout).items():
            numbers.setdefault(digest, []).append(episode)
        return dataset, [numbers[digest].pop(0) for digest in pinned.values()]
    except AxisError, LookupError:
        raise fault from None


class SnapshotDataset(Dataset):
    format = "snapshot"

    def __init__(self, path: Path, selection: Selection, opener: Opener) -> None:
        self.path, manifest = path, read_manifest(path)
        layout = manifest.layout
        self.cameras, self.columns, self.fps = layout.cameras, layout.columns, layout.fps
        self.robot_type, self.robot = layout.robot_type, layout.robot
        chosen = set(selection.of(range(sum(len(member.episodes) for member in manifest.datasets))))
        self._origins: dict[int, tuple[Dataset, int]] = {}
        self.notes, first = list[str](), 0
        for member in manifest.datasets:
            own = {number: e for number, e in enumerate(sorted(member.episodes), first) if number in chosen}
            source, first = member.source(path.resolve().parent), first + len(member.episodes)
            if not own:
                continue
            try:
                dataset, episodes = _find(opener, source, {e: member.episodes[e] for e in own.values()}, layout)
            except AxisError as error:
                reason = str(error).partition("\nTo use the rest")[0]  # that advice is in the dataset's numbers
                raise AxisError(f"{source} is no longer what the snapshot {path} pins: {reason}") from None
            self._origins |= {number: (dataset, episode) for number, episode in zip(own, episodes, strict=True)}
            self.notes.append(f"Episode {format_ranges(own)} is from {source}.")
        self.lengths = {number: dataset.lengths[episode] for number, (dataset, episode) in self._origins.items()}
        self.names = {name: names for name, names in dataset.names.items() if name in self.columns}
        self.depth = {name: coding for name, coding in dataset.depth.items() if name in self.cameras}

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        dataset, own = self._origins[episode]
        found = dataset.read(own, columns)
        return Episode(episode, found.columns, found.prompts)

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        dataset, own = self._origins[episode]
        return dataset.locate(own, camera)

    def extra(self, episode: int) -> dict[str, Any]:
        dataset, own = self._origins[episode]
        return dataset.extra(own)

    def file_of(self, episode: int) -> Path:
        dataset, own = self._origins[episode]
        return dataset.file_of(own)
