import json
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from etils import epath
from hypothesis import given
from hypothesis import strategies as st

from axis_jax import mesh
from axis_jax.errors import AxisError
from axis_jax.sim.physics import Fault
from axis_jax.training import loop, ppo
from axis_jax.training.checkpoints import served_weights
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.method import Method
from axis_jax.training.step import Trainer

WORLDS, DISCOUNT, EFFORT = 256, 0.9, 4.0
SHAPES = {"gain": (1,), "log_std": (1,), "value": (2,)}
SETTINGS = ppo.PpoConfig(WORLDS, 8, 2, DISCOUNT, value_weight=1, entropy_weight=0.05)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Regulator:
    """The action is added to x, at a cost of x^2 + EFFORT * action^2. Time is up after five steps."""

    fault: int = 0

    def reset(self, key):
        return jax.random.normal(key, (WORLDS, 1)), jnp.zeros(WORLDS, int)

    def observe(self, state):
        return state[0]

    def step(self, state, action):
        x, steps = state
        reward = -(x**2 + EFFORT * action**2)[:, 0]
        return (x + action, steps + 1), ppo.Outcome(reward, steps < 0, steps == 4, jnp.full(WORLDS, self.fault), {})


def linear(params, x):
    return ppo.Guess(
        params["gain"] * x, params["log_std"] + 0 * x, params["value"][0] * x[:, 0] ** 2 + params["value"][1]
    )


def train(folder, steps, env=None, batch_size=512):
    optimizer = OptimizerConfig(0.08, 0, 0.03, decay_steps=300)
    config = TrainConfig(steps, batch_size, optimizer=optimizer, ema=None, log_every=1)
    devices = mesh.make_mesh()
    source = ppo.Rollouts(env or Regulator(), linear, SHAPES, SETTINGS, batch_size, 0, devices)
    first = {"gain": np.zeros(1), "log_std": -np.ones(1), "value": np.zeros(2)}
    trainer = Trainer(ppo.objective(linear, SHAPES, SETTINGS), config, devices)
    loop.train(Method(lambda: first, source), trainer, epath.Path(folder))
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return served_weights(epath.Path(folder)).read(), [row["loss"] for row in rows]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("regulator"), 300)


def test_it_finds_the_gain_and_the_value_of_the_riccati_equation(trained):
    cost = scipy.linalg.solve_discrete_are(DISCOUNT**0.5, DISCOUNT**0.5, 1, EFFORT).item()
    assert trained[0]["gain"][0] == pytest.approx(-DISCOUNT * cost / (EFFORT + DISCOUNT * cost), abs=0.02)
    assert trained[0]["value"][0] == pytest.approx(-cost, rel=0.03)


def test_resuming_within_a_rollout_changes_nothing(trained, tmp_path):
    train(tmp_path, 13)
    assert train(tmp_path, 30)[1] == trained[1][:30]


@given(st.integers(0, 10**6), st.floats(0.125, 0.99), st.floats(0.125, 1))
def test_advantages_are_the_weighted_mean_of_n_step_returns(seed, discount, smoothing):
    random, steps = np.random.default_rng(seed), 7
    reward, value = random.normal(size=steps), random.normal(size=steps + 1)
    ended, cut = random.random((2, steps)) < 0.2

    def n_step(start, n):
        if cut[start] and not ended[start]:
            return value[start]
        later = 0 if ended[start] else value[start + 1] if n == 1 or start + 1 == steps else n_step(start + 1, n - 1)
        return reward[start] + discount * later

    weights = [(1 - smoothing) * smoothing**n for n in range(steps - 1)] + [smoothing ** (steps - 1)]
    expected = [sum(w * n_step(t, n + 1) for n, w in enumerate(weights)) - value[t] for t in range(steps)]
    found = jax.jit(ppo.advantages)(reward, value, ended, cut, discount, smoothing)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_fault_or_an_uneven_batch_is_named(tmp_path):
    with pytest.raises(AxisError, match="blew up in world 0, 1"):
        train(tmp_path, 1, Regulator(int(Fault.DIVERGED)))
    with pytest.raises(AxisError, match="batch_size=300 must divide a rollout"):
        train(tmp_path, 1, batch_size=300)
