"""Safetensors under LeRobot's names, with its config and processor files."""

from typing import Any

import numpy as np
import safetensors.numpy

from axis_jax.errors import AxisError
from axis_jax.serving.formats.job import Job, as_quantiles, require_pi05
from axis_jax.storage import write_json
from axis_jax.vla import loading
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.weights import lerobot
from axis_jax.vla.weights.lerobot_processors import ACTION, CONFIG, POSTPROCESSOR, PREPROCESSOR, STATE

_IMAGES = "observation.images."
_NORMALIZATION = {"VISUAL": "IDENTITY", "STATE": "QUANTILES", "ACTION": "QUANTILES"}
_STATISTICS = "policy_processor_statistics.safetensors"


def check(config: PolicyConfig) -> None:
    require_pi05(config, "LeRobot's layout")
    instead = "Export a bundle, stablehlo or onnx instead."
    if config.model.state_input != "prompt":
        raise AxisError(
            f"LeRobot always writes the state into the prompt, and this model was not trained so. {instead}"
        )
    if config.pad_state:
        raise AxisError(f"LeRobot no longer pads the state in the prompt, as this checkpoint needs. {instead}")
    if config.embodiments[0].robot.name == "aloha":
        raise AxisError(f"LeRobot's π0.5 does not convert ALOHA's joints to the pretrained convention. {instead}")


def _write_weights(job: Job) -> None:
    model = job.config.model
    tensors = dict(lerobot.layout(model).to_theirs(job.params))
    # LeRobot loads strictly: it copies the embedding from the tied head, and wants the head that it never uses.
    tensors[lerobot.TIED_EMBEDDING] = tensors.pop(lerobot.EMBEDDING)
    tensors[lerobot.UNUSED_HEAD] = np.zeros((model.vocab_size, model.action.width), np.float32)
    named = {f"model.{name.replace('.vision_model.', '.')}": tensor for name, tensor in tensors.items()}
    safetensors.numpy.save_file(named, job.folder / lerobot.FILE, {"format": "pt"})


def _step(name: str, **config: Any) -> dict[str, Any]:
    return {"registry_name": f"{name}_processor", "config": config}


def write(job: Job) -> None:
    (embodiment,), model = job.config.embodiments, job.config.model
    robot, size = embodiment.robot, model.vision.image_size
    _write_weights(job)
    cameras = [name if (name := robot.cameras[slot]).startswith(_IMAGES) else _IMAGES + slot for slot in robot.slots]
    inputs = {name: {"type": "VISUAL", "shape": [3, size, size]} for name in cameras}
    inputs[STATE] = {"type": "STATE", "shape": [embodiment.state_dim]}
    outputs = {ACTION: {"type": "ACTION", "shape": [embodiment.action_dim]}}
    names = [f"{'delta' if index in robot.delta else 'absolute'}_{index}" for index in range(embodiment.action_dim)]
    relative = bool(robot.delta)
    config = {
        "type": "pi05",
        "input_features": inputs,
        "output_features": outputs,
        "normalization_mapping": _NORMALIZATION,
        "chunk_size": model.action_horizon,
        "n_action_steps": model.action_horizon,
        "max_state_dim": model.state_dim,
        "max_action_dim": model.action_dim,
        "num_inference_steps": job.config.flow_steps,
        "image_resolution": [size, size],
        "tokenizer_max_length": model.max_prompt_tokens,
        "use_relative_actions": relative,
        "relative_exclude_joints": ["absolute"],
        "action_feature_names": names,
    }
    write_json(job.folder / CONFIG, config)

    features = {STATE: as_quantiles(embodiment.state, embodiment.state_statistics, 0)}
    features[ACTION] = as_quantiles(embodiment.actions, embodiment.action_statistics, 0)
    statistics = {f"{key}.{n}": np.array(v, np.float32) for key, values in features.items() for n, v in values.items()}
    safetensors.numpy.save_file(statistics, job.folder / _STATISTICS)
    stored = {"state_file": _STATISTICS}
    before = [
        _step("rename_observations", rename_map={}),
        _step("to_batch"),
        _step("relative_actions", enabled=relative, exclude_joints=["absolute"], action_names=names),
        _step("normalizer", features=inputs | outputs, norm_map=_NORMALIZATION) | stored,
        {"registry_name": "pi05_prepare_state_tokenizer_processor_step", "config": {}},
        _step("tokenizer", tokenizer_name="google/paligemma-3b-pt-224", max_length=model.max_prompt_tokens),
        _step("device", device="cpu"),
    ]
    after = [
        _step("unnormalizer", features=outputs, norm_map=_NORMALIZATION) | stored,
        _step("absolute_actions", enabled=relative),
        _step("device", device="cpu"),
    ]
    for file, steps in ((PREPROCESSOR, before), (POSTPROCESSOR, after)):
        write_json(job.folder / file, {"name": file.removesuffix(".json"), "steps": steps})
    job.notes.append(f"LeRobot takes {', '.join(inputs)} and task. It needs version 0.5.1 or newer.")
    if job.config.antialias:
        job.notes.append(f"LeRobot resizes without antialiasing. For the same actions, send images of {size} px.")
    job.note_sizes("LeRobot")


def load(job: Job) -> ModelPolicy:
    return loading.load(job.folder, {"vision_heads": job.config.model.vision.heads, "dtype": "float32"})
