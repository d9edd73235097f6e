"""Reads safetensors files without holding their mapped pages."""

from pathlib import Path

import numpy as np
import safetensors

from axis_jax.data.episodes import file_fault
from axis_jax.errors import AxisError


def _opened(file: Path) -> safetensors.safe_open:
    if fault := file_fault(file):
        raise AxisError(f"{file} {fault}.")
    try:
        return safetensors.safe_open(file, "numpy")
    except safetensors.SafetensorError as error:
        raise AxisError(f"{file} is damaged or incomplete: {error}") from None


def tensor_shapes(file: Path) -> dict[str, tuple[int, ...]]:
    with _opened(file) as tensors:
        return {name: tuple(tensors.get_slice(name).get_shape()) for name in tensors.keys()}  # noqa: SIM118


def read_tensor(file: Path, name: str) -> np.ndarray:
    """Closing the file after each unmaps the pages that have been read."""
    with _opened(file) as tensors:
        return tensors.get_tensor(name)


def read_tensors(file: Path) -> dict[str, np.ndarray]:
    return {name: read_tensor(file, name) for name in tensor_shapes(file)}
