"""Which reader a path needs, and the checks that hold for all of them."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError, some, unknown_name
from axis_jax.interaction.motion.readers import amass, bvh, interx, omomo, sbu
from axis_jax.interaction.motion.recording import UP, Hints, Recording, together
from axis_jax.interaction.motion.skeleton import ANKLES, NECK

log = logging.getLogger(__name__)

_SETS = {"inter-x": interx.read, "omomo": omomo.read_release, "intermimic": omomo.read_tensors, "sbu": sbu.read}
_FILES = {"bvh": bvh.read_person, "amass": amass.read_person}
_PATTERNS = {
    "inter-x": interx.CLIPS,
    "omomo": omomo.RELEASE,
    "intermimic": f"**/{omomo.TENSORS}",
    "sbu": f"**/{sbu.FILE}",
    "bvh": "**/*.[bB][vV][hH]",
    "amass": "**/*.npz",
}
_HINTS = {
    "inter-x": {"body_model"},
    "omomo": {"objects"},
    "intermimic": {"objects"},
    "sbu": set(),
    "bvh": {"units", "up", "joint"},
    "amass": {"up", "body_model"},
}


def format_of(path: Path) -> str:
    if not path.exists():
        raise AxisError(f"{path} does not exist.")
    if path.is_dir():
        found = next((name for name, pattern in _PATTERNS.items() if any(path.glob(pattern))), None)
    else:
        found = {".bvh": "bvh", ".npz": "amass", ".pt": "intermimic"}.get(path.suffix.lower())
    if not found:
        raise AxisError(f"{path} is not a BVH or SMPL .npz file, nor a folder of those, Inter-X, OMOMO or SBU.")
    return found


def _files(paths: Sequence[Path], kind: str) -> list[tuple[str, Path]]:
    """Each with its name, which in a folder is its path there. Hidden files are not read."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append((path.stem, path))
            continue
        for file in sorted(path.glob(_PATTERNS[kind])):
            if not file.name.startswith(".") and (kind != "amass" or amass.is_motion(file)):
                files.append((file.relative_to(path).with_suffix("").as_posix(), file))
    return files


def _read_files(kind: str, paths: Sequence[Path], partners: Sequence[Path], hints: Hints) -> list[Recording]:
    files, others = _files(paths, kind), _files(partners, kind)
    if partners and len(files) != len(others):
        raise AxisError(f"There are {len(files)} files and {len(others)} partners. Give one for each, in order.")
    recordings = []
    for index, (name, path) in enumerate(files):
        pair = [path, others[index][1]] if others else [path]
        people = together([_FILES[kind](file, hints) for file in pair], some(pair, " and "))
        recordings.append(Recording(name, "interact" if others else "imitate", people))
    return recordings


def read_recordings(
    paths: Sequence[str | os.PathLike[str]], hints: Hints | None = None, partners: Sequence[str | os.PathLike[str]] = ()
) -> tuple[str, list[Recording]]:
    """The format's name, and the recordings. `partners` are the other person's BVH or SMPL files, in the same order."""
    hints, own, others = hints or Hints(), list(map(Path, paths)), list(map(Path, partners))
    kind, *rest = dict.fromkeys(map(format_of, own + others))
    if rest:
        raise AxisError(f"These are {kind} and {rest[0]} files. Read one format at a time.")
    given = {name for name, value in dataclasses.asdict(hints).items() if value} - {"fps", "skip"} - _HINTS[kind]
    if given := given | ({"partner"} if others and kind in _SETS else set()):
        raise AxisError(f"--{min(given).replace('_', '-')} does not go with {kind} files.")
    if hints.up not in (None, *UP):
        raise unknown_name("up axis", hints.up, UP)
    if kind in _SETS:
        recordings = [recording for path in own for recording in _SETS[kind](path, hints)]
    else:
        recordings = _read_files(kind, own, others, hints)
    if not recordings:
        raise AxisError(f"There is no motion in {some(own)}.")
    if repeated := [name for name, count in Counter(each.name for each in recordings).items() if count > 1]:
        raise AxisError(f"More than one recording is called {some(repeated)}. Give each once, or the folder of all.")
    bodies = [(each.people[:, :, NECK] - each.people[:, :, ANKLES].mean(2)).mean((0, 1)) for each in recordings]
    if kind in _FILES and (up := np.mean(bodies, axis=0))[2] < np.hypot(up[0], up[1]):
        problem = f"With {hints.up or 'z'} up, the people in {some(own)} are mostly not upright."
        if hints.up is None:
            raise AxisError(f"{problem} Say which axis is up with --up.")
        log.warning("%s Check --up.", problem)
    return kind, recordings
