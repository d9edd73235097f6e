"""π0.5 in one `model.safetensors`, under the names that LeRobot and openpi's PyTorch port use."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.vla.config import ModelConfig, VisionConfig
from axis_jax.vla.weights.checkpoint import Checkpoint
from axis_jax.vla.weights.layout import Layout, Rule, Shapes, check_shapes, same, shape_of
from axis_jax.vla.weights.tensors import read_tensor, tensor_shapes

FILE = "model.safetensors"
_PALIGEMMA, _EXPERT = "paligemma_with_expert.paligemma", "paligemma_with_expert.gemma_expert"
_TOWER = f"{_PALIGEMMA}.model.vision_tower.vision_model"
_LANGUAGE, _ACTION = f"{_PALIGEMMA}.model.language_model", f"{_EXPERT}.model"
EMBEDDING, TIED_EMBEDDING = f"{_LANGUAGE}.embed_tokens.weight", f"{_PALIGEMMA}.lm_head.weight"
UNUSED_HEAD = f"{_EXPERT}.lm_head.weight"


def _linear(ours: str, theirs: str, inputs: str, outputs: str, bias: bool = True) -> Iterator[Rule]:
    yield Rule(f"{ours}/kernel", f"{theirs}.weight", f"({outputs}) ({inputs}) -> ({inputs}) ({outputs})")
    if bias:
        yield Rule(f"{ours}/bias", f"{theirs}.bias", same(f"({outputs})"))


def _vision() -> Iterator[Rule]:
    ours, theirs, stem = "vision/layers/{}", _TOWER + ".encoder.layers.{}", f"{_TOWER}.embeddings"
    yield Rule("vision/patches/kernel", f"{stem}.patch_embedding.weight", "vision rgb y x -> (y x rgb) vision")
    yield Rule("vision/patches/bias", f"{stem}.patch_embedding.bias", same("vision"))
    yield Rule("vision/positions", f"{stem}.position_embedding.weight", same("patches vision"))
    for name, part in (("qkv", "q"), ("qkv", "k"), ("qkv", "v"), ("out", "out")):
        yield from _linear(f"{ours}/{name}", f"{theirs}.self_attn.{part}_proj", "vision", "vision_head vision_dim")
    yield from _linear(f"{ours}/up", f"{theirs}.mlp.fc1", "vision", "vision_mlp")
    yield from _linear(f"{ours}/down", f"{theirs}.mlp.fc2", "vision_mlp", "vision")
    yield from _linear("vision/head", f"{_PALIGEMMA}.model.multi_modal_projector.linear", "vision", "language")
    for name, part in (("scale", "weight"), ("bias", "bias")):
        yield Rule(f"{ours}/attention_norm/{name}", f"{theirs}.layer_norm1.{part}", same("vision"))
        yield Rule(f"{ours}/mlp_norm/{name}", f"{theirs}.layer_norm2.{part}", same("vision"))
        yield Rule(f"vision/norm/{name}", f"{_TOWER}.post_layernorm.{part}", same("vision"))


def _expert(width: str, root: str) -> Iterator[Rule]:
    for ours, theirs, inputs, outputs in (
        ("qkv", "self_attn.q", width, "head dim"),
        ("qkv", "self_attn.k", width, "dim"),
        ("qkv", "self_attn.v", width, "dim"),
        ("out", "self_attn.o", "head dim", width),
        ("gate_up", "mlp.gate", width, f"{width}_mlp"),
        ("gate_up", "mlp.up", width, f"{width}_mlp"),
        ("down", "mlp.down", f"{width}_mlp", width),
    ):
        yield from _linear(f"{width}/{{}}/{ours}", f"{root}.layers.{{}}.{theirs}_proj", inputs, outputs, bias=False)


def layout(config: ModelConfig) -> Layout:
    rules = [*_vision(), *_expert("language", _LANGUAGE), *_expert("action", _ACTION)]
    for ours, theirs in (("attention_norm", "input_layernorm"), ("mlp_norm", "post_attention_layernorm")):
        rules.append(Rule(f"language/{{}}/{ours}", f"{_LANGUAGE}.layers.{{}}.{theirs}.weight", same("language")))
        rules += _linear("modulation/{}/norms", f"{_ACTION}.layers.{{}}.{theirs}.dense", "action", "modulation")
    rules += [
        Rule("embedding", EMBEDDING, same("vocab language")),
        Rule("language_norm", f"{_LANGUAGE}.norm.weight", same("language")),
        *_linear("final_modulation", f"{_ACTION}.norm.dense", "action", "modulation"),
        *_linear("action_in", "action_in_proj", "joints", "action"),
        *_linear("action_out", "action_out_proj", "action", "joints"),
        *_linear("time_in", "time_mlp_in", "action", "time"),
        *_linear("time_out", "time_mlp_out", "time", "action"),
    ]
    return Layout(rules, config)


def _usual_name(name: str) -> str:
    name = name.removeprefix("model.").replace("action_time_mlp_", "time_mlp_")
    return re.sub(r"vision_tower\.(?!vision_model)", "vision_tower.vision_model.", name)


def _sizes(origin: Path, shapes: Shapes, vision_heads: int | None) -> ModelConfig:
    def depth(layers: str) -> int:
        return len({name.removeprefix(layers).split(".")[0] for name in shapes if name.startswith(layers)})

    width, _, patch, _ = shape_of(origin, shapes, f"{_TOWER}.embeddings.patch_embedding.weight", 4)
    if vision_heads is None and width != VisionConfig.width:
        raise AxisError(f"{origin} does not store how many heads its vision tower has. Pass vision_heads.")
    vision = {"width": width, "depth": depth(f"{_TOWER}.encoder.layers."), "patch": patch}
    vision["heads"] = vision_heads or VisionConfig.heads
    vision["mlp_width"] = shape_of(origin, shapes, f"{_TOWER}.encoder.layers.0.mlp.fc1.weight", 2)[0]
    positions = shape_of(origin, shapes, f"{_TOWER}.embeddings.position_embedding.weight", 2)[0]
    vision["image_size"] = patch * math.isqrt(positions)
    queries, head_dim = (
        shape_of(origin, shapes, f"{_LANGUAGE}.layers.0.self_attn.{x}_proj.weight", 2)[0] for x in "qk"
    )
    sizes = {
        "vision": vision,
        "depth": depth(f"{_LANGUAGE}.layers."),
        "heads": queries // head_dim,
        "head_dim": head_dim,
    }
    for name, root in (("language", _LANGUAGE), ("action", _ACTION)):
        mlp_width, width = shape_of(origin, shapes, f"{root}.layers.0.mlp.gate_proj.weight", 2)
        sizes[name] = {"width": width, "mlp_width": mlp_width}
    sizes["vocab_size"] = shape_of(origin, shapes, EMBEDDING, 2)[0]
    sizes["action_dim"] = shape_of(origin, shapes, "action_in_proj.weight", 2)[1]
    return configs.parse(ModelConfig, sizes, f"The weights in {origin}")


def open_checkpoint(file: Path, vision_heads: int | None) -> Checkpoint:
    stored = tensor_shapes(file)
    names = {_usual_name(key): key for key in stored}
    names.pop(UNUSED_HEAD, None)
    if tied := names.pop(TIED_EMBEDDING, None):
        names.setdefault(EMBEDDING, tied)
    shapes = {name: stored[key] for name, key in names.items()}
    if "state_proj.weight" in shapes:
        raise AxisError(f"{file} holds π0, not π0.5.")
    config = _sizes(file, shapes, vision_heads)
    table = layout(config)
    check_shapes(file, shapes, table.shapes)
    return Checkpoint(
        "lerobot", file.parent, config, lambda: table.to_ours(lambda name: read_tensor(file, names[name]))
    )
