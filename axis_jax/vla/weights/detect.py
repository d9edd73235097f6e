"""Finds which kind of checkpoint a path holds."""

import os

from axis_jax.errors import AxisError, some
from axis_jax.storage import fetch, is_remote, locate, reading
from axis_jax.training import bundles
from axis_jax.training.checkpoints import StepChoice
from axis_jax.training.run import RECORD
from axis_jax.vla.weights import bundle, lerobot, openpi, run
from axis_jax.vla.weights.checkpoint import Checkpoint


def open_checkpoint(
    source: str | os.PathLike[str], step: StepChoice | None = None, vision_heads: int | None = None
) -> Checkpoint:
    """A run, a bundle, or an openpi or LeRobot checkpoint, from a folder, `gs://` or a Hugging Face name."""
    if is_remote(source):  # a run is read in place, since most of it is not needed
        with reading(source):
            if (locate(source) / RECORD).exists():
                return run.open_checkpoint(locate(source), step or "latest")
    path = fetch(source, "model")
    if (path / RECORD).exists():
        return run.open_checkpoint(locate(path), step or "latest")
    if (path.parents[1:] and path.name.isdigit()) and (path.parents[1] / RECORD).exists():
        return run.open_checkpoint(locate(path.parents[1]), int(path.name))
    if step is not None:
        raise AxisError(f"{source} is not a run, so it has no step to choose.")
    if (path / bundles.RECORD).exists():
        return bundle.open_checkpoint(path)
    for params in (path / "params", path):
        if (params / "_METADATA").exists():
            return openpi.open_checkpoint(params)
    for file in (path, path / lerobot.FILE, path / "pretrained_model" / lerobot.FILE):
        if file.is_file() and file.suffix == ".safetensors":
            return lerobot.open_checkpoint(file, vision_heads)
    inside = sorted(found.parent for name in ("params", "pretrained_model", RECORD) for found in path.glob(f"*/{name}"))
    raise AxisError(
        f"{source} is not a checkpoint: it has no {RECORD}, {bundles.RECORD}, params/ (openpi) or {lerobot.FILE}."
        + (f" These are: {some(inside)}." if inside else "")
    )
