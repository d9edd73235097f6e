"""ACT and Diffusion Policy for the training loop: their losses, and what their weights start as."""

import abc
import functools
from typing import Any

import jax
import jax.numpy as jnp

from axis_jax.mesh import resolve_dtype
from axis_jax.training.method import Metrics, Objective, Params
from axis_jax.vla.baselines import diffusion, network
from axis_jax.vla.baselines.presets import ActRecipe, DiffusionRecipe
from axis_jax.vla.baselines.pretrained import read_resnet
from axis_jax.vla.model import Observation, compute_dtype
from axis_jax.vla.recipe import Training
from axis_jax.vla.weights.layout import check_shapes

Loss = tuple[jax.Array, Metrics]


class BaselineTraining[R: (ActRecipe, DiffusionRecipe)](Training[R]):
    @abc.abstractmethod
    def _score(self, training: bool, run: Any, observation: Observation, actions: jax.Array, keys: jax.Array) -> Loss:
        """Each sample's loss and metrics. `run` applies the network."""

    def _loss(self, training: bool, params: Params, batch: tuple[Observation, jax.Array], keys: jax.Array) -> Loss:
        (observation, actions), model = batch, self.recipe.model
        image_keys, keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        if training:
            observation = network.with_every_camera(model, self.slots, self.augmented(observation, image_keys))
        else:
            observation = network.centre_cropped(model, network.with_every_camera(model, self.slots, observation))
        run = functools.partial(network.run, model, resolve_dtype(self.recipe.dtype), params)
        return self._score(training, run, observation, actions, keys)

    def objective(self, training: bool = True) -> Objective:
        model = self.recipe.model
        shapes = network.param_shapes(model)
        norms = frozenset(name for name in shapes if "vision/" in name and "/norm/" in name)
        read_as = functools.partial(compute_dtype, dtype=resolve_dtype(self.recipe.dtype))
        frozen = norms if model.vision.norm == "frozen" else frozenset()
        return Objective(shapes, functools.partial(self._loss, training), read_as, frozen)

    def start(self, imported: dict[str, Any] | None, origin: object = None) -> dict[str, Any]:
        recipe, shapes = self.recipe, network.param_shapes(self.recipe.model)
        if imported is not None:
            check_shapes(origin, {name: weight.shape for name, weight in imported.items()}, shapes, "this model")
            return imported
        backbone = {} if recipe.backbone is None else read_resnet(recipe.backbone, recipe.model.vision, shapes)
        key = jax.random.key(recipe.seed, impl="unsafe_rbg")  # it compiles in half the time of the default
        return jax.jit(functools.partial(network.initial_params, recipe.model))(key) | backbone


class ActTraining(BaselineTraining[ActRecipe]):
    """The actions' absolute error, plus the style's KL divergence. Validation scores the actions as they are served."""

    def _score(self, training: bool, run: Any, observation: Observation, actions: jax.Array, keys: jax.Array) -> Loss:
        def alone(sample: tuple[Observation, jax.Array], key: jax.Array) -> Any:  # with its own dropout
            return jax.tree.map(lambda x: x[0], run(*jax.tree.map(lambda x: x[None], sample), rngs={"dropout": key}))

        predicted, divergence = jax.vmap(alone)((observation, actions), keys) if training else run(observation)
        error = jnp.abs(predicted - actions).mean(axis=(1, 2))
        return error + self.recipe.kl_weight * divergence, {"l1": error, "kl": divergence}


class DiffusionTraining(BaselineTraining[DiffusionRecipe]):
    """The squared error of the prediction, at noise levels that are drawn uniformly."""

    def _score(self, training: bool, run: Any, observation: Observation, actions: jax.Array, keys: jax.Array) -> Loss:
        model, draws = self.recipe.model, self.recipe.noise_samples

        def draw(key: jax.Array) -> tuple[jax.Array, jax.Array]:
            noise_key, level_key = jax.random.split(key)
            noise = jax.random.normal(noise_key, (draws, *actions.shape[1:]))
            return noise, jax.random.randint(level_key, (draws,), 0, model.noise_levels)

        noise, level = (drawn.reshape(-1, *drawn.shape[2:]) for drawn in jax.vmap(draw)(keys))
        condition, clean = (jnp.repeat(x, draws, axis=0) for x in (run(observation, method="encode"), actions))
        predicted = run(condition, diffusion.add_noise(model, clean, noise, level), level, method="predict")
        error = jnp.square(predicted - (noise if model.prediction == "noise" else clean))
        return error.reshape(len(keys), -1).mean(axis=1), {}
