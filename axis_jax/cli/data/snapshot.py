"""`axis data snapshot`."""

import argparse

from axis_jax.cli import flags
from axis_jax.errors import some


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "snapshot",
        help="pin nested subsets of datasets, by task",
        description="Writes a file for each subset, which --data takes. Earlier files in --out are kept.",
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="datasets of one robot")
    parser.add_argument("--out", required=True, metavar="DIR", help="keep to one: it remembers the held-out tasks")
    parser.add_argument("--shares", default="25,50,100", metavar="LIST", help="percent of the tasks (%(default)s)")
    parser.add_argument("--held-out-task", action="append", default=[], metavar="TASK", help="a name or instruction")
    text = "other data, sampled to as many episodes as the largest share has"
    parser.add_argument("--control", action="append", default=[], metavar="PATH", help=text)
    parser.add_argument("--seed", type=int, default=0, help="of the tasks' order and the control's sample")
    flags.add_json_flag(parser)
    note = "Give a flag once for all datasets, or once for each with the controls last (- skips one)."
    flags.add_data_flags(parser, ("episodes", "exclude", "robot"), note)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.snapshot import parse_shares, snapshot

    sources, count = flags.data_sources([*arguments.paths, *arguments.control], arguments), len(arguments.paths)
    shares = parse_shares(arguments.shares)
    made = snapshot(sources[:count], arguments.out, shares, arguments.held_out_task, sources[count:], arguments.seed)
    lines = {
        name: f"{one['path']}  ({len(one['tasks']):,} task(s), {one['episodes']:,} episodes, {one['frames']:,} frames)"
        for name, one in made["snapshots"].items()
    }
    flags.show(arguments, made, lines | {"held-out tasks": some(made["held_out_tasks"], "\n") or "none"})
