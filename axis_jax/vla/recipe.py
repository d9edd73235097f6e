"""What training has in common for every family of policy: the settings, and the shape of the method."""

import abc
import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import numpy as np
from pydantic import PositiveInt

from axis_jax.configs import strict
from axis_jax.data.normalization import Normalization
from axis_jax.data.robot import Slot
from axis_jax.training.config import TrainConfig
from axis_jax.training.method import Objective
from axis_jax.vla.augment import Augmentation, augment
from axis_jax.vla.model import Observation

UNREACHED_SCALE = "embedding_unreached_scale"
"""A weight that starts at 1 and has no gradient. It decays and is averaged exactly as each untrained row would be."""


@strict
@dataclass(frozen=True)
class PolicyRecipe(TrainConfig):
    """The whole config of a run, once a family has given `model` its type.

    Attributes:
        init: Where the first weights come from. They set the model's sizes. None starts from random ones.
        tokenizer: None takes the one that goes with `init`. From scratch it is PaliGemma's for a model with that
            vocabulary, and otherwise one is built from the data's prompts.
        robot: The robot spec of any dataset that is not given one and carries none.
        statistics: A run, an openpi checkpoint or a `norm_stats.json` whose statistics replace the data's.
        asset_id: Which robot's, if `statistics` has several.
        loader_threads: None is one per core, up to 32.
        flow_steps: From noise to actions, when the run is sampled.
        suite: Tasks on which each checkpoint is rolled out in simulation, `suite_rollouts` times each.
    """

    PLACES: ClassVar[tuple[str, ...]] = ("init", "tokenizer", "statistics")
    """The fields that name something which only a new run reads."""

    model: Any = None
    augmentation: Augmentation = Augmentation()
    init: str | None = None
    tokenizer: str | None = None
    robot: str | None = None
    normalization: Normalization = "quantile"
    statistics: str | None = None
    asset_id: str | None = None
    validation_samples: PositiveInt = 256
    loader_threads: PositiveInt | None = None
    flow_steps: PositiveInt = 10
    suite: tuple[str, ...] = ()
    suite_rollouts: PositiveInt = 20


@dataclass(frozen=True)
class Training[R: PolicyRecipe](abc.ABC):
    """A recipe whose `model` has its final sizes, for batches with these camera `slots`.

    Attributes:
        vocabulary: The embedding rows that the data can reach, which are the only ones on the device. None is all.
    """

    recipe: R
    slots: tuple[Slot, ...]
    vocabulary: np.ndarray | None

    @abc.abstractmethod
    def objective(self, training: bool = True) -> Objective:
        """With `training` false it is the validation loss, whose images are not augmented."""

    @abc.abstractmethod
    def start(self, imported: dict[str, Any] | None, origin: object = None) -> dict[str, Any]:
        """The first weights: random ones, or `imported` ones, which came from `origin`."""

    def augmented(self, observation: Observation, keys: jax.Array) -> Observation:
        change = functools.partial(augment, self.recipe.augmentation, wrists(self.slots))
        return observation._replace(images=jax.vmap(change)(keys, observation.images))

    def narrowed(self, params: dict[str, Any]) -> dict[str, Any]:
        """Replaces the embedding table in `params` by the rows that train."""
        if self.vocabulary is not None:
            params["embedding"] = np.asarray(params["embedding"])[self.vocabulary]
            params[UNREACHED_SCALE] = np.ones((), np.float32)
        return params


def wrists(slots: tuple[Slot, ...]) -> tuple[bool, ...]:
    """Which cameras are never cropped or rotated."""
    return tuple("wrist" in slot for slot in slots)
