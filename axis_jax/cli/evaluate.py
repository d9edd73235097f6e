"""`axis eval`."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axis_jax import registry
from axis_jax.cli import flags
from axis_jax.errors import AxisError

if TYPE_CHECKING:
    from axis_jax.training.kinds import Kind

_PROTOCOL = {
    "rollouts": ("K", "for each task and condition (default: 20)"),
    "replan": ("STEPS", "actions carried out from each chunk (default: 5)"),
    "seconds": ("S", "the budget of a rollout (default: the task's)"),
    "size": ("PIXELS", "of the images (default: the policy's)"),
    "seed": ("N", "chooses the worlds (default: 0)"),
}


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "eval",
        help="score a policy in simulation, or against recorded actions",
        description="With --suite, rolls a policy out in simulation; PATH may then also be a server's ws:// address. "
        "With --data, scores sampled chunks on a dataset: by default, on the episodes that the run held out.",
    )
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--suite", action="append", metavar="TASKS", help=flags.TASKS_HELP)
    kind.add_argument("--data", metavar="PATH", help="a folder or Hugging Face name")
    parser.add_argument(
        "--out",
        type=flags.local_path,
        metavar="DIR",
        help="for the report (default: eval/ or simulation/ in a local run)",
    )
    flags.add_json_flag(parser)
    suite = parser.add_argument_group("with --suite")
    suite.add_argument(
        "--against", action="append", default=[], metavar="PATH", help="another policy, on the same worlds"
    )
    conditions = (
        "from clean, camera, light, noise, background, layout, language and robot (the default), blind and misled"
    )
    suite.add_argument("--axes", metavar="A,B", help=conditions)
    for name, (metavar, text) in _PROTOCOL.items():
        suite.add_argument(
            f"--{'world-seed' if name == 'seed' else name}", dest=f"protocol_{name}", metavar=metavar, help=text
        )
    suite.add_argument(
        "--no-shadows", dest="shadows", action="store_false", help="for a policy that was trained without"
    )
    suite.add_argument(
        "--videos", type=flags.count, default=1, metavar="N", help="of successes, and of failures, in each condition"
    )
    flags.add_api_key_flag(parser)
    parser.add_argument(
        "--chunks",
        type=flags.positive,
        default=1000,
        metavar="N",
        help="with --data, the most to score (default: 1000)",
    )
    flags.add_data_flags(parser, ("episodes", "exclude", "prompt", "transform"))
    flags.add_policy_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if out is None and not Path(arguments.path, "run.json").expanduser().exists():
        raise AxisError(f"There is no local run at {arguments.path}. For anything else, --out must place the report.")
    from axis_jax.training.stored import find

    served = arguments.suite and arguments.path.startswith(("ws://", "wss://"))
    stored = arguments.path if served else find(arguments.path)
    if not served and (kind := registry.kind_at(stored)):
        unused = "data_", "against", "axes", "protocol_replan", "protocol_seconds", "protocol_size"
        flags.refuse_others(arguments, f"{kind.name} models", unused)
        run_kind(arguments, kind, stored, out or Path(stored, "eval"))
    elif arguments.suite:
        flags.refuse_others(arguments, "--suite", ("data_",))
        run_suite(arguments, out or Path(stored, "simulation"))
    else:
        flags.refuse_others(arguments, "--data", ("protocol_", "against", "axes"))
        run_data(arguments, stored, out or Path(stored, "eval"))


def _protocol(arguments: argparse.Namespace) -> dict[str, str]:
    return {name: value for name in _PROTOCOL if (value := getattr(arguments, f"protocol_{name}")) is not None}


def run_kind(arguments: argparse.Namespace, kind: Kind, stored: os.PathLike[str], out: Path) -> None:
    from axis_jax import configs, storage
    from axis_jax.training.kinds import Trial

    places = {"out": out, "data": arguments.data, "suite": arguments.suite or ()}
    trial = configs.parse(Trial, places | _protocol(arguments), "Bad flag")
    policy, form = kind.open(stored, flags.policy_overrides(arguments)), f"axis-{kind.name}-report"
    storage.claim_report(out, form)
    report = kind.evaluate(policy, trial)
    lines = report.pop("lines") | {"report": out / storage.REPORT}
    storage.write_versioned(out / storage.REPORT, form, 1, report)
    flags.show(arguments, report, lines)


def show_simulation(arguments: argparse.Namespace, report: Mapping[str, Any]) -> None:
    results = report["policies"].values()
    rows = {name: [result["conditions"][name] for result in results] for name in next(iter(results))["conditions"]}
    rows |= {"mean of the axes": scores} if all(scores := [result["perturbed"] for result in results]) else {}
    cells = {
        name: [f"{s['rate']:4.0%} ({s['interval'][0]:.0%} to {s['interval'][1]:.0%})" for s in row]
        for name, row in rows.items()
    }
    width = max(22, *(len(name) + 2 for name in report["policies"]))
    lines = {
        name: "".join(cell.ljust(width) for cell in row).rstrip()
        for name, row in ({"": report["policies"]} | cells).items()
    }
    flags.show(arguments, report, lines | {"report": report["page"]})


def run_suite(arguments: argparse.Namespace, out: Path) -> None:
    from axis_jax import configs
    from axis_jax.tabletop.robustness import AXES
    from axis_jax.tabletop.scoring import Protocol
    from axis_jax.tabletop.suite import select
    from axis_jax.workflows.simulate import simulate

    protocol = configs.parse(Protocol, _protocol(arguments) | {"shadows": arguments.shadows}, "Bad flag")
    conditions = [name.strip() for name in arguments.axes.split(",")] if arguments.axes else ["clean", *AXES]
    policies, tasks = [arguments.path, *arguments.against], select(arguments.suite)
    access = flags.policy_overrides(arguments), arguments.api_key
    show_simulation(arguments, simulate(policies, tasks, out, protocol, conditions, *access, arguments.videos))


def run_data(arguments: argparse.Namespace, stored: os.PathLike[str], out: Path) -> None:
    from axis_jax.workflows.evaluate import evaluate

    (source,) = flags.data_sources([arguments.data], arguments)
    report = evaluate(stored, source, out, flags.policy_overrides(arguments), arguments.chunks)
    lines = {
        "scored": f"episode {report['episodes']} ({report['chunks']:,} chunks of {report['action_horizon']} steps)"
    }
    lines["dimensions"] = f"{report['scored_dimensions']} (those that move in the recording)"
    if report["episodes_trained_on"]:
        lines["not held out"] = f"the run trained on episode {report['episodes_trained_on']}"
    for name, error in report["mae"].items():
        relative = f", {report['relative_mae'][name]:.2f} of the mean action's" if report["relative_mae"] else ""
        lines[name] = f"mean absolute error {error:.4g}{relative}"
    flags.show(arguments, report, lines | {"plots": "\n".join(str(out / name) for name in report["plots"])})
