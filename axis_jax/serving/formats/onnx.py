"""The sampler as an ONNX graph. Its weights are external data, since one file cannot pass 2 GB."""

import importlib.util
from dataclasses import replace
from typing import Any

import jax

from axis_jax.errors import AxisError
from axis_jax.serving.formats.graph import build_graph, policy_on
from axis_jax.serving.formats.job import Job
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.families import family_of
from axis_jax.vla.policy import ModelPolicy

MODEL, DATA = "sampler.onnx", "sampler.onnx.data"
_ALIGNMENT = 1 << 16  # lets a runtime map each weight instead of reading it


def check(config: PolicyConfig) -> None:
    if not all(map(importlib.util.find_spec, ("jax2onnx", "onnx", "onnxruntime"))):
        raise AxisError('ONNX export needs the onnx extra. In a clone, run: pip install ".[onnx]"')


def write(job: Job) -> None:
    import jax2onnx
    import onnx

    function, weights, inputs = build_graph(job, job.config.model.max_prompt_tokens)  # the converter needs fixed shapes
    names = {name: f"weight_{name.replace('/', '_')}" for name in weights}

    # The weights are converted as inputs and attached afterwards, so that the converter never copies them.
    def flat(*arrays: Any) -> jax.Array:
        return function(dict(zip(names, arrays[len(inputs) :], strict=True)), *arrays[: len(inputs)])

    shapes = [jax.ShapeDtypeStruct(shape, kind) for shape, kind in inputs.values()]
    shapes += [jax.ShapeDtypeStruct(weight.shape, weight.dtype) for weight in weights.values()]
    model: Any = jax2onnx.to_onnx(
        flat,
        shapes,
        model_name=family_of(job.config.model).name,
        opset=21,
        input_names=[*inputs, *names.values()],
        output_names=["actions"],
    )
    del model.graph.input[len(inputs) :]
    with (job.folder / DATA).open("wb") as file:
        for name, weight in weights.items():
            offset = file.seek(-file.tell() % _ALIGNMENT if weight.nbytes >= _ALIGNMENT else 0, 1)
            file.write(weight.data)
            tensor = model.graph.initializer.add(name=names[name], dims=weight.shape, data_type=onnx.TensorProto.FLOAT)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": DATA, "offset": offset, "length": weight.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
    (job.folder / MODEL).write_bytes(model.SerializeToString())


def load(job: Job) -> ModelPolicy:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_prepacking", "1")  # it would hold every weight twice
    session = onnxruntime.InferenceSession(job.folder / MODEL, options, ["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    policy = policy_on(job, lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0])
    policy.batcher = replace(policy.batcher, text_slots=job.config.model.max_prompt_tokens)
    return policy
