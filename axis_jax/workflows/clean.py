"""`axis data clean` on attempts. The same command resumes."""

import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from axis_jax.data import outcomes
from axis_jax.data.attempts import Attempt, find_attempts, read_attempt
from axis_jax.data.jobs import Shard, run_pieces, stretch_of
from axis_jax.data.outcomes import Flaw, Outcome
from axis_jax.data.refine import Refinement
from axis_jax.errors import AxisError, unknown_name
from axis_jax.tabletop import ledgers
from axis_jax.tabletop.cleaning import Replays, clean_attempts
from axis_jax.tabletop.env import batch_size
from axis_jax.tabletop.ledgers import LEDGERS, Ledger
from axis_jax.tabletop.replay import env_for
from axis_jax.tabletop.validation import find_flaw, task_of


def _read(path: Path) -> Attempt | Outcome:
    """A valid attempt, whose history names the file's content, or its rejection."""
    try:
        attempt = read_attempt(path)
    except AxisError as error:
        return Outcome(flaw=Flaw("structural", str(error).replace(str(path), "it")))
    if flaw := find_flaw(attempt):
        return Outcome("" if flaw.check == "structural" else task_of(attempt).name, attempt.header.id, flaw)
    origin = f"checked, from the file with SHA-256 {ledgers.digest_of(path.read_bytes())}"
    return replace(attempt, header=replace(attempt.header, history=(*attempt.header.history, origin)))


def _clean(out: Path, job: Ledger, engine: str | None, worlds: int, pieces: list[list[Path]], piece: int) -> None:
    found: dict[str, Outcome] = {}
    results: dict[str, tuple[Attempt, Attempt]] = {}
    tasks: dict[int, dict[str, Attempt]] = {}
    for path in pieces[piece]:
        key, read = ledgers.key_of(path), _read(path)
        if isinstance(read, Outcome):
            found[key] = read
        else:
            tasks.setdefault(id(task_of(read)), {})[key] = read
    for keyed in tasks.values():
        attempts = list(keyed.values())
        env = None if job.replay == "none" else env_for(attempts[0], worlds, engine)
        for key, (result, outcome) in zip(
            keyed, clean_attempts(attempts, job.how, env, job.replay == "all"), strict=True
        ):
            found[key] = outcome
            if result:
                results[key] = keyed[key], result
    ledgers.store(out, job, found, results)


def _report(keys: dict[Path, str], finished: dict[str, Outcome]) -> dict[str, Any]:
    """Copies of one file have one result, and count once."""
    found, written = {}, set()
    for path, key in keys.items():
        if outcome := finished.get(key):
            name = None if outcome.flaw else (outcome.task, outcome.id)
            found[str(path)] = ledgers.duplicate(outcome) if name and name in written else outcome
            written.add(name)
    return outcomes.report(found) | {"deviation_unit": "m", "whole": len(found) == len(keys), "notes": []}


def _refuse_overlap(places: Sequence[Path], out: Path) -> None:
    for place in places:
        if out.is_relative_to(place) or place.is_relative_to(out):
            raise AxisError(f"--out {out} overlaps {place}, which is never written to. Choose a folder apart from it.")
    if out.is_file():
        raise AxisError(f"--out {out} is a file.")


def clean(
    places: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    how: Refinement | None = None,
    replay: Replays = "final",
    engine: str | None = None,
    processes: int = 1,
    shard: Shard = (0, 1),
) -> dict[str, Any]:
    """Cleans attempt files, folders and stores into `out/TASK/ID.attempt`. Reports on all that any shard has done.

    Args:
        replay: `final` writes what the refined commands do in physics. `all` also replays the earlier stages, for the
            report. `none` interpolates the recorded states.
    """
    if replay not in get_args(Replays):
        raise unknown_name("replay", replay, get_args(Replays))
    if processes < 1:
        raise AxisError(f"--processes must be at least 1, not {processes}.")
    sources, folder = [Path(place).expanduser().resolve() for place in places], Path(out).expanduser().resolve()
    keys, job = {path: ledgers.key_of(path) for path in find_attempts(sources)}, Ledger(how or Refinement(), replay, {})
    _refuse_overlap(sources, folder)
    own = list(keys)[stretch_of(shard, len(keys))]
    (folder / LEDGERS).mkdir(parents=True, exist_ok=True)
    ledgers.withdraw(folder, job, keys, set(own))
    finished = ledgers.finished(folder, job)

    # A folder usually holds one task, and a batch of worlds must.
    groups = [list(paths) for _, paths in itertools.groupby(own, lambda path: path.parent)]
    worlds = batch_size(max(map(len, groups), default=1))
    whole = [group[first : first + worlds] for group in groups for first in range(0, len(group), worlds)]
    pieces = [[path for path in piece if keys[path] not in finished] for piece in whole]
    todo = [number for number, piece in enumerate(pieces) if piece]
    run_pieces(functools.partial(_clean, folder, job, engine, worlds, pieces), todo, processes, len(pieces) - len(todo))
    return _report(keys, ledgers.finished(folder, job))
