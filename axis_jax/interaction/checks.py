"""Arrays that a caller gives to a model, refused with the cause if they cannot be what they claim."""

from typing import Any

import numpy as np

from axis_jax.errors import AxisError

_LARGEST = 1e4


def numbers(name: str, value: Any, shape: tuple[int | str, ...]) -> np.ndarray:
    """A float32 copy. An axis with a name in place of a length takes any length from 1."""
    wanted = f"'{name}' must be numbers of shape [{', '.join(map(str, shape))}]"
    try:
        array = np.array(value, np.float32)
    except TypeError, ValueError:
        raise AxisError(f"{wanted}.") from None
    fits = (isinstance(n, str) or n == m for n, m in zip(shape, array.shape, strict=True))
    if not (array.ndim == len(shape) and all(fits) and array.size):
        raise AxisError(f"{wanted}, not {list(array.shape)}.")
    if not (abs(array) < _LARGEST).all():
        raise AxisError(f"'{name}' has a value that is NaN, infinite or over {_LARGEST:,.0f}. Lengths are in metres.")
    return array


def poses(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """As `numbers`, for MuJoCo's `qpos`. A quaternion that is nearly of length 1 is made so."""
    array = numbers(name, value, shape)
    norm = np.linalg.norm(array[..., 3:7], axis=-1, keepdims=True)
    if (abs(norm - 1) > 0.1).any():
        raise AxisError(f"'{name}' must have a unit quaternion (w, x, y, z) as its numbers 3 to 6.")
    array[..., 3:7] /= norm
    return array
