"""The interactive model, for `axis train`, `axis eval`, `axis export` and `load_policy`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from etils import epath

from axis_jax.errors import AxisError, unknown_name
from axis_jax.interaction.gestures import SCRIPTS
from axis_jax.interaction.model import training
from axis_jax.interaction.model.config import PRESETS, InteractionConfig
from axis_jax.interaction.model.phrases import Phrases
from axis_jax.interaction.model.policy import Responder
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.scoring import report
from axis_jax.training.kinds import Job, Kind, Model, Trial, read_model

SHIPPED = {name: Path(__file__).parent / "shipped" / name for name in SCRIPTS}
"""The bundles in the package, named after the scripts that they learnt from."""
_SUITE_CLIPS, _SUITE_SEEDS = 400, 1_000_000


def _read(paths: Sequence[str]) -> dataset.Interactions:
    if not paths:
        raise AxisError("An interactive model needs --data. `axis data gestures` and `axis data retarget` make it.")
    each = [dataset.read(path) for path in paths]
    if len(robots := {data.robot.name for data in each}) > 1:
        raise AxisError(f"The datasets are of different robots: {', '.join(sorted(robots))}.")
    clips = tuple(clip for data in each for clip in data.clips)
    return dataset.Interactions(each[0].robot, ", ".join(dict.fromkeys(data.source for data in each)), clips)


def phrases_at_hand(tower: str, model: Model | None) -> Phrases:
    """The shipped models' commands need no download either."""
    return Phrases(tower, [read_model(KIND, path) for path in SHIPPED.values()] + ([model] if model else []))


def _job(config: InteractionConfig, data: Sequence[str], out: epath.Path, init: Model | None) -> Job:
    return training.job(config, _read(data), phrases_at_hand(config.tower, init), init)


def _evaluate(policy: Responder, trial: Trial) -> dict[str, Any]:
    if trial.data:
        return report.evaluate(policy, _read([trial.data]), trial.rollouts, trial.seed)
    if (name := ",".join(trial.suite)) not in SCRIPTS:
        raise unknown_name("suite for interaction models", name, SCRIPTS)
    data = SCRIPTS[name](max(_SUITE_CLIPS, 10 * (trial.rollouts or 0) + 80), _SUITE_SEEDS + trial.seed, policy.robot)
    return report.evaluate(policy, data, trial.rollouts, trial.seed)


KIND = Kind("interaction", InteractionConfig, PRESETS, _job, Responder, _evaluate)
