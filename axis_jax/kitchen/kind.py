"""Skills for `axis train`, `eval`, `export` and `load_policy`."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from etils import epath

from axis_jax import configs
from axis_jax.errors import AxisError, unknown_name
from axis_jax.kitchen.learning.config import PRESETS, SkillConfig
from axis_jax.kitchen.learning.losses import loss
from axis_jax.kitchen.learning.network import CENTRE, SCALE
from axis_jax.kitchen.learning.practice import Practice
from axis_jax.kitchen.learning.skill import LearnedSkill
from axis_jax.kitchen.learning.trials import try_baseline, try_random, try_skill
from axis_jax.training.kinds import Job, Kind, Model, Trial
from axis_jax.training.method import Method, Metrics, Objective, Params

if TYPE_CHECKING:  # a skill that only runs needs no simulator
    from axis_jax.kitchen.env import SkillEnv
    from axis_jax.kitchen.pool import SkillPool

SUITES = ("test", "validation")
TRIALS = 100


def make_worlds(config: SkillConfig, split: Any) -> SkillEnv:
    """The ablations change the training kitchens alone."""
    from axis_jax.kitchen.env import SkillEnv

    settings = config.collection
    randomization, plain = (settings.randomization, settings.plain) if split == "train" else (1.0, False)
    return SkillEnv(config.skill, settings.worlds, split, config.network.size, randomization, plain)


def _training_worlds(config: SkillConfig) -> SkillEnv | SkillPool:
    from axis_jax.kitchen.pool import SkillPool

    env, processes = make_worlds(config, "train"), config.collection.processes
    return SkillPool(env, processes) if processes else env


def job(config: SkillConfig, data: Sequence[str], folder: epath.Path, first: Model | None) -> Job:
    if data:
        raise AxisError("A skill collects its own episodes, so it takes no --data.")
    if first and (changed := configs.differences(configs.dump(first.config.network), configs.dump(config.network))):
        flags = " ".join(f"--config.network.{name}={how.partition(' -> ')[0]}" for name, how in changed.items())
        raise AxisError(f"--init has another network. To start from it, pass {flags.replace(', ', ',')}.")
    practice = Practice(config, _training_worlds(config), first.params if first else None)
    if first and first.record != practice.record:
        raise AxisError(f"--init is a {first.config.skill} skill, whose actions do not fit {config.skill}.")
    validation = functools.cache(lambda: make_worlds(config, "validation"))

    def validate(params: Params) -> Metrics:
        found = try_skill(validation(), LearnedSkill(config, practice.record, params), config.trials, 0)
        scores = {f"val_{name}": value for name, value in found.items() if value is not None}
        return scores | {"val_loss": 1 - found["success"], "frames": practice.written}

    objective = Objective(
        practice.shapes, functools.partial(loss, practice.network, config.losses), frozen=frozenset({CENTRE, SCALE})
    )
    return Job(objective, Method(practice.begin, practice, validate if config.trials else None), practice.record)


def load(model: Model, control: str | None = None, guided: bool | None = None) -> LearnedSkill:
    given = {"control.method": control, "control.guided": guided}
    config = configs.override(model.config, {name: value for name, value in given.items() if value is not None})
    return LearnedSkill(config, model.record, model.params)


def evaluate(skill: LearnedSkill, trial: Trial) -> dict[str, Any]:
    if trial.data:
        raise AxisError(f"A skill is tried in kitchens, not on --data. Give --suite {' or '.join(SUITES)}.")
    if wrong := [name for name in trial.suite if name not in SUITES]:
        raise unknown_name("suite for skills", wrong[0], SUITES)
    trials, results, lines = trial.rollouts or TRIALS, {}, {}
    for suite in trial.suite or SUITES[:1]:
        env = make_worlds(skill.config, suite)
        found = results[suite] = try_skill(env, skill, trials, trial.seed)
        found["random"] = try_random(env, trials, trial.seed)
        found["scripted"] = try_baseline(env, env.scripted, trials, trial.seed)
        shown = {name: "not measured" if value is None else f"{value:.1%}" for name, value in found.items()}
        lines[suite] = (
            f"{skill.config.skill} succeeds in {shown['success']} of {trials} trials "
            f"(random actions {shown['random']}, the script {shown['scripted']})\n"
            f"the detector's balanced accuracy is {shown['detector']} ({shown['detector_on_arrival']} on arrival)"
        )
    return {"skill": skill.config.skill, "trials": trials, "seed": trial.seed, "suites": results, "lines": lines}


KIND = Kind("skill", SkillConfig, PRESETS, job, load, evaluate, may_change=("trials", "collection.processes"))
