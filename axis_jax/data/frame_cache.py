"""Frames at the model's size, kept on disk so that each is decoded once.

A sparse file, named by its clip's content, has a slot for each of some frames: a checksum, a shape, and the pixels
without their black border. A frame that was never written, or was torn by a crash, fails its checksum and is decoded
again. Jobs can share the folder without locks.
"""

import contextlib
import logging
import math
import os
import shutil
import struct
import threading
import time
from pathlib import Path

import google_crc32c
import numpy as np

from axis_jax.data.episodes import Clip
from axis_jax.data.images import pad_square, scale_to
from axis_jax.errors import AxisError
from axis_jax.storage import cache_folder

log = logging.getLogger(__name__)

DEFAULT_BYTES, DEFAULT_SHARE, LARGEST_SHARE = 10 * 10**9, 0.1, 0.5
_HEADER = struct.Struct("<IHH")
_FILE_FRAMES = 256
"""Few enough that a file system without holes wastes little."""
_RECOUNTS, _RECOUNT_BYTES = 64, 1 << 30
"""A process counts the folder this often while it fills it, as others may be filling it too."""
_SLACK_BYTES = 8192


def _chosen_limit() -> int | None:
    if not (text := os.environ.get("AXIS_FRAME_CACHE_GB")):
        return None
    try:
        return int(float(text) * 1e9)
    except ValueError, OverflowError:
        raise AxisError(f"AXIS_FRAME_CACHE_GB must be a number, not '{text}'.") from None


def _checksum(pixels: bytes, height: int) -> int:
    return google_crc32c.extend(height, pixels) | 1  # never zero, as a hole in the file is


class _Allowance:
    """The disk space that a job may still take in a folder. Thread-safe.

    To make room it drops the files that earlier jobs used least recently. Once this job's own frames fill the folder,
    they stay: with shuffled reads, replacing them would gain nothing.
    """

    def __init__(self, folder: Path, limit: int | None) -> None:
        self._folder, self._lock, self._room = folder, threading.Lock(), 0
        self.limit, self._share = (DEFAULT_BYTES, DEFAULT_SHARE) if limit is None else (limit, LARGEST_SHARE)
        self.started, self.spent = time.time(), self.limit <= 0

    def take(self, size: int) -> bool:
        with self._lock:
            if self._room < size and not self.spent:
                self._recount(size)
            self._room -= size
            return not self.spent

    def _recount(self, needed: int) -> None:
        files = []
        for entry in os.scandir(self._folder):
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat()
                files.append((status.st_mtime, status.st_blocks * 512, entry.path))
        used = sum(size for _, size, _ in files)
        most = min(self.limit, int((used + shutil.disk_usage(self._folder).free) * self._share))
        room, enough = most - used, max(needed, min(_RECOUNT_BYTES, most // _RECOUNTS))
        for modified, size, path in sorted(files):
            if room >= enough or modified >= self.started - 1:  # file times are coarser than the clock
                break
            Path(path).unlink(missing_ok=True)
            room += size
        self._room, self.spent = min(room, enough), room < needed
        if self.spent:
            log.warning(
                f"The frame cache is full at {most / 1e9:.3g} GB, so the other frames are decoded each time. "
                f"AXIS_FRAME_CACHE_GB allows up to half of the free space in {self._folder}; AXIS_CACHE moves it."
            )


class FrameCache:
    """Thread-safe.

    Args:
        limit: Bytes, by default `$AXIS_FRAME_CACHE_GB`; 0 turns the cache off. It never takes over half of the disk
            space that it could. With neither, it takes at most 10 GB and at most a tenth.
    """

    def __init__(self, size: int, antialias: bool = True, limit: int | None = None, folder: Path | None = None) -> None:
        self.size, self.antialias = size, antialias
        self._folder, self._slot = folder or cache_folder("frames"), _HEADER.size + size * size * 3
        self._allowance = _Allowance(self._folder, _chosen_limit() if limit is None else limit)
        self._group_locks = [threading.Lock() for _ in range(256)]

    def get(self, clip: Clip, frame: int) -> np.ndarray:
        """uint8 `[size, size, 3]`."""
        image = self._read(clip, frame) if self._allowance.limit > 0 else None
        if image is None and not self._allowance.spent:
            group = clip.group(frame)
            with self._group_locks[hash((clip.key, group.start)) % len(self._group_locks)]:
                if (image := self._read(clip, frame)) is None:  # or another thread has just decoded it
                    image = self._fill(clip, group, frame)
        if image is None:
            image = scale_to(next(clip.pictures(frame, frame + 1)), self.size, self.antialias)
        return pad_square(image, self.size)

    def _place(self, clip: Clip, frame: int) -> tuple[str, int]:
        file, slot = divmod(frame, _FILE_FRAMES)
        return f"{self._folder}/{clip.key}-{self.size}-{int(self.antialias)}-{file}.v2", slot * self._slot

    def _read(self, clip: Clip, frame: int) -> np.ndarray | None:
        path, offset = self._place(clip, frame)
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                checksum, height, width = _HEADER.unpack(os.pread(file.fileno(), _HEADER.size, offset))
                pixels = os.pread(file.fileno(), min(height * width * 3, self._slot), offset + _HEADER.size)
                if os.fstat(file.fileno()).st_mtime < self._allowance.started:
                    os.utime(path)
        except OSError, struct.error:
            return None
        if checksum != _checksum(pixels, height) or len(pixels) != math.prod(shape := (height, width, 3)):
            return None
        return np.frombuffer(pixels, np.uint8).reshape(shape)

    def _fill(self, clip: Clip, group: range, frame: int) -> np.ndarray:
        for index, picture in zip(group, clip.pictures(group.start, group.stop), strict=True):
            image = scale_to(picture, self.size, self.antialias)
            if index == frame:
                wanted = image
            if not self._write(clip, index, image) and index >= frame:
                break
        return wanted

    def _write(self, clip: Clip, frame: int, image: np.ndarray) -> bool:
        (path, offset), pixels = self._place(clip, frame), image.tobytes()
        record, expected = _HEADER.pack(_checksum(pixels, len(image)), *image.shape[:2]), len(pixels) + _SLACK_BYTES
        try:
            if self._allowance.take(expected):
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
                    before = os.fstat(file.fileno()).st_blocks
                    os.pwrite(file.fileno(), record + pixels, offset)
                    self._allowance.take(max((os.fstat(file.fileno()).st_blocks - before) * 512 - expected, 0))
        except OSError:  # a full disk, or a deleted folder, slows training and must not stop it
            self._allowance.spent = True
        return not self._allowance.spent
