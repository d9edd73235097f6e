"""Depth as LeRobot stores it: 12-bit codes in lossless video."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from axis_jax import configs

PIXEL_FORMAT = "gray12le"
_TOP = 4095


@dataclass(frozen=True)
class DepthCoding:
    """Codes are evenly spaced from `depth_min` to `depth_max` metres, in `log(depth + shift)` if `use_log`.

    The names and defaults are LeRobot's. They give steps of 1.2 mm nearby, 1.5 mm at a metre and 4.4 mm at ten.
    """

    depth_min: float = 0.01
    depth_max: float = 10.0
    shift: float = 3.5
    use_log: bool = True

    @staticmethod
    def of(info: Mapping[str, Any]) -> DepthCoding | None:
        """The coding in a LeRobot feature's `info`, if the feature is depth."""
        given = {name.removeprefix("video."): value for name, value in info.items() if value is not None}
        is_depth = info.get("is_depth_map") or info.get("video.is_depth_map")
        return configs.parse(DepthCoding, given, "A depth camera's info") if is_depth else None

    @functools.cached_property
    def metres(self) -> np.ndarray:
        """The depth that each code stands for."""
        spacing: Any = np.geomspace if self.use_log else np.linspace
        return (spacing(self.depth_min + self.shift, self.depth_max + self.shift, _TOP + 1) - self.shift).astype("f4")

    def encode(self, metres: np.ndarray) -> np.ndarray:
        """The nearest codes, as uint16. Depths outside the range get its ends, and NaN gets code 0."""
        warp = np.log if self.use_log else np.positive
        low, high = warp([self.depth_min + self.shift, self.depth_max + self.shift])
        inside = np.fmin(np.fmax(metres, self.depth_min), self.depth_max)
        return np.rint((warp(inside + self.shift) - low) * (_TOP / (high - low))).astype(np.uint16)
