"""Algorithm 1's arithmetic on one recording: cut out the pauses, smooth, resample, and measure what that did."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import scipy  # which loads each subpackage at its first use: `signal` takes a second
from pydantic import Field

from axis_jax import configs

RATE = 20
FEWEST_SAMPLES = 4
"""What a cubic, or a jerk, needs."""
_STATIC_RATE = 8
_GRIP_SECONDS = 0.3
_EVENT = 0.05
_EARLY = 1e-6


@configs.strict
@dataclass(frozen=True)
class Refinement:
    """
    Attributes:
        window: Savitzky-Golay's, in recorded samples, and `order` its polynomial's. A window of 0 does not smooth.
        static: A sample is a pause if nothing changed by this much. Above 8 Hz it shrinks with the interval.
    """

    window: Annotated[int, Field(ge=0, le=1001)] = 15
    order: Annotated[int, Field(ge=1, le=7)] = 3
    static: Annotated[float, Field(ge=0, le=1000)] = 5e-3

    def __post_init__(self) -> None:
        if self.window and (self.window % 2 == 0 or self.window <= self.order + 1):
            raise ValueError(f"the window must be 0, or odd and above {self.order + 1}, not {self.window}")

    @property
    def windows(self) -> list[int]:
        """From the whole window down to none, by about an eighth each time."""
        windows = [self.window]
        while windows[-1]:
            shorter = (windows[-1] * 7 // 8 - 1) | 1
            windows.append(shorter if shorter > self.order + 1 else 0)
        return windows


def ticks_over(seconds: float, rate: float = RATE) -> np.ndarray:
    """Even times from 0, up to the first at or after `seconds`."""
    return np.arange(int(np.ceil((seconds - _EARLY) * rate)) + 1) / rate


def in_force(times: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The last sample at or before each tick."""
    return np.searchsorted(times, ticks + _EARLY) - 1


def linear(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    return _between(np.interp(at, times, np.arange(len(times))), values)


def _between(place: np.ndarray, values: np.ndarray, eased: bool = False) -> np.ndarray:
    before = np.minimum(place.astype(int), len(values) - 2)
    share = (place - before)[:, None]
    return values[before] + (share * share * (3 - 2 * share) if eased else share) * np.diff(values, axis=0)[before]


def cubic(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    return scipy.interpolate.CubicSpline(times, values)(np.minimum(at, times[-1]))


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """The same rotations, `[sample, ..., 4]`, each with the sign that is nearer to the one before.

    A filter or a spline over these, and then `unit`, turns the short way and does not depend on the frame.
    """
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(-1, keepdims=True) < 0, -1, 1)
    return np.concat([quaternions[:1], quaternions[1:] * flips.cumprod(0)])


def unit(quaternions: np.ndarray) -> np.ndarray:
    return quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)


def gripper_events(grippers: np.ndarray) -> np.ndarray:
    """The samples at which a gripper starts to open or close, of `[sample, gripper]` with a range of 1."""
    moving = abs(np.diff(grippers, axis=0, prepend=grippers[:1])).max(1, initial=0) > _EVENT
    return np.flatnonzero(moving[1:] & ~moving[:-1]) + 1


def _unpaused(time: np.ndarray, watched: np.ndarray, events: np.ndarray, static: float) -> np.ndarray:
    """Changes count from the last sample that is kept, so slow motion is thinned out and never jumped over."""
    limit = static * min(_STATIC_RATE * float(np.median(np.diff(time))), 1)
    keep = np.append(True, abs(np.diff(watched, axis=0)).max(1) >= limit)
    keep[-1] = True
    for event in events:  # fingers go on squeezing after they have stopped
        keep[event - 1 : np.searchsorted(time, time[event] + _GRIP_SECONDS - _EARLY) + 1] = True
    last = 0
    for sample in np.flatnonzero(~keep).tolist():
        last = sample - 1 if keep[sample - 1] else last
        keep[sample] = abs(watched[sample] - watched[last]).max() >= limit
    return np.flatnonzero(keep) if keep.sum() >= FEWEST_SAMPLES else np.arange(len(time))


class Timeline(NamedTuple):
    """A recording's samples without its pauses.

    Attributes:
        clock: The time of each of `kept`, from 0. They are as far apart as they were recorded.
        events: The times on that clock at which a gripper starts to move.
    """

    kept: np.ndarray
    clock: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, watched: np.ndarray, grippers: np.ndarray, static: float) -> Timeline:
        events = gripper_events(grippers)
        kept = _unpaused(time, watched, events, static)
        clock = np.diff(time, prepend=time[0])[kept].cumsum()
        return cls(kept, clock, clock[np.searchsorted(kept, events)])

    @property
    def even(self) -> np.ndarray:
        return np.linspace(0, self.clock[-1], len(self.clock))

    def held(self, at: np.ndarray) -> np.ndarray:
        """The recorded sample that is in force at each time."""
        return self.kept[in_force(self.clock, at)]

    def smooth(self, values: np.ndarray, window: int, order: int) -> np.ndarray:
        """Recorded `[sample, width]` at the `even` times, filtered.

        A filter cuts corners, and a grasp is at a corner. So the path is eased back to where it really was at each
        gripper event, and at both ends.
        """
        even = self.even
        values, window = (
            linear(even, self.clock, values[self.kept].astype(float)),
            min(window, len(even) - 1 + len(even) % 2),
        )
        if window <= order + 1:
            return values
        smooth, samples = scipy.signal.savgol_filter(values, window, order, axis=0), np.arange(len(even))
        pins = np.unique([0, *np.rint(self.events / even[1]).astype(int), len(even) - 1])
        among = np.interp(samples, pins, np.arange(len(pins)))
        nearest = np.rint(among).astype(int)
        free = abs(samples - pins[nearest]) > window // 2
        knots = np.union1d(pins, samples[free])
        offsets = np.where(free[:, None], 0, values - smooth)[knots]
        return smooth + _between(np.interp(samples, knots, np.arange(len(knots))), offsets, eased=True)


def roughness(time: np.ndarray, joints: np.ndarray) -> dict[str, float]:
    """The sampling rate, and the mean lengths of the joints' acceleration and jerk, by divided differences."""
    found, values = {"rate": (len(time) - 1) / float(time[-1] - time[0])}, joints.astype(float)
    for order, name in enumerate((None, "acceleration", "jerk"), 1):
        values = order * np.diff(values, axis=0) / (time[order:] - time[:-order])[:, None]
        if name:
            found[name] = float(np.linalg.norm(values, axis=1).mean()) if len(values) else 0.0
    return found
