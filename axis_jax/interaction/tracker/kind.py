"""The tracker in `axis train`, `eval`, `export` and `load_policy`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from etils import epath
from pydantic import NonNegativeInt, PositiveInt

from axis_jax.configs import strict
from axis_jax.errors import AxisError, unknown_name
from axis_jax.interaction.gestures import gestures
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import scoring
from axis_jax.interaction.tracker.drills import drills
from axis_jax.interaction.tracker.env import EnvConfig, TrackerEnv
from axis_jax.interaction.tracker.network import Network
from axis_jax.interaction.tracker.stream import Tracker
from axis_jax.mesh import make_mesh
from axis_jax.training import ppo
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.kinds import Job, Kind, Model, Trial
from axis_jax.training.method import Method, Metrics, Params
from axis_jax.training.ppo import PpoConfig

HELD_OUT = 2**31
"""The suites' seeds start here, above any that a run can have."""
SUITES = {
    "gestures": lambda count, seed: [clip.qpos for clip in gestures(count, seed, seconds=10).clips],
    "drills": drills,
}


@strict
@dataclass(frozen=True)
class TrackerConfig(TrainConfig):
    """
    Attributes:
        widths: Of each half of the actor's and the critic's hidden layers.
        gestures: Procedural clips to train on beside any `--data`, and `drills` likewise.
        validation: Clips that score each checkpoint: of the data's `val` split, or else new drills.
    """

    steps: PositiveInt = 28_000
    batch_size: PositiveInt = 2048
    optimizer: OptimizerConfig = OptimizerConfig(learning_rate=5e-4, warmup_steps=50, b2=0.99)
    log_every: PositiveInt = 80
    save_every: PositiveInt = 2800
    ppo: PpoConfig = PpoConfig(value_weight=0.01)
    env: EnvConfig = EnvConfig()
    widths: tuple[PositiveInt, ...] = (128, 96)
    gestures: NonNegativeInt = 120
    drills: NonNegativeInt = 1200
    validation: NonNegativeInt = 16


PRESETS = {
    "tracker": TrackerConfig(),
    "tracker_large": TrackerConfig(
        steps=100_000,
        batch_size=16384,
        ppo=PpoConfig(worlds=4096, epochs=4, value_weight=0.01),
        env=EnvConfig(substeps=4),
        widths=(512, 256, 256),
        gestures=1000,
        drills=5000,
        validation=64,
    ),
    "tracker_debug": TrackerConfig(
        steps=8,
        batch_size=32,
        log_every=1,
        ppo=PpoConfig(worlds=8, horizon=8, epochs=2),
        widths=(16,),
        gestures=0,
        drills=4,
        validation=1,
    ),
}


def _clips(path: str, split: str) -> dict[str, np.ndarray]:
    data = dataset.read(path)
    if data.robot.joint_names != load_robot().joint_names:
        raise AxisError(f"{path} is retargeted to the robot {data.robot.name}, but the tracker drives only the H1.")
    return {f"{n}:{clip.name}": clip.qpos for n, clip in enumerate(data.clips) if clip.split == split and len(clip) > 1}


def _shapes(network: Network) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in jax.eval_shape(network.first_params, jax.random.key(0)).items()}


def _job(config: TrackerConfig, data: Sequence[str], folder: epath.Path, first: Model | None) -> Job:
    network = Network(config.widths)
    shapes = _shapes(network)
    if first and first.config.widths != config.widths:
        raise AxisError(f"--init has widths {first.config.widths}, but this run has {config.widths}.")
    clips: list[np.ndarray] = []
    for path in data:
        if not (found := _clips(path, "train")):
            raise AxisError(f"{path} has no training clip of two frames or more.")
        clips += found.values()
    record = {"robot": "h1", "data": hashlib.sha256(b"".join(clip.tobytes() for clip in clips)).hexdigest()}
    practice = drills(config.drills + config.validation, config.seed)
    held = [clip for path in data for clip in _clips(path, "val").values()] or practice[config.drills :]
    clips += practice[: config.drills]
    clips += [clip.qpos for clip in gestures(config.gestures, config.seed).clips] if config.gestures else []
    mesh = make_mesh(config.fsdp)
    env = TrackerEnv.of(clips, config.ppo.worlds, config.env, mesh)
    source = ppo.Rollouts(env, network.guess, shapes, config.ppo, config.batch_size, config.seed, mesh)

    def initial_params() -> dict[str, Any]:
        return dict(first.params) if first else jax.device_get(network.first_params(jax.random.key(config.seed)))

    def validate(params: Params) -> Metrics:
        tracker = Tracker(network, jax.device_get(jax.device_put(params, jax.NamedSharding(mesh, jax.P()))))
        scores = [scoring.score(clip, scoring.follow(tracker, clip)) for clip in held[: config.validation]]
        loss = float(np.mean([score.body_error if score.finished else 1 for score in scores]))
        return {"val_loss": loss, "val_finished": scoring.summary(scores)["finished"]}

    method = Method(initial_params, source, validate if config.validation else None)
    return Job(ppo.objective(network.guess, shapes, config.ppo), method, record)


def _load(model: Model) -> Tracker:
    network = Network(model.config.widths)
    if {name: weight.shape for name, weight in model.params.items()} != _shapes(network):
        raise AxisError(f"The tracker's weights do not fit its config, whose widths are {model.config.widths}.")
    return Tracker(network, model.params)


def _evaluate(tracker: Tracker, trial: Trial) -> dict[str, Any]:
    sets = {}
    if trial.data is not None:
        sets["test"] = dict(list(_clips(trial.data, "test").items())[: trial.rollouts])
        if not sets["test"]:
            raise AxisError(f"{trial.data} has no test clip of two frames or more. See axis data retarget --test.")
    if unknown := [name for name in trial.suite if name not in SUITES]:
        raise unknown_name("suite for a tracker", unknown[0], SUITES)
    for name in trial.suite:
        clips = SUITES[name](trial.rollouts or 100, HELD_OUT + trial.seed)
        sets[name] = {str(index): clip for index, clip in enumerate(clips)}
    report: dict[str, Any] = {"lines": {}}
    for name, named in sets.items():
        scores = {key: scoring.score(clip, scoring.follow(tracker, clip)) for key, clip in named.items()}
        found = scoring.summary(list(scores.values()))
        report[name] = found | {"clips": {key: score._asdict() for key, score in scores.items()}}
        report["lines"][name] = (
            "finished {finished:.1%} of {count} {source} clips\n"
            "wrists {wrist_error_mm:.0f} mm off, against {still_error_mm:.0f} mm for standing still; "
            "{wrists_followed:.1%} finished within 100 mm and half of that\n"
            "bodies {body_error_mm:.0f} mm off, {relative_error_mm:.0f} mm root-relative; "
            "{body_followed:.1%} finished within 50 mm root-relative"
        ).format(**found, count=len(scores), source="procedural" if name in SUITES else "held-out")
    return report


KIND = Kind("tracker", TrackerConfig, PRESETS, _job, _load, _evaluate, may_change=("validation",))
