"""A checkpoint and a user's overrides, to a policy. Nothing that changes the result is guessed."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from axis_jax import configs
from axis_jax.data.normalization import Embodiment, Normalization, Scaling
from axis_jax.data.robot import WIDTHS, RobotSpec, read_specs
from axis_jax.errors import AxisError, unknown_name
from axis_jax.mesh import Precision, resolve_dtype, use_compile_cache
from axis_jax.storage import reading
from axis_jax.training.checkpoints import StepChoice
from axis_jax.vla import tokenizer as tokenizers
from axis_jax.vla.config import STATE_INPUTS, ModelConfig, PolicyConfig
from axis_jax.vla.families import family_of
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.presets import PRESETS
from axis_jax.vla.sampler import place_weights
from axis_jax.vla.weights import lerobot_processors, openpi
from axis_jax.vla.weights.checkpoint import Checkpoint, joined
from axis_jax.vla.weights.detect import open_checkpoint

log = logging.getLogger(__name__)

KNOWN_ASSETS = {"physical-intelligence/libero": "libero", "droid": "droid"}


@configs.strict
@dataclass(frozen=True)
class Overrides:
    """What `load_policy` takes. `docs/policies.md` says which checkpoint needs which."""

    preset: str | None = None
    tokenizer: str | Path | None = None
    action_horizon: PositiveInt | None = None
    state_in_prompt: bool | None = None
    robot: str | Path | RobotSpec | None = None
    asset_id: str | None = None
    normalization: Normalization | None = None
    state_dim: PositiveInt | None = None
    action_dim: PositiveInt | None = None
    pad_state: bool | None = None
    vision_heads: PositiveInt | None = None
    step: StepChoice | None = None
    prompt: str | None = None
    flow_steps: PositiveInt | None = None
    dtype: Precision = "auto"
    seed: NonNegativeInt = 0


def find_tokenizer(checkpoint: Checkpoint, chosen: str | Path | None) -> tokenizers.Tokenizer:
    """The chosen one, the one beside the weights, or PaliGemma's for weights with its vocabulary."""
    stored, rows = checkpoint.folder / tokenizers.FILE, checkpoint.model.vocab_size
    if chosen is None and stored.exists():
        with reading(stored):
            tokenizer = tokenizers.Tokenizer(stored.read_bytes(), stored)
    elif chosen is None and rows != ModelConfig.vocab_size:
        raise AxisError(f"{checkpoint.folder} has no {tokenizers.FILE}, and does not use PaliGemma's. Pass tokenizer.")
    else:
        tokenizer = tokenizers.Tokenizer.load(chosen or tokenizers.PALIGEMMA_TOKENIZER)
    if not 0 <= rows - tokenizer.size < 128:  # tables are padded to round sizes
        raise AxisError(f"The tokenizer has {tokenizer.size:,} pieces, but the weights have rows for {rows:,}.")
    return tokenizer


def choose_asset[T](options: Mapping[str, T], asset_id: str | None, origin: object) -> tuple[str, T]:
    """One robot's entry. A lone one needs no name."""
    if not options:
        raise AxisError(f"{origin} has no statistics (assets/*/{openpi.STATISTICS}).")
    if asset_id is None and len(options) > 1:
        raise AxisError(
            f"{origin} has statistics for several robots. Pass asset_id (--asset-id), one of: {', '.join(options)}."
        )
    asset_id = asset_id or next(iter(options))
    if asset_id not in options:
        raise unknown_name("asset_id", asset_id, options)
    return asset_id, options[asset_id]


def _openpi_config(checkpoint: Checkpoint, given: Overrides) -> PolicyConfig:
    folder = Path(checkpoint.folder)
    name, file = choose_asset(openpi.find_statistics(folder), given.asset_id, folder)
    horizon, in_prompt, robot = given.action_horizon, given.state_in_prompt, given.robot or KNOWN_ASSETS.get(name)
    if given.preset is not None:
        if given.preset not in PRESETS:
            raise unknown_name("preset", given.preset, PRESETS)
        model, robot = PRESETS[given.preset].model, robot or PRESETS[given.preset].robot
        horizon = horizon or model.action_horizon
        in_prompt = model.state_input == "prompt" if in_prompt is None else in_prompt
    if horizon is None or in_prompt is None or robot is None:
        needed = {"action_horizon": horizon, "state_in_prompt": in_prompt, "robot": robot}
        missing = [field for field, value in needed.items() if value is None]
        flags = ", ".join(f"--{field.replace('_', '-')}" for field in missing)
        preset = " For openpi's LIBERO recipe, --preset pi05_libero gives them." * (robot == "libero")
        raise AxisError(f"An openpi checkpoint does not store its {' and '.join(missing)}. Pass {flags}.{preset}")

    spec, statistics = read_specs(robot)[0], openpi.read_statistics(file)
    state, actions = (Scaling.exact(values, given.normalization or "quantile") for values in statistics)
    widths = WIDTHS.get(spec.name or "", (len(state.low), len(actions.low)))
    state, actions = state.resized(given.state_dim or widths[0]), actions.resized(given.action_dim or widths[1])
    model = replace(checkpoint.model, action_horizon=horizon, state_input="prompt" if in_prompt else "none")
    return PolicyConfig(model, (Embodiment(name, spec, state, actions, *statistics),))


def _lerobot_config(checkpoint: Checkpoint, given: Overrides) -> PolicyConfig:
    stored = lerobot_processors.read_settings(Path(checkpoint.folder))
    pad_state = stored.pad_state if given.pad_state is None else given.pad_state
    if pad_state is None and given.state_in_prompt is not False and stored.embodiment.state_dim < stored.state_dim:
        raise AxisError(
            f"{checkpoint.folder} does not show whether its state was padded in the prompt. "
            "Pass pad_state: true if it was trained with LeRobot 0.4.4 or older, and false if with a newer one."
        )
    model = replace(
        checkpoint.model,
        action_horizon=given.action_horizon or stored.action_horizon,
        state_input="none" if given.state_in_prompt is False else "prompt",
        state_dim=stored.state_dim,
        max_prompt_tokens=stored.max_prompt_tokens,
    )
    return PolicyConfig(model, (stored.embodiment,), stored.flow_steps, antialias=False, pad_state=bool(pad_state))


def _with_robot(embodiment: Embodiment, given: Overrides) -> Embodiment:
    """A spec given for a stored robot renames its keys. It cannot change what the actions mean."""
    if given.robot is None:
        return embodiment
    old, new = embodiment.robot, read_specs(given.robot)[0]
    if new.delta not in ((), old.delta) or (new.name == "aloha") != (old.name == "aloha"):
        raise AxisError(
            f"That robot's deltas or joint convention differ from those it was trained with: {old.to_json()}"
        )
    return replace(embodiment, robot=replace(new, delta=old.delta))


def resolve(checkpoint: Checkpoint, given: Overrides) -> PolicyConfig:
    """The config of a policy for one robot."""
    if checkpoint.policy is None and not (checkpoint.folder / lerobot_processors.PREPROCESSOR).exists():
        config = _openpi_config(checkpoint, given)
    else:
        config = checkpoint.policy or _lerobot_config(checkpoint, given)
        _, embodiment = choose_asset({one.name: one for one in config.embodiments}, given.asset_id, checkpoint.folder)
        config = replace(config, embodiments=(_with_robot(embodiment, given),))
        stored = {
            "action_horizon": config.model.action_horizon,
            "state_in_prompt": config.model.state_input == "prompt",
            "state_dim": embodiment.state_dim,
            "action_dim": embodiment.action_dim,
            "pad_state": config.pad_state,
            "normalization": None,
            "preset": None,
        }
        for name, value in stored.items():
            if getattr(given, name) not in (None, value):
                raise AxisError(f"{checkpoint.folder} stores its own settings, which {name} cannot override.")
    (embodiment,) = config.embodiments
    if embodiment.action_dim > config.model.action_dim:
        raise AxisError(
            f"The robot has {embodiment.action_dim} action values and the weights {config.model.action_dim}."
        )
    if max(embodiment.robot.delta, default=-1) >= min(embodiment.state_dim, embodiment.action_dim):
        raise AxisError(f"Delta dimension {max(embodiment.robot.delta)} is outside the robot's state or action.")
    prompt = config.prompt if given.prompt is None else given.prompt
    return replace(config, flow_steps=given.flow_steps or config.flow_steps, prompt=prompt)


@dataclass(frozen=True)
class Source:
    """A checkpoint with everything settled, and its weights not yet read."""

    checkpoint: Checkpoint
    config: PolicyConfig
    tokenizer: tokenizers.Tokenizer
    given: Overrides

    @property
    def dtype(self) -> np.dtype:
        return resolve_dtype(self.given.dtype)

    def weights(self) -> dict[str, Any]:
        """On the device. The host never holds more than a part of them."""
        return joined(place_weights(part, self.dtype) for part in self.checkpoint.parts())

    def policy(self, weights: Mapping[str, Any] | None = None) -> ModelPolicy:
        sampler = family_of(self.config.model).sampler(self.config, weights or self.weights(), self.dtype)
        return ModelPolicy(self.config, self.tokenizer, sampler, self.given.seed)


def open_source(path: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Source:
    if unknown := overrides.keys() - Overrides.__annotations__.keys():
        raise unknown_name("override", min(unknown), Overrides.__annotations__)
    given = configs.parse(Overrides, dict(overrides), "Bad override")
    use_compile_cache()
    checkpoint = open_checkpoint(path, given.step, given.vision_heads)
    return Source(checkpoint, resolve(checkpoint, given), find_tokenizer(checkpoint, given.tokenizer), given)


def load(path: str | os.PathLike[str], overrides: Mapping[str, Any]) -> ModelPolicy:
    source = open_source(path, overrides)
    log.info(STATE_INPUTS[source.config.model.state_input])
    return source.policy()
