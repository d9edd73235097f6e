"""The unified trajectory format: one attempt at a task, by a person or a script, in one safetensors file."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field

from axis_jax import configs, storage
from axis_jax.data import store
from axis_jax.errors import AxisError

FORMAT, VERSION = "axis-attempt", 1
SUFFIX = ".attempt"
MAX_BYTES = 256 << 20
_WORLD = "world/"


@configs.strict
@dataclass(frozen=True)
class Header:
    """
    Attributes:
        id: Unique among its task's attempts, and the name of its file.
        task: The whole task file, so that an attempt can be replayed and checked with nothing else.
        source: `scripted` by an expert, `synthetic` for one altered to look like a person's, or by an `operator`.
        success: As the recorder saw it. Nothing that makes training data trusts it.
        markers: The time in seconds at which each part of the goal came true for good.
        history: What has been done to it since it was recorded.
    """

    id: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]
    task: dict[str, Any]
    robot: str
    environment: str
    simulator: str
    source: Literal["scripted", "synthetic", "operator"]
    success: bool
    failure: str | None = None
    contributor: str | None = None
    recorded: str | None = None
    markers: dict[str, float] = field(default_factory=dict)
    history: tuple[str, ...] = ()


@dataclass(frozen=True)
class Attempt:
    """
    Attributes:
        series: Each has a row for each sample: the state at `time`, and the command in force from then on.
        world: What stays the same throughout.
    """

    header: Header
    series: dict[str, np.ndarray]
    world: dict[str, np.ndarray]

    @property
    def seconds(self) -> float:
        return float(self.series["time"][-1] - self.series["time"][0])


def attempt_path(folder: Path, task: str, identifier: str) -> Path:
    return folder / task / f"{identifier}{SUFFIX}"


def encode_attempt(attempt: Attempt) -> bytes:
    arrays = attempt.series | {_WORLD + name: values for name, values in attempt.world.items()}
    header = json.dumps({"format": FORMAT, "version": VERSION, **configs.dump(attempt.header)})
    contiguous = {name: np.array(values, order="C") for name, values in arrays.items()}
    return safetensors.numpy.save(contiguous, {"header": header})


def write_attempt(path: Path, attempt: Attempt) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_whole(path, encode_attempt(attempt))


def read_attempt(path: str | os.PathLike[str]) -> Attempt:
    """It checks the header. Whether the numbers make sense is for cleaning to say."""
    with storage.reading(path):
        if Path(path).stat().st_size > MAX_BYTES:
            raise AxisError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for an attempt.")
        try:
            with safetensors.safe_open(path, "np") as file:
                record, arrays = (
                    json.loads((file.metadata() or {})["header"]),
                    {name: file.get_tensor(name) for name in file.offset_keys()},
                )
        except safetensors.SafetensorError as error:
            raise AxisError(f"{path} is damaged, or is not an attempt: {error}") from None
    fields = storage.fields_of(storage.check_version(record, path, FORMAT, VERSION))
    world = {name.removeprefix(_WORLD): arrays.pop(name) for name in list(arrays) if name.startswith(_WORLD)}
    return Attempt(configs.parse(Header, fields, path), arrays, world)


def find_attempts(places: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Attempt files, those anywhere under folders, and those that a store has accepted, in a fixed order."""
    found: dict[Path, None] = {}
    for place in map(Path, places):
        if store.is_store(place):
            paths = store.accepted_files(place)
        else:
            paths = [place] if place.is_file() else sorted(place.rglob(f"*{SUFFIX}"))
        if not paths:
            raise AxisError(f"There are no attempts in {place}." if place.exists() else f"{place} does not exist.")
        found |= dict.fromkeys(path.resolve() for path in paths)
    return list(found)
