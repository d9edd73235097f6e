"""`axis export`: writes a format in a hidden folder, loads it back, and only then gives it its name."""

import gc
import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from axis_jax import registry
from axis_jax.errors import AxisError, unknown_name
from axis_jax.policy import protocol
from axis_jax.policy.examples import example_observation
from axis_jax.serving.formats import bundle, lerobot, onnx, openpi, stablehlo
from axis_jax.serving.formats.job import EXACT, Job, relative_difference
from axis_jax.storage import is_remote, reading, sync
from axis_jax.training import bundles, kinds
from axis_jax.vla import loading, tokenizer

FORMATS = {"bundle": bundle, "openpi": openpi, "safetensors": lerobot, "stablehlo": stablehlo, "onnx": onnx}


def _recorded(source: loading.Source, folder: Path) -> Job:
    """The weights on the host, with what they make of an example."""
    weights = source.weights()
    policy, model = source.policy(weights), source.config.model
    observation = example_observation(policy.embodiment, model.vision.image_size)
    noise = np.random.default_rng(0).standard_normal((model.action_horizon, model.action_dim), np.float32)
    actions = policy.infer(observation, noise)["actions"]
    if not np.isfinite(actions).all():
        raise AxisError(f"{source.checkpoint.folder} gives NaN or infinite actions, so it was not exported.")
    half_range = np.abs(policy.embodiment.actions.span) / 2
    example = {"observation": observation, "noise": noise, "actions": actions, "half_range": half_range}
    return Job(folder, source.config, {name: np.asarray(weight) for name, weight in weights.items()}, example)


def _publish(folder: Path, out: Path) -> None:
    """Puts the files on the disk before the name, so that a power cut cannot leave a hollow export."""
    mode = folder.stat().st_mode & 0o666  # safetensors ignores the umask
    for file in filter(Path.is_file, contents := [folder, *folder.rglob("*")]):
        file.chmod(mode)
    sync(contents)
    folder.rename(out)


def _export_policy(path: str, kind: str, folder: Path, overrides: Mapping[str, Any]) -> tuple[float, list[str]]:
    source, writer = loading.open_source(path, {**overrides, "dtype": "float32"}), FORMATS[kind]
    if hasattr(writer, "check"):
        writer.check(source.config)
    (folder / tokenizer.FILE).write_bytes(source.tokenizer.model)
    job = _recorded(source, folder)
    gc.collect()  # at full size there is room for one copy of the weights
    writer.write(job)
    job.params.clear()
    gc.collect()
    reloaded, example = writer.load(job), job.example
    renamed = replace(source.config.embodiments[0], robot=reloaded.embodiment.robot)  # a format may have its own keys
    observation = example_observation(renamed, source.config.model.vision.image_size)
    actions = reloaded.infer(observation, example["noise"])["actions"]
    difference = np.abs(actions - example["actions"])
    if not relative_difference(example, actions).max() <= EXACT:
        raise AxisError(f"The {kind} export's actions differ by {difference.max():.3g}, so it was not kept.")
    if job.notes:
        (folder / "NOTES.txt").write_text("\n".join(job.notes) + "\n", "utf-8")
    return float(difference.max()), job.notes


def _export_kind(path: str, kind: kinds.Kind, folder: Path, overrides: Mapping[str, Any]) -> tuple[float, list[str]]:
    if others := sorted(set(overrides) - {"step", "dtype"}):
        raise AxisError(f"A bundle of {kind.name} models stores no {others[0]}. Give it when you load the bundle.")
    model = kinds.read_model(kind, path, overrides.get("step"))
    with reading(f"The record in {path}"):
        policy = kind.load(model)
    observation = policy.example()
    actions = np.asarray(policy.infer(observation)["actions"])
    model.write(folder)
    (folder / bundles.EXAMPLE).write_bytes(protocol.pack({"observation": observation, "actions": actions}))
    difference = np.abs(kind.open(folder, {}).infer(observation)["actions"] - actions).max()
    if not difference <= EXACT:
        raise AxisError(f"The bundle's actions differ by {difference:.3g}, so it was not kept.")
    return float(difference), []


def export(path: str, kind: str, out: str | os.PathLike[str], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the largest difference between the source's actions and the reloaded export's, with any notes."""
    if kind not in FORMATS:
        raise unknown_name("format", kind, FORMATS)
    if is_remote(out):
        raise AxisError("An export is written to a local folder. Copy it to the bucket afterwards.")
    target = Path(out).expanduser().resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise AxisError(f"--out {out} already exists. Choose a new folder, or remove it.")
    if overrides.get("dtype", "float32") != "float32":
        raise AxisError("Exports are float32. Choose --dtype when you serve.")
    if (other := registry.kind_at(path)) and kind != "bundle":
        raise AxisError(f"Only image policies export as {kind}. Export this {other.name} model as a bundle.")

    target.parent.mkdir(parents=True, exist_ok=True)
    staging = tempfile.TemporaryDirectory(".partial", f".{target.name}.", target.parent)
    with staging as scratch, jax.default_matmul_precision("highest"):
        (folder := Path(scratch, target.name)).mkdir()
        difference, notes = (
            _export_kind(path, other, folder, overrides) if other else _export_policy(path, kind, folder, overrides)
        )
        _publish(folder, target)
    return {"out": str(out), "format": kind, "largest_difference": difference, "notes": notes}
