"""`axis data clean`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from axis_jax.cli import flags
from axis_jax.errors import AxisError

_STAGES = {"raw": "raw", "smoothed": "smoothed", "final": "smoothed + resampled"}


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "clean",
        help="check, smooth and resample recordings",
        description="Checks recordings, cuts out their pauses, smooths them and resamples them to 20 Hz. "
        "The input is never changed, and the same line resumes.",
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="attempt files or folders of them, or one dataset")
    parser.add_argument("--out", required=True, type=flags.local_path, metavar="DIR")
    parser.add_argument(
        "--window", type=int, default=15, metavar="N", help="samples to smooth over, or 0 (default: 15)"
    )
    parser.add_argument("--order", type=int, default=3, metavar="N", help="of the smoothing polynomial (default: 3)")
    text = "a smaller change than this between samples is a pause (default: 0.005)"
    parser.add_argument("--static", type=float, default=5e-3, metavar="X", help=text)
    text = "which stages of an attempt to replay in physics (default: final)"
    parser.add_argument("--replay", choices=("final", "all", "none"), help=text)
    flags.add_engine_flag(parser)
    text = "a dataset's column of joint positions; repeat it for each (default: inferred)"
    parser.add_argument("--joints", action="append", default=[], metavar="COLUMN", help=text)
    parser.add_argument("--fps", type=float, help="the frame rate, for a dataset that stores none")
    flags.add_job_flags(parser)
    flags.add_json_flag(parser)
    flags.add_data_flags(parser, ("episodes", "exclude", "robot", "transform"), "for a dataset")
    parser.set_defaults(run=run)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for first, *rest in rows:
        print(first.ljust(widths[0]), *(cell.rjust(width + 1) for cell, width in zip(rest, widths[1:], strict=True)))


def _text(value: float | None, style: str = ".4f") -> str:
    return "-" if value is None else format(value, style)


def _print_report(report: dict[str, Any]) -> None:
    for rejection in report["rejections"]:
        print("Rejected {recording} ({check}): {reason}".format(**rejection))
    if report["kept"]:
        rows = [["task", "kept", "acceleration", "after", "jerk", "after", f"deviation ({report['deviation_unit']})"]]
        rows[0].append("removed")
        for task, own in (*report["by_task"].items(), ("all", report)):
            motion = [_text(own[stage][name]) for name in ("acceleration", "jerk") for stage in ("raw", "final")]
            kept = f"{own['kept']:,}/{own['recordings']:,}"
            rows.append([task[:48], kept, *motion, _text(own["deviation"]), _text(own["removed"], ".1%")])
        _print_table(rows)
        styles = {"rate": ".1f", "acceleration": ".4f", "jerk": ".4f", "replay_success": ".1%"}
        rows = [["stage", "rate (Hz)", "acceleration", "jerk", "replay success"]]
        rows += [[label, *(_text(report[s][name], styles[name]) for name in styles)] for s, label in _STAGES.items()]
        rows += [
            ["reduction", "", *(_text(report[f"{name}_reduction"], ".1%") for name in ("acceleration", "jerk")), ""]
        ]
        _print_table(rows)
    smoothing = "".join(f" {name} ({count:,});" for name, count in report["smoothing"].items()).rstrip(";")
    print(f"\nKept {report['kept']:,} of {report['recordings']:,}{':' * bool(smoothing)}{smoothing}.")
    for note in report["notes"] + ["Other shards have work left."] * (not report["whole"]):
        print(note)


def run(arguments: argparse.Namespace) -> int:
    from axis_jax import configs
    from axis_jax.data.attempts import SUFFIX
    from axis_jax.data.jobs import parse_shard
    from axis_jax.data.refine import Refinement
    from axis_jax.data.store import is_store

    how = configs.parse(Refinement, {name: getattr(arguments, name) for name in ("window", "order", "static")}, "Flags")
    job, first = (arguments.processes, parse_shard(arguments.shard)), Path(arguments.paths[0]).expanduser()
    source, *others = flags.data_sources(arguments.paths, arguments)
    if others or first.suffix == SUFFIX or is_store(first) or any(first.rglob(f"*{SUFFIX}")):
        from axis_jax.workflows.clean import clean

        if arguments.joints or arguments.fps or source != type(source)(source.path):
            raise AxisError("--joints, --fps and the data flags are for one dataset, not for attempts.")
        report = clean(arguments.paths, arguments.out, how, arguments.replay or "final", arguments.engine, *job)
    else:
        from axis_jax.workflows.clean_dataset import clean_dataset

        if arguments.replay not in (None, "none") or arguments.engine:
            raise AxisError(f"{first} holds no attempts, and only attempts can be replayed.")
        report = clean_dataset(source, arguments.out, how, arguments.joints, arguments.fps, *job)
    if arguments.json:
        print(json.dumps(report))
    else:
        _print_report(report)
    return int(report["whole"] and not report["kept"])
