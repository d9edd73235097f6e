"""Places: local folders, `gs://`, Hugging Face names, and this machine's cache."""

import contextlib
import hashlib
import json
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from etils import epath

from axis_jax.errors import AxisError, some

log = logging.getLogger(__name__)

PARTIAL, REPORT = ".partial", "report.json"
MAX_JSON_BYTES = 64 << 20


def cache_folder(name: str) -> Path:
    """A folder under `$AXIS_CACHE`, by default `~/.cache/axis-jax`. All of it can be deleted between jobs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "axis-jax"
    folder = Path(os.environ.get("AXIS_CACHE") or default).expanduser() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise AxisError(f"The cache {folder} cannot be made: {error.strerror}. Set AXIS_CACHE to a folder.") from None
    return folder


def trim(folder: Path, limit: int) -> None:
    """Deletes the files that were used least recently, until the rest take no more than `limit` bytes."""
    with contextlib.suppress(OSError):  # another process is trimming it, or it is not ours to change
        files = [(file.stat(), file) for file in folder.rglob("*") if file.is_file()]
        for status, file in sorted(files, key=lambda entry: -max(entry[0].st_atime, entry[0].st_mtime)):
            if (limit := limit - status.st_size) < 0:
                file.unlink()


def is_remote(path: object) -> bool:
    return str(path).startswith("gs://")


def locate(path: str | os.PathLike[str]) -> epath.Path:
    """An absolute path, or a `gs://` one, to read or write in place."""
    name = os.fspath(path)
    if is_remote(name):
        return epath.Path(name)
    if re.match(r"\w+://", name):
        raise AxisError(f"{name} is neither a local path nor a gs:// address.")
    return epath.Path(name).expanduser().resolve()


def canonical(source: str | os.PathLike[str]) -> str:
    """One spelling of a source: the absolute path of what exists here, and otherwise the name as given."""
    path = Path(source).expanduser()
    return str(path.resolve()) if path.exists() else os.fspath(source).rstrip("/")


def fetch(source: str | os.PathLike[str], kind: Literal["model", "dataset"], only: list[str] | None = None) -> Path:
    """A local path for a file or folder, a `gs://` address, or a Hugging Face `owner/name[@revision]`.

    Args:
        only: The files to take from a Hugging Face repository, if not all.
    """
    name = os.fspath(source)
    if is_remote(name):
        return _download_bucket(name.rstrip("/"))
    if (path := Path(name).expanduser()).exists():
        return path
    if not (hub := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?", name)):
        raise AxisError(f"{name} does not exist.")
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(hub[1], repo_type=kind, revision=hub[2], allow_patterns=only))
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise AxisError(f"{name} is not a local path, nor a {kind} that Hugging Face gives us ({reason})") from None


def _download_bucket(url: str) -> Path:
    """Downloads once into the cache, where the copy appears whole or not at all."""
    import filelock
    import fsspec

    target = cache_folder("downloads") / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{url.rsplit('/')[-1]}"
    with filelock.FileLock(f"{target}.lock"):
        if not target.exists():
            log.info("Downloading %s to %s", url, target)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                try:
                    bucket, root = fsspec.filesystem("gs"), url.removeprefix("gs://")
                    # openpi's trainer keeps its optimiser state, which nothing here reads, beside the weights.
                    files = [name for name in bucket.find(url) if not re.search("/train_state/|/[.][.]/|/$", name)]
                    files = [name for name in files if name == root or name.startswith(f"{root}/")]
                    if not files:
                        raise FileNotFoundError("there is nothing at that address")
                    bucket.get(files, [f"{scratch}/copy{name.removeprefix(root)}" for name in files])
                except Exception as error:  # gcsfs raises its own, aiohttp's and Google's errors
                    raise AxisError(f"Could not download {url}: {error}") from None
                Path(scratch, "copy").rename(target)
    return target


@contextlib.contextmanager
def reading(path: object) -> Iterator[None]:
    """Turns a failure to read or understand a file into an error that names it."""
    try:
        yield
    except AxisError:
        raise
    except KeyError as error:
        raise AxisError(f"{path} has no {error}.") from None
    except RecursionError:
        raise AxisError(f"{path} cannot be read: it is nested too deeply for Python's recursion limit.") from None
    except (OSError, ValueError, TypeError) as error:
        raise AxisError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def read_json(path: Path | epath.Path) -> Any:
    """A JSON file of up to 64 MiB, in UTF-8, UTF-16 or UTF-32."""
    with reading(path), path.open("rb") as file:
        text = file.read(MAX_JSON_BYTES + 1)
        if len(text) > MAX_JSON_BYTES:
            raise AxisError(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MiB for a JSON file.")
        return json.loads(text)


def check_version(record: object, origin: object, kind: str, version: int) -> dict[str, Any]:
    """The header of one of our formats, if this release can read it."""
    if not isinstance(record, dict) or record.get("format") != kind:
        raise AxisError(f"{origin} is not an {kind} file.")
    if (found := record.get("version")) != version:
        advice = "Upgrade axis-jax." if isinstance(found, int) else "It must be a whole number, without quotes."
        raise AxisError(f"{origin} has format version {found!r}; this release reads {version}. {advice}")
    return record


def fields_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """A versioned record, less its format and version."""
    return {key: value for key, value in record.items() if key not in ("format", "version")}


def read_versioned(path: Path | epath.Path, kind: str, version: int) -> dict[str, Any]:
    return check_version(read_json(path), path, kind, version)


def write_json(path: Path | epath.Path, content: object) -> None:
    write_whole(path, json.dumps(content, indent=1, ensure_ascii=False).encode())


def write_versioned(path: Path | epath.Path, kind: str, version: int, record: Mapping[str, Any]) -> None:
    write_json(path, {"format": kind, "version": version, **record})


def claim_report(out: Path, kind: str, *companions: str) -> dict[str, Any] | None:
    """Makes `out` ready for a report of the format `kind`, and returns the earlier one that it will replace.

    Args:
        companions: Patterns of the other files that go with the report, which must not be anyone else's either.
    """
    if out.is_file():
        raise AxisError(f"--out {out} is a file.")
    earlier = read_json(out / REPORT) if (out / REPORT).exists() else None
    if isinstance(earlier, dict) and earlier.get("format") == kind:
        return earlier
    if clashes := sorted(file.name for pattern in (REPORT, *companions) for file in out.glob(pattern)):
        raise AxisError(f"--out {out} has files that are not an {kind} ({some(clashes)}). Choose a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    return None


def sync(paths: Iterable[Path]) -> None:
    """Waits until these files and folders would outlast a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path | epath.Path, content: bytes) -> None:
    """Writes a file so that a reader, or a kill, finds the old content or the new."""
    if is_remote(path):  # an object appears when its upload ends
        path.write_bytes(content)
        return
    partial = Path(f"{path}{PARTIAL}")
    partial.write_bytes(content)
    partial.replace(path)
