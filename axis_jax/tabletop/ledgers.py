"""The ledgers in a folder of cleaned attempts. They say what became of each input, so that a job resumes."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock

from axis_jax import configs, storage
from axis_jax.data.attempts import Attempt, attempt_path, encode_attempt, read_attempt
from axis_jax.data.outcomes import Flaw, Outcome
from axis_jax.data.refine import Refinement
from axis_jax.errors import AxisError, some
from axis_jax.tabletop.cleaning import Replays

LEDGERS, FORMAT, VERSION = ".cleaning", "axis-cleaning", 1


@configs.strict
@dataclass(frozen=True)
class Ledger:
    """`outcomes`, and each result's SHA-256 in `written`, are keyed by the input's size, time of change and path."""

    how: Refinement
    replay: Replays
    outcomes: dict[str, Outcome]
    written: dict[str, str] = field(default_factory=dict)


def read_ledger(path: Path) -> Ledger:
    return configs.parse(Ledger, storage.fields_of(storage.read_versioned(path, FORMAT, VERSION)), path)


def key_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {path}"


def _input_of(key: str) -> Path:
    return Path(key.split(" ", 2)[-1])


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _lock(out: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(out / LEDGERS / "lock")


def _result_path(out: Path, outcome: Outcome) -> Path:
    return attempt_path(out, outcome.task, outcome.id)


def _ledgers(out: Path, job: Ledger) -> dict[Path, Ledger]:
    ledgers = {path: read_ledger(path) for path in sorted((out / LEDGERS).glob("*.json"), key=os.path.getmtime)}
    for ledger in ledgers.values():
        if changed := configs.differences(configs.dump(replace(ledger, outcomes={}, written={})), configs.dump(job)):
            listing = some(f"{name.removeprefix('how.')}: {how}" for name, how in changed.items())
            raise AxisError(f"{out} was cleaned with other settings ({listing}). Repeat them, or choose another --out.")
    return ledgers


def finished(out: Path, job: Ledger) -> dict[str, Outcome]:
    """The inputs that have been rejected for a flaw of their own, or whose name has a result."""
    with _lock(out):
        found = {key: one for ledger in _ledgers(out, job).values() for key, one in ledger.outcomes.items()}
    return {
        key: one
        for key, one in found.items()
        if (one.flaw and one.flaw.check != "duplicate") or _result_path(out, one).exists()
    }


def _history(path: Path) -> tuple[str, ...] | None:
    """None for a result that is missing or damaged."""
    try:
        return read_attempt(path).header.history
    except AxisError:
        return None


def withdraw(out: Path, job: Ledger, keys: dict[Path, str], own: set[Path]) -> None:
    """Removes the results of inputs that have changed, and those of our own inputs that are damaged."""

    def is_whole(path: Path, digest: str | None) -> bool:
        return path.is_file() and (digest_of(path.read_bytes()) == digest if digest else _history(path) is not None)

    with _lock(out):
        ledgers, void, vouched = _ledgers(out, job), dict[str, Path | None](), set[Path | None]()
        for ledger in ledgers.values():
            for key, outcome in ledger.outcomes.items():
                source, result = _input_of(key), None if outcome.flaw else _result_path(out, outcome)
                is_stale = keys.get(source, key) != key
                if is_stale or (result and source in own and not is_whole(result, ledger.written.get(key))):
                    void[key] = result
                elif source in keys or (source.is_file() and key_of(source) == key):
                    vouched.add(result)
        for result in filter(None, set(void.values()) - vouched):
            result.unlink(missing_ok=True)
        for path, ledger in ledgers.items():
            if any(key in void for key in ledger.outcomes):
                left = {key: one for key, one in ledger.outcomes.items() if key not in void}
                written = {key: digest for key, digest in ledger.written.items() if key in left}
                storage.write_versioned(
                    path, FORMAT, VERSION, configs.dump(replace(job, outcomes=left, written=written))
                )


def duplicate(outcome: Outcome) -> Outcome:
    return Outcome(outcome.task, outcome.id, Flaw("duplicate", f"another attempt at its task is called {outcome.id}"))


def store(out: Path, job: Ledger, found: dict[str, Outcome], results: dict[str, tuple[Attempt, Attempt]]) -> None:
    """Each result comes with its source. The ledger goes first, so that a kill leaves no result unaccounted for."""
    files: dict[Path, tuple[tuple[str, ...] | None, bytes]] = {}
    written, name = {}, digest_of(repr(sorted(found)).encode())[:16]
    with _lock(out):
        for key, (source, result) in results.items():
            path, origin = _result_path(out, found[key]), source.header.history
            history = files[path][0] if path in files else _history(path)
            if history is not None and history[: len(origin)] != origin:
                found[key] = duplicate(found[key])
            else:
                written[key] = digest_of(files.setdefault(path, (origin, encode_attempt(result)))[1])
        ledger = configs.dump(replace(job, outcomes=found, written=written))
        storage.write_versioned(out / LEDGERS / f"{name}.json", FORMAT, VERSION, ledger)
        for path, (_, content) in files.items():
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(exist_ok=True)
                storage.write_whole(path, content)
