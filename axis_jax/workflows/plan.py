"""Settles what a new run is, from its recipe, its first weights and its data."""

import itertools
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs
from axis_jax.data.normalization import Embodiment
from axis_jax.data.robot import SLOTS
from axis_jax.data.sources import Part, fit_embodiment, group_by_robot
from axis_jax.data.statistics import Statistics
from axis_jax.errors import AxisError
from axis_jax.storage import fetch, locate
from axis_jax.training import hosts
from axis_jax.training.run import RECORD
from axis_jax.vla.baselines.config import BaselineConfig
from axis_jax.vla.config import AnyModel, ModelConfig, PolicyConfig
from axis_jax.vla.families import family_of
from axis_jax.vla.loading import choose_asset, find_tokenizer
from axis_jax.vla.presets import PI05_BASE, Recipe
from axis_jax.vla.recipe import PolicyRecipe
from axis_jax.vla.tokenizer import PALIGEMMA_TOKENIZER, Tokenizer
from axis_jax.vla.weights import openpi, run
from axis_jax.vla.weights.checkpoint import Checkpoint
from axis_jax.vla.weights.detect import open_checkpoint

log = logging.getLogger(__name__)

_FEWEST_ROWS = 64


@dataclass(frozen=True)
class Plan:
    """What a run stores when it starts, and reads back when it resumes. `init` is needed only until then."""

    policy: PolicyConfig
    tokenizer: Tokenizer
    vocabulary: np.ndarray | None
    init: Checkpoint | None = None


def _with_settings(init: Checkpoint[ModelConfig], wanted: ModelConfig) -> ModelConfig:
    """π0.5's weights fix its sizes, and leave the rest to the recipe."""
    stored, continuous = init.model, init.model.state_input == "continuous"
    if continuous and wanted.state_input != "continuous":
        raise AxisError(f"{init.folder} has a state projection. Pass --config.model.state_input=continuous to use it.")
    return replace(
        stored,
        language=replace(stored.language, lora_rank=wanted.language.lora_rank),
        action=replace(stored.action, lora_rank=wanted.action.lora_rank),
        state_dim=stored.state_dim if continuous else wanted.state_dim,
        action_horizon=wanted.action_horizon,
        max_prompt_tokens=wanted.max_prompt_tokens,
        state_input=wanted.state_input,
    )


def _sized_by(init: Checkpoint, wanted: AnyModel, typed: Collection[str]) -> AnyModel:
    """The model that the checkpoint's weights make. A size that the user typed must agree."""
    if (theirs := family_of(init.model)) is not (ours := family_of(wanted)):
        raise AxisError(f"{init.folder} holds weights of {theirs.title}, which cannot start {ours.title}.")
    model = _with_settings(init, wanted) if isinstance(wanted, ModelConfig) else init.model
    changed = configs.differences(configs.dump(wanted), configs.dump(model))
    if contradicted := [f"{name}: {how}" for name, how in changed.items() if f"model.{name}" in typed]:
        raise AxisError(
            f"The weights in {init.folder} have other sizes than you asked for ({'; '.join(contradicted)})."
        )
    log.info(f"Weights start from {init.folder}{', which also sets the sizes' if changed else ''}.")
    return model


def refuse_wider_actions(model: AnyModel, weights: object, parts: Sequence[Part]) -> None:
    if (action_dim := max(part.table.action_dim for part in parts)) > model.action_dim:
        raise AxisError(
            f"The data has {action_dim} action values, and the weights in {weights} have room for "
            f"{model.action_dim}. Choose fewer with --robot or --transform, or train from scratch with --init none."
        )


def _fitted_to_data(model: AnyModel, init: Checkpoint | None, parts: Sequence[Part]) -> AnyModel:
    state_dim, action_dim = (max(getattr(part.table, name) for part in parts) for name in ("state_dim", "action_dim"))
    if init:
        refuse_wider_actions(model, init.folder, parts)
    if init and init.model.state_input == "continuous" and state_dim > model.state_dim:
        raise AxisError(f"The data has {state_dim} state values; the weights in {init.folder} take {model.state_dim}.")
    if not state_dim and model.state_input != "none":
        raise AxisError("The robot spec has no state. Name its columns, or pass --config.model.state_input=none.")
    return replace(model, action_dim=max(model.action_dim, action_dim), state_dim=max(model.state_dim, state_dim))


def _fitted_to_cameras(
    model: BaselineConfig, recipe: PolicyRecipe, init: Checkpoint | None, parts: Sequence[Part]
) -> BaselineConfig:
    """Unlike π0.5, a baseline has weights for each camera."""
    used = tuple(slot for slot in SLOTS if any(slot in part.table.robot.slots for part in parts))
    if init and (new := [slot for slot in used if slot not in model.cameras]):
        raise AxisError(
            f"The data has a {new[0]} camera; the weights in {init.folder} take {', '.join(model.cameras)}."
        )
    return replace(model, cameras=model.cameras if init else used, centre_crop=recipe.augmentation.crop)


def _borrowed(recipe: PolicyRecipe, groups: Mapping[str, Sequence[Part]]) -> dict[str, tuple[Statistics, Statistics]]:
    """The statistics that `recipe.statistics` holds for each robot."""
    if (source := recipe.statistics) is None:
        return {}
    folder = locate(source) if (locate(source) / RECORD).exists() else locate(fetch(source, "model"))
    borrowed = {}
    for name, parts in groups.items():
        if (folder / RECORD).exists():
            stored = {embodiment.name: embodiment for embodiment in run.policy_config(folder).embodiments}
            _, other = choose_asset(stored, recipe.asset_id or (name if name in stored else None), source)
            if other.robot.delta != parts[0].table.robot.delta:
                raise AxisError(f"The statistics in {source} are of other delta dimensions: {list(other.robot.delta)}.")
            borrowed[name] = other.state_statistics, other.action_statistics
        else:
            path = Path(folder) / openpi.STATISTICS if (folder / openpi.STATISTICS).exists() else Path(folder)
            file = path if path.is_file() else choose_asset(openpi.find_statistics(path), recipe.asset_id, source)[1]
            borrowed[name] = openpi.read_statistics(file)
    return borrowed


def _reachable(tokenizer: Tokenizer, model: AnyModel, parts: Sequence[Part]) -> np.ndarray:
    """The token ids of all prompts, having checked that each fits whatever the state.

    Unused ids round their number up to a power of two, so that data with other words finds its step compiled.
    """
    reached: set[int] = set()
    for part in parts:
        in_prompt = model.state_input == "prompt"
        ids, longest = tokenizer.reach(part.table.prompts, part.table.state_dim if in_prompt else None)
        if longest > model.max_prompt_tokens:
            raise AxisError(
                f"A prompt of {part.source.path} can take {longest} tokens{' with the state' * in_prompt}, over the "
                f"limit of {model.max_prompt_tokens}. Pass --config.model.max_prompt_tokens={longest}, or a --prompt."
            )
        reached.update(ids)
    count = max(_FEWEST_ROWS, 1 << (len(reached) - 1).bit_length())
    unused = (row for row in range(model.vocab_size) if row not in reached)
    return np.array(sorted([*reached, *itertools.islice(unused, count - len(reached))]))


def _fitted_once(*arguments: Any) -> Embodiment:
    """`fit_embodiment`, run by the leader for all the processes."""
    return configs.parse(Embodiment, hosts.from_leader(lambda: configs.dump(fit_embodiment(*arguments))), "statistics")


def make_plan(recipe: PolicyRecipe, parts: Sequence[Part], typed: Collection[str]) -> Plan:
    """`typed` names the config fields that the user set."""
    model, init = recipe.model, None
    if recipe.init is not None:
        if recipe.init == PI05_BASE:  # before the long download
            refuse_wider_actions(ModelConfig(), recipe.init, parts)
        heads = recipe.model.vision.heads if "model.vision.heads" in typed else None
        init = open_checkpoint(recipe.init, vision_heads=heads)
        model, tokenizer = _sized_by(init, model, typed), find_tokenizer(init, recipe.tokenizer)
    elif recipe.tokenizer or model.vocab_size == ModelConfig.vocab_size:
        tokenizer = Tokenizer.load(recipe.tokenizer or PALIGEMMA_TOKENIZER)
    else:
        tokenizer = Tokenizer.build([prompt for part in parts for prompt in part.table.prompts], model.vocab_size)
    model = replace(_fitted_to_data(model, init, parts), vocab_size=model.vocab_size if init else tokenizer.size)
    if isinstance(model, BaselineConfig):
        model = _fitted_to_cameras(model, recipe, init, parts)
    vocabulary = _reachable(tokenizer, model, parts)

    groups = group_by_robot(parts)
    borrowed = _borrowed(recipe, groups)
    embodiments = [
        _fitted_once(name, group, model.action_horizon, recipe.normalization, borrowed.get(name))
        for name, group in groups.items()
    ]
    prompts = {prompt for part in parts for prompt in part.table.prompts}
    if isinstance(model, BaselineConfig) and not model.instruction_width:
        prompts = {""}
    policy = PolicyConfig(
        model, tuple(embodiments), recipe.flow_steps, prompt=prompts.pop() if len(prompts) == 1 else None
    )
    return Plan(
        policy, tokenizer, vocabulary if isinstance(recipe, Recipe) and not recipe.all_embeddings else None, init
    )
