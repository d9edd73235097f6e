"""`axis data`: one file for each action."""

from axis_jax.cli import flags
from axis_jax.cli.data import clean, convert, generate, inspect, motion, render, snapshot


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser("data", help="make, clean and look at datasets")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for action in (inspect, generate, clean, render, convert, snapshot, motion):
        action.register(actions)
