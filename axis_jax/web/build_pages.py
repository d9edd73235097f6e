"""Builds `client/` into `static/`, with npm. `setup.py` runs it, so it imports none of ours.

python -m axis_jax.web.build_pages [lint|format]
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

CLIENT, STATIC = Path(__file__).parent / "client", Path(__file__).parent / "static"


def _digest(files: list[Path]) -> str:
    parts = (f"{path.relative_to(CLIENT).as_posix()} ".encode() + path.read_bytes() for path in sorted(files))
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _is_stamped(stamp: Path, digest: str) -> bool:
    return stamp.is_file() and stamp.read_text() == digest


def _npm(*words: str) -> None:
    if not shutil.which("npm"):
        sys.exit("Building the web pages needs Node.js 26 or newer, and npm is not on the PATH.")
    if code := subprocess.run(["npm", *words], cwd=CLIENT).returncode:
        sys.exit(f"`npm {' '.join(words)}` failed in {CLIENT}, with exit code {code}.")


def run(script: str) -> None:
    """One of `package.json`'s scripts. Building needs none of the checkers, which are most of the download."""
    stamp, lock = CLIENT / "node_modules/.installed", _digest([CLIENT / "package-lock.json"])
    kind = "--omit=dev" if script == "build" else "--include=dev"
    if not any(_is_stamped(stamp, lock + enough) for enough in (kind, "--include=dev")):
        _npm("ci", kind, "--ignore-scripts", "--engine-strict")
        stamp.write_text(lock + kind)
    _npm("run", "--silent", script)


def build() -> None:
    """Does nothing if the pages were built from this source."""
    sources = [CLIENT / "package-lock.json", CLIENT / "build.mjs", *(CLIENT / "src").rglob("*.*")]
    if not _is_stamped(stamp := STATIC / "source.sha256", digest := _digest(sources)):
        run("build")
        stamp.write_text(digest)


if __name__ == "__main__":
    run(sys.argv[1]) if sys.argv[1:] else build()
