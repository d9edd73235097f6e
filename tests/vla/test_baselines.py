"""The baselines' parts. The reference figures are from diffusers 0.44 and LeRobot 0.7.1."""

import functools
import math
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
import scipy.signal
from builders import observation
from hypothesis import given
from hypothesis import strategies as st

import axis_jax
from axis_jax import AxisError, configs, registry
from axis_jax.policy.client import Client
from axis_jax.vla.augment import warp
from axis_jax.vla.baselines import diffusion, network
from axis_jax.vla.baselines.config import ActConfig, DiffusionConfig, ResNetConfig
from axis_jax.vla.baselines.encoders import ConvNorm
from axis_jax.vla.baselines.presets import PRESETS
from axis_jax.vla.baselines.pretrained import read_resnet
from axis_jax.vla.model import Observation
from axis_jax.workflows.serve import bind, load_checked, serving

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(("name", "count"), [("act", 51_613_582), ("diffusion", 274_235_854)])
def test_without_the_instruction_it_has_as_many_weights_as_lerobots(name, count):
    model = replace(PRESETS[name].model, cameras=("base", "left_wrist"), action_dim=14, state_dim=14)
    shapes = network.param_shapes(replace(model, instruction_width=0))
    frozen = [key for key in shapes if name == "act" and key.startswith("vision/") and "/norm/" in key]
    assert sum(math.prod(shape) for key, shape in shapes.items() if key not in frozen) == count


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_survives_being_stored(name):
    assert configs.override(registry.preset(name), {}) == PRESETS[name]


@pytest.mark.parametrize("name", ["act", "pi05"])
def test_the_state_can_be_left_out_by_a_flag(name):
    assert configs.override(registry.preset(name), {"model.state_input": "none"}).model.state_input == "none"


def test_the_schedule_is_diffusers_cosine():
    theirs = [0.99936873, 0.96671665, 0.47826457, 0.019544374, 2.4285720e-4, 2.4285407e-7]
    np.testing.assert_allclose(diffusion.signal_shares(100)[[0, 10, 50, 90, 98, 99]], theirs, rtol=2e-5)
    noisy = diffusion.add_noise(DiffusionConfig(), jnp.full((1, 1, 1), 2), jnp.full((1, 1, 1), -1), jnp.array([50]))
    assert noisy.item() == pytest.approx(2 * math.sqrt(theirs[2]) - math.sqrt(1 - theirs[2]), rel=1e-5)


@pytest.mark.parametrize(
    ("prediction", "gain", "theirs"),
    [
        ("noise", lambda level: 0.9, [-0.87151474, -0.10466555, 0.23602842, 1.0]),
        ("actions", lambda level: 0.012 * level, [0.09713116, 0.09947299, 0.09998926, 0.09897886]),
    ],
)
def test_sampling_is_diffusers_ddim(prediction, gain, theirs):
    config = DiffusionConfig(prediction=prediction)

    def predict(x, level):
        return gain(level) * x + 0.1 * jnp.cos(x + level)

    noise = jnp.array([-1.5, -0.2, 0.3, 2.0])
    ours = diffusion.sample(config, predict, noise, diffusion.visited_levels(config, 10), (-1, 1))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@given(st.integers(10, 10_000), st.floats(0, 1))
def test_any_number_of_steps_goes_down_to_the_cleanest_level(count, share):
    steps = max(int(count * share), 1)
    levels = diffusion.visited_levels(DiffusionConfig(noise_levels=count), steps)
    assert len(levels) == steps and levels[0] < count and levels[-1] == 0
    assert (np.diff(np.append(diffusion.signal_shares(count)[levels], 1)) > 0).all()


def test_the_served_crop_is_the_middle_of_those_in_training():
    config = ActConfig(ResNetConfig(image_size=20), cameras=("base", "left_wrist"), centre_crop=0.8)
    images = np.random.default_rng(0).integers(0, 256, (1, 2, 20, 20, 3), np.uint8)
    cropped = jax.jit(functools.partial(network.centre_cropped, config))(Observation(images, None, None, None)).images
    np.testing.assert_allclose(cropped[0, 0], jax.jit(warp)(images[0, 0], 0.8, np.zeros(2), 0.0), atol=0.01)
    np.testing.assert_array_equal(cropped[0, 1], images[0, 1])


def test_pretrained_weights_give_a_convolution_and_its_batch_norm(tmp_path):
    random, config = np.random.default_rng(0), ResNetConfig(norm="frozen")
    kernel, x = random.normal(size=(4, 2, 3, 3)), random.normal(size=(2, 6, 6))
    weight, bias, mean, variance = norm = random.uniform(0.5, 2, (4, 4))
    names = [f"layer2.0.bn1.{name}" for name in ("weight", "bias", "running_mean", "running_var")]
    tensors = dict(zip(names, norm, strict=True)) | {"layer2.0.conv1.weight": kernel, "fc.bias": bias}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")

    read = read_resnet(tmp_path, config, {"vision/1_0_first/conv/kernel": (3, 3, 2, 4)})
    params = network.unflatten_dict(read, sep="/")["vision"]["1_0_first"]
    ours = ConvNorm(config, np.float32, 4, 3, 2).apply({"params": params}, x.transpose(1, 2, 0)[None])[0]
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)))
    convolved = np.stack([scipy.signal.correlate(padded, one, "valid")[0, ::2, ::2] for one in kernel], axis=-1)
    np.testing.assert_allclose(ours, (convolved - mean) / np.sqrt(variance + 1e-5) * weight + bias, atol=1e-4)
    with pytest.raises(AxisError, match="do not fit the ResNet"):
        read_resnet(tmp_path, config, {"vision/stem/conv/kernel": (7, 7, 3, 64)})


@functools.cache
def stored(name):
    """A bundle that an earlier release wrote, which must still give its example's actions."""
    return load_checked(STORED / f"{name}_bundle_v1", {})


@pytest.mark.parametrize("name", ["act", "diffusion"])
def test_masked_cameras_and_text_slots_change_nothing_and_real_ones_do(name):
    policy = stored(name)
    request = policy.prepare(observation())
    seen = policy.batcher.observation([request.sample] * 5, [request.tokens] * 5)
    seen.images[1, 1] = seen.images[2, 0] = 255
    seen.tokens[3, len(request.tokens) :] = seen.tokens[4, 1] = 70
    actions = policy.sampler(seen._replace(image_mask=np.array([[True, False]] * 5)), np.stack([request.noise] * 5))
    assert (np.abs(actions[1:] - actions[0]).max(axis=(1, 2)) > 1e-5).tolist() == [False, True, False, True]


def test_it_is_served_without_guidance():
    policy = stored("act")
    with serving(policy, bind("127.0.0.1", 0), max_batch=1) as url, Client(url) as client:
        assert client.metadata["rtc"] is False
        served = client.infer(observation())["actions"]
    np.testing.assert_allclose(served, policy.infer(observation())["actions"], atol=1e-4)
    with pytest.raises(AxisError, match="cannot be guided"):
        policy.infer(observation() | {"rtc": {"actions": served, "delay": 1}})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"flow_steps": 101}, "at most 100"),
        ({"robot": '{"cameras": {"right_wrist": "a"}, "state": ["s"], "action": ["x"]}'}, "has no right_wrist"),
    ],
)
def test_an_override_that_it_cannot_follow_is_refused(overrides, message):
    with pytest.raises(AxisError, match=message):
        axis_jax.load_policy(STORED / "diffusion_bundle_v1", **overrides)
