"""`axis data inspect`: what a dataset holds, having checked it as training would."""

from dataclasses import replace
from typing import Any

from axis_jax import configs
from axis_jax.data.ranges import format_ranges
from axis_jax.data.robot import RobotSpec, choose_robot, guess_action, guess_state
from axis_jax.data.sources import DataSource
from axis_jax.data.table import Table
from axis_jax.errors import AxisError


def inspect(source: DataSource) -> dict[str, Any]:
    """A width is None, and a note says why, where the columns are ambiguous."""
    dataset = source.open()
    notes, robot = list(dataset.notes), None
    try:
        robot = choose_robot(dataset, source.robot)
        table = replace(source, robot=robot).table(dataset)
        state, action = table.state_dim, table.action_dim
    except AxisError as error:
        if robot or source.robot or not dataset.cameras:
            raise
        notes.append(str(error))
        guesses = guess_state(dataset.columns), guess_action(dataset.columns)
        table = Table(dataset, RobotSpec({}, guesses[0][0], guesses[1][0]), source.prompt)
        state, action = table.state_dim if guesses[0][1] else 0, table.action_dim if guesses[1][1] else 0
    return {
        "path": str(dataset.path),
        "format": dataset.format,
        "episodes": len(dataset.lengths),
        "episode_range": format_ranges(dataset.lengths),
        "frames": len(dataset),
        "fps": dataset.fps,
        "cameras": list(dataset.cameras),
        "image_sizes": {name: list(shape) for name, shape in dataset.cameras.items()},
        "state_dim": state or None,
        "action_dim": action or None,
        "columns": dataset.columns,
        "prompts": table.prompts,
        "robot": robot and configs.dump(robot),
        "notes": notes,
    }
