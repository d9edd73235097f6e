"""`axis web`."""

import argparse
import os
import signal

from axis_jax.cli import flags


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "web",
        help="collect demonstrations, and interact with a humanoid, in the browser",
        description="Serves pages on which people drive the robot, and keeps the attempts that replay to success.",
    )
    text = "where attempts are kept; `axis data clean DIR` reads it"
    parser.add_argument("--store", required=True, type=flags.local_path, metavar="DIR", help=text)
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1; beyond loopback, it is invite-only")
    parser.add_argument("--port", type=int, default=8080, help="default: 8080")
    text = "require the invitation and management links on loopback too, as behind a proxy"
    parser.add_argument("--invite-only", action="store_true", help=text)
    text = "serve HTTPS, from one PEM file with a certificate and its key"
    parser.add_argument("--certificate", type=flags.local_path, metavar="FILE", help=text)
    parser.add_argument(
        "--tasks", nargs="+", default=["all"], metavar="TASK", help=f"{flags.TASKS_HELP} (default: all)"
    )
    text = "from `axis eval --suite`: the tasks that its policy fails come first"
    parser.add_argument("--report", type=flags.local_path, metavar="PATH", help=text)
    text = "from one address (default: 60)"
    parser.add_argument("--uploads-per-minute", type=flags.positive, default=60, metavar="N", help=text)
    text = "refuse uploads and interactions once the store is this large (default: 50)"
    parser.add_argument("--max-size", type=flags.positive, default=50, metavar="GB", help=text)
    text = "or once its disk has less than this free (default: 1)"
    parser.add_argument("--keep-free", type=flags.count, default=1, metavar="GB", help=text)
    live = parser.add_argument_group("the live page", "`axis live` fine-tunes and chooses its models")
    text = "also take motion, and give the robot's poses, on this port"
    live.add_argument("--tcp-port", type=int, metavar="PORT", help=text)
    text = "a dataset from `axis data retarget`, whose people can be played"
    live.add_argument("--clips", type=flags.local_path, metavar="DIR", help=text)
    text = "how much the hands vary between interactions, for the ratings to choose from (default: 4)"
    live.add_argument("--variety", type=int, choices=range(11), default=4, metavar="CM", help=text)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    os.environ.setdefault("JAX_PLATFORMS", "cpu")  # an accelerator's memory is left for training
    from axis_jax.web.server import serve
    from axis_jax.web.site import Settings

    settings = Settings(
        arguments.store,
        arguments.invite_only,
        arguments.tasks,
        arguments.report,
        arguments.uploads_per_minute,
        arguments.clips,
        arguments.variety / 100,
        arguments.max_size * 1e9,
        arguments.keep_free * 1e9,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve(settings, arguments.host, arguments.port, arguments.certificate, arguments.tcp_port)
