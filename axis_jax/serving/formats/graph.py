"""What the StableHLO and ONNX exports share: the sampler as one plain function, and how to feed it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from axis_jax.serving.formats.job import Job
from axis_jax.storage import write_versioned
from axis_jax.training.method import Params
from axis_jax.vla import flow
from axis_jax.vla.baselines.config import BaselineConfig
from axis_jax.vla.baselines.sampler import BaselineSampler
from axis_jax.vla.config import Execution
from axis_jax.vla.model import Modulation, Observation
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.sampler import JaxSampler, place_weights
from axis_jax.vla.tokenizer import Tokenizer

SPEC, FORMAT, VERSION = "policy.json", "axis-graph", 1


class Graph(NamedTuple):
    """`function(weights, *inputs)` gives normalised actions. A dimension named `slots` may have any length."""

    function: Callable[..., jax.Array]
    weights: dict[str, np.ndarray]
    inputs: dict[str, tuple[tuple[int | str, ...], type]]


def _pure_sampler(job: Job) -> tuple[Params, Callable[[Params, Observation, jax.Array], jax.Array]]:
    """The weights that sampling reads, and `(weights, observation, noise) -> actions`."""
    config, params = job.config, place_weights(job.params, np.float32)
    if isinstance(config.model, BaselineConfig):
        baseline = BaselineSampler(config, params, np.float32)
        return baseline.weights, baseline.sample
    sampler = JaxSampler(config, params, np.float32, Execution("nothing", "plain"))
    model = sampler.model
    times = {f"times/{index}": layer for index, layer in enumerate([*sampler.times.layers, sampler.times.final])}

    def sample(weights: Params, observation: Observation, noise: jax.Array) -> jax.Array:
        *layers, final = (weights[f"times/{index}"] for index in range(config.model.depth + 1))
        params = {name: weight for name, weight in weights.items() if not name.startswith("times/")}
        return flow.sample(model, params, Modulation(layers, final), observation, noise)

    return sampler.weights | times, sample


def build_graph(job: Job, text_slots: int | str = "slots") -> Graph:
    """Also writes the spec, which holds what a consumer needs on either side of the graph."""
    config, (embodiment,) = job.config.model, job.config.embodiments
    (placed, sample), size = _pure_sampler(job), config.vision.image_size
    weights = {name: np.asarray(weight) for name, weight in placed.items()}
    inputs: dict[str, tuple[tuple[int | str, ...], type]] = {
        "images": ((1, len(embodiment.robot.slots), size, size, 3), np.uint8),
        "tokens": ((1, text_slots), np.int32),
        "token_count": ((1,), np.int32),
        "noise": ((1, config.action_horizon, config.action_dim), np.float32),
    }
    if config.state_input == "continuous":
        inputs["state"] = (1, config.state_dim), np.float32

    def function(weights: dict, images: Any, tokens: Any, token_count: Any, noise: Any, state: Any = None) -> jax.Array:
        return sample(weights, Observation(images, tokens, token_count, state), noise)

    spec = job.record()
    spec["inputs"] = {name: {"shape": shape, "dtype": np.dtype(kind).name} for name, (shape, kind) in inputs.items()}
    write_versioned(job.folder / SPEC, FORMAT, VERSION, spec)
    job.notes.append(
        f"The graph takes resized images and tokens, and gives normalised actions. {SPEC} has the scalings."
    )
    return Graph(function, weights, inputs)


def policy_on(job: Job, run: Callable[[Sequence[np.ndarray]], Any]) -> ModelPolicy:
    """A policy whose sampler is a loaded graph. `run` takes the inputs in order."""

    def sampler(observation: Observation, noise: np.ndarray, guidance: object) -> np.ndarray:
        inputs = observation.images, observation.tokens, observation.token_count, noise, observation.state
        return np.asarray(run([value for value in inputs if value is not None]))

    return ModelPolicy(job.config, Tokenizer.load(job.folder), sampler)
