"""Several processes on this machine."""

import contextlib
import logging
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

log = logging.getLogger(__name__)

AXIS = (sys.executable, "-m", "axis_jax")
_GRACE_SECONDS = 30
"""How long the others have to follow a process that has exited."""


def environments(processes: int, devices: int | None) -> list[dict[str, str]]:
    """What tells each process its place, and gives it `devices` GPUs or simulated CPU devices."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    gpus, simulated = devices or 1, {"JAX_NUM_CPU_DEVICES": str(devices)} if devices else {}
    return [
        {
            "AXIS_COORDINATOR": f"127.0.0.1:{port}",
            "AXIS_PROCESSES": str(processes),
            "AXIS_PROCESS_ID": str(index),
            "JAX_LOCAL_DEVICE_IDS": ",".join(map(str, range(index * gpus, (index + 1) * gpus))),
            **simulated,
        }
        for index in range(processes)
    ]


def describe(command: Sequence[str], processes: int, devices: int | None) -> str:
    """The shell lines that `launch` amounts to."""
    settings = ([f"{name}={value}" for name, value in own.items()] for own in environments(processes, devices))
    return "".join(f"{shlex.join([*own, *command])} &\n" for own in settings) + "wait"


def _watch(workers: Sequence[subprocess.Popen[bytes]]) -> int:
    """Returns when all have ended, or when the rest can no longer finish or save."""
    deadline = None
    while True:
        codes = [worker.poll() for worker in workers]
        for index, code in enumerate(codes):
            if code is not None and code < 0:
                log.error(f"Process {index} was ended by {signal.Signals(-code).name}. The same line resumes the run.")
                return 128 - code
        if any(codes):
            deadline = deadline or time.monotonic() + _GRACE_SECONDS
        if None not in codes or (deadline and time.monotonic() > deadline):
            return min(filter(None, codes), default=0)
        time.sleep(0.05)


def launch(command: Sequence[str], processes: int, devices: int | None) -> int:
    """Runs `command` as one job and returns its exit status. SIGTERM is passed on, and no process outlives it."""
    workers: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, frame: object) -> None:
        for worker in workers:
            worker.terminate()

    with contextlib.ExitStack() as stack:
        watched, held = os.pipe()
        stack.callback(os.close, watched)
        stack.callback(os.close, held)
        for own in environments(processes, devices):
            environment = os.environ | own | {"AXIS_LAUNCHER_PIPE": str(watched)}
            workers.append(subprocess.Popen(command, env=environment, pass_fds=[watched]))
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, pass_on))
        return _watch(workers)
