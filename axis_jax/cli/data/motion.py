"""`axis data retarget` and `axis data gestures`."""

import argparse
import math
from typing import TYPE_CHECKING, Any

from axis_jax.cli import flags
from axis_jax.errors import some

if TYPE_CHECKING:
    from axis_jax.interaction.motion.recording import Hints

_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "inch": 0.0254, "cmu": 0.0254 / 0.45}


def above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above zero")
    return float(text)


def units(text: str) -> float:
    try:
        return _UNITS.get(text.lower()) or above_zero(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of metres, nor one of {some(_UNITS)}") from None


def _named(text: str) -> tuple[str, str]:
    joint, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not like left_hand=NAME")
    return joint, name


def _add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=flags.local_path, metavar="DIR", help="a new folder")
    parser.add_argument("--robot", default="h1", metavar="NAME", help="h1 (the default), kuavo, or a joint map's file")
    parser.add_argument("--mjcf", type=flags.local_path, metavar="FILE", help="the robot's model; the H1's is built in")
    flags.add_json_flag(parser)


def register(actions: flags.Commands) -> None:
    parser = actions.add_parser(
        "retarget",
        help="give a humanoid one part in captured motion",
        description="Reads Inter-X, OMOMO, SBU, AMASS or BVH, and writes interactions with a humanoid in one part.",
    )
    path: dict[str, Any] = {"type": flags.local_path, "metavar": "PATH"}
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("paths", nargs="+", help="a dataset's folder, or BVH or SMPL files", **path)
    _add_output_flags(parser)
    parser.add_argument("--partner", help="the other person's file for each file, in order", **path, **many)
    parser.add_argument("--command", metavar="TEXT", help="what the robot is asked to do in every clip")
    parser.add_argument("--balance", action="store_true", help="plan the robot's own steps, for tracking in physics")
    for split in ("val", "test"):
        parser.add_argument(f"--{split}", metavar="NAME", help=f"recordings to move to {split}; * matches any", **many)
    group = parser.add_argument_group("what files may not say")
    group.add_argument("--units", type=units, help=f"of a BVH file: {some(_UNITS)}, or metres to the unit")
    group.add_argument("--up", choices=("y", "z"), type=str.lower, help="of a BVH file, or SMPL (default for SMPL: z)")
    group.add_argument("--fps", type=above_zero, help="the rate of capture, if the files give none or a wrong one")
    group.add_argument("--skip", type=flags.count, default=0, metavar="N", help="first frames to drop, as for a T-pose")
    group.add_argument("--joint", type=_named, metavar="JOINT=NAME", help="a BVH file's name for a joint", **many)
    group.add_argument("--body-model", help="an SMPL, SMPL-H or SMPL-X .npz, or a folder of them by gender", **path)
    group.add_argument("--objects", help="the folder of OMOMO's meshes, if it is elsewhere", **path)
    parser.set_defaults(run=retarget)

    parser = actions.add_parser(
        "gestures",
        help="script interactions between a person and a humanoid",
        description="Writes procedural gestures between a person and a humanoid. They are scripted, not captured.",
    )
    _add_output_flags(parser)
    parser.add_argument("--count", type=flags.positive, default=800, metavar="N", help="clips (default: 800)")
    parser.add_argument("--seconds", type=float, metavar="S", help="of each clip (default: from 6 to 10)")
    parser.add_argument("--object", action="store_true", help="the robot handles a box, with no person")
    flags.add_seed_flag(parser)
    parser.set_defaults(run=gestures)


def _show(arguments: argparse.Namespace, report: dict[str, Any]) -> None:
    splits = ", ".join(f"{count:,} {split}" for split, count in report["splits"].items())
    lines = {
        "source": report["source"],
        "robot": report["robot"],
        "clips": f"{report['clips']:,} ({splits}), {report['frames']:,} frames",
        "commands": some(report["commands"], limit=8),
    }
    if "error_mm" in report:
        lines["error"] = f"{report['error_mm']:.0f} mm a key point, after scaling"
    flags.show(arguments, report, lines)


def hints_of(arguments: argparse.Namespace) -> Hints:
    from axis_jax.interaction.motion.recording import Hints

    given = {name: getattr(arguments, name) for name in ("units", "up", "fps", "skip", "body_model", "objects")}
    return Hints(**given, joint=dict(arguments.joint))


def retarget(arguments: argparse.Namespace) -> None:
    from axis_jax.interaction.retargeting.robot import load_robot
    from axis_jax.workflows.retarget import capture

    robot, hints = load_robot(arguments.robot, arguments.mjcf), hints_of(arguments)
    splits = {"val": arguments.val, "test": arguments.test}
    choices = arguments.partner, arguments.command, splits, arguments.balance
    _show(arguments, capture(arguments.paths, arguments.out, robot, hints, *choices))


def gestures(arguments: argparse.Namespace) -> None:
    from axis_jax.interaction.retargeting.robot import load_robot
    from axis_jax.workflows.retarget import script

    robot = load_robot(arguments.robot, arguments.mjcf)
    _show(arguments, script(arguments.out, robot, arguments.count, arguments.seed, arguments.seconds, arguments.object))
