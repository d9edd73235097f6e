"""`axis bench`."""

import argparse
from collections.abc import Mapping
from typing import Any

from axis_jax.cli import flags


def _add(actions: flags.Commands, name: str, text: str, preset: str, repeats: int) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=text, epilog="--config.NAME=VALUE changes the preset, as for axis train.")
    parser.add_argument("--preset", metavar="NAME", help=f"default: {preset}")
    parser.add_argument(
        "--repeats", type=int, default=repeats, metavar="N", help=f"timed after warm-up (default: {repeats})"
    )
    flags.add_json_flag(parser)
    parser.set_defaults(config={})
    return parser


def register(commands: flags.Commands) -> None:
    actions = commands.add_parser("bench", help="measure throughput").add_subparsers(metavar="WHAT", required=True)
    by_device = "pi05_libero on an accelerator, and a quarter-width model of it on a CPU"
    for name, text, repeats, run in (
        ("train", "time the training step, on synthetic batches", 5, run_train),
        ("infer", "time one observation to its actions, in process and through the socket", 30, run_infer),
    ):
        parser = _add(actions, name, text, by_device, repeats)
        parser.add_argument("--baseline", action="store_true", help="also time the same model run openpi's way")
        shapes = "libero: 2 cameras and 20 tokens. aloha: 3 cameras, state in the prompt and 50 actions"
        parser.add_argument("--shape", choices=("libero", "aloha"), default="libero", help=shapes)
        parser.set_defaults(run=run)

    parser = _add(actions, "data", "time the loader, in its first epoch and after", "pi05", 50)
    parser.add_argument("--data", action="append", metavar="PATH", help="default: a synthetic AV1 dataset")
    parser.add_argument("--baseline", action="store_true", help="also time it decoding for every sample")
    flags.add_data_flags(parser)
    parser.set_defaults(run=run_data)

    sim = actions.add_parser("sim", help="time environment steps, beside C MuJoCo")
    flags.add_engine_flag(sim)
    sim.add_argument(
        "--baseline", action="store_true", help="also time MuJoCo Playground's PandaPickCube, which you install"
    )
    render = actions.add_parser("render", help="time a camera, beside C MuJoCo's rays")
    render.add_argument("--size", type=int, default=128, metavar="PIXELS", help="default: 128")
    render.add_argument("--no-shadows", dest="shadows", action="store_false")
    render.add_argument("--baseline", action="store_true", help="also time MJX's Warp renderer")
    for parser, run in ((sim, run_sim), (render, run_render)):
        parser.add_argument(
            "--task", default="pick-up-block", help="a built-in task or a file (default: pick-up-block)"
        )
        parser.add_argument("--worlds", type=int, nargs="+", metavar="N", help="default: a sweep that suits the device")
        parser.add_argument("--repeats", type=int, default=3, metavar="N", help="timed after warm-up (default: 3)")
        flags.add_json_flag(parser)
        parser.set_defaults(run=run)


def _show(arguments: argparse.Namespace, result: Mapping[str, Any]) -> None:
    from axis_jax.configs import flatten

    def text(value: object) -> str:
        return f"{value:,.2f}" if isinstance(value, float) else str(value)

    lines = {name: text(value) for name, value in flatten(result).items() if value is not None and name != "sweep"}
    for name in result.get("sweep", [{}])[0]:
        lines[f"  {name}"] = "".join(text(row[name]).rjust(14) for row in result["sweep"])
    flags.show(arguments, result, lines)


def run_train(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.bench_train import bench_train

    result = bench_train(arguments.preset, arguments.config, arguments.shape, arguments.baseline, arguments.repeats)
    _show(arguments, result)


def run_infer(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.bench_infer import bench_infer

    result = bench_infer(arguments.preset, arguments.config, arguments.shape, arguments.baseline, arguments.repeats)
    _show(arguments, result)


def run_data(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.bench_data import bench_data

    sources = flags.data_sources(arguments.data, arguments) if arguments.data else []
    result = bench_data(arguments.preset or "pi05", arguments.config, sources, arguments.baseline, arguments.repeats)
    _show(arguments, result)


def run_sim(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.bench_sim import bench_sim

    result = bench_sim(arguments.task, arguments.worlds, arguments.engine, arguments.baseline, arguments.repeats)
    _show(arguments, result)


def run_render(arguments: argparse.Namespace) -> None:
    from axis_jax.workflows.bench_render import bench_render

    shot = arguments.task, arguments.worlds, arguments.size, arguments.shadows
    _show(arguments, bench_render(*shot, arguments.baseline, arguments.repeats))
