"""`axis compare`."""

import argparse

from axis_jax.cli import flags
from axis_jax.errors import AxisError


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "compare",
        help="check a policy against a running server, or a recording",
        description="Says whether the actions agree. The exit code is 0 if they do, 3 if not, and 4 if it is unsure.",
    )
    parser.add_argument("--against", required=True, metavar="URL", help="ws://HOST:PORT, or a recording to replay")
    parser.add_argument("--recording", metavar="PATH", help="take the observations from it (default: synthetic ones)")
    parser.add_argument("--observations", type=int, default=8, metavar="N", help="default: 8")
    parser.add_argument("--samples", type=int, default=64, metavar="N", help="chunks per observation (default: 64)")
    flags.add_api_key_flag(parser)
    flags.add_json_flag(parser)
    flags.add_policy_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if arguments.observations < 1 or arguments.samples < 10:
        raise AxisError("It takes at least 1 observation and 10 samples to tell a difference from noise.")
    from axis_jax.workflows.compare import compare

    options = {name: getattr(arguments, name) for name in ("recording", "observations", "samples", "api_key")}
    result = compare(arguments.path, flags.policy_overrides(arguments), arguments.against, **options)
    line = "{difference:.2%} of the range; noise gives {noise:.2%} (p = {p:.2g})"
    lines = {name.replace("_", " "): line.format(**test) for name, test in result.get("tests", {}).items()}
    verdict, code = {True: ("agree", 0), False: ("DIFFERENT", 3), None: ("inconclusive", 4)}[result["agree"]]
    flags.show(arguments, result, lines | {verdict: result["reason"]})
    return code
