"""Bundles from earlier releases, with random weights. test_model.py opens the interactive model's."""

from pathlib import Path

import numpy as np
import pytest

from axis_jax import load_policy
from axis_jax.policy import protocol

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("name", ["lidar_bundle_v1", "tracker_bundle_v1"])
def test_a_stored_bundle_answers_as_it_did(name):
    folder = Path(__file__).parents[1] / "stored" / name
    example = protocol.unpack((folder / "example.msgpack").read_bytes())
    np.testing.assert_allclose(
        load_policy(folder).infer(example["observation"])["actions"], example["actions"], atol=1e-4
    )
