"""Trees of arrays on disk, as Orbax stores them. It is imported on use, since a bundle loads without it."""

import contextlib
import functools
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict

from axis_jax.errors import AxisError
from axis_jax.storage import locate

_CHUNK_BYTES = 64 << 20
_READ_AHEAD_GB = 8


def _is_news(record: logging.LogRecord) -> bool:
    """Orbax's threads and tasks each log a traceback of the failure that is then raised."""
    return not (record.exc_info and "orbax" in record.pathname + str(record.msg))


logging.getLogger("absl").addFilter(_is_news)
logging.getLogger("asyncio").addFilter(_is_news)


def _unless_loop_closed(report: Callable[[Any], object], unraisable: Any) -> None:
    if "Event loop is closed" not in str(unraisable.exc_value):
        report(unraisable)


def cause_of(error: Exception) -> str:
    """The gist of an error from Orbax or TensorStore."""
    text = str(error.__cause__ or error)
    if code := re.search(r"os_error_code='(\d+)'", text):
        return os.strerror(int(code[1]))
    return getattr(error, "strerror", None) or text.partition("\n")[0].split(" [")[0][:120]


@contextlib.contextmanager
def restoring(path: object) -> Iterator[None]:
    try:
        yield
    except AxisError:
        raise
    except Exception as error:  # Orbax wraps TensorStore's errors in plain Exception
        # The other reads in flight each report that their event loop has gone.
        sys.unraisablehook = functools.partial(_unless_loop_closed, sys.unraisablehook)
        raise AxisError(f"{path} is damaged or incomplete ({cause_of(error)}).") from error


def restore_like(path: epath.Path, like: Any) -> Any:
    """A stored tree in the types and layout of `like`. A process reads its own devices' shards, a few at a time."""
    import orbax.checkpoint as ocp

    reader = ocp.StandardCheckpointHandler(restore_concurrent_gb=_READ_AHEAD_GB)
    return reader.restore(path, args=ocp.args.StandardRestore(like))


def save_arrays(path: epath.PathLike, arrays: dict[str, Any], names: Iterable[str] | None = None) -> None:
    """Writes some or all of `arrays`, nested by their slash-joined names. The folder appears whole or not at all.

    Orbax would copy every NumPy array at once, so each is first replaced in `arrays` by a JAX array in host memory.
    In a job of several processes it takes no such array, and the leader alone writes.
    """
    import orbax.checkpoint as ocp

    if jax.process_index():
        return
    names = list(arrays if names is None else names)
    host = jax.sharding.make_single_device_sharding(jax.local_devices()[0], memory_kind="pinned_host")
    for name in names:
        alone = jax.process_count() == 1
        arrays[name] = jax.device_put(arrays[name], host).block_until_ready() if alone else np.asarray(arrays[name])
    tree = unflatten_dict({name: arrays[name] for name in names}, sep="/")
    in_flight_gb = 2 + max(arrays[name].nbytes for name in names) // 10**9
    chunks = jax.tree.map(lambda _: ocp.SaveArgs(chunk_byte_size=_CHUNK_BYTES), tree)
    leader = ocp.options.MultiprocessingOptions(active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(save_concurrent_gb=in_flight_gb, multiprocessing_options=leader)
    writer = ocp.Checkpointer(handler, multiprocessing_options=leader)
    writer.save(locate(path), args=ocp.args.PyTreeSave(tree, save_args=chunks), force=True)
    for name in names:
        arrays[name] = np.asarray(arrays[name])


class StoredArrays:
    """A stored tree of dicts, read by slash-joined path into NumPy, whatever devices wrote it."""

    def __init__(self, path: epath.PathLike) -> None:
        import orbax.checkpoint as ocp

        self.path = locate(path)
        with restoring(path):
            leaves = flatten_dict(dict(ocp.PyTreeCheckpointHandler().metadata(self.path).tree))
            self.shapes = {"/".join(keys): tuple(leaf.shape) for keys, leaf in leaves.items()}
        self._keys = dict(zip(self.shapes, leaves, strict=True))

    def read(self, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        import orbax.checkpoint as ocp

        wanted = unflatten_dict({self._keys[name]: 0 for name in (self.shapes if names is None else names)})
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
        with restoring(self.path):
            tree = ocp.PyTreeCheckpointHandler().restore(
                self.path, args=ocp.args.PyTreeRestore(wanted, restore_args=as_numpy, partial_restore=True)
            )
        return flatten_dict(tree, sep="/")
