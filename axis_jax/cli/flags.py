"""Flags and output that several commands share."""

import argparse
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axis_jax.errors import AxisError

if TYPE_CHECKING:
    from axis_jax.data.sources import DataSource

Commands = argparse._SubParsersAction

TASKS_HELP = "a built-in task, a file or folder of them, or a group: all, train, held-out, a scene category or a family"
_CONFIG = "--config."
_DATA_FLAGS = {
    "episodes": ("RANGES", "the episodes to read, such as 0:50,60 (0:50 ends at 49)"),
    "exclude": ("RANGES", "episodes to leave out"),
    "holdout": ("RANGES", "episodes for validation, or none (default: 5%%)"),
    "robot": ("SPEC", "libero, droid, aloha, or a robot spec as JSON or a JSON file"),
    "prompt": ("TEXT", "replaces every instruction"),
    "delta": ("RANGES", "action dimensions to learn relative to the state, or none"),
    "transform": ("FILE", "Python that defines episode(episode), image(camera, pixels) or both"),
    "weight": ("W", "the dataset's share of the mixture (default: its frames)"),
}
_POLICY_FLAGS = {
    "step": "which of a run's checkpoints: a step, best or latest",
    "preset": "gives an openpi checkpoint its horizon, state input and robot",
    "tokenizer": "a SentencePiece model",
    "action_horizon": "actions in a chunk",
    "state_in_prompt": "true or false",
    "robot": "libero, droid, aloha, or a robot spec as JSON or a JSON file",
    "asset_id": "whose statistics, if there are several robots'",
    "normalization": "quantile or mean_std",
    "state_dim": "the state's width, if the stored statistics are padded",
    "action_dim": "the action's width, if the stored statistics are padded",
    "pad_state": "true for a checkpoint of LeRobot 0.4.4 or older",
    "vision_heads": "for safetensors of an unusual size",
    "flow_steps": "steps from noise to actions (default: the run's, or 10)",
    "default_prompt": "stands in when an observation has no prompt",
    "dtype": "auto, float32 or bfloat16",
    "seed": "of the sampling noise",
}


def count(text: str, least: int = 0) -> int:
    """A flag's type."""
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least {least}")
    return int(text)


def positive(text: str) -> int:
    return count(text, 1)


def filled(text: str) -> str:
    """A flag's type. An unset shell variable must not pass for the current folder, or for no flag at all."""
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def split_config_flags(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Takes out `--config.NAME=VALUE` and `--config.NAME VALUE`, whose names no parser can list in advance."""
    rest, config, words = [], {}, iter(argv)
    for word in words:
        if not word.startswith(_CONFIG):
            rest.append(word)
            continue
        name, equals, value = word.removeprefix(_CONFIG).partition("=")
        config[name] = value if equals else next(words, "--")
        if not equals and config[name].startswith("--"):
            raise AxisError(f"{word} needs a value, as in {word}=VALUE.")
    return rest, config


def add_data_flags(
    parser: argparse.ArgumentParser, names: Iterable[str] = _DATA_FLAGS, note: str | None = None
) -> None:
    group = parser.add_argument_group("data", note)
    for name in names:
        metavar, text = _DATA_FLAGS[name]
        kind = float if name == "weight" else str
        group.add_argument(f"--{name}", dest=f"data_{name}", action="append", type=kind, metavar=metavar, help=text)


def data_sources(paths: Sequence[str], arguments: argparse.Namespace) -> list[DataSource]:
    """A data flag is given once for all datasets, or once for each in order, where `-` leaves the default."""
    from axis_jax.data.sources import DataSource

    options: list[dict[str, Any]] = [{} for _ in paths]
    for name in _DATA_FLAGS:
        values = getattr(arguments, f"data_{name}", None) or [None]
        if len(values) not in (1, len(paths)):
            raise AxisError(
                f"--{name} is given {len(values)} times for {len(paths)} dataset(s). Give it once, or once each."
            )
        for index, own in enumerate(options):
            value = values[index % len(values)]
            own[name] = None if value == "-" else value
    return [DataSource(path, **own) for path, own in zip(paths, options, strict=True)]


def add_policy_flags(parser: argparse.ArgumentParser) -> None:
    """The policy's `path`, and its overrides."""
    parser.add_argument("path", type=filled, help="a run, a bundle, or an openpi or LeRobot checkpoint")
    group = parser.add_argument_group("policy", "what a checkpoint does not store, or how to run it")
    for name, text in _POLICY_FLAGS.items():
        spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        group.add_argument(*spellings, dest=f"policy_{name}", metavar="X", help=text)


def policy_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name.removeprefix("default_"): getattr(arguments, f"policy_{name}") for name in _POLICY_FLAGS}
    return {name: value for name, value in given.items() if value is not None}


def refuse_others(arguments: argparse.Namespace, context: str, prefixes: tuple[str, ...]) -> None:
    """Stops if a flag was given whose destination starts with one of `prefixes`."""
    for name, value in vars(arguments).items():
        if value and name.startswith(prefixes):
            flag = name.replace("protocol_seed", "world_seed").removeprefix("protocol_").removeprefix("data_")
            raise AxisError(f"--{flag.replace('_', '-')} does not go with {context}.")


def add_api_key_flag(parser: argparse.ArgumentParser) -> None:
    text = "default: $AXIS_API_KEY, which unlike a flag is hidden from other users"
    parser.add_argument("--api-key", default=os.environ.get("AXIS_API_KEY") or None, metavar="KEY", help=text)


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--processes", type=int, default=1, metavar="N", help="on this host (default: 1)")
    text = "this host's part of the work, from 0/N; all write to one shared --out"
    parser.add_argument("--shard", default="0/1", metavar="I/N", help=text)


def add_tasks_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="+", metavar="TASK", help=TASKS_HELP)


def local_path(text: str) -> Path:
    """For an argument's type. `Path` alone would make a local folder called `gs:` of an address."""
    if "://" in text:
        raise argparse.ArgumentTypeError(f"{text} must be a local or mounted path")
    return Path(filled(text)).expanduser()


def add_seed_flag(parser: argparse.ArgumentParser) -> None:
    def seed(text: str) -> int:
        if not 0 <= int(text) < 1 << 31:
            raise ValueError
        return int(text)

    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: 0")


def add_engine_flag(parser: argparse.ArgumentParser) -> None:
    text = "what steps the physics (default: the fastest on this machine)"
    parser.add_argument("--engine", choices=("batch", "warp", "jax"), help=text)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def show(arguments: argparse.Namespace, result: Mapping[str, Any], lines: Mapping[str, object]) -> None:
    """Prints `result` as JSON if that was asked for, and otherwise `lines` as labelled values."""
    if arguments.json:
        print(json.dumps(result))
        return
    width = max(map(len, lines)) + 2
    for label, value in lines.items():
        print(label.ljust(width) + str(value).replace("\n", "\n" + " " * width))
