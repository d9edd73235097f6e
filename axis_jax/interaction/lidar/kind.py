"""Training and scoring the LiDAR network: `axis train lidar` and `axis eval`."""

import functools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import PositiveInt

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.interaction.lidar import samples
from axis_jax.interaction.lidar.estimator import Estimator, predict
from axis_jax.interaction.lidar.network import Network, NetworkConfig, squared_gaps
from axis_jax.interaction.lidar.scans import ScanConfig
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.skeleton import HANDS, JOINTS, MIRROR, heading
from axis_jax.interaction.seeded import Seeded
from axis_jax.sim import frames
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.kinds import Job, Kind, Model, Trial
from axis_jax.training.method import Method, Metrics, Objective, Params

_BATCH = 64
_NEAR = 0.08
"""Metres. A point belongs to the joints that are about this much nearer to it than the others."""


@strict
@dataclass(frozen=True)
class LidarConfig(TrainConfig):
    """
    Attributes:
        pool: Scans that are cast before training, an equal number from each dataset.
    """

    network: NetworkConfig = NetworkConfig()
    scans: ScanConfig = ScanConfig()
    pool: PositiveInt = 60_000


PRESETS = {
    "lidar": LidarConfig(
        steps=25_000,
        batch_size=48,
        dtype="float32",
        log_every=100,
        optimizer=OptimizerConfig(3e-3, warmup_steps=100, final_fraction=0.02, b2=0.99, weight_decay=0.01),
    ),
    "lidar_debug": LidarConfig(
        steps=60,
        batch_size=16,
        dtype="float32",
        ema=None,
        optimizer=OptimizerConfig(5e-3, warmup_steps=5),
        network=NetworkConfig(stages=1, width=16, hidden=32),
        pool=256,
    ),
}


def _batch(pool: Mapping[str, np.ndarray], config: LidarConfig, step: int) -> dict[str, np.ndarray]:
    """Half of what is drawn from the pool is mirrored."""
    random, size = np.random.default_rng([config.seed, step - 1]), config.batch_size
    rows, mirrored = random.integers(config.pool, size=size), random.random((size, 1, 1)) < 0.5
    signs, joints = np.where(mirrored, [1, -1, 1], 1).astype(np.float32), pool["joints"][rows]
    return {"points": pool["points"][rows] * signs, "joints": np.where(mirrored, joints[:, MIRROR], joints) * signs}


def _predicted(config: NetworkConfig, params: Params, points: np.ndarray) -> np.ndarray:
    return np.concat([predict(config, params, points[at : at + _BATCH]) for at in range(0, len(points), _BATCH)])


def job(config: LidarConfig, data: Sequence[str], folder: epath.Path, first: Model | None) -> Job:
    if not data:
        raise AxisError("Give --data, from `axis data gestures` or `axis data retarget`. Its people are scanned.")
    if first and first.config.network != config.network:
        raise AxisError(f"--init has a network of another size: {first.config.network}.")
    sets, network = {path: dataset.read(path) for path in data}, Network(config.network)
    random, count = np.random.default_rng(config.seed), config.network.points
    poses = samples.draw(random, [samples.people(own, "train", path) for path, own in sets.items()], config.pool)
    pool = samples.scanned(config.seed, samples.varied(random, poses), config.scans, count)

    def initial() -> dict[str, Any]:
        return flatten_dict(network.init(jax.random.key(config.seed), pool["points"][:1])["params"], sep="/")

    def loss(params: Params, batch: Mapping[str, jax.Array], keys: jax.Array) -> tuple[jax.Array, Metrics]:
        stages: Any = network.apply({"params": unflatten_dict(dict(params), sep="/")}, batch["points"])
        owners = jax.nn.softmax(-2 * jnp.sqrt(squared_gaps(batch["points"], batch["joints"])) / _NEAR)
        errors = [jnp.sqrt(((joints - batch["joints"]) ** 2).sum(-1) + 1e-6).mean(-1) for joints, _ in stages]
        sharing = sum(-(owners * shares).sum(-1).mean(-1) for _, shares in stages)
        return 10 * (errors[-1] + jnp.stack(errors).mean(0)) + 0.3 * sharing, {"error_mm": 1000 * errors[-1]}

    evaluate = None
    if held_out := [samples.people(own, "val", path) for path, own in sets.items() if own.split("val")]:
        unseen = samples.scanned(config.seed + 1, samples.draw(random, held_out, 8 * _BATCH), config.scans, count)

        def evaluate(params: Params) -> Metrics:
            joints = _predicted(config.network, params, unseen["points"])
            return {"val_loss": float(frames.length(joints - unseen["joints"]).mean())}

    shapes = {name: weight.shape for name, weight in jax.eval_shape(initial).items()}
    source = Seeded(functools.partial(_batch, pool, config))
    method = Method((lambda: first.params) if first else jax.jit(initial), source, evaluate)
    record = {"joints": list(JOINTS), "data": [{"source": own.source, "digest": own.digest()} for own in sets.values()]}
    return Job(Objective(shapes, loss), method, record)


def load(model: Model) -> Estimator:
    return Estimator(model.config.network, model.config.scans, model.params)


def evaluate(estimator: Estimator, trial: Trial) -> dict[str, Any]:
    """On simulated scans of the test clips' people, as they are, from every side. Nothing is aligned afterwards."""
    if not trial.data:
        raise AxisError("A LiDAR model is scored on a dataset's test clips: give --data, not --suite.")
    people = samples.people(dataset.read(trial.data), "test", trial.data)
    poses = samples.draw(np.random.default_rng(trial.seed), [people], trial.rollouts or 32 * _BATCH)
    scans = samples.scanned(trial.seed, poses, estimator.scans, estimator.network.points)
    joints = _predicted(estimator.network, estimator.params, scans["points"])
    errors, cloud, seconds = 1000 * frames.length(joints - scans["joints"]), estimator.example()["points"], []
    for _ in range(21):
        start = time.perf_counter()
        estimator(cloud)
        seconds.append(time.perf_counter() - start)
    report = {
        "scans": len(poses),
        "simulated": True,
        "error_mm": float(errors.mean()),
        "hand_error_mm": float(errors[:, HANDS].mean()),
        "mean_pose_error_mm": 1000 * float(frames.length(scans["joints"] - scans["joints"].mean(0)).mean()),
        "turned_round": float((abs(frames.wrap(heading(joints) - heading(poses))) > np.pi / 2).mean()),
        "latency_ms": 1000 * float(np.median(seconds)),
    }
    lines = {
        "scans": f"{len(poses):,}, simulated",
        "error": f"{report['error_mm']:.0f} mm a joint (the mean pose has {report['mean_pose_error_mm']:.0f})",
        "hands": f"{report['hand_error_mm']:.0f} mm",
        "front taken for back": f"{report['turned_round']:.1%}",
        "time": f"{report['latency_ms']:.1f} ms a scan",
    }
    return report | {"lines": lines}


KIND = Kind("lidar", LidarConfig, PRESETS, job, load, evaluate)
