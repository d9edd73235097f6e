"""Finds a stored model, once: a name may cost a request to the Hub or to a bucket."""

import os
from dataclasses import dataclass
from typing import Any

from etils import epath

from axis_jax.storage import fetch, is_remote, locate, reading
from axis_jax.training import bundles, checkpoints, run


@dataclass(frozen=True)
class Stored:
    """It prints as the user's `name`, and serves as a path that needs no further look-up.

    Attributes:
        path: A local file or folder, or a run in a bucket. For one of a run's `checkpoints/N`, it is the run.
        record: A run's or a bundle's. Anything else has an empty one.
        step: The N of `checkpoints/N`.
    """

    name: str
    path: epath.Path
    record: dict[str, Any]
    step: int | None = None

    def __str__(self) -> str:
        return self.name

    def __fspath__(self) -> str:
        return os.fspath(self.path if self.step is None else self.path / checkpoints.FOLDER / str(self.step))

    @property
    def is_run(self) -> bool:
        return self.record.get("format") == run.FORMAT


def find(source: str | os.PathLike[str]) -> Stored:
    """What a path, a `gs://` address or a Hugging Face name holds."""
    if isinstance(source, Stored):
        return source
    name = os.fspath(source)
    with reading(name):
        # A run in a bucket is read in place, since most of it is not needed.
        if is_remote(name) and (found := _run_at(name, locate(name))):
            return found
        path = epath.Path(fetch(name, "model"))
        if found := _run_at(name, locate(path)):
            return found
        return Stored(name, path, bundles.read_record(path) if (path / bundles.RECORD).exists() else {})


def _run_at(name: str, path: epath.Path) -> Stored | None:
    if (path / run.RECORD).exists():
        return Stored(name, path, run.read_record(path))
    if path.name.isdecimal() and path.parent.name == checkpoints.FOLDER and (path.parents[1] / run.RECORD).exists():
        return Stored(name, path.parents[1], run.read_record(path.parents[1]), int(path.name))
    return None
