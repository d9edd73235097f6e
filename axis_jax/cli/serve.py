"""`axis serve`."""

import argparse
import contextlib
import signal
import time

from axis_jax.cli import flags


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser("serve", help="serve a policy to openpi's clients")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1; beyond loopback, a key is required")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    flags.add_api_key_flag(parser)
    parser.add_argument(
        "--max-batch", type=int, default=4, metavar="N", help="the most requests run together (default: 4)"
    )
    parser.add_argument(
        "--record", type=flags.local_path, metavar="DIR", help="keep requests and replies, for axis compare"
    )
    flags.add_policy_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.serve import bind, load_checked, serving

    with bind(arguments.host, arguments.port) as sock:
        policy = load_checked(arguments.path, flags.policy_overrides(arguments))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with (
            serving(policy, sock, arguments.api_key, arguments.max_batch, arguments.record),
            contextlib.suppress(KeyboardInterrupt),
        ):
            while True:
                time.sleep(1)
