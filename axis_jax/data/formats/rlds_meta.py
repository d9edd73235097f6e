"""What TensorFlow Datasets' two JSON files say about an RLDS dataset."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasPath, Field

from axis_jax import configs
from axis_jax.errors import AxisError, unknown_name
from axis_jax.storage import read_json

MAX_EPISODES = 10_000_000


@dataclass(frozen=True)
class _Shape:
    dimensions: tuple[Annotated[int, Field(ge=-1, lt=1 << 31)], ...] = ()


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: _Shape = _Shape()
    encoding: Literal["none", "bytes", "zlib"] = "none"

    @property
    def width(self) -> int:
        """0 if it varies."""
        return math.prod(max(length, 0) for length in self.shape.dimensions)


@dataclass(frozen=True)
class _Node:
    children: Annotated[dict[str, _Node], Field(validation_alias=AliasPath("featuresDict", "features"))] = field(
        default_factory=dict
    )
    tensor: Tensor | None = None
    image: Tensor | None = None
    text: dict[str, Any] | None = None

    def leaves(self, name: str = "") -> Iterator[tuple[str, _Node]]:
        if not self.children:
            yield name, self
        for key in sorted(self.children):
            yield from self.children[key].leaves(f"{name}/{key}" if name else key)


@dataclass(frozen=True)
class _Features:
    step: Annotated[
        _Node, Field(validation_alias=AliasPath("featuresDict", "features", "steps", "sequence", "feature"))
    ]


@dataclass(frozen=True)
class _Split:
    name: str
    shardLengths: tuple[Annotated[int, Field(ge=0)], ...]


@dataclass(frozen=True)
class _Info:
    splits: tuple[_Split, ...]
    name: str = "dataset"
    fileFormat: str = "tfrecord"


def read_step(folder: Path) -> tuple[dict[str, Tensor], list[str], str | None]:
    """A step's numeric tensors of fixed size, its cameras and its instruction, each named by its path."""
    file = folder / "features.json"
    leaves = dict(configs.parse(_Features, read_json(file), file).step.leaves())
    tensors = {name: leaf.tensor for name, leaf in leaves.items() if leaf.tensor}
    texts = [
        n for n, leaf in leaves.items() if leaf.text is not None or (n in tensors and tensors[n].dtype == "string")
    ]
    return (
        {name: tensor for name, tensor in tensors.items() if name not in texts and tensor.width},
        [name for name, leaf in leaves.items() if leaf.image and leaf.image.dtype == "uint8"],
        min((name for name in texts if "instruction" in name), key=len, default=None),
    )


def read_shards(folder: Path) -> dict[Path, int]:
    """The files of the `train` split, or of the only one, and how many episodes each should have."""
    file = folder / "dataset_info.json"
    info = configs.parse(_Info, read_json(file), file)
    if info.fileFormat != "tfrecord":
        raise unknown_name("reader for RLDS files of type", info.fileFormat, ["tfrecord"])
    splits = {split.name: split.shardLengths for split in info.splits}
    split = next(iter(splits)) if len(splits) == 1 else "train"
    if split not in splits:
        raise AxisError(f"{file} has no train split, only: {', '.join(splits) or '(none)'}.")
    if sum(counts := splits[split]) > MAX_EPISODES:
        raise AxisError(f"{file} is over the limit of {MAX_EPISODES:,} episodes.")
    # A shard's prefix need not be the dataset's name.
    found = {path.name.rpartition(f"-{split}.tfrecord-")[2]: path for path in folder.glob("[!.]*.tfrecord-*")}
    numbers = (f"{shard:05d}-of-{len(counts):05d}" for shard in range(len(counts)))
    files = (found.get(number, folder / f"{info.name}-{split}.tfrecord-{number}") for number in numbers)
    return dict(zip(files, counts, strict=True))
