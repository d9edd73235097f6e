"""The interactive model's job for the training loop."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from axis_jax import configs, mesh
from axis_jax.errors import AxisError, some
from axis_jax.interaction.model import view
from axis_jax.interaction.model.batches import Batches
from axis_jax.interaction.model.config import InteractionConfig
from axis_jax.interaction.model.objective import FIXED, GAIN, LOSSES, Predictor, fixed_of
from axis_jax.interaction.model.phrases import TABLE, Phrases, plain
from axis_jax.interaction.model.windows import Footage, divide, partner_of
from axis_jax.interaction.motion.dataset import Clip, Interactions
from axis_jax.interaction.seeded import Seeded
from axis_jax.training.kinds import Job, Model
from axis_jax.training.method import Method, Objective
from axis_jax.training.step import Trainer
from axis_jax.training.validation import validation_loss, validation_share

_VALIDATED = 1024
_SLOWEST = 1e-6


def _check_start(init: Model, config: InteractionConfig, data: Interactions) -> None:
    theirs = {"network": configs.dump(init.config.network), "tower": init.config.tower}
    theirs |= {"robot": init.record["robot_name"], "partner": init.record["partner"]}
    ours = {"network": configs.dump(config.network), "tower": config.tower}
    ours |= {"robot": data.robot.name, "partner": partner_of(data.clips[0])}
    if changed := configs.differences(theirs, ours):
        listing = some((f"{name}: {how}" for name, how in changed.items()), "; ")
        raise AxisError(f"The model that --init names does not fit this preset and data ({listing}).")


def job(config: InteractionConfig, data: Interactions, phrases: Phrases, init: Model | None = None) -> Job:
    if config.fold is not None and config.fold not in (folds := {clip.fold for clip in data.clips} - {None}):
        raise AxisError(
            f"The data has no fold {config.fold}. Its folds are: {some(sorted(map(str, folds))) or 'none'}."
        )
    parts = divide(data.clips, config.fold)
    if not parts["train"]:
        raise AxisError("The data has no training clip of two frames or more.")
    if init:
        _check_start(init, config, data)
    commands = sorted({plain(clip.command) for clip in data.clips} | set(init.record["commands"] if init else ()))
    table = phrases.embed(commands)

    def footage_of(clips: Sequence[Clip]) -> Footage:
        return Footage(clips, phrases.embed([clip.command for clip in clips]), config.network)

    footage, predictor = footage_of(parts["train"]), Predictor(config.network)
    fixed = fixed_of(init.params) if init else view.measure(footage, config.augmentation.mirror)
    # A point that never moves in the data, such as a planted foot, cannot creep however long a rollout runs.
    speeds = np.maximum(footage.speeds(), fixed.get("speeds", _SLOWEST))
    fixed |= {"speeds": speeds, "sees": np.array([config.partner], np.float32)}
    fixed |= {"losses": np.array([getattr(config.losses, name) for name in LOSSES], np.float32)}
    weights = config.losses.discount ** np.arange(config.network.horizon, dtype=np.float32)
    fixed |= {"frames": weights / weights.mean()}
    fixed = {FIXED + name: value for name, value in fixed.items()} | {TABLE: table}
    start = fixed, footage.windows(footage.moments[:1]), jax.random.key(config.seed, impl="rbg")
    shapes = {name: value.shape for name, value in (predictor.initial.eval_shape(predictor, *start) | fixed).items()}
    objective = Objective(shapes, predictor.loss, frozen=frozenset(fixed))

    def initial_params() -> dict[str, Any]:
        if not init:
            return predictor.initial(*start) | fixed
        return init.params | fixed | {GAIN: init.params[GAIN] * fixed_of(init.params)["speeds"] / speeds}

    evaluate = None
    if parts["val"]:
        held = footage_of(parts["val"])
        moments = held.moments[:: -(-len(held.moments) // _VALIDATED)]
        numbers = validation_share(len(moments))
        trainer = Trainer(objective, config, mesh.make_mesh(config.fsdp))
        evaluate = validation_loss(objective, trainer, lambda: (held.windows(moments[numbers]), numbers))
    record = {"robot_name": data.robot.name, "robot": data.robot.record(), "partner": partner_of(data.clips[0])}
    record |= {"commands": commands, "source": data.source, "data": data.digest()}
    return Job(objective, Method(initial_params, Seeded(Batches(footage, config).batch), evaluate), record)
