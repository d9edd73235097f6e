"""The frozen text towers of CLIP and SigLIP, read from the files that `transformers` saves."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import tokenizers
from pydantic import PositiveFloat, PositiveInt

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.storage import fetch, read_json, reading

_CONFIG, _TOKENIZER, _WEIGHTS = _FILES = ["config.json", "tokenizer.json", "model.safetensors"]
_ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "quick_gelu": lambda x: x * jax.nn.sigmoid(1.702 * x),
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_pytorch_tanh": jax.nn.gelu,
}
_DEFAULTS = {
    "clip": {"num_attention_heads": 8, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5},
    "siglip": {"num_attention_heads": 12, "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6},
}
"""What `transformers` takes for a field that the file leaves out."""


@dataclass(frozen=True)
class _Tower:
    family: str
    num_attention_heads: PositiveInt
    hidden_act: Literal["quick_gelu", "gelu", "gelu_pytorch_tanh"]
    layer_norm_eps: PositiveFloat
    num_hidden_layers: PositiveInt = 12


def _norm(tower: _Tower, weights: Mapping[str, jax.Array], name: str, x: jax.Array) -> jax.Array:
    x = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + tower.layer_norm_eps)
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


@functools.partial(jax.jit, static_argnums=0)
def _layer(tower: _Tower, weights: Mapping[str, jax.Array], x: jax.Array) -> jax.Array:
    """`x` is `[phrase, token, width]`."""

    def linear(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    normed = _norm(tower, weights, "layer_norm1", x)
    q, k, v = (
        linear(f"self_attn.{n}_proj", normed).reshape(*x.shape[:2], tower.num_attention_heads, -1) for n in "qkv"
    )
    mixed = jax.nn.dot_product_attention(q, k, v, is_causal=tower.family == "clip")
    x += linear("self_attn.out_proj", mixed.reshape(x.shape))
    hidden = linear("mlp.fc1", _norm(tower, weights, "layer_norm2", x))
    return x + linear("mlp.fc2", _ACTIVATIONS[tower.hidden_act](hidden))


def _forward(tower: _Tower, file: safetensors.safe_open, tokens: Sequence[list[int]]) -> np.ndarray:
    """Reads one layer at a time, so that the tower is never in memory whole."""
    names = {name.removeprefix("text_model."): name for name in file.keys()}  # noqa: SIM118

    def under(prefix: str) -> dict[str, jax.Array]:
        found = {short.removeprefix(prefix): name for short, name in names.items() if short.startswith(prefix)}
        return {short: jnp.asarray(file.get_tensor(name), jnp.float32) for short, name in found.items()}

    positions = file.get_tensor(names["embeddings.position_embedding.weight"]).astype(np.float32)
    if (longest := max(map(len, tokens))) > len(positions):
        raise AxisError(f"A command has {longest:,} tokens, and the text tower reads {len(positions)} at most.")
    # Both families pad with the token that ends a text. CLIP reads its answer there, and SigLIP at the last place.
    padded = np.array([[*row, *row[-1:] * (len(positions) - len(row))] for row in tokens])
    x = file.get_tensor(names["embeddings.token_embedding.weight"])[padded] + positions
    for index in range(tower.num_hidden_layers):
        x = _layer(tower, under(f"encoder.layers.{index}."), x)
    ends = np.array([len(row) - 1 if tower.family == "clip" else -1 for row in tokens])
    pooled = _norm(tower, under("final_layer_"), "norm", x[np.arange(len(tokens)), ends])
    head = under("text_projection." if tower.family == "clip" else "head.")
    return np.asarray(pooled @ head["weight"].T + head.get("bias", 0))


def embed(source: str, phrases: Sequence[str]) -> np.ndarray:
    """Embeddings of length 1, `[phrase, width]`.

    Args:
        source: A folder or Hugging Face repository that has `config.json`, `tokenizer.json` and `model.safetensors`.
    """
    folder = fetch(source, "model", only=_FILES)
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise AxisError(f"The text tower {source} has no {missing[0]}.")
    with reading(folder / _CONFIG):
        stored = dict(read_json(folder / _CONFIG))
        if (family := str(stored["model_type"]).removesuffix("_text_model")) not in _DEFAULTS:
            raise AxisError(f"{source} is a {family} model. A text tower must be CLIP or SigLIP.")
        tower = configs.parse(
            _Tower, _DEFAULTS[family] | stored.get("text_config", stored) | {"family": family}, source
        )
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = tokenizer.truncation = None
        encode = tokenizer.compile().encode
        file = safetensors.safe_open(folder / _WEIGHTS, "numpy")
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise AxisError(f"The text tower {source} is damaged: {error}") from None
    with file, reading(folder / _WEIGHTS), jax.default_matmul_precision("highest"):
        embeddings = _forward(tower, file, [list(encode(phrase).ids) for phrase in phrases])
    return embeddings / np.linalg.norm(embeddings, axis=-1, keepdims=True)
