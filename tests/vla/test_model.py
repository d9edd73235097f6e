import colorsys
import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from axis_jax.vla import augment, flow
from axis_jax.vla.fp8 import fp8_matmul
from axis_jax.vla.model import Observation, Pi05, initial_params, param_shapes
from axis_jax.vla.objective import Pi05Training, frozen_by_lora
from axis_jax.vla.presets import PRESETS
from axis_jax.vla.tokenizer import Tokenizer
from axis_jax.vla.vision import hue_keypoints
from axis_jax.vla.weights.checkpoint import merge_lora, without_lora

TINY = replace(PRESETS["debug"].model, action_dim=4, state_dim=3)
RANDOM = np.random.default_rng(0)
OBSERVATION = Observation(
    RANDOM.integers(0, 256, (2, 1, 28, 28, 3), np.uint8),
    RANDOM.integers(0, 99, (2, 6)),
    np.array([6, 3]),
    RANDOM.random((2, 3), np.float32),
)
NOISY, TIME = RANDOM.standard_normal((2, 3, 10, 4), np.float32), RANDOM.random((2, 3), np.float32)


def busy_params(config):
    """Random weights with none at zero, so that every branch matters."""
    return {name: RANDOM.normal(0, 0.3, shape).astype(np.float32) for name, shape in param_shapes(config).items()}


def velocity(config, params, noisy=NOISY, time=TIME):
    return jax.jit(lambda p: Pi05(config).run(p, "__call__", OBSERVATION, noisy, time))(params)


def test_pi05_has_openpis_parameter_count():
    assert sum(map(math.prod, param_shapes(PRESETS["pi05"].model).values())) == 3_353_433_872


@pytest.mark.parametrize(("name", "steps", "batch"), [("axis_pretrain", 100_000, 8), ("axis_posttrain", 30_000, 64)])
def test_the_papers_presets_follow_its_tables(name, steps, batch):
    recipe, optimizer = PRESETS[name], PRESETS[name].optimizer
    assert (recipe.steps, recipe.batch_size, recipe.ema) == (steps, batch, 0.999)
    assert (optimizer.learning_rate, optimizer.warmup_steps, optimizer.final_fraction) == (5e-5, 10_000, 1)
    assert (recipe.model.action_horizon, recipe.model.state_input) == (10, "continuous")


def test_continuous_state_starts_as_a_no_op_on_imported_weights():
    stateless = replace(TINY, state_input="none")
    imported = busy_params(stateless)
    started = Pi05Training(replace(PRESETS["debug"], model=TINY), ("base",), None).start(dict(imported))
    np.testing.assert_allclose(velocity(TINY, started), velocity(stateless, imported), atol=1e-6)
    assert not np.allclose(
        velocity(TINY, started | {"state_in/kernel": np.eye(3, 32)}), velocity(TINY, started), atol=1e-2
    )


def test_merged_adapters_give_the_same_velocity():
    config = replace(TINY, language=replace(TINY.language, lora_rank=2), action=replace(TINY.action, lora_rank=3))
    params = busy_params(config)
    np.testing.assert_allclose(
        velocity(without_lora(config), merge_lora(dict(params))), velocity(config, params), atol=1e-4
    )
    trained = {name.split("/")[0] for name in params.keys() - frozen_by_lora(config, params) if "lora" not in name}
    assert trained == {"vision", "time_in", "time_out", "action_in", "action_out", "state_in"}


def test_chunks_that_share_a_prefix_do_not_see_each_other():
    params = busy_params(TINY)
    others = np.arange(NOISY.shape[1]) != 1
    changed = velocity(TINY, params, NOISY + others[:, None, None], TIME / (1 + others))
    np.testing.assert_array_equal((changed != velocity(TINY, params)).any((0, 2, 3)), others)


def test_a_new_action_expert_starts_with_its_gates_shut():
    params = jax.jit(lambda: initial_params(Pi05(TINY), jax.random.key(0)))()
    assert {name.split("/")[0] for name, w in params.items() if w.ndim == 2 and not w.any()} == {
        "modulation",
        "final_modulation",
    }


def test_flow_times_follow_the_beta_distribution():
    _, times = flow.draw(jax.random.key(0), 20_000, (1,))
    assert scipy.stats.kstest(np.asarray(times), scipy.stats.beta(1.5, 1, 0.001, 0.999).cdf).pvalue > 0.01


def test_a_share_of_flow_times_is_pure_noise_and_the_rest_keep_their_law():
    times = np.asarray(flow.draw(jax.random.key(0), 20_000, (1,), pure_noise=0.7)[1])
    assert abs((times == 1).mean() - 0.7) < 0.01
    assert scipy.stats.kstest(times[times < 1], scipy.stats.beta(1.5, 1, 0.001, 0.999).cdf).pvalue > 0.01


def test_hue_keypoints_find_small_coloured_things():
    image = np.full((1, 61, 61, 3), (200, 190, 160), np.uint8)
    image[0, 9:12, 49:52], image[0, 39:42, 19:22] = (220, 30, 30), (30, 80, 230)
    red, _, blue = np.asarray(hue_keypoints(image, 3))[0, :6].reshape(2, 3).T * 10 + 30
    np.testing.assert_allclose([red, blue], [[50, 10], [20, 40]], atol=0.1)


def test_fp8_products_and_gradients_are_close():
    x, kernel, weights = (RANDOM.normal(0, scale, (64, 64)).astype(np.float32) for scale in (300, 0.01, 1e-6))
    out, backward = jax.vjp(fp8_matmul, x, kernel)
    for ours, exact in zip((out, *backward(weights)), (x @ kernel, weights @ kernel.T, x.T @ weights), strict=True):
        assert 0.005 < np.linalg.norm(ours - exact) / np.linalg.norm(exact) < 0.08


@given(st.floats(0.5, 1), st.floats(-4, 4), st.floats(-4, 4), st.floats(-0.5, 0.5))
def test_the_warp_is_scipys(scale, down, right, angle):
    image = OBSERVATION.images[0, 0]
    matrix = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offset = 13.5 + np.array([down, right]) - matrix @ [13.5, 13.5]
    planes = [
        scipy.ndimage.affine_transform(p, matrix, offset, order=1, mode="grid-constant")
        for p in image.astype(float).transpose(2, 0, 1)
    ]
    np.testing.assert_allclose(
        jax.jit(augment.warp)(image, scale, np.array([down, right]), angle), np.stack(planes, -1), atol=0.01
    )


@given(st.tuples(*[st.integers(0, 255)] * 3), st.tuples(*[st.floats(-0.5, 0.5)] * 4))
def test_colour_jitter_is_that_of_hsv(rgb, amounts):
    brightness, contrast, saturate, turn = amounts
    hue, saturation, value = colorsys.rgb_to_hsv(*np.divide(rgb, 255))
    value = value * (1 + brightness) if brightness < 0 else value * (1 - brightness) + brightness
    slope = math.tan((1 + contrast) * math.pi / 4)
    knee = slope / (2 + 2 * slope)
    value = np.interp(value, [0, knee, 1 - knee, 1], [0, knee / slope, 1 - knee / slope, 1])
    expected = colorsys.hsv_to_rgb((hue + turn + 1) % 1, min(saturation * (1 + saturate), 1), value)
    np.testing.assert_allclose(jax.jit(augment.recolour)(np.divide(rgb, 255), np.array(amounts)), expected, atol=1e-4)


def test_wrists_are_not_moved_and_half_the_samples_change_colour():
    images, keys = np.repeat(OBSERVATION.images[0], 2, axis=0), jax.random.split(jax.random.key(0), 400)
    out = jax.vmap(lambda key: augment.augment(augment.Augmentation(), (False, True), key, jnp.asarray(images)))(keys)
    unchanged = np.abs(out - images).max(axis=(2, 3, 4)) < 0.01
    assert not unchanged[:, 0].any()
    assert unchanged[:, 1].mean() == pytest.approx(0.5, abs=0.08)


TOKENIZER = Tokenizer.build(["pick up the cup", "öffne die Tür"], 512)


@given(st.text(max_size=20), st.lists(st.floats(-3, 3), min_size=1, max_size=6))
def test_reach_covers_any_state(prompt, state):
    ids, longest = TOKENIZER.reach([prompt], len(state))
    tokens = TOKENIZER.encode(prompt, np.array(state))
    assert set(tokens) <= set(ids)
    assert len(tokens) <= longest
    assert 3 not in tokens  # the unknown piece
