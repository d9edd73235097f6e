"""openpi's wire format: msgpack, with NumPy arrays as maps of their bytes, type and shape."""

from typing import Any

import msgpack
import numpy as np

from axis_jax.errors import AxisError

_KINDS = "biufSU"
_MOST_ITEMS = 1 << 16
_MOST_IN_ALL: dict[type, int] = {dict: _MOST_ITEMS, list: 1 << 22}
"""Three 640x480 images fit as nested lists. An item takes a byte to send, and up to a hundred to hold."""


def _encode(value: object) -> dict[bytes, Any]:
    if isinstance(value, np.ndarray) and value.dtype.kind in _KINDS:
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    if isinstance(value, np.generic) and value.dtype.kind in _KINDS:
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    raise AxisError(f"A {getattr(value, 'dtype', type(value).__name__)} value cannot be sent.")


def _decode(fields: dict) -> Any:
    if b"__ndarray__" not in fields and b"__npgeneric__" not in fields:
        return fields
    dtype = np.dtype(str(fields[b"dtype"]))
    if dtype.kind not in _KINDS:
        raise ValueError(f"arrays of {dtype} are not accepted")
    if b"__ndarray__" in fields:
        return np.frombuffer(fields[b"data"], dtype).reshape(fields[b"shape"])
    return fields[b"data"]


def pack(message: object) -> bytes:
    return msgpack.packb(message, default=_encode)


def unpack(message: bytes | str) -> dict[str, Any]:
    """A message's map. Its arrays are read-only. A list or map may have 65,536 items, and nest 1,024 deep."""
    room = dict(_MOST_IN_ALL)

    def counted(items: Any) -> Any:
        kind = type(items)
        room[kind] -= len(items)
        if room[kind] < 0:
            raise ValueError(f"its {kind.__name__}s have over {_MOST_IN_ALL[kind]:,} items in all")
        return _decode(items) if kind is dict else items

    try:
        fields = msgpack.unpackb(
            message, object_hook=counted, list_hook=counted, max_array_len=_MOST_ITEMS, max_map_len=_MOST_ITEMS
        )
    except (ValueError, TypeError, KeyError, OverflowError, SyntaxError) as error:
        raise AxisError(f"The message is not binary msgpack in openpi's form: {error!r:.200}") from None
    if not isinstance(fields, dict):
        raise AxisError("The message must be a map of fields.")
    return fields
