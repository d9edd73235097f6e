"""The builders' episodes, for the writer. Worker processes import this."""

import time
from pathlib import Path

import numpy as np
from builders import CAMERAS, LENGTHS, TASKS, actions, picture, states

from axis_jax.data.writing.piece import NewEpisode

PIECES = ((0, 1), (), (2, 3, 4), (5,))
DEPTH = "observation.images.front_depth"


def depth_map(index, frame):
    return np.linspace(0.2, 1.5, 32 * 40, dtype=np.float32).reshape(32, 40) + index / 10 + frame / 100


def episode(index):
    length = LENGTHS[index]
    return NewEpisode(
        {"observation.state": states(index, length), "action": actions(index, length), "reward": np.ones(length)},
        [TASKS[index % 2]] * (length - 1) + ["let go"],
        {camera: [picture(index, frame, number) for frame in range(length)] for number, camera in enumerate(CAMERAS)},
        {DEPTH: (depth_map(index, frame) for frame in range(length))},
        names={"action": ("episode", "frame", "wave")},
        extra={"variant": np.int64(index)},
    )


def produce(piece):
    return map(episode, PIECES[piece])


def stalling(signal, piece):
    """Stops in the middle of piece 2, and says so."""
    for index in PIECES[piece]:
        if index == 3:
            Path(signal).touch()
            time.sleep(120)
        yield episode(index)
