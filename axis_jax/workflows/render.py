"""Attempts, replayed under randomised scenes, as a LeRobot dataset."""

import collections
import hashlib
import itertools
import json
import logging
import operator
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from axis_jax import configs
from axis_jax.data.attempts import Attempt, find_attempts, read_attempt
from axis_jax.data.jobs import Shard
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode
from axis_jax.errors import AxisError, some
from axis_jax.tabletop import filming, model, rollouts, wording
from axis_jax.tabletop.cameras import Sight
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.randomization import Randomization
from axis_jax.tabletop.validation import find_flaw, task_of
from axis_jax.tabletop.variants import physical_variants
from axis_jax.tabletop.worlds import Control

log = logging.getLogger(__name__)

_PIECE = 32


@configs.strict
@dataclass(frozen=True)
class RenderConfig:
    """
    Attributes:
        variants: Looks drawn for each attempt.
        physical: New worlds in which each attempt is also re-simulated. Those that still succeed are drawn too.
        randomization: The strength with which cameras, lights and textures vary.
        reword: The share of episodes whose prompt says the instruction in other words.
        min_attempts: A task with fewer usable attempts is left out, as is an attempt under `min_frames` frames.
        max_attempts: The most that a task gives, quickest first.
    """

    variants: PositiveInt = 1
    physical: NonNegativeInt = 0
    size: Annotated[int, Field(ge=16, le=1024)] = 256
    depth: bool = False
    shadows: bool = True
    actions: Control = "end_effector"
    randomization: Annotated[float, Field(ge=0, le=2)] = 1
    reword: Annotated[float, Field(ge=0, le=1)] = 0
    min_attempts: PositiveInt = 5
    min_frames: PositiveInt = 10
    max_attempts: PositiveInt | None = None
    seed: NonNegativeInt = 0


def _unusable(attempt: Attempt, min_frames: int) -> str | None:
    if flaw := find_flaw(attempt):
        failed = f"failed the {flaw.check} check (`axis data clean` says why)"
        return "did not succeed" if flaw.check == "task" else failed
    if not np.allclose(np.diff(attempt.series["time"]), 1 / model.RATE, atol=1e-4):
        return f"not at {model.RATE} Hz (run `axis data clean` first)"
    return f"under {min_frames} frames" if len(attempt.series["time"]) < min_frames else None


def admit(paths: Sequence[Path], config: RenderConfig) -> tuple[list[list[Path]], collections.Counter[str], str]:
    """Each admitted task's attempts, quickest first; why others are left out; and a digest of all that is admitted."""
    found: dict[tuple[str, str], tuple[int, str, float, Path]] = {}
    left_out: collections.Counter[str] = collections.Counter()
    for path in paths:
        try:
            reason = _unusable(attempt := read_attempt(path), config.min_frames)
        except AxisError as error:
            log.warning(error)
            reason = "unreadable"
        if reason:
            left_out[reason] += 1
            continue
        name = sys.intern(json.dumps(attempt.header.task)), attempt.header.id
        digest = hashlib.sha256(b"".join(values.tobytes() for _, values in sorted(attempt.series.items()))).hexdigest()
        left_out["duplicated"] += name in found
        # Of an attempt and its cleaned copy, the copy has the longer history.
        entry = len(attempt.header.history), digest, round(attempt.seconds, 3), path
        found[name] = max(entry, found.get(name, entry))
    tasks: dict[str, dict[str, tuple[float, str, Path]]] = collections.defaultdict(dict)
    for (task, identifier), (_, digest, seconds, path) in found.items():
        left_out["duplicated"] += digest in tasks[task]
        tasks[task].setdefault(digest, (seconds, identifier, path))
    admitted, everything = [], hashlib.sha256()
    for task, usable in sorted(tasks.items()):
        if len(usable) < config.min_attempts:
            left_out[f"of a task with under {config.min_attempts} usable attempts"] += len(usable)
            continue
        ranked = sorted(usable, key=usable.__getitem__)[: config.max_attempts]
        admitted.append([usable[digest][2] for digest in ranked])
        everything.update(" ".join([task, *ranked]).encode())
    return admitted, +left_out, everything.hexdigest()[:16]


@dataclass(frozen=True)
class _Renderer:
    pieces: list[list[Path]]
    config: RenderConfig

    def _episode(self, env: TabletopEnv, attempt: Attempt, variant: int) -> NewEpisode:
        config, series, task = self.config, attempt.series, env.task
        keys = rollouts.world_keys(f"look {attempt.header.id}", task.name, config.seed, [variant] * env.num_envs)
        look = jax.tree.map(lambda x: np.asarray(x)[0], env.reset(keys).look)
        random = np.random.default_rng(np.asarray(jax.random.key_data(keys))[0])
        reworded = random.random() < config.reword
        prompt = wording.TRAINING.reword(task.instruction, random) if reworded else task.instruction
        sight = Sight(None, attempt.world["fixture"], attempt.world["table_height"], look)
        parts = ("rgb", "depth")[: 1 + config.depth]
        frames = filming.film(
            env, filming.replay(sight, series["qpos"]), config.size, parts=parts, shadows=config.shadows
        )
        copies = iter(itertools.tee(frames, len(parts) * len(filming.CAMERA_KEYS)))

        def streams(part: str, suffix: str) -> dict[str, Iterator[np.ndarray]]:
            views = {
                key + suffix: map(operator.itemgetter(name), next(copies)) for name, key in filming.CAMERA_KEYS.items()
            }
            return {key: map(operator.itemgetter(part), view) for key, view in views.items()}

        state, action = ("hand", "action") if config.actions == "end_effector" else ("joints", "targets")
        columns = {"observation.state": series[state], "action": series[action]}
        extra = {"task": task.name, "split": "held_out" if task.held_out else "train", "family": task.family}
        origin = {"attempt": attempt.header.id, "source": attempt.header.source, "variant": variant}
        depth = streams("depth", "_depth") if config.depth else {}
        names = dict.fromkeys(columns, filming.NAMES[config.actions])
        return NewEpisode(columns, prompt, streams("rgb", ""), depth, names, extra | origin)

    def __call__(self, piece: int) -> Iterator[NewEpisode]:
        config, attempts = self.config, [read_attempt(path) for path in self.pieces[piece]]
        task, strength = task_of(attempts[0]), config.randomization
        looks = Randomization(cameras=strength, lights=strength, textures=strength)
        env = TabletopEnv(task, devices := jax.local_device_count(), "end_effector", looks, "batch", devices=devices)
        attempts += [
            new for number in range(config.physical) for new in physical_variants(attempts, number, config.seed)
        ]
        for attempt, variant in itertools.product(attempts, range(config.variants)):
            yield self._episode(env, attempt, variant)


def render(
    places: Sequence[str | Path], out: Path, config: RenderConfig, processes: int = 1, shard: Shard = (0, 1)
) -> dict[str, Any]:
    admitted, left_out, digest = admit(find_attempts(places), config)
    reasons = some(f"{count:,} {reason}" for reason, count in left_out.most_common())
    if not admitted:
        raise AxisError(f"No attempt can be rendered: {reasons}.")
    if left_out:
        log.info(f"Left out: {reasons}.")
    size = max(_PIECE // (config.variants * (1 + config.physical)), 1)
    pieces = [paths[start : start + size] for paths in admitted for start in range(0, len(paths), size)]
    job, robot = {"digest of the input attempts": digest, **configs.dump(config)}, filming.robot_spec(config.actions)
    if not config.reword:
        del job["reword"]  # a job that was begun without this setting still resumes
    work = _Renderer(pieces, config)
    whole = write_dataset(out, job, len(pieces), work, model.RATE, "fr3", robot=robot, processes=processes, shard=shard)
    return {"tasks": len(admitted), "attempts": sum(map(len, admitted)), "left_out": dict(left_out), "whole": whole}
