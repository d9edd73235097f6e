"""From a pose arriving to the robot's first response leaving, and whether 50 Hz holds in flat memory.

    python benchmarks/live_latency.py [--minutes 30]

It starts `axis web`, and streams a scripted person to its TCP port at 10 Hz in one long interaction. The client times
each frame from sending it to reading the first state that answers it, which includes loopback both ways.
"""

import argparse
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from axis_jax.interaction.live.sources import scripted_clip

COMMAND, WARM_UP = "handshake", 10


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds, and resident MiB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(link: socket.socket, pid: int, minutes: float) -> dict[str, object]:
    def send(**message: object) -> None:
        link.sendall(json.dumps(message).encode() + b"\n")

    def perform() -> None:
        clip = scripted_clip(COMMAND, np.random.default_rng(0))
        for number, person in enumerate(itertools.cycle([*clip.tolist(), *clip[::-1].tolist()])):
            if done.wait(began + number / 10 - time.monotonic()):
                return
            send(type="joints", joints=person, time=time.monotonic())

    send(version=1, room="bench", watch=["state"])
    send(type="start", command=COMMAND)
    states, done = map(json.loads, link.makefile("rb")), threading.Event()
    next(state for state in states if state.get("status") == "waiting")
    began, latencies, times, used, answered, first = time.monotonic(), [], [], [], None, None
    (performer := threading.Thread(target=perform, daemon=True)).start()
    for state in states:
        now, is_new, answered = time.monotonic(), state["answered"] != answered, state["answered"]
        if now < began + WARM_UP:
            continue
        first = first or state
        times.append(now)
        latencies += [now - answered] * is_new
        if now - times[0] >= 6 * minutes * len(used):
            used.append(usage(pid))
        if len(used) > 10:
            break
    done.set()
    performer.join()
    seconds, percentiles = times[-1] - times[0], {"p50": 50, "p99": 99, "max": 100}
    return {
        "frames": len(latencies),
        "latency_ms": {name: 1000 * np.percentile(latencies, rank) for name, rank in percentiles.items()},
        "gap_ms": {name: 1000 * np.percentile(np.diff(times), rank) for name, rank in percentiles.items()},
        "ticks_per_s": (state["tick"] - first["tick"]) / seconds,
        "states_per_s": (len(times) - 1) / seconds,
        "dropped": state["dropped"] - first["dropped"],
        "falls": state["falls"],
        "server_cpu_ms_per_frame": 100 * (used[-1][0] - used[0][0]) / seconds,
        "resident_mib": [round(memory, 1) for _, memory in used],
        "load_average": os.getloadavg()[2],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as store:
        words = [sys.executable, "-m", "axis_jax", "web", f"--store={store}", "--port=0", "--tcp-port=0"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = next(int(line.split()[4].strip(".")) for line in server.stderr or () if "TCP port" in line)
                with socket.create_connection(("127.0.0.1", port)) as link:
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    print(json.dumps(measure(link, server.pid, minutes), indent=1))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
