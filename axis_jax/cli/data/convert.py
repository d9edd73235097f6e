"""`axis data convert`."""

import argparse

from axis_jax.cli import flags


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "convert",
        help="write a dataset as LeRobot v3.0",
        description="Writes a dataset as LeRobot v3.0. The same line again resumes it.",
    )
    parser.add_argument("path", help="LeRobot, RLDS, LIBERO HDF5 or a snapshot")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--fps", type=float, help="the frame rate, for a source that stores none")
    flags.add_job_flags(parser)
    flags.add_data_flags(parser, ("episodes", "exclude", "robot", "prompt", "transform"))
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.data.jobs import parse_shard
    from axis_jax.workflows.convert import convert

    (source,) = flags.data_sources([arguments.path], arguments)
    convert(source, arguments.out, arguments.fps, arguments.processes, parse_shard(arguments.shard))
