"""The sampler as `jax.export` serialises it, with its weights beside it. Running it needs JAX alone."""

import jax
import numpy as np
import safetensors.numpy

from axis_jax.serving.formats.graph import build_graph, policy_on
from axis_jax.serving.formats.job import Job
from axis_jax.training.bundles import WEIGHTS
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.sampler import place_weights
from axis_jax.vla.weights.tensors import read_tensors

PROGRAM = "sampler.stablehlo"


def write(job: Job) -> None:
    function, weights, inputs = build_graph(job)
    (slots,) = jax.export.symbolic_shape("slots")
    shapes = [
        jax.ShapeDtypeStruct([slots if n == "slots" else n for n in shape], kind) for shape, kind in inputs.values()
    ]
    like = {name: jax.ShapeDtypeStruct(weight.shape, weight.dtype) for name, weight in weights.items()}
    jax.config.update("jax_traceback_in_locations_limit", 0)  # they would put the user's paths into the file
    exported = jax.export.export(jax.jit(function), platforms=("cpu", "cuda", "tpu"))(like, *shapes)
    (job.folder / PROGRAM).write_bytes(exported.serialize())
    safetensors.numpy.save_file(weights, job.folder / WEIGHTS)


def load(job: Job) -> ModelPolicy:
    exported = jax.export.deserialize(bytearray((job.folder / PROGRAM).read_bytes()))
    weights = place_weights(read_tensors(job.folder / WEIGHTS), np.float32)
    return policy_on(job, lambda inputs: exported.call(weights, *inputs))
