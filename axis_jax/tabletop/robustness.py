"""The ways in which an evaluation departs from a task's clean scene: LIBERO-Plus's seven axes, and two controls."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from axis_jax.errors import AxisError
from axis_jax.tabletop import wording
from axis_jax.tabletop.randomization import Randomization
from axis_jax.tabletop.task import Task
from axis_jax.tabletop.taskgen import with_more_clutter

AXES = ("camera", "light", "noise", "background", "layout", "language", "robot")
CONTROLS = ("blind", "misled")
"""Black images, and another task's instruction. A policy that uses its eyes and the words must do worse in them."""
CONDITIONS = ("clean", *AXES, *CONTROLS)

_STRENGTHS: dict[str, dict[str, float]] = {
    "camera": {"cameras": 1.5},
    "light": {"lights": 1.5},
    "background": {"textures": 4 / 3, "table_height": 1},
    "robot": {"robot": 4},
}
_MORE_CLUTTER = 3


def scene_for(task: Task, condition: str) -> tuple[Task, Randomization]:
    """A clean scene varies in where things lie and in the arm's start, and in nothing else."""
    strengths = Randomization.only(**{"poses": 1, "robot": 1} | _STRENGTHS.get(condition, {}))
    return with_more_clutter(task, _MORE_CLUTTER) if condition == "layout" else task, strengths


def prompt_for(task: Task, condition: str, suite: Sequence[Task], random: np.random.Generator) -> str:
    if condition == "misled":
        if not (others := sorted({other.instruction for other in suite} - {task.instruction})):
            raise AxisError("The misled control needs a suite with more than one instruction.")
        return str(random.choice(others))
    return wording.EVALUATION.reword(task.instruction, random) if condition == "language" else task.instruction


def sensed(pixels: np.ndarray, camera: str, condition: str, severity: float, random: np.random.Generator) -> np.ndarray:
    """What the policy is shown. As in LIBERO-Plus, noise spares the wrist camera. `severity` is from 0 to 1."""
    if condition == "blind":
        return np.zeros_like(pixels)
    if condition != "noise" or camera != "third":
        return pixels
    blurred = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(0.02 * severity * len(pixels))))
    faded = blurred.mean() + (blurred - blurred.mean()) * (1 - 0.4 * severity)
    return np.clip(faded + random.normal(0, 4 + 26 * severity, pixels.shape), 0, 255).astype(np.uint8)
