"""A job of several processes: joining it, agreeing on small values, and ending together.

Every process runs the same code, so each makes the same calls here in the same order, from its main thread. In a job
of one process they cost nothing.
"""

import contextlib
import itertools
import json
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import jax
import numpy as np
from jax._src.distributed import global_state

from axis_jax.errors import AxisError
from axis_jax.mesh import claim_accelerator_memory

HEARTBEAT_SECONDS = 30
"""A process that is silent for this long ends the others."""
CRASHED = 70
"""The exit status when running the same line again may help, as after the loss of another process."""
_PATIENCE_SECONDS, _LAST_WORDS_SECONDS = 24 * 3600, 10
_rounds = itertools.cycle("ab")


class _Told(AxisError):
    """An error that every process has heard of."""


def is_leader() -> bool:
    """Whether this is the process that logs, and writes what is written once."""
    return jax.process_index() == 0


def share(count: int) -> range:
    """The samples of a global batch of `count` that go to this process's devices."""
    size = count // jax.process_count()
    return range(jax.process_index() * size, (jax.process_index() + 1) * size)


def _exchange(message: dict[str, Any], seconds: int) -> list[Any]:
    client: Any = global_state.client
    name = f"axis/{next(_rounds)}"  # everyone has read a round before anyone passes the next one's barrier
    client.key_value_set(f"{name}/{jax.process_index():06}", json.dumps(message), allow_overwrite=True)
    client.wait_at_barrier(name, seconds * 1000)
    messages = [json.loads(text) for _, text in sorted(client.key_value_dir_get(name))]
    for index, told in enumerate(messages):
        if "error" in told:
            raise _Told(f"In process {index}: {told['error']}" if index else told["error"])
    return [told["value"] for told in messages]


def gather(value: Any) -> list[Any]:
    """Each process's JSON value. It goes through the coordinator, so it never waits for a step on the devices."""
    return [value] if jax.process_count() == 1 else _exchange({"value": value}, _PATIENCE_SECONDS)


def from_leader(compute: Callable[[], Any]) -> Any:
    """A JSON value that only the leader computes."""
    return gather(compute() if is_leader() else None)[0]


def to_global(shares: Any, sharding: jax.sharding.NamedSharding) -> Any:
    """A global batch on the devices. NumPy arrays are this process's samples; JAX arrays are global already.

    Shares whose later axes differ, as prompts' do, are padded with zeros to the longest.
    """
    if jax.process_count() == 1:
        return jax.device_put(shares, sharding)

    def place(leaf: Any, shapes: tuple[list[int], ...]) -> jax.Array:
        if isinstance(leaf, jax.Array):
            return jax.device_put(leaf, sharding)
        missing = np.max(shapes, axis=0) - leaf.shape
        padded = np.pad(leaf, [(0, count) for count in missing]) if missing.any() else leaf
        return jax.make_array_from_process_local_data(sharding, padded)

    leaves, tree = jax.tree.flatten(shares)
    shapes = zip(*gather([leaf.shape for leaf in leaves]), strict=True)
    return jax.tree.unflatten(tree, map(place, leaves, shapes, strict=True))


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Turns SIGTERM into a question to ask at each step: has any process been told to stop?"""
    told = threading.Event()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: told.set()))
        yield lambda: any(gather(told.is_set()))


def _stop_with_launcher(pipe: int) -> None:
    os.read(pipe, 1)  # returns when the launcher is gone, however it ended
    os.kill(os.getpid(), signal.SIGTERM)


def _join(coordinator: str) -> None:
    try:
        count, index = int(os.environ["AXIS_PROCESSES"]), int(os.environ["AXIS_PROCESS_ID"])
        valid = 0 <= index < count and coordinator.rpartition(":")[2].isdigit()
    except KeyError, ValueError:
        valid = False
    if not valid:
        raise AxisError("AXIS_COORDINATOR must be HOST:PORT, with AXIS_PROCESSES=N and an AXIS_PROCESS_ID below N.")
    if pipe := os.environ.get("AXIS_LAUNCHER_PIPE"):
        threading.Thread(target=_stop_with_launcher, args=(int(pipe),), daemon=True).start()
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        coordinator_bind_address=coordinator if coordinator.startswith("127.") else None,
    )
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # JAX's handler would ignore it until the first step
    if not is_leader():
        logging.getLogger("axis_jax").setLevel(logging.ERROR)


def _end(status: int, message: str | None) -> NoReturn:
    """Exits at once. An orderly exit would wait for threads that are themselves waiting for a lost process."""
    if message:
        print(message, file=sys.stderr, flush=True)
    os._exit(status)


@contextlib.contextmanager
def joined() -> Iterator[None]:
    """Joins the job that `$AXIS_COORDINATOR` names, if any. An error in one of its processes then ends them all."""
    claim_accelerator_memory()  # before joining, which starts the devices
    if not (coordinator := os.environ.get("AXIS_COORDINATOR")):
        yield
        return
    _join(coordinator)
    try:
        try:
            yield
        except (AxisError, OSError) as error:
            if not isinstance(error, _Told):
                with contextlib.suppress(jax.errors.JaxRuntimeError):  # the others may be stuck in a step
                    _exchange({"error": str(error)}, _LAST_WORDS_SECONDS)
            raise
    except _Told as error:
        if is_leader():
            print(f"error: {error}", file=sys.stderr, flush=True)
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            jax.distributed.shutdown()
        _end(1, None)
    except (AxisError, OSError) as error:
        _end(1, f"error: In process {jax.process_index()}: {error}")
    except KeyboardInterrupt:
        _end(130, "Interrupted." if is_leader() else None)
    except jax.errors.JaxRuntimeError as error:
        _end(CRASHED, f"error: Process {jax.process_index()} cannot go on: {str(error).splitlines()[0]}")
    except Exception:
        _end(CRASHED, traceback.format_exc())
