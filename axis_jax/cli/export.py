"""`axis export`."""

import argparse
import signal
from pathlib import Path

from axis_jax.cli import flags


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser("export", help="write a policy for a robot or another stack")
    formats = ("bundle", "openpi", "safetensors", "stablehlo", "onnx")
    parser.add_argument("--format", choices=formats, default="bundle", help="default: bundle")
    parser.add_argument("--out", metavar="DIR", help="a new folder (default: NAME-FORMAT, here)")
    flags.add_json_flag(parser)
    flags.add_policy_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.serving.export import export

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished folder is removed
    out = arguments.out or f"{Path(arguments.path).resolve().name}-{arguments.format}"
    result = export(arguments.path, arguments.format, out, flags.policy_overrides(arguments))
    lines = {"written": out, "reloaded": f"the largest difference in actions is {result['largest_difference']:.2g}"}
    flags.show(arguments, result, lines | ({"notes": "\n".join(result["notes"])} if result["notes"] else {}))
