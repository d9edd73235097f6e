"""A trained skill: from pixels, masks and joint angles to an action and a belief in success."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import jax
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.kitchen.learning.config import SkillConfig, SkillName
from axis_jax.kitchen.learning.control import decide
from axis_jax.kitchen.learning.frames import KEYS, prepare
from axis_jax.kitchen.learning.network import Network
from axis_jax.training.method import Params

SHIPPED = Path(__file__).parents[1] / "shipped"

Observation = Mapping[str, Any]


class LearnedSkill:
    """It keeps nothing between calls. `record` has the numbers of `cameras`, `joints` and action `dimensions`."""

    def __init__(self, config: SkillConfig, record: Mapping[str, int], params: Params) -> None:
        self.config, self.record, self.params = config, record, jax.device_put(dict(params))
        self.network = Network(config.network, record["cameras"], record["dimensions"])
        self.size = config.network.size

    def example(self) -> dict[str, np.ndarray]:
        """One made-up observation of the right shapes."""
        random, picture = np.random.default_rng(0), (self.record["cameras"], self.size, self.size)
        return {
            "images": random.integers(0, 256, (*picture, 3), np.uint8),
            "masks": random.integers(0, 3, picture, np.uint8),
            "joints": np.zeros(self.record["joints"], np.float32),
            "hand": np.zeros(4, np.float32),
        }

    def infer(self, observation: Observation) -> dict[str, np.ndarray]:
        """`actions` in [-1, 1], the detector's probability of `success`, and Q's `value`, for one world or a batch."""
        if missing := [key for key in KEYS if key not in observation]:
            raise AxisError(f"The observation has no '{missing[0]}'. A skill reads {', '.join(KEYS)}.")
        arrays = {key: np.asarray(observation[key]) for key in KEYS}
        batch = arrays["joints"].shape[:-1][:1]
        picture = self.record["cameras"], self.size, self.size
        for key, shape in zip(KEYS, [(*picture, 3), picture, (self.record["joints"],), (4,)], strict=True):
            if arrays[key].shape != (*batch, *shape):
                raise AxisError(f"'{key}' has shape {arrays[key].shape}, but this skill needs {(*batch, *shape)}.")
        if arrays["images"].dtype != np.uint8:
            raise AxisError(f"'images' must be uint8, not {arrays['images'].dtype}.")
        if not np.isin(arrays["masks"], (0, 1, 2)).all():
            raise AxisError("'masks' must be 1 on the target, 2 on the skill's second thing, and 0 elsewhere.")
        if not (np.isfinite(arrays["joints"]).all() and np.isfinite(arrays["hand"]).all()):
            raise AxisError("'joints' and 'hand' must be finite.")
        frame = prepare({key: x if batch else x[None] for key, x in arrays.items()}, self.config.network)
        found = jax.device_get(decide(self.network, self.config.control, self.params, frame))
        return {key: x if batch else x[0] for key, x in found.items()}

    def act(self, observation: Observation) -> np.ndarray:
        return self.infer(observation)["actions"]

    def detect(self, observation: Observation) -> np.ndarray:
        return self.infer(observation)["success"]


def load_skill(source: str | os.PathLike[str], **overrides: Any) -> LearnedSkill:
    """A shipped skill by its name, or a run or a bundle."""
    from axis_jax.kitchen.kind import KIND  # which imports this module

    return KIND.open(SHIPPED / source if source in get_args(SkillName) else source, overrides)
