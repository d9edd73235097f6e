"""A snapshot's file. Its name comes from its content, which is everything but where the datasets are."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from axis_jax import configs
from axis_jax.data.digests import digest
from axis_jax.data.tasks import HeldOut
from axis_jax.errors import AxisError
from axis_jax.storage import MAX_JSON_BYTES, check_version, read_json, sync, write_whole

FORMAT, VERSION = "axis-snapshot", 1


@configs.strict
@dataclass(frozen=True)
class Member:
    """A dataset's part in a snapshot.

    Attributes:
        path: Relative to the snapshot's folder, unless it is `remote`: a Hugging Face name or a `gs://` address.
        episodes: Each one's digest, by the number that it had.
    """

    path: str
    remote: bool
    episodes: Annotated[dict[NonNegativeInt, str], Field(min_length=1)]

    def source(self, folder: Path) -> str:
        return self.path if self.remote else os.path.normpath(folder / self.path)


@configs.strict
@dataclass(frozen=True)
class Layout:
    """What all of a snapshot's episodes have. Cameras and columns that a dataset gains later are not seen."""

    cameras: dict[str, tuple[int, int]]
    columns: dict[str, int]
    fps: float | None
    robot_type: str | None
    robot: dict[str, Any] | None


@configs.strict
@dataclass(frozen=True)
class Manifest:
    """`name` is a share such as `25`, or `control`, or `held_out`. `tasks` counts each task's episodes."""

    name: str
    seed: int
    tasks: dict[str, int]
    held_out: HeldOut
    layout: Layout
    datasets: Annotated[tuple[Member, ...], Field(min_length=1)]


def _identity(content: dict[str, Any]) -> str:
    return digest([json.dumps(content | {"datasets": [d["episodes"] for d in content["datasets"]]}, sort_keys=True)])


def _parsed(record: object, path: Path) -> Manifest:
    content = dict(check_version(record, path, FORMAT, VERSION))
    _, _, identity = (content.pop(name, None) for name in ("format", "version", "id"))
    manifest = configs.parse(Manifest, content, path)
    if _identity(content) != identity:
        raise AxisError(f"{path} was edited or damaged: its content does not match its id. Only a 'path' may change.")
    return manifest


def read_manifest(path: Path) -> Manifest:
    return _parsed(read_json(path), path)


def manifests_in(folder: Path) -> dict[Path, Manifest]:
    """Every snapshot in a folder, under whatever name."""
    records = ((path, read_json(path)) for path in sorted(folder.glob("[!.]*.json")))
    return {path: _parsed(r, path) for path, r in records if isinstance(r, dict) and r.get("format") == FORMAT}


def write_manifest(folder: Path, manifest: Manifest) -> Path:
    """A snapshot that is already there keeps its content, and is only pointed to where its datasets are now."""
    identity = _identity(configs.dump(manifest))
    path = folder / f"{manifest.name}-{identity[:12]}.json"
    if path.exists():
        before = read_manifest(path)
        pairs = zip(before.datasets, manifest.datasets, strict=True)
        members = (old if old.remote else new for old, new in pairs)
        if (manifest := replace(before, datasets=tuple(members))) == before:
            return path
    record = {"format": FORMAT, "version": VERSION, "id": identity, **configs.dump(manifest)}
    if len(content := json.dumps(record, indent=1).encode()) > MAX_JSON_BYTES:
        raise AxisError(
            f"The snapshot would be over the limit of {MAX_JSON_BYTES >> 20} MiB, a million episodes or so."
        )
    write_whole(path, content)
    sync([path])
    return path
