"""`axis train`."""

import argparse
import functools
from typing import Any

from axis_jax import registry
from axis_jax.cli import flags
from axis_jax.errors import AxisError

_FIELDS = ("init", "tokenizer", "statistics", "profile", "wandb")
"""Config fields that have flags of their own."""


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "train",
        help="train a policy, or resume its run",
        description="Trains a policy. The same line again resumes it.",
        epilog="Set any field of the preset, as in --config.steps=1000 or --config.optimizer.learning_rate=1e-4.",
    )
    parser.add_argument(
        "preset",
        help="pi05, pi05_libero, pi05_lora, axis_pretrain, axis_posttrain, small or debug; "
        "a baseline: act, diffusion, act_small or diffusion_small; or one that starts with interaction, tracker, lidar "
        "or skill",
    )
    place = functools.partial(parser.add_argument, type=flags.filled, metavar="PATH")
    place("--data", action="append", default=[], help="a folder or Hugging Face name")
    place("--out", required=True, metavar="DIR", help="the run's folder, local or gs://")
    place("--init", help="first weights: a run, an openpi or LeRobot checkpoint, or none")
    place("--tokenizer", help="a SentencePiece model (default: the one for --init)")
    place("--statistics", help="use a run's or an openpi checkpoint's statistics")
    parser.add_argument("--profile", action="store_true", help="trace a few steps for Perfetto or XProf")
    parser.add_argument("--wandb", type=flags.filled, metavar="PROJECT", help="also log to Weights & Biases")
    flags.add_data_flags(parser, note="With several --data, give a flag once for all, or once for each (- skips one).")
    plan = parser.add_argument_group("planning")
    plan.add_argument("--dry-run", action="store_true", help="print the mesh and the memory, and train nothing")
    plan.add_argument("--card", metavar="NAME", help="plan for GPUs that are not here, such as h100 or rtx4090")
    plan.add_argument("--devices", type=flags.positive, metavar="N", help="how many of them (default: 1)")
    plan.add_argument("--per-host", type=flags.positive, metavar="N", help="how many in each host (default: 8)")
    flags.add_json_flag(parser)
    parser.set_defaults(run=run, config={})


def _show_plan(arguments: argparse.Namespace, plan: dict[str, Any]) -> None:
    lines = {
        "mesh": "{devices} x {device} on {hosts} host(s): data {mesh[data]} x fsdp {mesh[fsdp]}",
        "layout": "{flags}",
        "memory per device": "{memory_gb:.3g} GB of {limit_gb:.3g} usable; {held_gb:.3g} GB is the state and the batch",
        "work per device": "{tflop:.3g} TFLOP a step",
        "sent per device": "{sent_within_host_gb:.3g} GB within its host, {sent_between_hosts_gb:.3g} GB between hosts",
    }
    flags.show(arguments, plan, {label: line.format(**plan) for label, line in lines.items()})


def run(arguments: argparse.Namespace) -> None:
    if not arguments.dry_run and (arguments.card or arguments.json):
        raise AxisError("--card and --json go with --dry-run.")
    if not arguments.card and (arguments.devices or arguments.per_host):
        raise AxisError("--devices and --per-host count the GPUs that --card names.")
    fields = {name: value for name in _FIELDS if (value := getattr(arguments, name))}
    if kind := registry.kind(arguments.preset):
        from axis_jax.training import kinds

        flags.refuse_others(arguments, f"{kind.name} models", ("data_", "dry_run", "tokenizer", "statistics"))
        init = fields.pop("init", "none")
        init = None if init.lower() == "none" else init
        kinds.train(kind, kind.preset(arguments.preset, arguments.config | fields), arguments.data, arguments.out, init)
        return
    if not arguments.data:
        registry.preset(arguments.preset)
        raise AxisError(f"{arguments.preset} needs --data.")
    job = arguments.preset, flags.data_sources(arguments.data, arguments), arguments.out, arguments.config | fields
    from axis_jax.workflows.dry_run import dry_run
    from axis_jax.workflows.train import train

    card = (arguments.card, arguments.devices or 1, arguments.per_host or 8) if arguments.card else None
    if not arguments.dry_run:
        train(*job)
    elif plan := dry_run(*job, card):
        _show_plan(arguments, plan)
