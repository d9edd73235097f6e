"""openpi's checkpoints: an Orbax tree in `params/`, and statistics in `assets/`."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from axis_jax import configs
from axis_jax.data.statistics import Statistics
from axis_jax.errors import AxisError
from axis_jax.storage import read_json, reading
from axis_jax.training.arrays import StoredArrays
from axis_jax.vla.config import ModelConfig
from axis_jax.vla.weights.checkpoint import Checkpoint, joined, merge_lora, without_lora
from axis_jax.vla.weights.layout import Layout, Rule, Shapes, check_shapes, same, shape_of

STATISTICS = "norm_stats.json"
_IMG, _LLM = "PaliGemma/img", "PaliGemma/llm"
_BLOCK = f"{_IMG}/Transformer/encoderblock"
_ATTENTION = f"{_BLOCK}/MultiHeadDotProductAttention_0"


def _dense(ours: str, theirs: str, inputs: str, outputs: str) -> Iterator[Rule]:
    yield Rule(f"{ours}/kernel", f"{theirs}/kernel", f"{inputs} {outputs} -> ({inputs}) ({outputs})")
    yield Rule(f"{ours}/bias", f"{theirs}/bias", f"{outputs} -> ({outputs})")


def _vision() -> Iterator[Rule]:
    layer = "vision/layers/{}"
    yield from _dense("vision/patches", f"{_IMG}/embedding", "y x rgb", "vision")
    yield Rule("vision/positions", f"{_IMG}/pos_embedding", "1 patches vision -> patches vision")
    for part in ("query", "key", "value"):
        yield from _dense(f"{layer}/qkv", f"{_ATTENTION}/{part}", "vision", "vision_head vision_dim")
    yield from _dense(f"{layer}/out", f"{_ATTENTION}/out", "vision_head vision_dim", "vision")
    yield from _dense(f"{layer}/up", f"{_BLOCK}/MlpBlock_0/Dense_0", "vision", "vision_mlp")
    yield from _dense(f"{layer}/down", f"{_BLOCK}/MlpBlock_0/Dense_1", "vision_mlp", "vision")
    yield from _dense("vision/head", f"{_IMG}/head", "vision", "language")
    for part in ("scale", "bias"):
        yield Rule(f"{layer}/attention_norm/{part}", f"{_BLOCK}/LayerNorm_0/{part}", same("vision"))
        yield Rule(f"{layer}/mlp_norm/{part}", f"{_BLOCK}/LayerNorm_1/{part}", same("vision"))
        yield Rule(f"vision/norm/{part}", f"{_IMG}/Transformer/encoder_norm/{part}", same("vision"))


def _expert(width: str, suffix: str, lora: bool) -> Iterator[Rule]:
    mlp, rank, layers = f"{width}_mlp", f"{width}_rank", f"{_LLM}/layers"
    # Our name, theirs, how it names its kernel and its adapters, and its axes: groups, inputs, outputs.
    for name, theirs, kernel, adapter, group, inputs, outputs in (
        ("qkv", f"{layers}/attn/q_einsum{suffix}", "/w", "/lora", "head", width, "dim"),
        ("qkv", f"{layers}/attn/kv_einsum{suffix}", "/w", "/lora", "two 1", width, "dim"),
        ("out", f"{layers}/attn/attn_vec_einsum{suffix}", "/w", "/lora", "", "head dim", width),
        ("gate_up", f"{layers}/mlp{suffix}/gating_einsum", "", "_lora", "two", width, mlp),
        ("down", f"{layers}/mlp{suffix}/linear", "", "_lora", "", mlp, width),
    ):
        ours, joined, terms = f"{width}/{{}}/{name}", group.removesuffix(" 1"), "head" if name == "out" else ""
        yield Rule(f"{ours}/kernel", theirs + kernel, f"{group} {inputs} {outputs} -> ({inputs}) ({joined} {outputs})")
        if lora:
            yield Rule(
                f"{ours}/lora_a", f"{theirs}{adapter}_a", f"{group} {inputs} {rank} -> ({inputs}) ({joined} {rank})"
            )
            pattern = f"{group} {terms} {rank} {outputs} -> {terms or 1} {rank} ({joined} {outputs})"
            yield Rule(f"{ours}/lora_b", f"{theirs}{adapter}_b", pattern)


def layout(config: ModelConfig) -> Layout:
    rules = [*_vision(), *_expert("language", "", config.language.lora_rank > 0)]
    rules += _expert("action", "_1", config.action.lora_rank > 0)
    for ours, theirs in (("attention_norm", "pre_attention_norm"), ("mlp_norm", "pre_ffw_norm")):
        rules.append(Rule(f"language/{{}}/{ours}", f"{_LLM}/layers/{theirs}/scale", same("language")))
        rules += _dense("modulation/{}/norms", f"{_LLM}/layers/{theirs}_1/Dense_0", "action", "modulation")
    rules += [
        Rule("embedding", f"{_LLM}/embedder/input_embedding", same("vocab language")),
        Rule("language_norm", f"{_LLM}/final_norm/scale", same("language")),
        *_dense("final_modulation", f"{_LLM}/final_norm_1/Dense_0", "action", "modulation"),
        *_dense("action_in", "action_in_proj", "joints", "action"),
        *_dense("action_out", "action_out_proj", "action", "joints"),
        *_dense("time_in", "time_mlp_in", "action", "time"),
        *_dense("time_out", "time_mlp_out", "time", "action"),
    ]
    return Layout(rules, config)


def _sizes(origin: Path, shapes: Shapes) -> ModelConfig:
    patch, _, _, width = shape_of(origin, shapes, f"{_IMG}/embedding/kernel", 4)
    vision_depth, _, vision_heads, _ = shape_of(origin, shapes, f"{_ATTENTION}/query/kernel", 4)
    vision = {"width": width, "depth": vision_depth, "heads": vision_heads, "patch": patch}
    vision["mlp_width"] = shape_of(origin, shapes, f"{_BLOCK}/MlpBlock_0/Dense_0/kernel", 3)[2]
    vision["image_size"] = patch * math.isqrt(shape_of(origin, shapes, f"{_IMG}/pos_embedding", 3)[1])
    depth, heads, _, head_dim = shape_of(origin, shapes, f"{_LLM}/layers/attn/q_einsum/w", 4)
    sizes = {"vision": vision, "depth": depth, "heads": heads, "head_dim": head_dim}
    for name, suffix in (("language", ""), ("action", "_1")):
        _, _, width, mlp_width = shape_of(origin, shapes, f"{_LLM}/layers/mlp{suffix}/gating_einsum", 4)
        rank = shapes.get(f"{_LLM}/layers/attn/q_einsum{suffix}/lora_a", (0,))[-1]
        sizes[name] = {"width": width, "mlp_width": mlp_width, "lora_rank": rank}
    sizes["vocab_size"] = shape_of(origin, shapes, f"{_LLM}/embedder/input_embedding", 2)[0]
    sizes["action_dim"] = shape_of(origin, shapes, "action_in_proj/kernel", 2)[0]
    return configs.parse(ModelConfig, sizes, f"The weights in {origin}")


def open_checkpoint(params: Path) -> Checkpoint:
    stored = StoredArrays(params)
    ending = "/value" if all(name.endswith("/value") for name in stored.shapes) else ""  # as its trainer writes them
    names = {name.removeprefix("params/").removesuffix(ending): name for name in stored.shapes}
    shapes = {name: stored.shapes[key] for name, key in names.items()}
    if "state_proj/kernel" in shapes:
        raise AxisError(f"{params} holds π0, not π0.5.")
    config = _sizes(params, shapes)
    table = layout(config)
    check_shapes(params, shapes, table.shapes)

    def parts() -> Iterable[dict]:
        converted = table.to_ours(lambda name: stored.read([names[name]])[names[name]])
        return converted if config == without_lora(config) else [merge_lora(joined(converted))]

    return Checkpoint("openpi", params.parent, without_lora(config), parts)


def find_statistics(folder: Path) -> dict[str, Path]:
    """The statistics files under `assets/`, by asset id."""
    assets = folder / "assets"
    return {file.parent.relative_to(assets).as_posix(): file for file in sorted(assets.rglob(STATISTICS))}


def read_statistics(file: Path) -> tuple[Statistics, Statistics]:
    """Of the state, and of the actions."""
    with reading(file):
        stored = read_json(file)["norm_stats"]
        return configs.parse(Statistics, stored["state"], file), configs.parse(Statistics, stored["actions"], file)
