"""`axis eval --data`: a policy's sampled chunks against the recorded ones, beside simple baselines."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs, registry
from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.ranges import format_ranges, parse_ranges
from axis_jax.data.sources import DataSource
from axis_jax.data.table import Table
from axis_jax.errors import AxisError
from axis_jax.policy.interface import Policy
from axis_jax.storage import REPORT, canonical, claim_report, reading, write_json, write_whole
from axis_jax.training.stored import Stored, find
from axis_jax.workflows.chunk_plot import plot_chunks

FORMAT, VERSION = "axis-chunk-report", 1
BATCH, MOST_PLOTS = 16, 5


@dataclass(frozen=True)
class Chunks:
    """One episode's chunks, each `[chunk, step, action_dim]` in the robot's units, and the frames they start at."""

    episode: int
    starts: np.ndarray
    actions: np.ndarray
    predictions: dict[str, np.ndarray]

    def errors(self, name: str) -> np.ndarray:
        """Absolute errors `[recorded step, action_dim]`. Steps past the episode's end have nothing to be scored on."""
        frames = self.starts[:, None] + np.arange(self.predictions[name].shape[1])
        recorded = frames < len(self.actions)
        return np.abs(self.predictions[name][recorded] - self.actions[frames[recorded]])


def _observations(table: Table, frames: FrameCache, episode: int, starts: np.ndarray) -> Iterator[dict[str, Any]]:
    dataset, robot = table.dataset, table.robot
    columns, prompt_ids = dataset.read(episode, robot.state).columns, table.read(episode).prompt_ids
    clips = {camera: dataset.locate(episode, camera) for camera in robot.cameras.values()}
    for start in starts.tolist():
        images = {camera: frames.get(clip, indices[start]) for camera, (clip, indices) in clips.items()}
        yield (
            images
            | {name: values[start] for name, values in columns.items()}
            | {"prompt": table.prompts[prompt_ids[start]]}
        )


def spaced_starts(lengths: Mapping[int, int], count: int) -> dict[int, np.ndarray]:
    """Where up to `count` chunks start in each episode that has any: one in each equal stretch of all the frames.

    Its place in the stretch is drawn, with a fixed seed, since a stride could meet every episode at the same phase.
    """
    firsts = np.cumsum([0, *lengths.values()])
    edges = np.linspace(0, firsts[-1], min(count, firsts[-1]) + 1).round().astype(int)
    frames = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    owners, episodes = np.searchsorted(firsts, frames, "right") - 1, list(lengths)
    owned, cuts = np.unique(owners, return_index=True)
    return {episodes[i]: starts - firsts[i] for i, starts in zip(owned, np.split(frames, cuts[1:]), strict=True)}


def _sampled(policy: Policy, observations: Iterator[dict[str, Any]]) -> Iterator[np.ndarray]:
    while batch := list(itertools.islice(observations, BATCH)):  # filled up, so that one program serves every batch
        yield from policy.infer_batch(batch + batch[-1:] * (BATCH - len(batch)))[: len(batch)]


def sample_chunks(
    policy: Policy, table: Table, frames: FrameCache, starts: Mapping[int, np.ndarray]
) -> Iterator[Chunks]:
    """Each episode's in turn. A batch may span several."""
    sampled = _sampled(policy, (seen for item in starts.items() for seen in _observations(table, frames, *item)))
    for episode, own in starts.items():
        yield _with_baselines(policy, table, episode, own, np.stack(list(itertools.islice(sampled, len(own)))))


def _with_baselines(policy: Policy, table: Table, episode: int, starts: np.ndarray, sampled: np.ndarray) -> Chunks:
    embodiment, (states, actions, _) = policy.embodiment, table.read(episode)
    held = {}
    if (mean := embodiment.action_statistics.mean) is not None and len(mean) >= table.action_dim:
        origin = embodiment.robot.delta_origin(states[starts], table.action_dim)
        held["mean action"] = table.robot.actions_to_robot(origin + mean[: table.action_dim])
    if table.state_dim == table.action_dim:
        columns = table.dataset.read(episode, table.robot.state).columns
        held["copy state"] = np.hstack(list(columns.values()))[starts]
    baselines = {name: np.repeat(rows[:, None], policy.action_horizon, axis=1) for name, rows in held.items()}
    return Chunks(episode, starts, table.robot.actions_to_robot(actions), {"policy": sampled} | baselines)


def _has_content(entry: Mapping[str, Any], source: DataSource) -> bool:
    episodes = ",".join(filter(None, (entry["train"], entry["holdout"])))
    as_trained = DataSource(
        source.path, episodes, robot=entry["robot"], prompt=entry["prompt"], transform=source.transform
    )
    try:
        return as_trained.table(as_trained.open()).fingerprint == entry["content"]
    except AxisError:
        return False


def _training_entry(stored: Stored, source: DataSource) -> Mapping[str, Any] | None:
    """What a run recorded of this dataset, if it trained on it, here or under another path."""
    entries = stored.record["data"] if stored.is_run else []
    here = (entry for entry in entries if entry["path"] == canonical(source.path))
    return next(here, None) or next((entry for entry in entries if _has_content(entry, source)), None)


def evaluate(
    path: str | os.PathLike[str], source: DataSource, out: Path, overrides: Mapping[str, Any], chunks: int = 1000
) -> dict[str, Any]:
    """Scores up to `chunks` evenly spaced chunks, writes a report and plots to `out`, and returns the report."""
    stored, trained, transform = find(path), [], None
    with reading(f"The record in {path}"):
        if entry := _training_entry(stored, source):
            prompt = entry["prompt"] if source.prompt is None else source.prompt
            source = replace(source, episodes=source.episodes or entry["holdout"] or entry["train"], prompt=prompt)
            trained, transform = parse_ranges(entry["train"]), entry["transform"]
            overrides = {"asset_id": entry["asset_id"], **overrides}
    dataset = source.open()
    if transform not in (None, getattr(dataset, "digest", None)):
        raise AxisError(f"{path} was trained on this data through a transform. Pass the same one with --transform.")
    policy = registry.load_policy(stored, **overrides)
    embodiment, robot = policy.embodiment, policy.embodiment.robot
    own_keys = {*robot.cameras.values(), *robot.state, *robot.action} <= {*dataset.cameras, *dataset.columns}
    table = replace(source, robot=robot if own_keys else robot.name or robot).table(dataset)
    if (table.state_dim, table.action_dim) != (embodiment.state_dim, embodiment.action_dim):
        raise AxisError(
            f"The policy's state and action are {embodiment.state_dim} and {embodiment.action_dim} wide, "
            f"and the data's {table.state_dim} and {table.action_dim}."
        )
    for name in (claim_report(out, FORMAT, "episode_*.png") or {}).get("plots", ()):
        (out / Path(name).name).unlink(missing_ok=True)

    frames = FrameCache(policy.config.model.vision.image_size, policy.config.antialias)
    starts = spaced_starts(dataset.lengths, chunks)
    totals, steps, plots, moving = dict[str, np.ndarray](), 0, list[str](), np.zeros(table.action_dim, bool)
    for result in sample_chunks(policy, table, frames, starts):
        moving |= np.ptp(result.actions, axis=0) > 0
        errors = {name: result.errors(name) for name in result.predictions}
        totals = {name: totals.get(name, 0) + error.sum(axis=0, dtype=np.float64) for name, error in errors.items()}
        steps += len(errors["policy"])
        if len(plots) < MOST_PLOTS:
            plots.append(f"episode_{result.episode}.png")
            write_whole(out / plots[-1], plot_chunks(result.episode, result.starts, result.actions, result.predictions))

    scored = moving if moving.any() else ~moving  # a joint that never moves says nothing about a prediction
    mae = {name: float(total[scored].mean() / steps) for name, total in totals.items()}
    report = {
        "format": FORMAT,
        "version": VERSION,
        "policy": canonical(stored.name),
        "data": canonical(source.path),
        "robot": configs.dump(table.robot),
        "episodes": format_ranges(dataset.lengths),
        "episodes_trained_on": format_ranges(e for e in starts if any(e in part for part in trained)),
        "chunks": sum(map(len, starts.values())),
        "action_horizon": policy.action_horizon,
        "scored_dimensions": format_ranges(np.flatnonzero(scored).tolist()),
        "mae": mae,
        "relative_mae": {name: error / mae["mean action"] for name, error in mae.items() if mae.get("mean action")},
        "mae_by_dimension": {name: (total / steps).tolist() for name, total in totals.items()},
        "plots": plots,
    }
    write_json(out / REPORT, report)
    return report
