"""A trained network as a source of motion: one scan in, one person's joints out."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from numpy.typing import ArrayLike

from axis_jax.errors import AxisError
from axis_jax.interaction.lidar.network import Network, NetworkConfig, spread
from axis_jax.interaction.lidar.scans import FLOOR, MAX_RETURNS, ScanConfig
from axis_jax.interaction.motion.skeleton import STANDING
from axis_jax.sim import frames
from axis_jax.sim.frames import Array

SHIPPED = Path(__file__).parents[1] / "shipped" / "lidar"
MIN_POINTS, MAX_POINTS = 32, 1 << 20
_REACH, _CEILING = 1.2, 2.6


class NobodyThere(AxisError):
    """A scan has too few points to be a person."""


@functools.partial(jax.jit, static_argnums=0)
def predict(config: NetworkConfig, params: Mapping[str, Array], points: Array) -> Array:
    """The joints for a batch of the network's points."""
    stages: Any = Network(config).apply({"params": unflatten_dict(dict(params), sep="/")}, points)
    return stages[-1][0]


@functools.partial(jax.jit, static_argnums=0)
def _estimate(config: NetworkConfig, params: Mapping[str, Array], returns: Array) -> Array:
    points, middle = spread(returns, config.points)
    return predict(config, params, points[None])[0] + middle


class Estimator:
    def __init__(self, network: NetworkConfig, scans: ScanConfig, params: Mapping[str, np.ndarray]) -> None:
        self.network, self.scans, self.params = network, scans, jax.device_put(dict(params))

    def __call__(self, points: ArrayLike, sensor: ArrayLike = (0, 0, 0)) -> np.ndarray:
        """The joints `[15, 3]` of the one person in `points [n, 3]`, in their frame: metres, z up, the floor at zero.

        The background must have been subtracted. The floor, lost returns and far strays are dropped here.

        Args:
            sensor: Where the scan was taken from. Its height does not matter.
        """
        cloud, origin = np.asarray(points, np.float64), np.asarray(sensor, np.float64)
        if cloud.shape[1:] != (3,) or len(cloud) > MAX_POINTS:
            raise AxisError(f"A scan must be [n, 3], with at most {MAX_POINTS:,} points. This is {list(cloud.shape)}.")
        if origin.shape != (3,) or not np.isfinite(origin).all():
            raise AxisError("The sensor's position must be three finite numbers.")
        cloud = cloud[(abs(cloud) < 1e6).all(1) & (cloud[:, 2] > FLOOR) & (cloud[:, 2] < _CEILING)]
        if len(cloud) >= MIN_POINTS:
            cloud = cloud[frames.length(cloud[:, :2] - np.median(cloud[:, :2], axis=0)) < _REACH]
        if len(cloud) < MIN_POINTS:
            raise NobodyThere(
                f"The scan has {len(cloud)} points that could be a person's, and {MIN_POINTS} are needed. "
                "They must be in metres, with z up and the floor at zero."
            )
        centre = cloud.mean(0) * [1, 1, 0]
        view = frames.Pose(centre, frames.about(2, np.arctan2(*(centre - origin)[1::-1])))
        chosen = np.resize(np.random.default_rng(0).permutation(len(cloud)), MAX_RETURNS)
        joints = _estimate(self.network, self.params, view.local(cloud[chosen]).astype(np.float32))
        return view.point(np.asarray(joints)).astype(np.float32)

    def infer(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """From `points`, and `sensor` if it is not over the origin. The joints are also given as `actions`."""
        if "points" not in observation:
            raise AxisError("The observation has no 'points'.")
        joints = self(observation["points"], observation.get("sensor", (0, 0, 0)))
        return {"joints": joints, "actions": joints}

    def example(self) -> dict[str, Any]:
        scatter = np.random.default_rng(0).normal([3, 0, 0], 0.04, (16, *STANDING.shape))
        return {"points": (STANDING + scatter).reshape(-1, 3).astype(np.float32)}
