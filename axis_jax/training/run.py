"""A run's folder: whose it is, what it was started with, and whether a command may continue it."""

import contextlib
import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import filelock
from etils import epath

from axis_jax import configs
from axis_jax.errors import AxisError, some
from axis_jax.storage import PARTIAL, is_remote, read_versioned, reading, write_versioned
from axis_jax.training import hosts
from axis_jax.training.checkpoints import saved_steps
from axis_jax.training.lease import HeldError, lease

RECORD, FORMAT, VERSION = "run.json", "axis-run", 1
FROZEN = "frozen"
"""Holds the weights that do not train, once for all checkpoints."""
_LOCK = ".lock"


def read_record(run: epath.Path) -> dict[str, Any]:
    return read_versioned(run / RECORD, FORMAT, VERSION)


def write_record(run: epath.Path, record: Mapping[str, Any]) -> None:
    """The leader writes it, once every process has come to the same one."""
    if len(set(hosts.gather(hashlib.sha256(json.dumps(record).encode()).hexdigest()))) > 1:
        raise AxisError("The processes differ in their settings or their data. Each must see the same files and paths.")
    hosts.from_leader(lambda: write_versioned(run / RECORD, FORMAT, VERSION, record))


def stored_record(run: epath.Path) -> dict[str, Any] | None:
    """The record of the run to resume, or None if there is no checkpoint to lose. Anyone else's folder is refused."""
    with reading(run):
        if not run.exists():
            return None
        if not run.is_dir():
            raise AxisError(f"--out {run} is a file.")
        others = {entry.name for entry in run.iterdir()} - {_LOCK, RECORD + PARTIAL}
    if RECORD in others:
        record = read_record(run)
        return record if saved_steps(run) else None
    if others:
        raise AxisError(f"--out {run} is not a run, and is not empty ({some(sorted(others))}). Choose a new folder.")
    return None


def stored_config[T](run: epath.Path, record: Mapping[str, Any], method: str, config: type[T]) -> T:
    """The config of the run that a command for `method` would resume."""
    with reading(run / RECORD):
        if record["method"] != method:
            raise AxisError(
                f"--out {run} holds a run of another kind of model ({record['method']}). Choose a new folder."
            )
        record["config"].get("execution", {}).pop("kernels", None)  # older runs store it, and training never read it
        return configs.parse(config, record["config"], run / RECORD)


@contextlib.contextmanager
def claimed(run: epath.Path) -> Iterator[None]:
    """Creates the folder and locks it. The lock lifts or lapses however this job ends."""
    stored_record(run)
    with contextlib.ExitStack() as stack:
        try:
            run.mkdir(parents=True, exist_ok=True)
            if hosts.is_leader():
                lock = run / _LOCK
                stack.enter_context(lease(lock) if is_remote(run) else filelock.FileLock(os.fspath(lock), timeout=0))
        except filelock.Timeout, HeldError:
            raise AxisError(f"Another job is training in {run}.") from None
        except OSError as error:
            raise AxisError(f"--out {run} cannot be written: {error.strerror}.") from None
        hosts.gather(None)
        if not is_remote(run) and _LOCK not in {entry.name for entry in run.iterdir()}:
            raise AxisError(f"--out {run} is not shared between the hosts. Use a shared file system or gs://.")
        yield


def refuse_changes(run: epath.Path, old: Mapping[str, Any], new: Mapping[str, Any], free: Collection[str]) -> None:
    """Stops if the settings differ from the run's in a field that is not `free`."""
    changed = {name: how for name, how in configs.differences(old, new).items() if name not in free}
    if changed:
        listing = some((f"{name}: {how}" for name, how in changed.items()), "\n  ")
        raise AxisError(
            f"This command contradicts the run in {run}:\n  {listing}\n"
            f"Repeat the run's settings to resume it, or start a new one with another --out (and --init {run})."
        )
