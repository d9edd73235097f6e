"""Requests and replies on disk: a msgpack header, then one map per exchange."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.policy import protocol
from axis_jax.storage import check_version, reading

log = logging.getLogger(__name__)

FORMAT, VERSION, SUFFIX = "axis-recording", 1, ".msgpack"


class Exchange(NamedTuple):
    """With its `noise`, a request gives its `actions` again. `time` is seconds since 1970."""

    time: float
    client: int
    observation: dict[str, Any]
    noise: np.ndarray
    actions: np.ndarray


class Recorder:
    """Appends to a new file in `folder`, which only its owner can read. A full disk ends the recording alone."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor, self.path = tempfile.mkstemp(SUFFIX, time.strftime("%Y%m%d-%H%M%S-"), folder)
        self._file, self._lock = os.fdopen(descriptor, "wb", buffering=0), threading.Lock()
        self._append({"format": FORMAT, "version": VERSION})

    def _append(self, entry: dict[str, Any]) -> None:
        packed = msgpack.packb(entry)
        with self._lock:
            try:
                if not self._file.closed and self._file.write(packed) < len(packed):
                    raise OSError("the disk is full")
            except OSError as error:
                log.warning(f"Recording to {self.path} has stopped: {error}")
                self._file.close()

    def write(self, client: int, request: bytes, noise: np.ndarray, reply: bytes) -> None:
        drawn = protocol.pack({"noise": noise})
        self._append({"time": time.time(), "client": client, "request": request, "drawn": drawn, "reply": reply})

    def close(self) -> None:
        with self._lock:
            self._file.close()


def read_recording(path: str | os.PathLike[str]) -> Iterator[Exchange]:
    """The exchanges in a file, or in a folder of them. An entry that a crash cut short is left out."""
    path = Path(path)
    files = sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise AxisError(f"{path} has no recording.")
    for file in files:
        with reading(file), file.open("rb") as stream:
            entries = msgpack.Unpacker(stream)
            check_version(next(entries, None), file, FORMAT, VERSION)
            for entry in entries:
                request, drawn, reply = (protocol.unpack(entry[name]) for name in ("request", "drawn", "reply"))
                yield Exchange(entry["time"], entry["client"], request, drawn["noise"], reply["actions"])
