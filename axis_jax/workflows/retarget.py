"""Building datasets of interactions, from motion capture or from scripts."""

import dataclasses
import fnmatch
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from axis_jax import mesh
from axis_jax.errors import AxisError, some
from axis_jax.interaction import gestures
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.readers.detect import read_recordings
from axis_jax.interaction.motion.recording import Hints, Recording
from axis_jax.interaction.retargeting.retarget import retarget
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.progress import Bar

_CHUNK = 256


def _summary(data: dataset.Interactions) -> dict[str, Any]:
    return {
        "source": data.source,
        "robot": data.robot.name,
        "clips": len(data.clips),
        "frames": sum(map(len, data.clips)),
        "splits": dict(Counter(clip.split for clip in data.clips)),
        "commands": list(data.commands),
    }


def _resplit(recordings: list[Recording], patterns: Mapping[str, Sequence[str]]) -> list[Recording]:
    names, moved = [recording.name for recording in recordings], dict[str, str]()
    for split, own in patterns.items():
        for pattern in own:
            if not (matches := fnmatch.filter(names, pattern)):
                raise AxisError(f"--{split} {pattern} matches no recording. They are: {some(names)}.")
            if both := [name for name in matches if moved.setdefault(name, split) != split]:
                raise AxisError(f"{some(both)} cannot be in two splits.")
    return [dataclasses.replace(each, split=moved.get(each.name, each.split)) for each in recordings]


def capture(
    paths: Sequence[Path],
    out: Path,
    robot: Robot,
    hints: Hints,
    partners: Sequence[Path],
    command: str | None,
    splits: Mapping[str, Sequence[str]],
    balance: bool,
) -> dict[str, Any]:
    """`splits` gives patterns of the names that move to each split. The speed includes compiling, but not reading."""
    dataset.check_unused(out)
    mesh.use_compile_cache()
    source, recordings = read_recordings(paths, hints, partners)
    recordings = [dataclasses.replace(each, command=command or each.command) for each in _resplit(recordings, splits)]
    clips, error, start = [], 0.0, time.perf_counter()
    with Bar(0, len(recordings), "Retargeting") as bar:
        for first in range(0, len(recordings), _CHUNK):
            made, errors = retarget(robot, recordings[first : first + _CHUNK], balance)
            clips += made
            error += float(errors.mean(1).sum())
            done = min(first + _CHUNK, len(recordings))
            bar.update(done, f"Retargeted {done:,} of {len(recordings):,} recordings")
    seconds, data = time.perf_counter() - start, dataset.Interactions(robot, source, tuple(clips))
    dataset.write(out, data)
    report = _summary(data)
    return report | {"error_mm": 1000 * error / report["frames"], "frames_per_s": report["frames"] / seconds}


def script(out: Path, robot: Robot, count: int, seed: int, seconds: float | None, box: bool) -> dict[str, Any]:
    dataset.check_unused(out)
    mesh.use_compile_cache()
    data = (gestures.carrying if box else gestures.gestures)(count, seed, robot, seconds)
    dataset.write(out, data)
    return _summary(data)
