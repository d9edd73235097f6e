"""A dataset's states, actions and prompts, checked once and laid out for random reads."""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from axis_jax.data.episodes import Dataset, Episode, refuse_faults
from axis_jax.data.robot import WIDTHS, RobotSpec
from axis_jax.data.rows import RowFile
from axis_jax.errors import AxisError


class Frames(NamedTuple):
    """Consecutive frames, in the model's joint convention but not yet normalised."""

    states: np.ndarray
    actions: np.ndarray
    prompt_ids: np.ndarray


class Table:
    """The rows live in an unnamed file, so host memory does not grow with the frames.

    Attributes:
        prompts: The distinct prompts. Text without a letter or digit counts as empty.
        fingerprint: Changes if any episode's number, length, values or prompts do.
    """

    def __init__(self, dataset: Dataset, robot: RobotSpec, prompt: str | None = None) -> None:
        self.dataset, self.robot = dataset, robot
        self.state_dim, self.action_dim = (
            sum(dataset.columns[n] for n in part) for part in (robot.state, robot.action)
        )
        widths = self.state_dim, self.action_dim
        if robot.name and widths != WIDTHS[robot.name]:
            raise AxisError(
                f"{robot.name}'s state and action are {WIDTHS[robot.name]} wide; {dataset.path}'s {widths}."
            )
        if robot.delta and max(robot.delta) >= min(widths):
            raise AxisError(f"Delta dimension {max(robot.delta)} is outside the state and action, of widths {widths}.")
        self._rows = RowFile(sum(widths))

        names, worded = list(dict.fromkeys(robot.state + robot.action)), functools.cache(_worded)
        digest, faults = hashlib.sha256(), {}
        for index, length in dataset.lengths.items():
            try:
                episode = dataset.read(index, names)
            except AxisError as error:
                faults[index] = str(error)
                continue
            if fault := dataset.width_fault(episode) or _value_fault(episode):
                faults[index] = f"{dataset.file_of(index).name} has {fault}"
                continue
            states = robot.state_to_model(_joined(episode.columns, robot.state, length))
            actions = robot.actions_to_model(_joined(episode.columns, robot.action, length))
            texts = list(map(worded, episode.prompts if prompt is None else [prompt] * length))
            digest.update(f"{index} {length}".encode())
            digest.update(self._rows.add(index, (states, actions), texts).data)
        refuse_faults(dataset.path, list(dataset.lengths), faults)
        self.prompts = self._rows.prompts
        digest.update(repr(self.prompts).encode())
        self.fingerprint = digest.hexdigest()[:32]

    def read(self, episode: int, start: int = 0, count: int | None = None) -> Frames:
        """Up to `count` frames from `start`, stopping at the episode's end."""
        values, prompt_ids = self._rows.read(episode, start, count)
        return Frames(values[:, : self.state_dim], values[:, self.state_dim :], prompt_ids)

    def chunk(self, episode: int, frame: int, horizon: int) -> tuple[np.ndarray, np.ndarray, str]:
        """A frame's state, its next `horizon` actions and its prompt. The episode's last action fills the rest."""
        states, actions, prompt_ids = self.read(episode, frame, horizon)
        return states[0], actions[np.minimum(np.arange(horizon), len(actions) - 1)], self.prompts[prompt_ids[0]]


def _worded(text: str) -> str:
    return text if any(map(str.isalnum, text)) else ""


def _value_fault(episode: Episode) -> str | None:
    for name, values in episode.columns.items():
        if not np.isfinite(values).all():
            return f"NaN, infinite or missing values in '{name}' at row {np.argwhere(~np.isfinite(values))[0, 0]}"
    return None


def _joined(columns: dict[str, np.ndarray], names: Sequence[str], length: int) -> np.ndarray:
    return np.concatenate([np.empty((length, 0), np.float32), *(columns[name] for name in names)], axis=1)
