"""Synthetic observations for a robot, for checking one implementation of a policy against another."""

from typing import Any

import numpy as np
from PIL import Image

from axis_jax.data.normalization import Embodiment
from axis_jax.data.robot import BUILT_IN

PROMPTS = ("lift it", "pick up the red block", "open the drawer", "put the cup on the plate", "wipe the table")


def example_observation(embodiment: Embodiment, size: int, seed: int = 0) -> dict[str, Any]:
    """Smooth random images and a state within the trained range, under the keys that the robot's clients send.

    The values depend on the robot's slots and scaling, and not on its keys.
    """
    random, robot = np.random.default_rng(seed), embodiment.robot
    layout = BUILT_IN[robot.name][0] if robot.name else robot
    state = embodiment.state.unnormalize(random.uniform(-0.8, 0.8, embodiment.state_dim)).astype(np.float32)
    if robot.name == "aloha":  # its scaling is in the model's convention, where 0 to 1 suits every joint of the robot's
        state = random.random(embodiment.state_dim, np.float32)
    cuts = np.cumsum(embodiment.widths_of(layout) or [1] * len(layout.state), dtype=int)[:-1]
    observation: dict[str, Any] = dict(zip(layout.state, np.split(state, cuts), strict=False))
    for slot in robot.slots:
        blobs = Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8))
        observation[layout.cameras[slot]] = np.asarray(blobs.resize((size, size), Image.Resampling.BICUBIC))
    if robot.name == "aloha":  # its clients nest their images, with channels first
        images = {key: observation.pop(key) for key in list(observation) if key.startswith("images/")}
        observation["images"] = {key.removeprefix("images/"): image.transpose(2, 0, 1) for key, image in images.items()}
    return observation | {"prompt": PROMPTS[seed % len(PROMPTS)]}
