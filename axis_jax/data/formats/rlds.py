"""RLDS, as TensorFlow Datasets stores it in TFRecord shards, read without TensorFlow. A record is an episode."""

import functools
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from axis_jax.data.clips import Clip, ImageClip
from axis_jax.data.episodes import Dataset, Episode, Selection, file_fault, refuse_faults
from axis_jax.data.formats.rlds_meta import Tensor, read_shards, read_step
from axis_jax.errors import AxisError
from axis_jax.storage import reading

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_BOOKKEEPING = ("is_first", "is_last", "is_terminal", "discount")


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class Record(NamedTuple):
    path: Path
    offset: int
    size: int

    def read(self) -> tuple[bytes, Mapping[str, Any]]:
        """Its bytes, and the features in them."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            payload, checksum = file.read(self.size), file.read(_CHECKSUM_BYTES)
        if int.from_bytes(checksum, "little") != _checksum(payload):
            raise AxisError(f"{self.path.name} is damaged: the record at byte {self.offset} fails its checksum")
        return payload, tf_example_pb2.Example.FromString(payload).features.feature


def find_records(path: Path) -> list[Record]:
    """A shard's records, up to the first one that is cut or has a damaged header."""
    records, offset, end = [], 0, path.stat().st_size
    with path.open("rb") as file:
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            size, checksum = _HEADER.unpack(header)
            start = offset + _HEADER.size
            offset = start + size + _CHECKSUM_BYTES
            if checksum != _checksum(header[:8]) or offset > end:
                break
            records.append(Record(path, start, size))
            file.seek(offset)
    return records


def _values(feature: Any) -> Sequence[Any]:
    return getattr(feature, feature.WhichOneof("kind") or "bytes_list").value


def _unpacked(steps: Iterable[bytes], tensor: Tensor) -> list[float]:
    try:
        content = b"".join(map(zlib.decompress, steps) if tensor.encoding == "zlib" else steps)
    except zlib.error as error:
        raise ValueError(error) from None
    return np.frombuffer(content, tensor.dtype).tolist()


class RecordClip(ImageClip):
    def __init__(self, record: Record, camera: str) -> None:
        super().__init__(record.path, f"{record.offset} {camera}")
        self._record, self._camera = record, camera

    @functools.cached_property
    def _spans(self) -> np.ndarray:
        """Each image's size and offset in the shard, so that reading one does not read its whole episode."""
        (payload, features), spans, end = self._record.read(), [], 0
        for image in _values(features[f"steps/{self._camera}"]):
            start = payload.index(image, end)
            end = start + len(image)
            spans.append((len(image), self._record.offset + start))
        return np.array(spans)

    def stored(self, start: int, stop: int) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            for size, offset in self._spans[start:stop].tolist():
                yield os.pread(file.fileno(), size, offset)


class RldsDataset(Dataset):
    """The `train` split, or the only one. Episodes are numbered in the order of the shards."""

    format = "RLDS"

    def __init__(self, path: Path, selection: Selection) -> None:
        self.path = path
        self._tensors, cameras, self._instruction = read_step(path)
        self.columns = {name: tensor.width for name, tensor in self._tensors.items() if name not in _BOOKKEEPING}
        if not self.columns:
            raise AxisError(f"{path / 'features.json'} describes no numeric feature in its steps.")
        self._clip = functools.cache(RecordClip)

        self._records, faults = self._find_episodes()
        chosen = selection.of([*self._records, *faults])
        self.lengths = {}
        for episode in chosen:
            if episode not in faults:
                try:
                    self.lengths[episode] = self._count_steps(self._records[episode], cameras)
                except AxisError as error:
                    faults[episode] = str(error)
        refuse_faults(path, chosen, faults)
        self.cameras = {name: next(self.locate(chosen[0], name)[0].decode(0, 1)).shape[:2] for name in cameras}

    def _find_episodes(self) -> tuple[dict[int, Record], dict[int, str]]:
        records, faults = dict[int, Record](), dict[int, str]()
        for file, count in read_shards(self.path).items():
            first = len(records) + len(faults)
            found = [] if (fault := file_fault(file)) else find_records(file)
            if len(found) > count:
                raise AxisError(f"{file} has {len(found):,} episodes, and dataset_info.json says {count:,}.")
            records |= dict(enumerate(found, first))
            faults |= dict.fromkeys(range(first + len(found), first + count), f"{file.name} {fault or 'is cut short'}")
        return records, faults

    def _count_steps(self, record: Record, cameras: Sequence[str]) -> int:
        features = record.read()[1]
        counts = {camera: float(len(_values(features[f"steps/{camera}"]))) for camera in cameras}
        for name, tensor in self._tensors.items():
            counts[name] = len(_values(features[f"steps/{name}"])) / (tensor.width if tensor.encoding == "none" else 1)
        if self._instruction and (count := len(_values(features[f"steps/{self._instruction}"]))):
            counts[self._instruction] = count
        examples = {count: name for name, count in counts.items()}
        if len(examples) > 1 or not min(examples) or min(examples) % 1:
            listing = " and ".join(f"{count:g} steps of '{name}'" for count, name in examples.items())
            raise AxisError(f"{record.path.name} has {listing}, by the shapes in features.json")
        return int(min(examples))

    def read(self, episode: int, columns: Sequence[str]) -> Episode:
        features, length = self._records[episode].read()[1], self.lengths[episode]
        values = {}
        for name in columns:
            tensor, stored = self._tensors[name], _values(features[f"steps/{name}"])
            with reading(f"'{name}' in {self.file_of(episode)}"):
                if tensor.encoding != "none":
                    stored = _unpacked(stored, tensor)
                values[name] = np.array(stored, np.float32).reshape(length, -1)
        texts = _values(features[f"steps/{self._instruction}"]) if self._instruction else ()
        return Episode(episode, values, [text.decode(errors="replace") for text in texts] or [""] * length)

    def locate(self, episode: int, camera: str) -> tuple[Clip, Sequence[int]]:
        return self._clip(self._records[episode], camera), range(self.lengths[episode])

    def file_of(self, episode: int) -> Path:
        return self._records[episode].path
