"""The tuned path against the numbers that openpi computed."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from builders import GOLDEN, shared

import axis_jax
from axis_jax.mesh import make_mesh
from axis_jax.training.config import TrainConfig
from axis_jax.training.step import Trainer
from axis_jax.vla import flow
from axis_jax.vla.config import Execution, OpenpiExecution
from axis_jax.vla.inputs import prompt_slots
from axis_jax.vla.model import Observation, Pi05
from axis_jax.vla.objective import Pi05Training
from axis_jax.vla.presets import PRESETS
from axis_jax.vla.weights import openpi
from axis_jax.vla.weights.detect import open_checkpoint


def request(case):
    names = ("image", "wrist_image", "state")
    return {f"observation/{name}": case[name] for name in names} | {"prompt": str(case["prompt"])}


@pytest.mark.parametrize("name", GOLDEN)
def test_tokens_and_actions(name):
    folder, (horizon, in_prompt) = shared(f"golden/{name}"), GOLDEN[name]
    policy = axis_jax.load_policy(
        folder, tokenizer=folder / "tokenizer.model", action_horizon=horizon, state_in_prompt=in_prompt, dtype="float32"
    )
    cases = [np.load(folder / f"infer_{index}.npz") for index in range(3)]
    for case in cases:
        assert policy.prepare(request(case)).tokens == case["tokens"].tolist()
        np.testing.assert_allclose(
            policy.infer(request(case), noise=case["noise"])["actions"], case["actions"], atol=1e-3
        )
    together = policy.infer_batch([request(case) for case in cases], np.stack([case["noise"] for case in cases]))
    np.testing.assert_allclose(together, [case["actions"] for case in cases], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "recompute", "micro_batch"),
    [("stateless", "cheap", 1), ("state_in_prompt", "nothing", 3), ("stateless", "everything", 3)],
)
def test_loss_and_every_gradient(name, recompute, micro_batch):
    """With two cameras, short prompts, only the reached embedding rows, and the trainer's own accumulation."""
    folder = shared(f"golden/{name}")
    case, checkpoint = np.load(folder / "loss.npz"), open_checkpoint(folder)
    counts = case["token_mask"].sum(axis=1, dtype=np.int32)
    tokens = case["tokens"][:, : prompt_slots(checkpoint.model, counts.max())]
    vocabulary = np.unique(tokens)
    recipe = replace(PRESETS["pi05"], model=checkpoint.model, execution=Execution(recompute))
    training = Pi05Training(recipe, ("base", "left_wrist"), vocabulary)

    def loss(params, batch, keys):
        return flow.flow_loss(training.model, params, *batch).mean(axis=(1, 2)), {}

    trainer = Trainer(
        replace(training.objective(), loss=loss), TrainConfig(batch_size=3, micro_batch=micro_batch), make_mesh()
    )
    observation = Observation(case["images"], vocabulary.searchsorted(tokens), counts, None)
    batch = observation, case["actions"], case["noise"][:, None], case["time"][:, None]
    params = training.narrowed(training.start(checkpoint.read()))
    gradients, metrics = jax.device_get(jax.jit(trainer.gradients)(params, {}, batch, np.zeros(3)))
    assert metrics["loss"] == pytest.approx(case["loss"], rel=1e-4)

    table = np.zeros((checkpoint.model.vocab_size, checkpoint.model.language.width), np.float32)
    table[vocabulary] = gradients["embedding"]
    ours, theirs = (
        dict(openpi.layout(checkpoint.model).to_theirs(gradients | {"embedding": table})),
        np.load(folder / "grads.npz"),
    )
    assert ours.keys() == theirs.keys()
    for path, expected in theirs.items():
        zero_but_for_rounding = path.endswith(("key/bias", "final_norm/scale"))
        assert np.linalg.norm(ours[path] - expected) <= (
            1e-7 if zero_but_for_rounding else 1e-3 * np.linalg.norm(expected)
        ), path


def stacked(params):
    """Per-layer weights as `OpenpiExecution` holds them."""
    layers = {}
    for name in sorted(params):
        layers.setdefault("/".join("stacked" if part.isdigit() else part for part in name.split("/")), []).append(
            params[name]
        )
    return {name: np.stack(values) if "stacked" in name else values[0] for name, values in layers.items()}


def test_the_baseline_is_the_same_model():
    """With three slots, a masked camera between the real ones, and all 200 text slots."""
    folder = shared("golden/state_in_prompt")
    case, checkpoint = np.load(folder / "loss.npz"), open_checkpoint(folder)
    images, mask = np.insert(case["images"], 1, 0, axis=1), np.tile([True, False, True], (3, 1))
    observation = Observation(images, case["tokens"], case["token_mask"].sum(axis=1), None, mask)
    model = Pi05(checkpoint.model, OpenpiExecution())
    loss = jax.jit(flow.flow_loss, static_argnums=0)
    per_step = loss(
        model, stacked(checkpoint.read()), observation, case["actions"], case["noise"][:, None], case["time"][:, None]
    )
    np.testing.assert_allclose(per_step[:, 0], case["loss_per_step"], rtol=1e-4)


def test_bfloat16_stays_close():
    folder = shared("golden/stateless")
    policy, case = axis_jax.load_policy(folder, preset="pi05_libero", dtype="bfloat16"), np.load(folder / "infer_0.npz")
    error = np.abs(policy.infer(request(case), noise=case["noise"])["actions"] - case["actions"]).max()
    assert 1e-4 < error < 0.05


def test_chunks_drawn_together_are_those_drawn_alone():
    folder = shared("golden/stateless")
    policy, case = axis_jax.load_policy(folder, preset="pi05_libero"), np.load(folder / "infer_0.npz")
    noise = case["noise"].reshape(case["noise"].shape[-2:])
    first, second = policy.draw(request(case), np.stack([-noise, noise]))
    np.testing.assert_allclose(second, case["actions"], atol=1e-4)
    assert np.abs(first - second).max() > 0.01
