"""`axis data inspect`."""

import argparse
import json

from axis_jax.cli import flags
from axis_jax.errors import some


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser("inspect", help="check a dataset and say what it holds")
    parser.add_argument("path", help="LeRobot, RLDS or LIBERO HDF5 (a folder or Hugging Face name), or a snapshot")
    flags.add_json_flag(parser)
    flags.add_data_flags(parser, ("episodes", "exclude", "robot", "transform"))
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.inspect import inspect

    found = inspect(*flags.data_sources([arguments.path], arguments))
    lines = {
        "format": found["format"],
        "episodes": f"{found['episodes']:,} ({found['episode_range']})",
        "frames": f"{found['frames']:,}" + (f" at {found['fps']:g} fps" if found["fps"] else ""),
        "cameras": "\n".join(f"{name} ({w}x{h})" for name, (h, w) in found["image_sizes"].items()),
        "columns": "\n".join(f"{name} ({width})" for name, width in found["columns"].items()),
        "state": found["state_dim"] or "not chosen",
        "action": found["action_dim"] or "not chosen",
        "prompts": some(map(repr, found["prompts"]), "\n"),
        "robot": found["robot"] and json.dumps({field: value for field, value in found["robot"].items() if value}),
        "notes": "\n".join(found["notes"]),
    }
    flags.show(arguments, found, {label: value for label, value in lines.items() if value})
