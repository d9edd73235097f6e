"""A run's data as batches."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axis_jax.data import loader
from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.normalization import Embodiment
from axis_jax.data.robot import SLOTS
from axis_jax.data.sample import Sample
from axis_jax.data.sources import DataSource, Part, group_by_robot, open_part
from axis_jax.errors import AxisError
from axis_jax.training import hosts
from axis_jax.training.validation import validation_share
from axis_jax.vla.inputs import Batcher, prompt_slots
from axis_jax.vla.recipe import PolicyRecipe
from axis_jax.workflows.plan import Plan


class Feed:
    """A plan's data as batches: the endless training stream, and the validation samples."""

    def __init__(
        self, plan: Plan, recipe: PolicyRecipe, parts: Sequence[Part], frames: FrameCache | None = None
    ) -> None:
        model, self._parts, self._recipe = plan.policy.model, parts, recipe
        used = [part.table.robot.slots for part in parts]
        slots = tuple(slot for slot in SLOTS if any(slot in own for own in used))
        self.batcher = Batcher(model, plan.tokenizer, slots, any(own != slots for own in used), plan.vocabulary)
        groups = zip(group_by_robot(parts).values(), plan.policy.embodiments, strict=True)
        self._embodiment = {part.robot_key: embodiment for group, embodiment in groups for part in group}
        self._horizon, self._frames = model.action_horizon, frames or FrameCache(model.vision.image_size)

    def embodiment_of(self, part: Part) -> Embodiment:
        return self._embodiment[part.robot_key]

    def _samples(self, part: Part, episodes: Sequence[int]) -> loader.Samples:
        return loader.Samples(part.table, episodes, self.embodiment_of(part), self._horizon, self._frames)

    def source(self) -> loader.BatchSource:
        sources = [self._samples(part, part.train) for part in self._parts]
        stream = loader.shuffled(sources, [part.weight for part in self._parts], self._recipe.seed)
        size = self._recipe.batch_size
        return loader.BatchSource(stream, size, self.batcher, self._recipe.loader_threads, hosts.share(size))

    def longest_batch(self) -> Any:
        """A batch of one blank sample, with as many text slots as any batch can need."""
        model, tables = self.batcher.config, [part.table for part in self._parts]
        in_prompt = model.state_input == "prompt"
        reaches = (self.batcher.tokenizer.reach(t.prompts, t.state_dim if in_prompt else None) for t in tables)
        batcher = replace(self.batcher, text_slots=prompt_slots(model, max(longest for _, longest in reaches)))
        blank = Sample({}, np.zeros(tables[0].state_dim), tables[0].prompts[0], np.zeros((self._horizon, 1)))
        return batcher([blank])

    def validation_batch(self) -> tuple[Any, np.ndarray]:
        """This process's part of evenly spaced held-out frames, and their numbers. Datasets count by their weights."""
        parts, chosen = [part for part in self._parts if part.holdout], []
        for part in parts:
            count = math.ceil(self._recipe.validation_samples * part.weight / sum(other.weight for other in parts))
            samples = self._samples(part, part.holdout)
            chosen += [(samples, index) for index in loader.spaced_indices(samples, count)]
        numbers = validation_share(len(chosen))
        return self.batcher(loader.read_samples([chosen[i] for i in numbers], self._recipe.loader_threads)), numbers


def open_parts(recipe: PolicyRecipe, sources: Sequence[DataSource]) -> list[Part]:
    if len({source.weight is None for source in sources}) > 1:
        raise AxisError("Give a weight to every dataset, or to none.")
    return [open_part(replace(source, preset_robot=recipe.robot)) for source in sources]
