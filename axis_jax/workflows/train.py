"""`axis train`: data, weights and a recipe, joined and handed to the training loop."""

import functools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from etils import epath

from axis_jax import configs, mesh, registry
from axis_jax.data.sources import DataSource, Part
from axis_jax.storage import canonical, locate, reading, write_whole
from axis_jax.training import hosts, loop, run
from axis_jax.training.arrays import save_arrays
from axis_jax.training.config import MAY_CHANGE, with_decay_pinned
from axis_jax.training.fit import Layout
from axis_jax.training.method import Method, Metrics, Params
from axis_jax.training.validation import validation_loss
from axis_jax.vla import tokenizer
from axis_jax.vla.config import STATE_INPUTS
from axis_jax.vla.families import family_of
from axis_jax.vla.recipe import PolicyRecipe, Training
from axis_jax.vla.weights.run import EMBEDDING_FOLDER, policy_config
from axis_jax.workflows.feed import Feed, open_parts
from axis_jax.workflows.fit import Fitter, present_hardware, settings
from axis_jax.workflows.plan import Plan, make_plan

log = logging.getLogger(__name__)

_MAY_CHANGE = (*MAY_CHANGE, "execution.recompute", "execution.attention", "loader_threads", "suite", "suite_rollouts")


def _with_places_pinned(recipe: PolicyRecipe, before: PolicyRecipe | None) -> PolicyRecipe:
    """Spells paths so that the same line means the same from another folder, or once they are gone."""
    places: dict[str, Any] = {}
    for name in recipe.PLACES:
        if (place := getattr(recipe, name)) is not None:
            was = getattr(before, name, None)
            places[name] = was if was == str(locate(place)) else canonical(place)
    return replace(recipe, **places)


def _comparable(data: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {"data": {str(index): {**entry, "path": None, "asset_id": None} for index, entry in enumerate(data)}}


def _stored_plan(out: epath.Path, record: Mapping[str, Any]) -> Plan:
    with reading(out / tokenizer.FILE):
        pieces = tokenizer.Tokenizer((out / tokenizer.FILE).read_bytes(), out / tokenizer.FILE)
    return Plan(
        policy_config(out, record), pieces, None if record["vocabulary"] is None else np.array(record["vocabulary"])
    )


def settled(recipe: PolicyRecipe, parts: Sequence[Part], folder: epath.Path) -> tuple[PolicyRecipe, Plan | None]:
    """The recipe to run in `folder`, and the plan of the run that it resumes, which it must not contradict."""
    stored = run.stored_record(folder)
    before = run.stored_config(folder, stored, family_of(recipe.model).name, type(recipe)) if stored else None
    recipe = _with_places_pinned(with_decay_pinned(recipe, before), before)
    if not stored:
        return recipe, None
    now = configs.dump(recipe) | _comparable([part.record() for part in parts])
    with reading(folder / run.RECORD):
        run.refuse_changes(folder, configs.dump(before) | _comparable(stored["data"]), now, _MAY_CHANGE)
        return recipe, _stored_plan(folder, stored)


def training_for(recipe: PolicyRecipe, plan: Plan, feed: Feed) -> Training:
    sized = replace(recipe, model=plan.policy.model)
    return family_of(recipe.model).training(sized, feed.batcher.slots, plan.vocabulary)


def describe(fitter: Fitter, layout: Layout) -> None:
    recipe, trainer, hardware = fitter.training.recipe, fitter.trainer(layout), fitter.hardware
    total = sum(map(math.prod, family_of(recipe.model).param_shapes(recipe.model).values()))
    trained = sum(leaf.size for leaf in trainer.abstract_state.params.values() if leaf.ndim)
    log.info(f"Model: {total:,} parameters, of which {trained:,} train. {STATE_INPUTS[recipe.model.state_input]}")
    processes = trainer.mesh.size // hardware.per_host
    log.info(
        f"Devices: {trainer.mesh.size} x {hardware.name}{f' in {processes} processes' * (processes > 1)}, "
        f"{mesh.resolve_dtype(recipe.dtype)}, fsdp {layout.fsdp}. "
        f"Batch {recipe.batch_size}, as {trainer.passes} x {trainer.micro_batch} on each."
    )


@hosts.joined()
def train(preset: str, sources: Sequence[DataSource], out: str, overrides: Mapping[str, Any] | None = None) -> None:
    """Starts a run in `out`, or resumes the one that is there.

    Args:
        overrides: Changes to the preset, by dotted name, as in `{"steps": 100, "init": "path"}`.
    """
    overrides, folder = overrides or {}, locate(out)
    recipe = configs.override(registry.preset(preset), overrides)
    mesh.use_compile_cache()
    run.stored_record(folder)  # refuses a foreign folder before any work is done
    parts = open_parts(recipe, sources)

    with run.claimed(folder):
        recipe, plan = settled(recipe, parts, folder)
        plan = plan or make_plan(recipe, parts, overrides)
        feed, scorers = Feed(plan, recipe, parts), []
        if recipe.suite:
            from axis_jax.workflows.simulate import during_training

            scorers.append(during_training(recipe, plan, folder))
        fitter = Fitter(training_for(recipe, plan, feed), feed.longest_batch(), present_hardware(recipe.memory_gb))
        layout = fitter.choose(overrides)
        describe(fitter, layout)
        chosen = settings(layout) if layout != fitter.given else {}
        recipe, training, trainer = configs.override(recipe, chosen), fitter.changed(chosen), fitter.trainer(layout)
        record = {
            "method": family_of(recipe.model).name,
            "preset": preset,
            "config": configs.dump(recipe),
            "data": [part.record() | {"asset_id": feed.embodiment_of(part).name} for part in parts],
            "policy": configs.dump(plan.policy),
            "has_frozen": bool(trainer.abstract_frozen),
            "vocabulary": None if plan.vocabulary is None else plan.vocabulary.tolist(),
        }
        run.write_record(folder, record)

        def initial_params() -> dict[str, Any]:
            hosts.from_leader(lambda: write_whole(folder / tokenizer.FILE, plan.tokenizer.model))
            params = training.start(plan.init.read() if plan.init else None, recipe.init)
            if plan.vocabulary is not None:
                save_arrays(folder / EMBEDDING_FOLDER, params, ["embedding"])
            return training.narrowed(params)

        if any(part.holdout for part in parts):
            batches = functools.cache(feed.validation_batch)
            scorers.append(validation_loss(training.objective(training=False), trainer, batches))

        def evaluate(params: Params) -> Metrics:
            return {name: value for scorer in scorers for name, value in scorer(params).items()}

        loop.train(Method(initial_params, feed.source(), evaluate), trainer, folder)
    log.info(f"The run is in {out}.")
