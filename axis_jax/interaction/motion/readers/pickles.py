"""Arrays out of pickle, joblib and PyTorch files, without running anything that a file names.

Each name that such files use for arrays is given an inert stand-in, and every other name is refused. `np.asarray`
turns a stand-in into numbers or text.
"""

import math
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from axis_jax.errors import AxisError

MAX_TENSOR_BYTES = 1 << 30


class _Type:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.order = code, "|"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]

    def plain(self) -> np.dtype:
        if (dtype := np.dtype(self.order + self.code)).kind not in "biufSU":
            raise ValueError(f"an array holds {dtype}, not numbers or text")
        return dtype


class _Array:
    def __init__(self, data: Any = None, kind: Any = None, shape: Any = (), order: Any = "C") -> None:
        self.parts = data, kind, shape, order

    def __setstate__(self, state: Any) -> None:
        _, shape, kind, fortran, data = state
        self.parts = data, kind, shape, "F" if fortran else "C"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        data, kind, shape, order = self.parts
        if not isinstance(kind, _Type):
            raise ValueError("an array has no type")
        return np.array(np.frombuffer(data, kind.plain()).reshape(shape, order=order), dtype)


def _tensor(storage: bytes, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object) -> _Array:
    if 4 * math.prod(shape) > len(storage):
        raise ValueError("a tensor is larger than its data")
    view = np.ndarray(shape, "<f4", storage, 4 * offset, [4 * stride for stride in strides])
    return _Array(view.tobytes(), _Type("f4"), shape)


def _load(file: IO[bytes], storage: Callable[[Any], bytes] | None = None) -> Any:
    class Following(_Array):
        """joblib writes an array's bytes into the stream, after its description and some padding."""

        def __setstate__(self, state: Any) -> None:
            kind, shape = state["dtype"], state["shape"]
            if kind.code.startswith("O"):
                self.parts = _load(file).parts
                return
            if state.get("numpy_array_alignment_bytes") is not None:
                file.read(file.read(1)[0])
            self.parts = file.read(math.prod(shape) * kind.plain().itemsize), kind, shape, state["order"]

    stand_ins: dict[tuple[str, str], Any] = {
        ("numpy", "dtype"): _Type,
        ("numpy", "ndarray"): None,
        ("numpy", "_reconstruct"): lambda *_: _Array(),
        ("numpy", "_frombuffer"): _Array,
        ("numpy", "scalar"): lambda kind, data: np.asarray(_Array(data, kind)).item(),
        ("joblib", "NumpyArrayWrapper"): Following,
        ("torch", "FloatStorage"): None,
        ("torch", "_rebuild_tensor_v2"): lambda *parts: _tensor(*parts),
        ("collections", "OrderedDict"): lambda: {},
        ("_codecs", "encode"): lambda text, _: str.encode(text, "latin1"),
        ("__builtin__", "bytes"): lambda: b"",
    }

    # The C unpickler reads ahead, past the start of joblib's bytes.
    class Unpickler(pickle._Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (key := (module.partition(".")[0], name)) not in stand_ins:
                raise ValueError(f"it asks for {module}.{name}, and only plain arrays are loaded")
            return stand_ins[key]

        def persistent_load(self, key: Any) -> bytes:
            if storage is None:
                raise ValueError("it refers to data outside itself")
            return storage(key[2])

    return Unpickler(file).load()


def load(path: Path) -> Any:
    """A pickle, an uncompressed joblib file, or float32 tensors from `torch.save`."""
    try:
        if path.suffix != ".pt":
            with path.open("rb") as file:
                return _load(file)
        with zipfile.ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > MAX_TENSOR_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_TENSOR_BYTES >> 30} GiB")
            root = packed.namelist()[0].partition("/")[0]
            return _load(packed.open(f"{root}/data.pkl"), lambda key: packed.read(f"{root}/data/{key}"))
    except Exception as error:  # a damaged pickle can raise almost anything
        cause = error if isinstance(error, ValueError | OSError) else "it is cut short, compressed or of another format"
        raise AxisError(f"{path} cannot be read: {cause}.") from None
