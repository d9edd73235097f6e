"""The towers are tiny and random, and their answers come from `transformers` (see make_towers.py)."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.nn.text import embed

TOWERS = Path(__file__).parent / "towers"


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_it_agrees_with_transformers(family):
    expected = json.loads((TOWERS / family / "expected.json").read_text())
    np.testing.assert_allclose(embed(str(TOWERS / family), list(expected)), list(expected.values()), atol=1e-5)


def test_a_long_phrase_is_refused_rather_than_cut():
    with pytest.raises(AxisError, match="reads 32 at most"):
        embed(str(TOWERS / "clip"), ["wave " * 10])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", b"{", "is damaged"),
        ("model.safetensors", b"\0" * 20, "is damaged"),
        ("config.json", b'{"model_type": "bert"}', "must be CLIP or SigLIP"),
        ("config.json", b'{"model_type": "clip", "num_hidden_layers": 3, "num_attention_heads": 2}', "has no"),
    ],
)
def test_a_bad_tower_is_named(tmp_path, file, content, message):
    folder = shutil.copytree(TOWERS / "clip", tmp_path / "tower")
    (folder / file).unlink() if content is None else (folder / file).write_bytes(content)
    with pytest.raises(AxisError, match=message):
        embed(str(folder), ["wave"])
