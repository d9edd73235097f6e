"""For a program that times parts of its work. `$PARTS` lists those that are wanted, and the figures go to stdout."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import psutil


def wanted(part: str) -> bool:
    return part in os.environ.get("PARTS", part).split("\n")


def _each(own: bool) -> dict[int, tuple[float, int]]:
    """CPU seconds and peak KiB of this process, or of the servers and browsers under it."""
    found = {}
    for process in [psutil.Process()] if own else psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):  # it has just ended
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            if peak and "playwright" not in process.exe():
                found[process.pid] = sum(process.cpu_times()[:2]), int(peak[1])
    return found


@contextlib.contextmanager
def timed(part: str, own: bool = False) -> Iterator[None]:
    """CPU time is summed over the processes, and memory is the peak so far of the largest."""
    before, began = _each(own), time.perf_counter()
    yield
    wall, after = time.perf_counter() - began, _each(own)
    cpu = sum(spent - before.get(pid, (0, 0))[0] for pid, (spent, _) in after.items())
    peak = max(peak for _, peak in after.values())
    print(json.dumps({"part": part, "wall_s": wall, "cpu_s": cpu, "peak_mb": peak / 1024}), flush=True)
