"""`axis data clean` on a dataset's joint streams, written as LeRobot v3.0."""

from collections.abc import Sequence
from typing import Any

from axis_jax.data import outcomes
from axis_jax.data.jobs import Shard
from axis_jax.data.joint_streams import RefinedDataset, Refiner, find_streams
from axis_jax.data.refine import Refinement
from axis_jax.data.sources import DataSource
from axis_jax.errors import AxisError
from axis_jax.workflows.convert import write_copy


def clean_dataset(
    source: DataSource,
    out: str,
    how: Refinement | None = None,
    joints: Sequence[str] = (),
    fps: float | None = None,
    processes: int = 1,
    shard: Shard = (0, 1),
) -> dict[str, Any]:
    """Returns the report. `joints` names the columns of joint positions, and `fps` is for a source that stores none."""
    dataset = source.open()
    if (fps := dataset.fps if fps is None else fps) is None:
        raise AxisError(f"{source.path} does not store its frame rate. Give it with --fps.")
    if dataset.fps not in (None, fps):
        raise AxisError(f"{source.path} is at {dataset.fps:g} fps. Leave out --fps.")
    if not 0.01 <= fps <= 10_000:
        raise AxisError(f"The frame rate must be from 0.01 to 10,000, not {fps:g}.")
    streams = find_streams(dataset, joints)
    refiner = Refiner(dataset, streams, how or Refinement(), fps)
    assessed = {number: refiner.assess(number) for number in dataset.lengths}
    lengths = {number: length for number, (_, length) in assessed.items() if length}
    whole = not lengths or write_copy(RefinedDataset(refiner, lengths), source, out, None, processes, shard)
    notes = [
        f"The streams are {', '.join(streams.columns)}, with {streams.grippers.sum()} gripper dimension(s).",
        "There is no simulator for it, so success is not checked and nothing is replayed.",
        *["The timing is kept, since an action is not a position (--joints says otherwise)."] * (not streams.retimed),
    ]
    report = outcomes.report({f"episode {number}": outcome for number, (outcome, _) in assessed.items()})
    return report | {"deviation_unit": "joint units", "whole": whole, "notes": notes}
