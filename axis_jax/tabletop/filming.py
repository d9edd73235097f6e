"""Pictures of any number of recorded or live states, drawn in batches of one size so that nothing compiles twice."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from axis_jax.data.robot import RobotSpec
from axis_jax.tabletop.cameras import Sight
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.worlds import Control

CAMERA_KEYS = {"third": "observation.images.third", "wrist": "observation.images.wrist"}
NAMES = {
    "end_effector": ("x", "y", "z", "rx", "ry", "rz", "gripper"),
    "joints": (*(f"joint{n}" for n in range(1, 8)), "gripper"),
}


def robot_spec(control: Control) -> RobotSpec:
    """Of rendered datasets. All but the gripper are learned relative to the state."""
    cameras: Any = {"base": CAMERA_KEYS["third"], "left_wrist": CAMERA_KEYS["wrist"]}
    return RobotSpec(cameras, ("observation.state",), ("action",), tuple(range(len(NAMES[control]) - 1)))


def replay(sight: Sight, qpos: np.ndarray) -> Sight:
    """One world's sight at each of a series of positions."""
    return jax.tree.map(lambda x: np.broadcast_to(x, (len(qpos), *np.shape(x))), sight)._replace(qpos=qpos)


def film(env: TabletopEnv, sights: Sight, size: int, **options: Any) -> Iterator[dict[str, dict[str, np.ndarray]]]:
    """`images[camera][part]` for each row of `sights`, which are on the host. The options are `env.render`'s."""
    count, batch = len(sights.qpos), env.mesh.size * (4 if jax.default_backend() == "cpu" else 128)

    def start(first: int) -> Any:
        rows = np.minimum(np.arange(first, first + batch), count - 1)
        return env.render(jax.tree.map(lambda x: x[rows], sights), size, **options) if first < count else None

    drawing = start(0)
    for first in range(0, count, batch):
        drawn, drawing = drawing, start(first + batch)  # the next batch is drawn while this one is used
        drawn = jax.device_get(drawn)
        for row in range(min(batch, count - first)):
            yield {camera: {part: image[row] for part, image in parts.items()} for camera, parts in drawn.items()}
