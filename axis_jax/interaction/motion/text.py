"""Text files as editors and capture tools save them."""

import array
import io
import json
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.storage import reading


def read_text(path: Path, limit: int) -> str:
    """UTF-8, UTF-16 or UTF-32, of at most `limit` bytes, with any line ending."""
    with reading(path):
        if path.stat().st_size > limit:
            raise AxisError(f"{path} is over the limit of {limit >> 20} MiB for this kind of file.")
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")


def number_rows(text: str, width: int, separator: str | None, origin: object, first_line: int = 1) -> np.ndarray:
    """`[row, width]`, from the lines that are not blank."""
    numbers = array.array("d")
    for number, line in enumerate(io.StringIO(text), first_line):
        if not line.strip():
            continue
        if len(words := line.split(separator, width)) != width:
            count = f"over {width}" if len(words) > width else len(words)
            between = f"'{separator}'" if separator else "spaces"
            raise AxisError(f"Line {number} of {origin} has {count} values, not {width} separated by {between}.")
        try:
            numbers.extend(map(float, words))
        except ValueError as error:
            raise AxisError(f"Line {number} of {origin} is not all numbers: {str(error)[:80]}") from None
    return np.array(numbers).reshape(-1, width)
