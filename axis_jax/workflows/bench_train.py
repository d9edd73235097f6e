"""`axis bench train`: the step that `axis train` runs, and the same model run openpi's way."""

import functools
import logging
import statistics
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from axis_jax import configs, mesh, registry
from axis_jax.data.robot import SLOTS
from axis_jax.errors import AxisError
from axis_jax.training.fit import planned_memory
from axis_jax.training.step import Trainer
from axis_jax.vla.config import ModelConfig, OpenpiExecution
from axis_jax.vla.inputs import prompt_slots
from axis_jax.vla.model import Observation
from axis_jax.vla.objective import Pi05Training
from axis_jax.vla.presets import QUARTER, Recipe

log = logging.getLogger(__name__)

REACHED_ROWS = 256
"""The embedding rows that the synthetic prompts use."""


class Shape(NamedTuple):
    cameras: int
    tokens: int
    horizon: int


SHAPES = {"libero": Shape(2, 20, 10), "aloha": Shape(3, 80, 50)}


def bench_recipe(preset: str | None, overrides: Mapping[str, Any], shape: Shape) -> Recipe:
    recipe = registry.preset(preset or "pi05_libero")
    if not isinstance(recipe, Recipe):
        raise AxisError(f"This benchmark times π0.5, which {preset} is not. `axis train` logs any preset's speed.")
    if preset is None and jax.default_backend() == "cpu":
        recipe = replace(QUARTER, batch_size=QUARTER.batch_size * jax.device_count())
    elif preset is None:
        recipe = replace(recipe, batch_size=32 * jax.device_count())
    model = replace(recipe.model, action_horizon=shape.horizon, action_dim=32, state_dim=32)
    return configs.override(replace(recipe, model=model), overrides)


def begin(preset: str | None, overrides: Mapping[str, Any], shape: str, repeats: int) -> tuple[Recipe, dict[str, Any]]:
    """A benchmark's recipe, and the first fields of its result."""
    if repeats < 1:
        raise AxisError("--repeats must be at least 1.")
    mesh.claim_accelerator_memory()
    recipe = bench_recipe(preset, overrides, SHAPES[shape])
    return recipe, {
        "preset": preset or ("quarter-width pi05" if jax.default_backend() == "cpu" else "pi05_libero"),
        "shape": shape,
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "dtype": str(mesh.resolve_dtype(recipe.dtype)),
    }


def synthetic_observation(config: ModelConfig, shape: Shape, batch: int, padded: bool) -> Observation:
    """Random pixels and tokens. `padded` adds what openpi carries: three camera slots and all the text slots."""
    random, size = np.random.default_rng(0), config.vision.image_size
    count = min(shape.tokens, config.max_prompt_tokens)
    images = random.integers(0, 256, (batch, shape.cameras, size, size, 3), np.uint8)
    tokens = random.integers(0, min(REACHED_ROWS, config.vocab_size), (batch, count), np.int32)
    state = random.random((batch, config.state_dim), np.float32) if config.state_input == "continuous" else None
    slots = config.max_prompt_tokens if padded else prompt_slots(config, count)
    observation = Observation(
        images, np.pad(tokens, ((0, 0), (0, slots - count))), np.full(batch, count, np.int32), state
    )
    if not padded:
        return observation
    images = np.pad(images, ((0, 0), (0, len(SLOTS) - shape.cameras), (0, 0), (0, 0), (0, 0)))
    return observation._replace(images=images, image_mask=np.tile(np.arange(len(SLOTS)) < shape.cameras, (batch, 1)))


@functools.partial(jax.jit, static_argnums=1)
def _weight(seed: int, shape: tuple[int, ...]) -> jax.Array:
    spread = (3 / shape[-2]) ** 0.5 if len(shape) > 1 else 0.03
    return jax.random.uniform(jax.random.key(seed), shape, minval=-spread, maxval=spread)


def synthetic_weights(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    """None is zero, as some are in a new model: a GPU multiplies zeros faster."""
    return {name: _weight(seed, shape) for seed, (name, shape) in enumerate(shapes.items())}


def synthetic_job(recipe: Recipe, shape: Shape, samples: int, baseline: bool = False) -> tuple[Pi05Training, Any]:
    """A recipe's training, as `axis train` builds it or in openpi's way, and a batch for it."""
    if baseline:
        recipe = replace(recipe, execution=OpenpiExecution(), micro_batch=None, all_embeddings=True, flow_samples=1)
    observation = synthetic_observation(recipe.model, shape, samples, padded=baseline)
    vocabulary = None if recipe.all_embeddings else np.arange(min(REACHED_ROWS, recipe.model.vocab_size))
    training = Pi05Training(recipe, SLOTS[: observation.images.shape[1]], vocabulary)
    chunks = samples, recipe.model.action_horizon, recipe.model.action_dim
    return training, (observation, np.random.default_rng(1).standard_normal(chunks, np.float32))


def build_step(recipe: Recipe, shape: Shape, baseline: bool = False) -> tuple[Trainer, Any]:
    training, batch = synthetic_job(recipe, shape, recipe.batch_size, baseline)
    return Trainer(training.objective(), training.recipe, mesh.make_mesh(recipe.fsdp)), batch


def time_step(trainer: Trainer, batch: Any, repeats: int) -> dict[str, float]:
    state, frozen = trainer.start(synthetic_weights(trainer.objective.shapes))
    started = time.perf_counter()
    step = trainer.step.lower(state, frozen, trainer.place_batch(batch)).compile()
    compile_s, seconds = time.perf_counter() - started, []
    for _ in range(2 + repeats):
        started = time.perf_counter()
        state, _ = jax.block_until_ready(step(state, frozen, trainer.place_batch(batch)))
        seconds.append(time.perf_counter() - started)
    step_s = statistics.median(seconds[2:])
    rate = trainer.config.batch_size / step_s
    memory = planned_memory(step).total
    return {"samples_per_s": rate, "step_s": step_s, "compile_s": compile_s, "peak_memory_gb": memory}


def bench_train(
    preset: str | None, overrides: Mapping[str, Any], shape: str = "libero", baseline: bool = False, repeats: int = 5
) -> dict[str, Any]:
    """The median step after two of warm-up, with augmentation, optimiser and EMA, waiting for the device each time."""
    recipe, result = begin(preset, overrides, shape, repeats)
    result["batch_size"] = recipe.batch_size
    log.info("Timing the step that axis train runs.")
    result |= time_step(*build_step(recipe, SHAPES[shape]), repeats)
    if baseline:
        log.info("Timing the same model run openpi's way.")
        result["baseline"] = time_step(*build_step(recipe, SHAPES[shape], baseline=True), repeats)
        result["speedup"] = result["samples_per_s"] / result["baseline"]["samples_per_s"]
    return result
