"""What a LeRobot checkpoint says about its robot, in `config.json` and its processor files."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax.data.normalization import Embodiment, Scaling
from axis_jax.data.robot import SLOTS, RobotSpec
from axis_jax.data.statistics import Statistics
from axis_jax.errors import AxisError, unknown_name
from axis_jax.storage import read_json, reading
from axis_jax.vla.weights.tensors import read_tensors

CONFIG, PREPROCESSOR, POSTPROCESSOR = "config.json", "policy_preprocessor.json", "policy_postprocessor.json"
STATE, ACTION = "observation.state", "action"
_ENDS = {"QUANTILES": ("q01", "q99"), "QUANTILE10": ("q10", "q90"), "MIN_MAX": ("min", "max")}
_UNSUPPORTED = ("use_visual_memory", "use_proprioceptive_memory")


@dataclass(frozen=True)
class LeRobotSettings:
    """`pad_state` is None if the files do not show which side of LeRobot 0.5 wrote them."""

    embodiment: Embodiment
    action_horizon: int
    flow_steps: int
    max_prompt_tokens: int
    state_dim: int
    pad_state: bool | None


def _steps(file: Path) -> dict[str, dict[str, Any]]:
    with reading(file):
        return {step.get("registry_name") or step["class"]: step for step in read_json(file)["steps"]}


def _scaling(folder: Path, step: Mapping[str, Any], feature: str, kind: str, width: int) -> tuple[Scaling, Statistics]:
    mode, epsilon = step["config"]["norm_map"].get(kind, "IDENTITY"), step["config"].get("eps", 1e-8)
    if mode == "IDENTITY":
        return Scaling((), ()).resized(width), Statistics()
    tensors = read_tensors(folder / Path(step["state_file"]).name) if "state_file" in step else {}
    keys = [key for key in tensors if key.rpartition(".")[0] == feature]
    stored = {key.rpartition(".")[2]: tensors[key].astype(np.float64) for key in keys}
    if not stored:
        raise AxisError(f"{folder} has no statistics for '{feature}', so it cannot act. Train from it with --init.")
    known = {field.name for field in fields(Statistics)}
    statistics = Statistics(**{name: tuple(values.tolist()) for name, values in stored.items() if name in known})
    if mode == "MEAN_STD":
        return Scaling.exact(statistics, "mean_std", epsilon), statistics
    if mode not in _ENDS:
        raise unknown_name("normalisation", mode, [*_ENDS, "MEAN_STD", "IDENTITY"])
    low, high = (stored[name] for name in _ENDS[mode])
    return Scaling.between(low, np.where(high == low, epsilon, high - low)), statistics


def _relative_dimensions(steps: Mapping[str, Mapping[str, Any]], width: int) -> tuple[int, ...]:
    found = steps.get("relative_actions_processor") or steps.get("delta_actions_processor") or {"config": {}}
    config = found["config"]
    if not config.get("enabled"):
        return ()
    names, excluded = (
        config.get("action_names") or [],
        [word.lower() for word in config.get("exclude_joints") or () if word],
    )
    absolute = {index for index, name in enumerate(names) if any(word in name.lower() for word in excluded)}
    return tuple(index for index in range(width) if index not in absolute)


def read_settings(folder: Path) -> LeRobotSettings:
    config, before, after = read_json(folder / CONFIG), _steps(folder / PREPROCESSOR), _steps(folder / POSTPROCESSOR)
    with reading(f"LeRobot's config or processor file in {folder}"):
        if used := [name for name in _UNSUPPORTED if config.get(name)]:
            raise AxisError(f"{folder} was trained with {used[0]}, which π0.5 here does not have.")
        renames = before.get("rename_observations_processor", {}).get("config", {}).get("rename_map", {})
        recorded_as = {new: old for old, new in renames.items()}
        inputs = config["input_features"]
        cameras = [name for name, kind in inputs.items() if kind["type"] == "VISUAL" and "empty_camera" not in name]
        if not 0 < len(cameras) <= len(SLOTS):
            raise AxisError(f"{folder} takes {len(cameras)} cameras; π0.5 here takes 1 to {len(SLOTS)}.")
        state, state_statistics = _scaling(
            folder, before["normalizer_processor"], STATE, "STATE", inputs[STATE]["shape"][0]
        )
        width = config["output_features"][ACTION]["shape"][0]
        actions, action_statistics = _scaling(folder, after["unnormalizer_processor"], ACTION, "ACTION", width)
        slots = {slot: recorded_as.get(name, name) for slot, name in zip(SLOTS, cameras, strict=False)}
        robot = RobotSpec(slots, (recorded_as.get(STATE, STATE),), (ACTION,), _relative_dimensions(before, width))
        return LeRobotSettings(
            Embodiment(folder.name, robot, state, actions.resized(width), state_statistics, action_statistics),
            config["chunk_size"],
            config.get("num_inference_steps", 10),
            config.get("tokenizer_max_length", 200),
            config.get("max_state_dim", 32),
            pad_state=False if "use_relative_actions" in config else None,  # a field that came after 0.5.0
        )
