"""Whether the store has room for more."""

import logging
import math
import shutil
import subprocess
import threading
import time
from pathlib import Path

from fastapi import HTTPException

log = logging.getLogger(__name__)

_LEAST_PAUSE, _PAUSE_FACTOR = 10, 20
"""Seconds between two counts of the store's size, and that pause as a multiple of the time that a count took."""


class Disk:
    """The store takes nothing new once it holds `most` bytes, or its disk is down to `reserve` free ones.

    Free space is read at each look. The size is counted in the background, so nobody waits for a large store's.
    """

    def __init__(self, folder: Path, most: float, reserve: float) -> None:
        self._folder, self._most, self._reserve = folder, most, reserve
        self._size, self._due, self._advice = 0, 0.0, ""
        self.trouble()

    def _count(self) -> None:
        began = time.monotonic()
        try:  # du fails, and still gives its total, if an upload is moved meanwhile
            said = subprocess.run(["du", "-sk"], cwd=self._folder, capture_output=True).stdout
            self._size = 1024 * int(said.split()[0])
        finally:
            self._due = time.monotonic() + max(_LEAST_PAUSE, _PAUSE_FACTOR * (time.monotonic() - began))

    def trouble(self) -> str:
        """For a visitor, and empty while there is room. Whoever runs the server is told once what to do."""
        if time.monotonic() >= self._due:
            self._due = math.inf
            threading.Thread(target=self._count, daemon=True).start()
        cause = remedy = ""
        if self._size >= self._most:
            cause, remedy = f"store has reached its limit of {self._most / 1e9:g} GB", "raise --max-size"
        elif shutil.disk_usage(self._folder).free < self._reserve:
            cause, remedy = f"disk has under {self._reserve / 1e9:g} GB free", "lower --keep-free"
        if remedy and remedy != self._advice:
            log.warning(f"The {cause}, so nothing new is recorded in {self._folder}. Make room, or {remedy}.")
        self._advice = remedy
        return cause and f"The server's {cause}, so it records nothing new until there is room."

    def require_room(self) -> None:
        if trouble := self.trouble():
            raise HTTPException(507, trouble, {"Retry-After": "30"})
