"""The weights in a bundle."""

from pathlib import Path

from axis_jax.errors import AxisError
from axis_jax.storage import reading
from axis_jax.training.bundles import RECORD, WEIGHTS, read_record
from axis_jax.vla.families import family_of, recorded_policy
from axis_jax.vla.weights.checkpoint import Checkpoint
from axis_jax.vla.weights.layout import check_shapes
from axis_jax.vla.weights.tensors import read_tensor, tensor_shapes


def open_checkpoint(folder: Path) -> Checkpoint:
    with reading(folder / RECORD):
        config = recorded_policy(read_record(folder), folder / RECORD)
    if len(config.embodiments) != 1:
        raise AxisError(f"{folder / RECORD} must describe exactly one robot.")
    family, file = family_of(config.model), folder / WEIGHTS
    check_shapes(file, shapes := tensor_shapes(file), family.param_shapes(config.model), family.title)
    return Checkpoint("bundle", folder, config.model, lambda: ({n: read_tensor(file, n)} for n in shapes), config)
