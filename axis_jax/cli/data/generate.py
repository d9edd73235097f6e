"""`axis data generate`."""

import argparse

from axis_jax.cli import flags


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "generate",
        help="record scripted attempts at tasks",
        description="Records scripted experts' attempts. The same line resumes, and a larger --attempts adds more.",
    )
    flags.add_tasks_argument(parser)
    parser.add_argument("--out", required=True, type=flags.local_path, metavar="DIR")
    parser.add_argument("--attempts", type=int, default=20, metavar="N", help="at each task (default: 20)")
    text = "make them like a person's in a browser: slow, shaky, with pauses, and unevenly at 5 to 8 Hz"
    parser.add_argument("--operator-like", action="store_true", help=text)
    varying = "scales a range: poses, clutter, mass, friction, robot or table_height (default: 1 each)"
    parser.add_argument("--vary", action="append", default=[], metavar="NAME=STRENGTH", help=varying)
    flags.add_seed_flag(parser)
    flags.add_engine_flag(parser)
    flags.add_job_flags(parser)
    flags.add_json_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax import configs
    from axis_jax.data.jobs import parse_shard
    from axis_jax.tabletop.randomization import Randomization
    from axis_jax.tabletop.suite import select
    from axis_jax.workflows.generate import generate

    varied = configs.override(Randomization(), dict(text.partition("=")[::2] for text in arguments.vary))
    job = arguments.seed, arguments.engine, arguments.processes, parse_shard(arguments.shard)
    report = generate(select(arguments.tasks), arguments.out, arguments.attempts, *job, arguments.operator_like, varied)
    made = f"{report['attempts']:,}, of which {report['successes']:,} succeeded, in {arguments.out}"
    lines = {f"{report['source']} attempts": made}
    flags.show(arguments, report, lines | {family: f"{rate:.0%}" for family, rate in report["by_family"].items()})
