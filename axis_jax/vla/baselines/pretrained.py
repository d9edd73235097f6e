"""ImageNet weights for a ResNet, from safetensors under torchvision's names, which timm's share."""

from collections.abc import Mapping

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.storage import fetch
from axis_jax.vla.baselines.config import ResNetConfig
from axis_jax.vla.baselines.encoders import NORM_EPSILON
from axis_jax.vla.weights.layout import check_shapes
from axis_jax.vla.weights.lerobot import FILE
from axis_jax.vla.weights.tensors import read_tensor, tensor_shapes

_PARTS = {"first": ("conv1", "bn1"), "second": ("conv2", "bn2"), "skip": ("downsample.0", "downsample.1")}
_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def _their_names(layer: str) -> tuple[str, ...]:
    """The convolution and the batch norm of a layer such as `1_0_skip`."""
    if layer == "stem":
        return _PARTS["first"]
    stage, block, part = layer.split("_")
    return tuple(f"layer{int(stage) + 1}.{block}.{name}" for name in _PARTS[part])


def read_resnet(source: str, config: ResNetConfig, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """The convolutions and norms of every ResNet among a model's `shapes`.

    Args:
        source: A safetensors file, or a folder or Hugging Face repository that has `model.safetensors`.
    """
    if config.norm != "frozen" or config.patch:
        raise AxisError(
            "A pretrained backbone needs model.vision.norm=frozen and model.vision.patch=none. "
            "--config.backbone=none starts from random weights."
        )
    path = fetch(source, "model", only=[FILE])
    layers = [name.removesuffix("/conv/kernel") for name in shapes if "vision/" in name and "/conv/" in name]
    names = {layer: _their_names(layer.rpartition("/")[2]) for layer in layers}
    expected: dict[str, tuple[int, ...]] = {}
    for layer, (convolution, norm) in names.items():
        height, width, inputs, outputs = shapes[f"{layer}/conv/kernel"]
        expected[f"{convolution}.weight"] = (outputs, inputs, height, width)
        expected |= {f"{norm}.{name}": (outputs,) for name in _STATISTICS}
    file = path / FILE if path.is_dir() else path
    used = {n: shape for n, shape in tensor_shapes(file).items() if not n.startswith("fc.") and "num_batches" not in n}
    check_shapes(source, used, expected, "the ResNet")
    stored = {name: read_tensor(file, name).astype(np.float32) for name in used}

    params = {}
    for layer, (convolution, norm) in names.items():
        weight, bias, mean, variance = (stored[f"{norm}.{name}"] for name in _STATISTICS)
        scale = weight / np.sqrt(variance + NORM_EPSILON)
        params[f"{layer}/conv/kernel"] = stored[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        params[f"{layer}/norm/scale"], params[f"{layer}/norm/bias"] = scale, bias - mean * scale
    return params
