"""One sharded training step: accumulated gradients, AdamW and the EMA."""

import collections
import fnmatch
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from axis_jax.errors import AxisError, some
from axis_jax.mesh import batch_sharding, keep_batch_sharded, to_device, weight_sharding
from axis_jax.training import hosts
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.method import Metrics, Objective, Params


class TrainState(NamedTuple):
    """Everything that a step changes. Frozen weights are not part of it."""

    step: jax.Array
    params: Params
    optimizer: optax.OptState
    ema: Params | None

    @property
    def served(self) -> Params:
        return self.params if self.ema is None else self.ema


def learning_rate(config: OptimizerConfig, steps: int) -> optax.Schedule:
    # A flat rate has no end, and leaving it out lets runs of any length share one compiled step.
    end = 0 if config.final_fraction == 1 else config.decay_steps or steps
    return optax.warmup_cosine_decay_schedule(
        init_value=config.learning_rate / (config.warmup_steps + 1),
        peak_value=config.learning_rate,
        warmup_steps=config.warmup_steps,
        decay_steps=max(end, config.warmup_steps + 1),
        end_value=config.learning_rate * config.final_fraction,
    )


def matching(names: Iterable[str], patterns: Iterable[str]) -> set[str]:
    """The weights that any pattern names. A pattern that names none is a mistake."""
    names, found = list(names), set()
    for pattern in patterns:
        if not (matches := fnmatch.filter(names, pattern)):
            groups = dict.fromkeys(name.split("/")[0] + "/*" * ("/" in name) for name in names)
            raise AxisError(f"freeze pattern '{pattern}' matches no weight. They are: {some(groups, limit=20)}.")
        found.update(matches)
    return found


class Trainer:
    """Compiles an objective's step for a mesh, and says how its state is laid out there."""

    def __init__(self, objective: Objective, config: TrainConfig, mesh: Mesh) -> None:
        self.objective, self.config, self.mesh = objective, config, mesh
        if len(set(collections.Counter(device.process_index for device in mesh.devices.flat).values())) > 1:
            raise AxisError("Every process must have the same number of devices.")
        share, rest = divmod(config.batch_size, mesh.size)
        if rest:
            raise AxisError(f"batch_size={config.batch_size} must be a multiple of the {mesh.size} devices.")
        most = min(config.micro_batch or share, share)
        self.micro_batch = next(size for size in range(most, 0, -1) if share % size == 0)
        self.passes = share // self.micro_batch

        frozen = objective.frozen | matching(objective.shapes, config.freeze)
        if frozen >= set(objective.shapes):
            raise AxisError("Every weight is frozen, so there is nothing to train.")
        settings = config.optimizer
        self._rate = learning_rate(settings, config.steps)
        self._adamw = optax.adamw(
            self._rate, settings.b1, settings.b2, settings.eps, weight_decay=settings.weight_decay
        )

        weights = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in objective.shapes.items()}
        trained = {name: leaf for name, leaf in weights.items() if name not in frozen}
        self.abstract_state: TrainState = self._laid_out(jax.eval_shape(self._start, trained))
        self.abstract_frozen: Params = self._laid_out(jax.eval_shape(self.cast, {n: weights[n] for n in frozen}))
        self._shardings = jax.tree.map(lambda leaf: leaf.sharding, self.abstract_state)
        self.step = jax.jit(self._step, donate_argnums=0, out_shardings=(self._shardings, None))
        """`(state, frozen, batch) -> (state, metrics)`. It takes over the buffers of the state it is given."""

    def _laid_out(self, tree: Any) -> Any:
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=weight_sharding(self.mesh, leaf.shape)),
            tree,
        )

    def cast(self, params: Params) -> Params:
        return {name: weight.astype(self.objective.read_as(name)) for name, weight in params.items()}

    def place_batch(self, batch: Any) -> Any:
        return hosts.to_global(batch, batch_sharding(self.mesh))

    def place(self, params: dict[str, Any], like: Params) -> Params:
        """Moves the weights that `like` names out of `params` and onto the devices, one at a time."""
        return {name: to_device(params.pop(name), leaf.dtype, leaf.sharding) for name, leaf in like.items()}

    def start(self, params: dict[str, Any]) -> tuple[TrainState, Params]:
        """The state at step 0, and the frozen weights. It empties `params`."""
        trained, frozen = self.place(params, self.abstract_state.params), self.place(params, self.abstract_frozen)
        return jax.jit(self._start, donate_argnums=0, out_shardings=self._shardings)(trained), frozen

    def _start(self, params: Params) -> TrainState:
        ema = None if self.config.ema is None else params
        return TrainState(jnp.zeros((), jnp.int32), params, self._adamw.init(params), ema)

    def _split(self, weights: Params) -> Params:
        return jax.lax.with_sharding_constraint(weights, {name: self._shardings.params[name] for name in weights})

    def gradients(self, params: Params, frozen: Params, batch: Any, keys: jax.Array) -> tuple[Params, Metrics]:
        """The float32 gradient of the batch's mean loss, and its mean metrics."""
        # Left to itself, the compiler gathers the weights twice in each pass and moves activations between devices.
        whole = NamedSharding(self.mesh, PartitionSpec())
        weights = jax.lax.with_sharding_constraint(self._split(self.cast(params)), whole)

        def share(samples: Any) -> tuple[Params, Metrics]:
            def loss(trained: Params) -> tuple[jax.Array, Metrics]:
                value, metrics = self.objective.loss({**frozen, **trained}, *jax.tree.map(keep_batch_sharded, samples))
                return value.mean(), jax.tree.map(jnp.mean, {"loss": value, **metrics})

            gradients, metrics = jax.grad(loss, has_aux=True)(weights)
            return jax.tree.map(lambda x: x.astype(jnp.float32) / self.passes, (self._split(gradients), metrics))

        if self.passes == 1:
            return share((batch, keys))
        # Taking every nth sample leaves each one on the device that already holds it.
        size = len(keys) // self.passes
        parts = jax.tree.map(lambda x: x.reshape(size, self.passes, *x.shape[1:]).swapaxes(0, 1), (batch, keys))
        share = jax.jit(share)  # traced once, for both its shapes and the loop
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(share, jax.tree.map(lambda x: x[0], parts)))
        return jax.lax.scan(lambda total, part: (jax.tree.map(jnp.add, total, share(part)), None), zeros, parts)[0]

    def _step(self, state: TrainState, frozen: Params, batch: Any) -> tuple[TrainState, Metrics]:
        config = self.config
        keys = jax.random.split(jax.random.fold_in(jax.random.key(config.seed), state.step), config.batch_size)
        with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
            gradients, metrics = self.gradients(state.params, frozen, batch, keys)
        norm = optax.tree.norm(gradients)
        gradients = optax.tree.scale(jnp.minimum(1, config.optimizer.clip_norm / norm), gradients)
        updates, optimizer = self._adamw.update(gradients, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        ema = state.ema
        if config.ema is not None:  # in this form a weight that stands still keeps its exact value
            ema = jax.tree.map(functools.partial(_average, config.ema), ema, params)
        metrics |= {"grad_norm": norm, "learning_rate": self._rate(state.step)}
        return TrainState(state.step + 1, params, optimizer, ema), metrics


def _average(decay: float, average: jax.Array, weight: jax.Array) -> jax.Array:
    return average + (1 - decay) * (weight - average)
