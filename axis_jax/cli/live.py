"""`axis live`."""

import argparse
import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from axis_jax.cli import flags
from axis_jax.errors import AxisError

if TYPE_CHECKING:
    from axis_jax.data.store import Store


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "live",
        help="fine-tune the live page's model on its ratings, and choose its version",
        description="Works on the store of `axis web`, which may be running.",
    )
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, text: str) -> argparse.ArgumentParser:
        own = actions.add_parser(name, help=text, description=text)
        own.add_argument("--store", required=True, type=flags.local_path, metavar="DIR")
        flags.add_json_flag(own)
        own.set_defaults(run=run, action=name)
        return own

    tune = action("tune", "fine-tune on the well-rated interactions, and go live if the result is no worse")
    tune.add_argument("--partner", choices=("person", "object"), default="person", help="default: person")
    tune.epilog = "Settings: --config.steps, --config.learning_rate, --config.newest, --config.margin_mm."
    tune.set_defaults(config={})
    add = action("add", "copy in a run or a bundle as a new version, and make it live")
    add.add_argument("path")
    for own in (tune, add):
        own.add_argument("--data", metavar="PATH", help="the model's original dataset, unless that is scripted")
    action("versions", "list the versions")
    action("restore", "make a version live").add_argument("version", help="such as person-1")


def _outcome(report: Mapping[str, Any]) -> dict[str, str]:
    verdict = "is live" if report["live"] else f"is kept but not live: {' and '.join(report['objections'])}"
    errors = {name: "{old:.1f} -> {new:.1f} mm".format(**pair) for name, pair in report["errors_mm"].items()}
    return {
        "version": f"{report['version']}, from {report['parent']}, {verdict}",
        "trained on": f"{report['trained_on']} interaction(s), in {report['seconds']:.0f} s",
        "held out": f"{errors['held_out']} on {report['held_out']} interaction(s)",
        "original": f"{errors['original']} on {report['test_clips']} test clips",
    }


def _act(arguments: argparse.Namespace, store: Store) -> None:
    from axis_jax import configs
    from axis_jax.workflows.feedback.tuning import TuneConfig, tune
    from axis_jax.workflows.feedback.versions import Versions

    if arguments.action == "tune":
        report = tune(store, arguments.partner, configs.override(TuneConfig(), arguments.config), arguments.data)
        return flags.show(arguments, report, _outcome(report))
    versions = Versions(store)
    if arguments.action != "versions":
        versions.restore(versions.add(arguments.path, arguments.data) if "path" in arguments else arguments.version)
    rows = versions.listing()
    lines = {row["name"]: f"{'live' * row['live']:4}  {row['made']}  {row['origin']}" for row in rows}
    return flags.show(arguments, {"versions": rows}, lines or {"versions": "none yet; the shipped models come first"})


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.data.store import Store, is_store, refuse_foreign

    if arguments.action != "add" and not is_store(arguments.store):
        raise AxisError(f"{arguments.store} is not a store. `axis web --store DIR` makes one.")
    refuse_foreign(arguments.store)
    with contextlib.closing(Store(arguments.store)) as store:
        _act(arguments, store)
