"""`axis bench infer`: a raw observation to actions on the host, in process and through the socket."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from axis_jax.data.normalization import Embodiment, Scaling
from axis_jax.data.robot import BUILT_IN, SLOTS, WIDTHS
from axis_jax.data.statistics import Statistics
from axis_jax.mesh import resolve_dtype
from axis_jax.policy.client import Client
from axis_jax.policy.examples import example_observation
from axis_jax.vla import flow
from axis_jax.vla.config import OpenpiExecution, PolicyConfig
from axis_jax.vla.model import Observation, Pi05, param_shapes
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.presets import Recipe
from axis_jax.vla.sampler import JaxSampler, activation_dtype, place_weights
from axis_jax.vla.tokenizer import Tokenizer
from axis_jax.vla.weights.checkpoint import without_lora
from axis_jax.workflows.bench_train import SHAPES, begin, synthetic_weights
from axis_jax.workflows.serve import bind, serving

log = logging.getLogger(__name__)

_WORD = "move"


def build_policy(recipe: Recipe, shape: str, baseline: bool = False) -> ModelPolicy:
    """Random weights, served our way or openpi's: every slot, a scan over layers, and no precomputed modulations."""
    model, dtype, tokenizer = without_lora(recipe.model), resolve_dtype(recipe.dtype), Tokenizer.build([_WORD], 300)
    model = replace(model, state_input="prompt" if shape == "aloha" else model.state_input)
    state, actions = (Scaling((), ()).resized(width) for width in WIDTHS[shape])
    config = PolicyConfig(model, (Embodiment(shape, BUILT_IN[shape][0], state, actions, Statistics(), Statistics()),))
    execution = OpenpiExecution(recompute="nothing") if baseline else replace(recipe.execution, recompute="nothing")
    weights = place_weights(synthetic_weights(param_shapes(model, baseline)), dtype)
    if not baseline:
        return ModelPolicy(config, tokenizer, JaxSampler(config, weights, dtype, execution))
    network = Pi05(model, execution, activation_dtype(dtype))

    @jax.jit
    def sample(weights: Any, observation: Observation, noise: jax.Array) -> jax.Array:
        times = flow.schedule(network, weights, config.flow_steps)
        return flow.sample(network, weights, times._replace(layers=times.layers.swapaxes(0, 1)), observation, noise)

    policy = ModelPolicy(config, tokenizer, lambda inputs, noise, guidance: np.asarray(sample(weights, inputs, noise)))
    policy.batcher = replace(policy.batcher, slots=SLOTS, masked=True, text_slots=model.max_prompt_tokens)
    return policy


def bench_observation(policy: ModelPolicy, tokens: int) -> dict[str, Any]:
    """224 px images, and an instruction that brings the prompt to `tokens`."""
    observation = example_observation(policy.embodiment, 224) | {"prompt": _WORD}
    words = 1 + max(tokens - len(policy.prepare(observation).tokens), 0)
    return observation | {"prompt": " ".join([_WORD] * words)}


def _milliseconds(infer: Callable[[Mapping[str, Any]], Any], observation: Mapping[str, Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    reply = infer(observation)
    return 1000 * (time.perf_counter() - started), reply


def _summary(times: list[float]) -> dict[str, float]:
    return {"p50_ms": float(np.median(times)), "p99_ms": float(np.percentile(times, 99))}


def bench_infer(
    preset: str | None, overrides: Mapping[str, Any], shape: str = "libero", baseline: bool = False, repeats: int = 30
) -> dict[str, Any]:
    """Batch 1. The ways take turns, so that a change in the machine's load falls on all of them."""
    recipe, result = begin(preset, overrides, shape, repeats)
    policy = build_policy(recipe, shape)
    observation = bench_observation(policy, SHAPES[shape].tokens)
    ways: dict[str, Callable] = {"in_process": policy.infer}
    if baseline:
        ways["baseline"] = build_policy(recipe, shape, baseline=True).infer
    first_call_s = {name: _milliseconds(infer, observation)[0] / 1000 for name, infer in ways.items()}
    with serving(policy, bind("127.0.0.1", 0), max_batch=1, warm=False) as url, Client(url, timeout_s=600) as client:
        ways["socket"] = client.infer
        rounds = [
            {name: _milliseconds(infer, observation) for name, infer in ways.items()} for _ in range(2 + repeats)
        ][2:]
    result |= {name: _summary([one[name][0] for one in rounds]) for name in ways}
    for name, seconds in first_call_s.items():
        result[name]["first_call_s"] = seconds
    outside_model = [total - reply["policy_timing"]["infer_ms"] for total, reply in (one["socket"] for one in rounds)]
    result["socket"]["overhead_ms"] = float(np.median(outside_model))
    result["latency_ms"] = result["in_process"]["p50_ms"]
    if baseline:
        result["speedup"] = result["baseline"]["p50_ms"] / result["latency_ms"]
    return result
