"""Where a camera's frames are stored, whatever the format."""

import abc
import functools
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from axis_jax.storage import reading

_HASHED_WHOLE = 32 << 20


class Clip(abc.ABC):
    """One camera's frames in one file, which may hold several episodes."""

    def __init__(self, path: Path, part: str = "") -> None:
        self.path, self.part = path, part

    @abc.abstractmethod
    def decode(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Frames `start` up to `stop`, each uint8 RGB `[height, width, 3]`."""

    def pictures(self, start: int, stop: int) -> Iterator[Image.Image]:
        """The same frames, ready to resize. A format that can spare the copy from an array does."""
        return map(Image.fromarray, self.decode(start, stop))

    def stored(self, start: int, stop: int) -> Iterator[bytes]:
        """The same frames as the file holds them, which no decoder's version can change."""
        return (frame.tobytes() for frame in self.decode(start, stop))

    def decode_depth(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The same frames as depth codes, uint16 `[height, width]`. Only video holds them."""
        raise NotImplementedError

    def group(self, frame: int) -> range:
        """The frames around `frame` that are much cheaper to decode together than one at a time."""
        return range(frame, frame + 1)

    @functools.cached_property
    def key(self) -> str:
        """Changes whenever the frames do."""
        status = self.path.stat()
        return hashlib.sha256(
            f"{_digest(self.path, status.st_size, status.st_mtime_ns)} {self.part}".encode()
        ).hexdigest()


@functools.cache
def _digest(path: Path, size: int, modified: int) -> str:
    """Of all of a small file. Reading a large one would stall the loader, so its samples and its time stand in."""
    with path.open("rb") as file:
        if size <= _HASHED_WHOLE:
            return hashlib.file_digest(file, "sha256").hexdigest()
        pieces = (os.pread(file.fileno(), 8192, int(offset)) for offset in np.linspace(0, size - 8192, 16))
        return f"{size} {modified} {hashlib.sha256(b''.join(pieces)).hexdigest()}"


class ImageClip(Clip):
    """Frames that are each a PNG or a JPEG."""

    @abc.abstractmethod
    def stored(self, start: int, stop: int) -> Iterator[bytes]: ...

    def pictures(self, start: int, stop: int) -> Iterator[Image.Image]:
        for frame, encoded in enumerate(self.stored(start, stop), start):
            with reading(f"Image {frame} of '{self.part}' in {self.path}"):
                picture = Image.open(io.BytesIO(encoded)).convert("RGB")
            yield picture

    def decode(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return map(np.asarray, self.pictures(start, stop))
