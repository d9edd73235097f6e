"""Video files, addressed by frame number and never by a dataset's timestamps."""

import bisect
import collections
import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pyarrow as pa
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from axis_jax.data import depth
from axis_jax.data.clips import Clip
from axis_jax.data.episodes import file_fault
from axis_jax.errors import AxisError

_HEADER_ONLY = {"codec_whitelist": "none"}  # without it, opening a file decodes its first frames


class VideoInfo(NamedTuple):
    frames: int
    shape: tuple[int, int]


def probe(path: Path) -> VideoInfo | str:
    """A video's length and size, from its header, or what is wrong with it."""
    if fault := file_fault(path):
        return fault
    try:
        with av.open(path, options=_HEADER_ONLY) as container:
            stream = container.streams.video[0]
            entries, shape = stream.index_entries, (stream.cctx.height, stream.cctx.width)
            if not stream.frames or entries[0].is_discard or entries[-1].is_discard:  # not MP4, or trimmed by edits
                return VideoInfo(len(VideoClip(path).index[0]), shape)
            if entries[-1].pos + entries[-1].size > path.stat().st_size:
                return "is cut short"
            return VideoInfo(len(entries), shape)
    except av.FFmpegError, IndexError:
        return "is cut short, or is not a video"


def _compact(values: np.ndarray) -> Sequence[int]:
    """Evenly spaced values as a range, which takes no memory."""
    steps = np.unique(np.diff(values))
    return range(values[0], values[-1] + 1, steps[0]) if len(steps) == 1 and steps[0] > 0 else values.tolist()


class VideoClip(Clip):
    @functools.cached_property
    def index(self) -> tuple[Sequence[int], Sequence[int]]:
        """Each frame's presentation time, and which frames are keyframes. Nothing is decoded to find them."""
        with av.open(self.path, options=_HEADER_ONLY) as container:
            packets = container.demux(container.streams.video[0])
            shown = sorted((p.pts, p.is_keyframe) for p in packets if p.pts is not None and not p.is_discard)
        times, keyframes = np.array(shown, np.int64).reshape(-1, 2).T
        return _compact(times), _compact(np.union1d([0], np.flatnonzero(keyframes)))

    def group(self, frame: int) -> range:
        times, keyframes = self.index
        after = bisect.bisect_right(keyframes, frame)
        return range(keyframes[after - 1], keyframes[after] if after < len(keyframes) else len(times))

    def decode(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return self._decode(start, stop, "rgb24")

    def pictures(self, start: int, stop: int) -> Iterator[Image.Image]:
        for pixels in self._decode(start, stop, "rgba"):  # PIL keeps RGB in four bytes, and borrows them from Arrow
            yield Image.fromarrow(pa.array(pixels.view(np.uint32).ravel()), "RGB", pixels.shape[1::-1])

    def stored(self, start: int, stop: int) -> Iterator[bytes]:
        try:
            times = self.index[0][start:stop]
            with _decoders.borrow(self) as (container, _):
                container.seek(self.index[0][self.group(start).start], stream=container.streams.video[0])
                own = (p for p in container.demux(video=0) if p.pts is not None and times[0] <= p.pts <= times[-1])
                yield from map(bytes, itertools.islice(own, len(times)))
        except av.FFmpegError, IndexError:
            raise AxisError(f"{self.path} is damaged from frame {start} up to {stop}.") from None

    def decode_depth(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return self._decode(start, stop, depth.PIXEL_FORMAT)

    def _decode(self, start: int, stop: int, pixel_format: str) -> Iterator[np.ndarray]:
        times, wanted = self.index[0], start
        try:
            with _decoders.borrow(self) as (container, scaler):
                container.seek(times[self.group(start).start], stream=container.streams.video[0])
                for frame in container.decode(video=0):
                    if frame.pts == times[wanted]:
                        yield scaler.reformat(frame, format=pixel_format, threads=1).to_ndarray()
                        wanted += 1
                        if wanted == stop:
                            return
        except av.FFmpegError as error:
            raise AxisError(f"{self.path} is damaged at frame {wanted}: {error.strerror}.") from None
        raise AxisError(f"{self.path} is damaged: frame {wanted} does not decode.")


Decoder = tuple[InputContainer, VideoReformatter]


class _Decoders:
    """Keeps the most recently used decoders open: starting one costs a third as much as decoding a frame."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._forget()
        os.register_at_fork(after_in_child=self._forget)  # a child would share each file's position with its parent

    def _forget(self) -> None:
        self._idle: collections.deque[tuple[VideoClip, Decoder]] = collections.deque()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def borrow(self, clip: VideoClip) -> Iterator[Decoder]:
        with self._lock:
            if entry := next((entry for entry in self._idle if entry[0] is clip), None):
                self._idle.remove(entry)
        if entry is None:
            container = av.open(clip.path, options=_HEADER_ONLY)
            container.streams.video[0].cctx.thread_count = 1  # the loader runs one decoder per core
            entry = clip, (container, VideoReformatter())
        try:
            yield entry[1]
        finally:
            with self._lock:
                self._idle.appendleft(entry)
                oldest = self._idle.pop() if len(self._idle) > self._most else None
            if oldest:
                oldest[1][0].close()


_decoders = _Decoders(most=64)
