"""The SBU Kinect Interaction set: `PAIR/ACTION/TAKE/skeleton_pos.txt`, with two skeletons in a camera's frame."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.ndimage

from axis_jax.errors import AxisError
from axis_jax.interaction.motion.recording import UP, Hints, Recording, on_floor, resample, to_skeleton
from axis_jax.interaction.motion.skeleton import ANKLES, NECK
from axis_jax.interaction.motion.text import number_rows, read_text
from axis_jax.sim import frames

FILE = "skeleton_pos.txt"
ACTIONS = ("approaching", "departing", "kicking", "pushing", "shaking hands", "hugging", "exchanging", "punching")
FOLDS = (
    "s01s02 s03s04 s05s02 s06s04",
    "s02s03 s02s07 s03s05 s05s03",
    "s01s03 s01s07 s07s01 s07s03",
    "s02s01 s02s06 s03s02 s03s06",
    "s04s02 s04s03 s04s06 s06s02 s06s03",
)
_FOLD = {pair: fold for fold, pairs in enumerate(FOLDS, 1) for pair in pairs.split()}
_MEASURED = [9, 10, 11, 12, 13, 14, 0, 3, 4, 5, 6, 7, 8]
_SPIKE = 0.3
"""A joint this many metres from the median of its last three frames was lost by the Kinect."""


def _people(path: Path, hints: Hints) -> np.ndarray:
    """`[frame, person, 15, 3]` with the camera's axis along +x."""
    rows = number_rows(read_text(path, 16 << 20), 91, ",", path)[hints.skip :, 1:].reshape(-1, 2, 15, 3)
    if (bad := np.argwhere(~np.isfinite(rows))).size:
        raise AxisError(f"{path} has a value that is not a usable number, at frame {bad[0, 0]}.")
    seen = rows[:, :, _MEASURED] * [-2.56, -1.92, 1.28] + [1.28, 0.96, 0]
    steady = scipy.ndimage.median_filter(seen, 3, axes=0, origin=1, mode="nearest")
    seen = np.where(frames.length(seen - steady)[..., None] > _SPIKE, steady, seen)
    return resample(to_skeleton(seen) @ UP["y"].T, hints.fps or 15, path)


def read(root: Path, hints: Hints) -> Iterator[Recording]:
    """The first fold is the test split. The camera's tilt is taken from how each pair's bodies lean on average."""
    for pair, group in itertools.groupby(sorted(root.resolve().rglob(FILE)), lambda path: path.parts[-4:][0]):
        takes = {path: _people(path, hints) for path in group}
        everyone = np.concat(list(takes.values()))
        x, _, z = np.median(everyone[:, :, NECK] - everyone[:, :, ANKLES].mean(2), axis=(0, 1))
        level = frames.about(1, np.arctan2(-x, z)).astype(np.float32)
        for path, people in takes.items():
            action, take = path.parts[-3:-1]
            if pair not in _FOLD or action not in [f"{number:02}" for number in range(1, len(ACTIONS) + 1)]:
                raise AxisError(f"{path} is not in SBU's layout, such as s01s02/01/001/{FILE}.")
            yield Recording(
                name=f"{pair}-{action}-{take}",
                command=ACTIONS[int(action) - 1],
                people=np.stack([on_floor(person @ level.T) for person in people.swapaxes(0, 1)]),
                split="test" if _FOLD[pair] == 1 else "train",
                fold=_FOLD[pair],
            )
