"""The entry point. Commands import JAX and the readers only when they run, so that help is instant."""

import argparse
import contextlib
import importlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import Any

from axis_jax.cli.flags import split_config_flags
from axis_jax.errors import AxisError

_COMMANDS = (
    "demo",
    "train",
    "launch",
    "evaluate",
    "export",
    "serve",
    "compare",
    "task",
    "plan",
    "data",
    "web",
    "live",
    "bench",
)


class _Say(logging.Handler):
    """Prints to whatever `sys.stderr` is now, which lets the progress bar keep its line."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Sends again a Ctrl-C that lands in a finaliser or in JAX's garbage-collection callback, where Python drops it."""
    report = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            report(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        if sys.unraisablehook is hook:
            sys.unraisablehook = report


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="axis", description="Train, evaluate and serve robot policies in JAX.")
    parser.add_argument("--version", action="version", version=metadata.version("axis-jax"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        importlib.import_module(f"axis_jax.cli.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, since a prompt may be in any script
    ours = logging.getLogger("axis_jax")
    ours.handlers, ours.propagate = [_Say()], False
    ours.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.ERROR)
    try:
        words = list(sys.argv[1:] if argv is None else argv)
        own = words.index("--") if words[:1] == ["launch"] and "--" in words else len(words)
        rest, config = split_config_flags(words[:own])
        arguments, unknown = build_parser().parse_known_args(rest)
        if unknown:
            hint = " Config fields are set as --config.NAME=VALUE." if "config" in arguments else ""
            hint = " The line to launch goes after --." if words[0] == "launch" else hint
            raise AxisError(f"This command does not take {' '.join(unknown)}.{hint}")
        if config and "config" not in arguments:
            raise AxisError("This command takes no --config flags.")
        arguments.config, arguments.launched = config, words[own + 1 :]
        with _interruptible():
            return arguments.run(arguments) or 0
    except BrokenPipeError:  # as in `axis task list | head`
        return 141
    except (AxisError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
