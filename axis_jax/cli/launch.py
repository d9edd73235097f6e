"""`axis launch`."""

import argparse
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from axis_jax.cli import flags, train
from axis_jax.errors import AxisError


def _add_place(places: flags.Commands, name: str, text: str, run: Callable[..., int | None]) -> argparse.ArgumentParser:
    parser = places.add_parser(name, help=text, description=text, usage="%(prog)s [options] -- train ...")
    parser.add_argument("--dry-run", action="store_true", help="print what would be submitted, and do nothing")
    parser.set_defaults(run=run)
    if name != "local":
        parser.add_argument("--nodes", type=flags.positive, default=1, metavar="N", help="hosts (default: 1)")
        parser.add_argument("--gpus", type=flags.count, default=8, metavar="N", help="on each host (default: 8)")
        parser.add_argument("--cpus", type=flags.positive, metavar="N", help="on each host")
        parser.add_argument("--name", help="of the job (default: from the run's folder)")
        parser.add_argument(
            "--grace", type=flags.positive, default=300, metavar="S", help="time to save (default: 300)"
        )
        parser.add_argument("--restarts", type=flags.count, default=3, metavar="N", help="after crashes (default: 3)")
    return parser


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser("launch", help="train in several processes, here or on a cluster")
    places = parser.add_subparsers(title="places", metavar="PLACE", required=True)

    local = _add_place(places, "local", "run several processes on this machine", run_local)
    local.add_argument("--processes", type=flags.positive, required=True, metavar="N")
    text = "GPUs or simulated CPU devices for each (default: 1)"
    local.add_argument("--devices", type=flags.positive, metavar="N", help=text)

    slurm = _add_place(places, "slurm", "submit a Slurm job that saves and requeues at its time limit", run_slurm)
    slurm.add_argument("--time", metavar="LIMIT", help="of each allocation, as Slurm writes it")
    slurm.add_argument("--partition", metavar="NAME")
    slurm.add_argument("--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--qos=high")

    kubernetes = _add_place(places, "kubernetes", "write an Indexed Job and its service", run_kubernetes)
    kubernetes.add_argument("--image", default="axis-jax:latest", help="built from launch/Dockerfile")
    kubernetes.add_argument("--memory", metavar="SIZE", help="of each pod, such as 512Gi")
    kubernetes.add_argument("--volume", action="append", default=[], metavar="CLAIM:/PATH", help="a shared volume")
    kubernetes.add_argument("--secret", action="append", default=[], metavar="NAME", help="adds to the environment")
    kubernetes.add_argument(
        "--out", type=flags.local_path, metavar="FILE", help="a new file for the manifest (default: stdout)"
    )


def _out(arguments: argparse.Namespace) -> str:
    """The run's folder. Parsing the launched line here finds its slips before it has waited in a queue."""
    if arguments.launched[:1] != ["train"]:
        raise AxisError("Give the line to launch after --, as in: -- train debug --data PATH --out DIR")
    parser = argparse.ArgumentParser(prog="axis")
    train.register(parser.add_subparsers())
    words, config = flags.split_config_flags(arguments.launched)
    launched = parser.parse_args(words)
    if "nodes" in arguments:  # locally, the job itself says so as quickly
        from axis_jax import configs, registry

        if kind := registry.kind(launched.preset):
            kind.preset(launched.preset, config)
        else:
            configs.override(registry.preset(launched.preset), config)
    return launched.out


def _job(arguments: argparse.Namespace) -> dict[str, Any]:
    name = "-".join(["axis", *re.findall("[a-z0-9]+", Path(_out(arguments)).name.lower())])[:52].rstrip("-")
    sizes = {field: getattr(arguments, field) for field in ("nodes", "gpus", "cpus", "grace", "restarts")}
    return sizes | {"name": arguments.name or name}


def run_local(arguments: argparse.Namespace) -> int | None:
    from axis_jax.workflows.launch import local

    _out(arguments)
    job = [*local.AXIS, *arguments.launched], arguments.processes, arguments.devices
    if not arguments.dry_run:
        return local.launch(*job)
    print(local.describe(*job))
    return None


def run_slurm(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.launch.slurm import SlurmJob, submit

    job = SlurmJob(**_job(arguments), time=arguments.time, partition=arguments.partition, options=arguments.sbatch)
    script = job.script(arguments.launched)
    print(script.rstrip() if arguments.dry_run else f"Submitted job {submit(script)}.")


def run_kubernetes(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.launch.kubernetes import KubernetesJob

    mounted = {"volumes": arguments.volume, "secrets": arguments.secret}
    job = KubernetesJob(**_job(arguments), image=arguments.image, memory=arguments.memory, **mounted)
    if not job.keeps(out := _out(arguments)):
        warning = f"--out {out} is not in gs:// or under a --volume, so the run will be lost with its pod."
        print(f"warning: {warning}", file=sys.stderr)
    manifest = job.manifest(arguments.launched)
    if arguments.dry_run or not arguments.out:
        print(manifest)
        return
    with arguments.out.open("x") as file:
        print(manifest, file=file)
    print(f"Start it with: kubectl apply -f {shlex.quote(str(arguments.out))}")
