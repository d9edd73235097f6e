"""`axis demo`."""

import argparse
import importlib

from axis_jax.cli import flags
from axis_jax.cli.evaluate import show_simulation


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "demo",
        help="run one of the three systems from end to end, on a CPU",
        description="tabletop teaches a small policy to pick up whichever of three objects is named. kitchen films "
        "learned skills cleaning one. interaction teaches a humanoid to answer gestures. The same line resumes.",
    )
    parser.add_argument("system", nargs="?", default="tabletop", choices=("tabletop", "kitchen", "interaction"))
    parser.add_argument("--out", required=True, type=flags.local_path, metavar="DIR")
    parser.add_argument("--quick", action="store_true", help="runs every stage at a size too small to learn")
    flags.add_json_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.system != "tabletop":
        report = importlib.import_module(f"axis_jax.workflows.demo_{arguments.system}").demo(
            arguments.out, arguments.quick
        )
        flags.show(arguments, report, report.pop("lines"))
        return
    from axis_jax.workflows.demo import QUICK, Size, demo

    show_simulation(arguments, demo(arguments.out, QUICK if arguments.quick else Size()))
