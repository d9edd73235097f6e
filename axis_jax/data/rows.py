"""Episodes' numbers and prompts in an unnamed file: any frame is one small read away, and takes no memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from axis_jax.storage import cache_folder


class RowFile:
    """Thread-safe. A row is `width` float32 values and the number of its prompt."""

    def __init__(self, width: int) -> None:
        self.prompts: list[str] = []
        self._row = np.dtype([("values", "f4", (width,)), ("prompt", "i4")])
        self._ids: dict[str, int] = {}
        self._places: dict[int, tuple[int, int]] = {}
        self._file, self._lock = tempfile.TemporaryFile(dir=cache_folder("tables")), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __contains__(self, episode: int) -> bool:
        return episode in self._places

    def add(self, episode: int, columns: Sequence[np.ndarray], prompts: Sequence[str]) -> np.ndarray:
        """Stores the columns, each `[frame, width]`, side by side, and returns the rows."""
        rows = np.empty(len(prompts), self._row)
        if columns:
            np.concatenate(columns, axis=1, out=rows["values"])
        with self._lock:
            for text in dict.fromkeys(prompts):
                if self._ids.setdefault(text, len(self.prompts)) == len(self.prompts):
                    self.prompts.append(text)
            rows["prompt"] = [self._ids[text] for text in prompts]
            start = self._file.tell()
            self._file.write(rows.data)
            self._file.flush()
            self._places[episode] = start, len(rows)
        return rows

    def read(self, episode: int, start: int = 0, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The values and prompt numbers of up to `count` frames from `start`, stopping at the episode's end."""
        (offset, length), size = self._places[episode], self._row.itemsize
        stored = os.pread(self._file.fileno(), min(length - start, count or length) * size, offset + start * size)
        rows = np.frombuffer(stored, self._row)
        return rows["values"], rows["prompt"]
