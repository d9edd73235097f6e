from dataclasses import replace

import numpy as np
import pytest
from builders import CAMERAS, observation, shared

import axis_jax
from axis_jax import AxisError
from axis_jax.data.normalization import Embodiment, Scaling
from axis_jax.data.robot import BUILT_IN, WIDTHS
from axis_jax.data.statistics import Statistics
from axis_jax.policy.examples import example_observation
from axis_jax.policy.observations import read_observation

NOISE = np.random.default_rng(0).normal(size=(10, 3))


@pytest.fixture(scope="module")
def policy(run):
    return axis_jax.load_policy(run)


def test_images_may_be_channels_first_or_floats(policy):
    expected = policy.infer(observation(), NOISE)["actions"]
    assert (expected.shape, expected.dtype) == ((10, 3), np.float32)
    request = observation() | {
        CAMERAS[0]: observation()[CAMERAS[0]].transpose(2, 0, 1) / 255,
        "prompt": b"pick up the cup",
    }
    np.testing.assert_array_equal(policy.infer(request, NOISE)["actions"], expected)


def test_words_that_training_never_saw_are_served(policy):
    seen, unseen = (
        policy.infer(observation() | {"prompt": text}, NOISE)["actions"] for text in ("cup", "Würfel 立方体")
    )
    assert np.isfinite(unseen).all()
    assert not np.array_equal(seen, unseen)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({CAMERAS[1]: None}, "no 'observation.images.wrist'"),
        ({"prompt": None}, "no 'prompt'"),
        ({"prompt": 3}, "'prompt' must be text"),
        ({"prompt": "zq " * 300}, "'prompt' is too long"),
        ({"observation.state": [1, 2]}, "'observation.state' must have 3 values, not 2"),
        ({"observation.state": [1, np.nan, 2]}, "'observation.state' has NaN"),
        ({"observation.state": "up"}, "'observation.state' must be a vector"),
        ({CAMERAS[0]: np.zeros((8, 8))}, "front' must be an RGB image"),
        ({CAMERAS[0]: np.full((8, 8, 3), 200.0)}, "floats from 0 to 1"),
    ],
)
def test_a_bad_field_is_named(policy, change, message):
    with pytest.raises(AxisError, match=message):
        policy.infer({key: value for key, value in (observation() | change).items() if value is not None})


def test_a_run_refuses_an_override_that_contradicts_it(run):
    with pytest.raises(AxisError, match="action_horizon cannot override"):
        axis_jax.load_policy(run, action_horizon=50)


def built_in(name):
    state, actions = (Scaling((), ()).resized(width) for width in WIDTHS[name])
    return Embodiment(name, BUILT_IN[name][0], state, actions, Statistics(), Statistics())


def test_droids_state_fields_cannot_be_swapped():
    request = example_observation(built_in("droid"), 8)
    joints, gripper = (request[f"observation/{name}_position"] for name in ("joint", "gripper"))
    assert read_observation(request, built_in("droid")).state.tolist() == [*joints, *gripper]
    with pytest.raises(AxisError, match="'observation/joint_position' must have 7 values, not 1"):
        read_observation(
            request | {"observation/joint_position": gripper, "observation/gripper_position": joints}, built_in("droid")
        )


def test_aloha_may_leave_its_wrist_cameras_out():
    given = {"action_horizon": 15, "state_in_prompt": True}
    request, noise = example_observation(built_in("aloha"), 224), np.zeros((15, 32))
    policy = axis_jax.load_policy(shared("golden/state_in_prompt"), robot="aloha", **given)
    one_camera = replace(BUILT_IN["aloha"][0], cameras={"base": "images/cam_high"})
    expected = axis_jax.load_policy(shared("golden/state_in_prompt"), robot=one_camera, **given).infer(request, noise)
    assert not np.allclose(policy.infer(request, noise)["actions"], expected["actions"], atol=1e-2)
    request["images"] = {"cam_high": request["images"]["cam_high"]}
    np.testing.assert_allclose(policy.infer(request, noise)["actions"], expected["actions"], atol=1e-4)
