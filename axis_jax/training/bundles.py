"""A bundle's files: one folder with everything that runs a model, and an example of what it gives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath

from axis_jax.storage import read_versioned, write_versioned

RECORD, WEIGHTS, EXAMPLE = "bundle.json", "weights.safetensors", "example.msgpack"
FORMAT, VERSION = "axis-bundle", 1


def read_record(folder: Path | epath.Path) -> dict[str, Any]:
    return read_versioned(folder / RECORD, FORMAT, VERSION)


def write(folder: Path, record: Mapping[str, Any], params: dict[str, np.ndarray]) -> None:
    safetensors.numpy.save_file(params, folder / WEIGHTS)
    write_versioned(folder / RECORD, FORMAT, VERSION, record)
