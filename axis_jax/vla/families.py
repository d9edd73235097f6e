"""The families of policy. A run or a bundle records its family's name as its `method`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jax.typing import DTypeLike

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.training.method import Params
from axis_jax.vla import model as pi05
from axis_jax.vla.baselines import network
from axis_jax.vla.baselines.config import ActConfig, DiffusionConfig
from axis_jax.vla.baselines.presets import ActRecipe, DiffusionRecipe
from axis_jax.vla.baselines.sampler import BaselineSampler
from axis_jax.vla.baselines.training import ActTraining, DiffusionTraining
from axis_jax.vla.config import ModelConfig, PolicyConfig
from axis_jax.vla.objective import Pi05Training
from axis_jax.vla.presets import Recipe
from axis_jax.vla.recipe import PolicyRecipe, Training
from axis_jax.vla.sampler import JaxSampler, Sampler


class Family(NamedTuple):
    """All that differs between kinds of model. `guided` is whether the sampler can do real-time chunking."""

    name: str
    title: str
    model: type
    recipe: type[PolicyRecipe]
    training: type[Training]
    param_shapes: Callable[[Any], Mapping[str, tuple[int, ...]]]
    sampler: Callable[[PolicyConfig, Params, DTypeLike], Sampler]
    guided: bool = False


PI05 = Family("pi05", "π0.5", ModelConfig, Recipe, Pi05Training, pi05.param_shapes, JaxSampler, guided=True)
FAMILIES = (
    PI05,
    Family("act", "ACT", ActConfig, ActRecipe, ActTraining, network.param_shapes, BaselineSampler),
    Family(
        "diffusion",
        "Diffusion Policy",
        DiffusionConfig,
        DiffusionRecipe,
        DiffusionTraining,
        network.param_shapes,
        BaselineSampler,
    ),
)


def family_of(model: object) -> Family:
    """The family of a model's config."""
    return next(family for family in FAMILIES if isinstance(model, family.model))


def recorded_family(record: Mapping[str, Any], origin: object) -> Family:
    """The family of a run's or a bundle's record. One that names none is π0.5."""
    name = record.get("method", PI05.name)
    for family in FAMILIES:
        if family.name == name:
            return family
    known = ", ".join(family.title for family in FAMILIES)
    raise AxisError(f"{origin} holds a '{name}' model, and this needs one of {known}.")


def recorded_policy(record: Mapping[str, Any], origin: object) -> PolicyConfig:
    kind: Any = PolicyConfig
    return configs.parse(kind[recorded_family(record, origin).model], record["policy"], origin)
