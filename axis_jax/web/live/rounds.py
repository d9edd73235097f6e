"""The dashboard's button. A round runs in its own process, at a low priority, so that the rooms keep their pace."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from axis_jax.errors import AxisError


class Rounds:
    """
    Attributes:
        trouble: Why the last round made no version.
    """

    def __init__(self, store: Path) -> None:
        self._store, self.running, self.trouble = store, False, ""
        self._process: subprocess.Popen[str] | None = None

    def begin(self, partner: str) -> None:
        if self.running:
            raise AxisError("A round of fine-tuning is running already.")
        words = [sys.executable, "-m", "axis_jax", "live", "tune", f"--store={self._store}", f"--partner={partner}"]
        self._process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)
        self.running, self.trouble = True, ""
        threading.Thread(target=self._wait, args=[self._process], daemon=True).start()

    def _wait(self, process: subprocess.Popen[str]) -> None:
        said = process.communicate()[1].strip().rpartition("\n")[2]
        if process.returncode:
            stopped = f"The round stopped with exit code {process.returncode}. `axis live tune` will show why."
            self.trouble = said.removeprefix("error: ") if said.startswith("error: ") else stopped
        self.running = False

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
