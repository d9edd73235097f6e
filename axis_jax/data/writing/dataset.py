"""The job that writes a dataset. It resumes after a kill, and hosts that share the folder can share the work.

The folder holds the job's record from the start, whole pieces in `.pieces` meanwhile, and `meta/info.json` at the end.
"""

import functools
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock

from axis_jax import configs
from axis_jax.data.formats.lerobot_meta import INFO, RECORD, RECORD_FORMAT, RECORD_VERSION, read_record
from axis_jax.data.jobs import Shard, pieces_of, run_pieces
from axis_jax.data.robot import RobotSpec
from axis_jax.data.writing.assembly import assemble
from axis_jax.data.writing.piece import NewEpisode, write_piece
from axis_jax.data.writing.videos import H264, Codec
from axis_jax.errors import AxisError, some
from axis_jax.storage import PARTIAL, is_remote, sync, write_versioned

log = logging.getLogger(__name__)

Produce = Callable[[int], Iterable[NewEpisode]]
_PIECES, _LOCK = ".pieces", ".lock"


def _claim(out: Path, record: Mapping[str, Any]) -> None:
    """Records the job in a new folder, or checks that the folder is this job's."""
    if out.is_file():
        raise AxisError(f"--out {out} is a file.")
    others = {str(entry.relative_to(out)) for pattern in ("*", "meta/*") for entry in out.glob(pattern)}
    others -= {_LOCK, "meta", RECORD + PARTIAL}
    if others and not (out / RECORD).exists():
        raise AxisError(f"--out {out} is not empty ({some(sorted(others))}). Choose a new folder.")
    (out / "meta").mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(out / _LOCK):
        if not (out / RECORD).exists():
            write_versioned(out / RECORD, RECORD_FORMAT, RECORD_VERSION, record)
            sync([out / RECORD])
    stored = read_record(out)
    if changed := configs.differences({name: stored.get(name) for name in record}, json.loads(json.dumps(record))):
        listing = some((f"{name.removeprefix('job.')}: {how}" for name, how in changed.items()), "\n  ")
        raise AxisError(f"{out} belongs to another job:\n  {listing}\nRepeat its settings, or choose another --out.")


def _folder(out: Path, piece: int) -> Path:
    return out / _PIECES / str(piece)


def _land(out: Path, produce: Produce, fps: float, codec: Codec, piece: int) -> None:
    """The piece's folder appears whole or not at all. The lock is for a command that was started twice."""
    folder = _folder(out, piece)
    try:
        with filelock.FileLock(f"{folder}{_LOCK}"):
            if folder.exists() or (out / INFO).exists():
                return
            partial = Path(f"{folder}{PARTIAL}")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            write_piece(partial, produce(piece), fps, codec)
            sync([*partial.iterdir(), partial])
            partial.rename(folder)
    except OSError:
        if not (out / INFO).exists():  # otherwise the other command has finished, and taken the lock's folder away
            raise


def _missing(out: Path, pieces: Iterable[int]) -> list[int]:
    landed = {folder.name for folder in (out / _PIECES).glob("*")}
    return [] if (out / INFO).exists() else [piece for piece in pieces if str(piece) not in landed]


def write_dataset(
    out: str | os.PathLike[str],
    job: Mapping[str, Any],
    pieces: int,
    produce: Produce,
    fps: float,
    robot_type: str | None = None,
    *,
    robot: RobotSpec | None = None,
    processes: int = 1,
    shard: Shard = (0, 1),
    codec: Codec = H264,
) -> bool:
    """Writes LeRobot v3.0, and returns whether the dataset is whole: it is not while another shard has work left.

    Args:
        job: JSON values that settle what `produce` makes. A folder that was begun with others is refused.
        produce: Gives a piece's episodes, which may be none. Episodes are numbered in the order of the pieces. A
            piece is what a kill can lose, and one video file for each camera. With `processes`, it must pickle.
        robot: The spec that training then uses by default.
        processes: Like `shard`, it does not affect the result, and may change when the job resumes.
    """
    if is_remote(out):
        raise AxisError(f"--out {out} must be a local or mounted folder.")
    if not 0.01 <= fps <= 10_000:
        raise AxisError(f"The frame rate must be from 0.01 to 10,000, not {fps:g}.")
    if processes < 1:
        raise AxisError(f"--processes must be at least 1, not {processes}.")
    folder, own = Path(out).expanduser().resolve(), pieces_of(shard, pieces)
    fps = int(fps) if fps == int(fps) else float(fps)
    record = {"job": dict(job), "pieces": pieces, "fps": fps, "robot_type": robot_type, "encoder": codec.encoder}
    _claim(folder, record | {"robot": robot and configs.dump(robot)})

    if todo := _missing(folder, own):
        if len(todo) < len(own):
            log.info(f"Resuming: {len(own) - len(todo):,} of {len(own):,} pieces are written.")
        run_pieces(functools.partial(_land, folder, produce, fps, codec), todo, processes, len(own) - len(todo))
    with filelock.FileLock(folder / _LOCK):
        if left := _missing(folder, range(pieces)):
            log.info(f"Shard {shard[0]}/{shard[1]} is done. The others have {len(left):,} of {pieces:,} pieces left.")
            return False
        if not (folder / INFO).exists():
            assemble(folder, [_folder(folder, piece) for piece in range(pieces)], fps, robot_type)
        shutil.rmtree(folder / _PIECES, ignore_errors=True)
    return True
