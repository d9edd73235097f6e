"""One camera's frames, encoded as they come."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from axis_jax.data import depth
from axis_jax.errors import AxisError

_SAMPLED_SIDE = 32


@dataclass(frozen=True)
class Codec:
    encoder: str
    pixel_format: str
    options: Mapping[str, str]


H264 = Codec("libx264", "yuv444p", {"g": "4", "crf": "20", "preset": "ultrafast", "threads": "1"})
"""Quick to write and to seek in. Colour keeps its full resolution, so small objects look as they do live."""

AV1 = Codec("libsvtav1", "yuv420p", {"g": "2", "crf": "30", "preset": "12"})
"""What LeRobot's recorder writes."""

_LOSSLESS = "lossless=1:bframes=0:open-gop=0:pools=none:frame-threads=1:log-level=error"
_DEPTH = Codec("libx265", depth.PIXEL_FORMAT, {"g": "4", "preset": "ultrafast", "x265-params": _LOSSLESS})


class VideoWriter:
    """Takes uint8 RGB `[height, width, 3]`, or with a `coding`, depth in metres `[height, width]`."""

    def __init__(self, path: Path, name: str, fps: float, codec: Codec, coding: depth.DepthCoding | None) -> None:
        self.coding, self._name, self._fps, self._codec = coding, name, fps, _DEPTH if coding else codec
        os.environ.setdefault("SVT_LOG", "1")  # errors only
        self._container, self._scaler = av.open(path, "w"), VideoReformatter()
        self._stream: Any = None
        self._counts = np.zeros((1, len(coding.metres)) if coding else (3, 256), np.int64)

    def add(self, image: np.ndarray) -> None:
        pixels = self._checked(np.asarray(image))
        height, width = pixels.shape[:2]
        if self._stream is None:
            encoder, rate = self._codec.encoder, Fraction(self._fps).limit_denominator(10_000)
            self._stream = self._container.add_stream(
                encoder, rate, dict(self._codec.options), width=width, height=height, pix_fmt=self._codec.pixel_format
            )
        if (width, height) != (size := (self._stream.cctx.width, self._stream.cctx.height)):
            raise AxisError(f"'{self._name}' changes size from {size[0]}x{size[1]} to {width}x{height}.")
        frame = av.VideoFrame.from_ndarray(pixels, depth.PIXEL_FORMAT if self.coding else "rgb24")
        frame = self._scaler.reformat(frame, format=self._codec.pixel_format, threads=1)
        self._container.mux(self._stream.encode(frame))
        step = max(min(height, width) // _SAMPLED_SIDE, 1)
        sample = pixels[step // 2 :: step, step // 2 :: step].reshape(-1, len(self._counts))
        for counts, values in zip(self._counts, sample.T, strict=True):
            counts += np.bincount(values, minlength=len(counts))

    def _checked(self, image: np.ndarray) -> np.ndarray:
        if self.coding and image.dtype.kind == "f" and image.ndim == 2 and min(image.shape) >= 16:
            return self.coding.encode(image)
        if not self.coding and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size:
            return np.ascontiguousarray(image)
        wanted = "float metres [height, width], 16 px or more" if self.coding else "uint8 [height, width, 3]"
        raise AxisError(f"A frame of '{self._name}' must be {wanted}, not {image.dtype} {list(image.shape)}.")

    def take_counts(self) -> np.ndarray:
        """`[channel, level]`: how often each value came since the last call, on a grid of each frame's pixels."""
        counts, self._counts = self._counts, np.zeros_like(self._counts)
        return counts

    def feature(self) -> dict[str, Any]:
        """The camera's entry in `meta/info.json`."""
        height, width, channels = self._stream.cctx.height, self._stream.cctx.width, len(self._counts)
        video = {"height": height, "width": width, "channels": channels, "fps": self._fps}
        video |= {"codec": av.Codec(self._codec.encoder, "w").canonical_name, "pix_fmt": self._codec.pixel_format}
        info = {
            f"video.{name}": value for name, value in (video | (asdict(self.coding) if self.coding else {})).items()
        }
        info |= {"has_audio": False, "is_depth_map": bool(self.coding)} | ({"depth_unit": "m"} if self.coding else {})
        names = ["height", "width", "channels"]
        return {"dtype": "video", "shape": [height, width, channels], "names": names, "info": info}

    def flush(self) -> None:
        self._container.mux(self._stream.encode())

    def close(self) -> None:
        self._container.close()
