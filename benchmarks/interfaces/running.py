"""One run of a case, in a process of its own. This imports little, since a child inherits its parent's peak memory."""

import contextlib
import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import COLD, Case

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MOST_CPU_S, MOST_WALL_S = 120, 900
_INPUT = re.compile(r"\{(\w+-\w+)\}")
_GROUPS = set[int]()

Figures = dict[str, Any]
"""`wall_s`, `cpu_s` and `peak_mb`, or else `failed`, with the reason."""


def _environment(code: Path, cache: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    path = os.pathsep.join(map(str, (code, ROOT / "tests", ROOT / "benchmarks")))
    return inherited | {"PYTHONPATH": path, "AXIS_CACHE": str(cache), "JAX_PLATFORMS": "cpu"}


def _end(group: int) -> None:
    _GROUPS.discard(group)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def abandon(number: int, frame: object) -> None:
    """A signal's handler. Each run has a process group of its own, which the terminal's signals do not reach."""
    for group in list(_GROUPS):
        _end(group)
    os._exit(128 + number)


@contextlib.contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    """A case's runs share one path, since JAX's keys include the cache's own: a cache that has moved is cold."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    yield folder
    shutil.rmtree(folder)


def _execute(words: list[str], folder: Path, environment: dict[str, str]) -> tuple[Figures, list[str]]:
    """Its figures, and the lines that it printed."""
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        began = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=out, stderr=err, process_group=0)
    _GROUPS.add(process.pid)
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (MOST_CPU_S, MOST_CPU_S + 5))
    (timer := threading.Timer(MOST_WALL_S, _end, [process.pid])).start()
    _, status, usage = os.wait4(process.pid, 0)
    figures = {"wall_s": time.perf_counter() - began, "cpu_s": sum(usage[:2]), "peak_mb": usage.ru_maxrss / 1024}
    timer.cancel()
    _end(process.pid)  # whatever it has left running
    process.returncode = code = os.waitstatus_to_exitcode(status)
    if code:
        said = (folder / "stderr").read_text().strip().splitlines()[-3:]
        figures = {"failed": signal.strsignal(-code) if code < 0 else f"exit code {code}: {' '.join(said)}"}
    return figures, (folder / "stdout").read_text().splitlines()


@dataclass(frozen=True)
class Bench:
    """
    Attributes:
        work: Keeps the inputs, and the cache that each case's cold run left.
        code: The checkout that is timed. The inputs are always made by this one.
    """

    work: Path
    code: Path

    def prepare(self, lines: Iterable[str], cores: int) -> None:
        """An input that cannot be made fails the runs that need it. The bytecode is compiled, as pip would have."""
        (inputs := self.work / "inputs").mkdir(parents=True, exist_ok=True)
        names = sorted({name for line in lines for name in _INPUT.findall(line)})
        if missing := [name for name in names if not (inputs / name).exists()]:
            words, environment = [sys.executable, HERE / "inputs.py", inputs], _environment(ROOT, inputs / "cache")
            orders = (missing, missing[::-1])[:cores]  # two makers meet in the middle
            for maker in [subprocess.Popen([*words, *own], env=environment, stdout=sys.stderr) for own in orders]:
                maker.wait()
        subprocess.run([sys.executable, "-m", "compileall", "-q", "-x", "node_modules", self.code / "axis_jax"])

    def cache(self, case: Case) -> Path:
        return self.work / "caches" / self.code.name / re.sub(r"\W+", "-", case.name)

    def _words(self, case: Case, run: str, scratch: Path) -> list[str]:
        def place(match: re.Match[str]) -> str:
            path = self.work / "inputs" / match[1]
            return str(shutil.copytree(path, scratch / path.name) if case.writes else path)

        program, *words = (_INPUT.sub(place, word) for word in shlex.split(case.command(run)))
        start = ["-m", "axis_jax"] if program == "axis" else [str(HERE / program)]
        return [sys.executable, *start, *(word.replace("{out}", str(scratch / "out")) for word in words)]

    def measure(self, case: Case, run: str) -> dict[str, Figures]:
        """The figures of each of its rows."""
        if absent := [name for name in _INPUT.findall(case.command(run)) if not (self.work / "inputs" / name).exists()]:
            return {row: {"failed": f"its input {absent[0]} could not be made"} for row in case.rows(run)}
        kept, rows = self.cache(case), case.rows(run)
        with _emptied(self.work / "scratch" / kept.name) as scratch:
            if run != COLD and kept.exists():
                shutil.copytree(kept, scratch / "cache")
            environment = _environment(self.code, scratch / "cache") | {"PARTS": "\n".join(rows)}
            whole, printed = _execute(self._words(case, run, scratch), scratch, environment)
            if run == COLD:
                (scratch / "cache").mkdir(exist_ok=True)
                shutil.rmtree(kept, ignore_errors=True)
                shutil.copytree(scratch / "cache", kept)
        if not case.parts:
            return {case.name: whole}
        parts = {part.pop("part"): part for part in (json.loads(line) for line in printed if line.startswith("{"))}
        return {row: parts.get(row) or {"failed": whole.get("failed", "it was not timed")} for row in rows}
