"""Finds which format a path holds, and opens it with that reader alone."""

import os
import re
from pathlib import Path

from axis_jax.data.episodes import Dataset, Selection
from axis_jax.errors import AxisError, some
from axis_jax.storage import fetch


def open_any(source: str | os.PathLike[str], selection: Selection) -> Dataset:
    if (path := Path(source).expanduser()).suffix == ".json" and path.is_file():
        from axis_jax.data.formats.snapshot import SnapshotDataset

        return SnapshotDataset(path, selection, _open_stored)
    return _open_stored(source, selection)


def _open_stored(source: str | os.PathLike[str], selection: Selection) -> Dataset:
    path = fetch(source, "dataset")
    if (path / "meta/info.json").exists():
        from axis_jax.data.formats.lerobot import LeRobotDataset

        return LeRobotDataset(path, selection)

    if (path / "meta/axis.json").exists():
        raise AxisError(f"{source} is unfinished. Run the command that writes it again, with each of its shards.")

    depths = ("", "*/", "*/*/", "*/*/*/")
    if versions := [file.parent for depth in depths for file in path.glob(f"{depth}features.json")]:
        from axis_jax.data.formats.rlds import RldsDataset

        if len({version.parent for version in versions}) > 1:
            raise AxisError(f"{source} holds several RLDS datasets. Name one: {some(sorted(versions))}.")
        return RldsDataset(max(versions, key=lambda v: [int(n) for n in re.findall(r"\d+", v.name)]), selection)

    found = [path] if path.is_file() else sorted(file for depth in depths[:2] for file in path.glob(f"{depth}[!.]*"))
    if files := [file for file in found if file.suffix in (".hdf5", ".h5")]:
        from axis_jax.data.formats.libero import LiberoDataset

        return LiberoDataset(path, files, selection)

    if snapshots := [file.name for file in found if re.fullmatch(r"\w+-[0-9a-f]{12}\.json", file.name)]:
        raise AxisError(f"{source} is a folder of snapshots. Name one: {some(snapshots)}.")
    nearby = [file.parents[1] for folder in (path.parent, *found) if (file := folder / "meta/info.json").exists()]
    raise AxisError(
        f"{source} is not a dataset: it has no meta/info.json (LeRobot), features.json (RLDS) or .hdf5 file (LIBERO)."
        + (f" These are: {some(nearby)}." if nearby else "")
    )
