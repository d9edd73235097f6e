"""PPO on the shared loop: rollouts are its source of batches, and each of the loop's steps takes one minibatch."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.mesh import batch_sharding
from axis_jax.sim import physics
from axis_jax.sim.frames import Array
from axis_jax.training.method import Metrics, Objective, Params


@strict
@dataclass(frozen=True)
class PpoConfig:
    """A rollout is `worlds * horizon` samples, which feed `epochs * worlds * horizon / batch_size` steps.

    Attributes:
        smoothing: The lambda of generalised advantage estimation.
        clip: How far the ratio of new to old probability may move from 1 and still gain.
    """

    worlds: PositiveInt = 256
    horizon: PositiveInt = 32
    epochs: PositiveInt = 4
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.98
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.92
    clip: PositiveFloat = 0.2
    value_weight: PositiveFloat = 0.05
    entropy_weight: NonNegativeFloat = 0.002


class Outcome(NamedTuple):
    """What a step did, in each world.

    Attributes:
        ended: The episode is over, and nothing more could be earned.
        cut: The episode is over only because its time is up.
        fault: A `physics.Fault`.
        metrics: Numbers whose means are logged.
    """

    reward: Array
    ended: Array
    cut: Array
    fault: Array
    metrics: Metrics


class Environment(Protocol):
    """A pytree of pure functions. Every array of a state or an observation has a leading axis of worlds."""

    def reset(self, key: Array) -> Any: ...

    def observe(self, state: Any) -> Any: ...

    def step(self, state: Any, action: Array) -> tuple[Any, Outcome]: ...


class Guess(NamedTuple):
    """A diagonal Gaussian over actions, `[..., action]`, and the discounted reward that is still to come."""

    mean: Array
    log_std: Array
    value: Array

    def log_density(self, action: Array) -> Array:
        return jax.scipy.stats.norm.logpdf(action, self.mean, jnp.exp(self.log_std)).sum(-1)


Network = Callable[[Params, Any], Guess]


class Samples(NamedTuple):
    """A step that was cut has a `weight` of zero: it serves only to give its value to the steps before it."""

    observation: Any
    action: Array
    log_density: Array
    advantage: Array
    target: Array
    weight: Array
    metrics: Metrics


def advantages(reward: Array, value: Array, ended: Array, cut: Array, discount: float, smoothing: float) -> Array:
    """Generalised advantage estimates, `[step, world]`. `value` has one more step than the rest."""
    surprise = reward + discount * ~ended * value[1:] - value[:-1]

    def earlier(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        surprise, ended, cut = step
        estimate = jnp.where(cut & ~ended, 0, surprise + discount * smoothing * ~ended * later)
        return estimate, estimate

    return jax.lax.scan(earlier, jnp.zeros_like(surprise[0]), (surprise, ended, cut), reverse=True)[1]


def objective(network: Network, shapes: Mapping[str, tuple[int, ...]], config: PpoConfig) -> Objective:
    def loss(params: Params, batch: Samples, keys: Array) -> tuple[Array, Metrics]:
        guess = network(params, batch.observation)
        change = guess.log_density(batch.action) - batch.log_density
        ratio = jnp.exp(change)
        held = jnp.clip(ratio, 1 - config.clip, 1 + config.clip)
        gain = jnp.minimum(ratio * batch.advantage, held * batch.advantage)
        miss = (guess.value - batch.target) ** 2
        total = config.value_weight * miss - gain - config.entropy_weight * guess.log_std.sum(-1)
        metrics = {"value_loss": miss, "kl": ratio - 1 - change, "clipped": ratio != held}
        return total * batch.weight, batch.metrics | metrics | {"noise": jnp.exp(guess.log_std).mean(-1)}

    return Objective(shapes, loss)


def _collect(
    network: Network, config: PpoConfig, env: Environment, params: Params, state: Any, key: Array
) -> tuple[Any, Samples, Array]:
    """The worlds after a rollout, its samples, and each world's worst fault."""
    start_key, noise_key = jax.random.split(key)
    fresh = env.reset(start_key)  # once a rollout, since a reset costs as much as a step and few worlds need one

    def step(state: Any, key: Array) -> tuple[Any, Any]:
        observation = env.observe(state)
        guess = network(params, observation)
        action = guess.mean + jnp.exp(guess.log_std) * jax.random.normal(key, guess.mean.shape)
        state, outcome = env.step(state, action)
        state = jax.tree.map(functools.partial(jax.vmap(jnp.where), outcome.ended | outcome.cut), fresh, state)
        return state, (observation, action, guess.log_density(action), guess.value, outcome)

    keys = jax.random.split(noise_key, config.horizon)
    state, (observation, action, log_density, value, outcome) = jax.lax.scan(step, state, keys)
    values = jnp.concat([value, network(params, env.observe(state)).value[None]])
    advantage = advantages(outcome.reward, values, outcome.ended, outcome.cut, config.discount, config.smoothing)
    samples = Samples(
        observation,
        action,
        log_density,
        (advantage - advantage.mean()) / (advantage.std() + 1e-8),
        advantage + value,
        jnp.float32(outcome.ended | ~outcome.cut),
        outcome.metrics | {"reward": outcome.reward, "ended": outcome.ended},
    )
    by_world = jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), samples)
    return state, by_world, outcome.fault.max(0)


def _take(samples: Samples, rows: Array) -> Samples:
    return jax.tree.map(lambda x: x[rows], samples)


class Rollouts:
    """A `Source`. Its state is the worlds, the rollout in use, and how many batches it has given."""

    def __init__(
        self,
        env: Environment,
        network: Network,
        shapes: Mapping[str, tuple[int, ...]],
        config: PpoConfig,
        batch_size: int,
        seed: int,
        mesh: Mesh,
    ) -> None:
        self._env, self._config, self._seed, self._given = env, config, seed, 0
        self._batches, rest = divmod(config.worlds * config.horizon, batch_size)
        if rest:
            raise AxisError(
                f"batch_size={batch_size} must divide a rollout, which is {config.worlds} worlds times "
                f"{config.horizon} steps."
            )
        by_world, everywhere = batch_sharding(mesh), jax.NamedSharding(mesh, jax.P())
        collect = functools.partial(_collect, network, config)
        self._collect = jax.jit(collect, out_shardings=(by_world, by_world, everywhere))
        self._take = jax.jit(_take, out_shardings=by_world)
        self._state = jax.jit(type(env).reset, out_shardings=by_world)(env, self._key(0))
        weights = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in shapes.items()}
        blank = jax.eval_shape(collect, env, weights, self._state, self._key(0))[1]
        self._samples = jax.jit(lambda: jax.tree.map(jnp.zeros_like, blank), out_shardings=by_world)()

    def _key(self, number: int) -> Array:
        return jax.random.fold_in(jax.random.key(self._seed), number)

    def next_batch(self, params: Params) -> Samples:
        epoch, part = divmod(self._given, self._batches)
        if part == 0 and epoch % self._config.epochs == 0:
            self._state, self._samples, faults = self._collect(self._env, params, self._state, self._key(epoch + 1))
            physics.check(faults)
        self._given += 1
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._samples.action))
        return self._take(self._samples, order.reshape(self._batches, -1)[part])

    def get_state(self) -> Mapping[str, Any]:
        leaves = jax.tree.leaves((self._state, self._samples))
        return {"given": np.array(self._given), "arrays": {str(n): leaf for n, leaf in enumerate(leaves) if leaf.size}}

    def set_state(self, state: Mapping[str, Any]) -> None:
        leaves, tree = jax.tree.flatten((self._state, self._samples))
        self._given = int(state["given"])
        saved = [state["arrays"].get(str(n), leaf) for n, leaf in enumerate(leaves)]  # empty arrays cannot be saved
        self._state, self._samples = jax.tree.unflatten(tree, saved)

    def close(self) -> None:
        pass
