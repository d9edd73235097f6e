import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from axis_jax import AxisError
from axis_jax.data.attempts import read_attempt, write_attempt

SAMPLE = Path(__file__).parents[1] / "stored/attempt_v1.attempt"


def test_it_is_a_plain_safetensors_file_and_survives_a_rewrite(tmp_path):
    attempt = read_attempt(SAMPLE)
    write_attempt(tmp_path / "a.attempt", attempt)
    assert read_attempt(tmp_path / "a.attempt").header == attempt.header
    np.testing.assert_equal(load_file(tmp_path / "a.attempt"), load_file(SAMPLE))
    np.testing.assert_array_equal(load_file(SAMPLE)["world/fixture"], attempt.world["fixture"])


@given(st.integers(0, 3000), st.binary(min_size=1, max_size=3))
def test_damage_is_an_axis_error_or_harmless_and_a_cut_is_an_error(tmp_path_factory, place, junk):
    content, path = SAMPLE.read_bytes(), tmp_path_factory.getbasetemp() / "damaged.attempt"
    path.write_bytes(content[:place] + junk + content[place + len(junk) :])
    with contextlib.suppress(AxisError):
        assert len(read_attempt(path).series) >= 7
    path.write_bytes(content[:place])
    with pytest.raises(AxisError, match=r"damaged\.attempt"):
        read_attempt(path)
