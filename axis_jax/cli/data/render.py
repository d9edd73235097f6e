"""`axis data render`."""

import argparse

from axis_jax.cli import flags

_FLAGS = {
    "variants": ("K", "looks drawn for each attempt (default: 1)"),
    "physical": ("K", "new worlds to re-simulate each attempt in, kept if they succeed (default: 0)"),
    "size": ("PIXELS", "of the square videos (default: 256)"),
    "actions": ("KIND", "end_effector (the default) or joints"),
    "randomization": ("STRENGTH", "of cameras, lights and textures; 0 is none (default: 1)"),
    "reword": ("SHARE", "of episodes whose prompt says the instruction in other words (default: 0)"),
    "min_attempts": ("N", "leaves out tasks with fewer successes (default: 5)"),
    "min_frames": ("N", "leaves out shorter attempts (default: 10)"),
    "max_attempts": ("N", "takes only each task's quickest"),
}


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "render",
        help="replay attempts as videos, into a dataset",
        description="Writes successful attempts as LeRobot v3.0, under random looks. The same line again resumes it.",
    )
    parser.add_argument("attempts", nargs="+", metavar="ATTEMPTS", help="files, or folders of them")
    parser.add_argument("--out", required=True, type=flags.local_path, metavar="DIR", help="a new folder")
    for name, (metavar, text) in _FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    parser.add_argument("--depth", action="store_true", help="also write depth")
    parser.add_argument("--no-shadows", dest="shadows", action="store_false", help="about twice as quick")
    flags.add_seed_flag(parser)
    flags.add_job_flags(parser)
    flags.add_json_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax import configs
    from axis_jax.data.jobs import parse_shard
    from axis_jax.workflows.render import RenderConfig, render

    given = {name: getattr(arguments, name) for name in (*_FLAGS, "depth", "shadows", "seed")}
    config = configs.parse(
        RenderConfig, {name: value for name, value in given.items() if value is not None}, "Bad flag"
    )
    report = render(arguments.attempts, arguments.out, config, arguments.processes, parse_shard(arguments.shard))
    lines = {"rendered": f"{report['attempts']:,} attempts at {report['tasks']:,} task(s)"}
    flags.show(arguments, report, lines | {"dataset": arguments.out if report["whole"] else "waits for other shards"})
