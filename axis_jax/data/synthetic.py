"""A synthetic dataset, encoded as LeRobot's recorder encodes, for timing the loader without any data."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode
from axis_jax.data.writing.videos import AV1

_FPS, _JOINTS = 30, 7
_CAMERAS = ("observation.images.front", "observation.images.wrist")


def _panning(frames: int, shape: tuple[int, int], random: np.random.Generator) -> Iterator[np.ndarray]:
    """A smooth random texture that moves a pixel each frame."""
    (height, width), blobs = shape, random.integers(0, 256, (24, 48, 3), np.uint8)
    scene = np.asarray(Image.fromarray(blobs).resize((width + frames, height), Image.Resampling.BICUBIC))
    return (scene[:, frame : frame + width] for frame in range(frames))


def write_synthetic(folder: Path, episodes: int = 4, frames: int = 200, shape: tuple[int, int] = (256, 256)) -> Path:
    def produce(episode: int) -> Iterator[NewEpisode]:
        random = np.random.default_rng(episode)
        joints = random.normal(0, 0.02, (frames + 1, _JOINTS)).cumsum(axis=0)
        cameras = {camera: _panning(frames, shape, random) for camera in _CAMERAS}
        yield NewEpisode({"observation.state": joints[:-1], "action": joints[1:]}, "follow the synthetic path", cameras)

    write_dataset(folder, {"synthetic": [frames, *shape]}, episodes, produce, _FPS, codec=AV1)
    return folder
