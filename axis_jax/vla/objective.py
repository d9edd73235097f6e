"""π0.5 for the training loop: its loss, which weights it trains, and what they start as."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from axis_jax.mesh import resolve_dtype
from axis_jax.training.method import Metrics, Objective, Params
from axis_jax.vla import flow
from axis_jax.vla.config import ModelConfig, OpenpiExecution
from axis_jax.vla.model import Observation, Pi05, compute_dtype, initial_params, param_shapes
from axis_jax.vla.presets import Recipe
from axis_jax.vla.recipe import UNREACHED_SCALE, Training
from axis_jax.vla.weights.layout import check_shapes

_ADAPTERS = ("/lora_a", "/lora_b")
_OF_EXPERT = {"language": ("language", "embedding"), "action": ("action/", "modulation/", "final_modulation/")}


def frozen_by_lora(config: ModelConfig, names: Mapping[str, Any]) -> frozenset[str]:
    """As in openpi, an expert with adapters trains only them; the vision tower and the projections train fully."""
    adapted = tuple(start for expert in _OF_EXPERT if getattr(config, expert).lora_rank for start in _OF_EXPERT[expert])
    return frozenset(name for name in names if name.startswith(adapted) and not name.endswith(_ADAPTERS))


class Pi05Training(Training[Recipe]):
    @property
    def model(self) -> Pi05:
        config = self.recipe.model
        if self.vocabulary is not None:
            config = replace(config, vocab_size=len(self.vocabulary))
        return Pi05(config, self.recipe.execution, resolve_dtype(self.recipe.dtype))

    def _loss(
        self, training: bool, params: Params, batch: tuple[Observation, jax.Array], keys: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        (observation, actions), recipe = batch, self.recipe
        image_keys, flow_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        if training:
            observation = self.augmented(observation, image_keys)
        noise, time = jax.vmap(lambda key: flow.draw(key, recipe.flow_samples, actions.shape[1:], recipe.pure_noise))(
            flow_keys
        )
        return flow.flow_loss(self.model, params, observation, actions, noise, time).mean(axis=(1, 2)), {}

    def objective(self, training: bool = True) -> Objective:
        model = self.model
        shapes = param_shapes(model.config, isinstance(model.execution, OpenpiExecution))
        shapes = shapes if self.vocabulary is None else shapes | {UNREACHED_SCALE: ()}
        # openpi keeps float32 weights and casts them at each use.
        dtype = np.float32 if isinstance(model.execution, OpenpiExecution) else model.dtype
        read_as = functools.partial(compute_dtype, dtype=dtype)
        return Objective(shapes, functools.partial(self._loss, training), read_as, frozen_by_lora(model.config, shapes))

    def start(self, imported: dict[str, Any] | None, origin: object = None) -> dict[str, Any]:
        """Weights with the whole embedding table: random ones, or `imported` ones with what they may lack added.

        New adapters start as openpi's do. A new state projection starts at zero, and so changes nothing.
        """
        whole = Pi05(self.recipe.model, replace(self.recipe.execution, recompute="nothing", fp8=False))
        shapes = param_shapes(whole.config, isinstance(whole.execution, OpenpiExecution))
        params = {} if imported is None else imported
        new = [name for name in shapes if imported is None or name.endswith(_ADAPTERS)]
        if new:
            draw = jax.jit(lambda key: {name: w for name, w in initial_params(whole, key).items() if name in new})
            params |= draw(jax.random.key(self.recipe.seed))
        if "state_in/kernel" in shapes:
            params.setdefault("state_in/kernel", np.zeros(shapes["state_in/kernel"], np.float32))
        check_shapes(origin, {name: weight.shape for name, weight in params.items()}, shapes)
        return params
