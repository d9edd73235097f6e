"""A round of fine-tuning: learn from the well-rated interactions, and go live only if nothing has become worse."""

import json
import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from axis_jax import configs, storage
from axis_jax.configs import strict
from axis_jax.data.store import Store
from axis_jax.errors import AxisError
from axis_jax.interaction.gestures import SCRIPTS
from axis_jax.interaction.kind import KIND, phrases_at_hand
from axis_jax.interaction.live import styles
from axis_jax.interaction.model.phrases import plain
from axis_jax.interaction.model.policy import Responder
from axis_jax.interaction.model.windows import divide, partner_of
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.dataset import Clip, Interactions
from axis_jax.interaction.scoring.metrics import mpjpe
from axis_jax.interaction.scoring.protocols import Bench
from axis_jax.training import kinds
from axis_jax.workflows.feedback.ledger import WELL_RATED, Ledger
from axis_jax.workflows.feedback.versions import Versions

log = logging.getLogger(__name__)

_SCRIPTED, _REHEARSED = 640, 512
_SETTINGS: dict[str, Any] = {"ema": None, "fold": None, "wandb": None, "fsdp": 1, "micro_batch": None, "profile": False}
_SETTINGS |= {"optimizer.final_fraction": 0.01, "augmentation.stray": 0, "augmentation.tempo": 0}
_SETTINGS |= {"losses.discount": 0.4}


@strict
@dataclass(frozen=True)
class TuneConfig:
    """
    Attributes:
        newest: The most well-rated interactions to train on. A third as many of the held-out ones are scored.
        margin_mm: The rise in the original test set's error, over all of a model's rounds, that still counts as no
            worse. Held-out interactions have no margin.
    """

    steps: PositiveInt = 300
    learning_rate: PositiveFloat = 3e-4
    newest: PositiveInt = 192
    margin_mm: NonNegativeFloat = 1.0


def _played(policy: Responder, clips: Sequence[Clip]) -> list[np.ndarray]:
    """The key points when the model plays each clip from its start, and the partner does as recorded."""
    bench = Bench(clips, policy.network, policy.phrases, None)
    return np.split(bench.rollouts(policy.poses), bench.footage.first[1:])


def error_mm(policy: Responder, clips: Sequence[Clip]) -> float:
    return 1000 * float(mpjpe(np.concat(_played(policy, clips)), np.concat([clip.points for clip in clips])).mean())


def objections(errors: dict[str, dict[str, float]], margin_mm: float) -> list[str]:
    """Why a model may not go live. An error that is NaN is an objection."""
    sets = {"held_out": ("the held-out interactions", 0.0), "original": ("the original test set", margin_mm)}
    return [
        f"it is worse on {words}"
        for name, (words, margin) in sets.items()
        if not errors[name]["new"] <= errors[name]["old"] + margin
    ]


def _original(policy: Responder, version: str, path: str | None) -> Interactions:
    if path:
        data = dataset.read(path)
    elif (source := policy.model.record["source"]) in SCRIPTS:
        data = SCRIPTS[source](_SCRIPTED)
    else:
        raise AxisError(f"{version} was trained on {source}. Give that dataset once: axis live tune --data PATH.")
    if (data.robot.name, partner_of(data.clips[0])) != (policy.robot.name, policy.partner):
        raise AxisError(f"{path} is not of the robot {policy.robot.name} with a partner of kind {policy.partner}.")
    return data


def _restyled(old: Responder, liked: list[Clip], cues: list[Clip]) -> list[Clip]:
    """The model's answers to the people of `cues`, moved as the liked ones of that command are from its answers."""
    played = _played(old, [*liked, *cues])
    found = {}
    for command in {clip.command for clip in liked}:
        pairs = [(own, clip.points) for own, clip in zip(played, liked, strict=False) if clip.command == command]
        found[command] = styles.fitted(*map(np.concat, zip(*pairs, strict=True)))
    answers = zip(cues, played[len(liked) :], strict=True)
    return [replace(clip, points=styles.applied(own, found[plain(clip.command)])) for clip, own in answers]


def _lessons(old: Responder, liked: list[Clip], original: list[Clip], seed: int) -> list[Clip]:
    """The liked clips, and the original data so that it is not forgotten. Each part has about as many frames.

    The original answers to a rated command would contradict the liked ones, and without them a few interactions would
    be all that the model knows of it. So they take the liked style.
    """
    known = [original[index] for index in np.random.default_rng(seed).permutation(len(original))[:_REHEARSED]]
    rated = {clip.command for clip in liked if clip.person is not None}
    cues, others = ([clip for clip in known if (plain(clip.command) in rated) == side] for side in (True, False))
    parts = [part for part in (liked, cues and _restyled(old, liked, cues), others) if part]
    sizes = [sum(map(len, part)) for part in parts]
    return [clip for part, size in zip(parts, sizes, strict=True) for clip in part * round(max(sizes) / size)]


def _trained(
    start: Path, old: Responder, liked: list[Clip], original: list[Clip], config: TuneConfig, seed: int, work: Path
) -> kinds.Model:
    """Strays, changes of tempo and the far frames' losses would move the model in ways that nobody asked for."""
    clips = tuple(replace(clip, split="train", fold=None) for clip in _lessons(old, liked, original, seed))
    dataset.write(work / "data", Interactions(old.robot, old.model.record["source"], clips))
    changes = {"steps": config.steps, "save_every": config.steps, "seed": seed, **_SETTINGS}
    changes |= {"optimizer.warmup_steps": config.steps // 10, "optimizer.decay_steps": config.steps}
    changes |= {"optimizer.learning_rate": config.learning_rate, "batch_size": min(old.model.config.batch_size, 32)}
    kinds.train(KIND, configs.override(old.model.config, changes), [str(work / "data")], work / "run", str(start))
    model = kinds.read_model(KIND, work / "run")
    return replace(model, config=replace(model.config, fold=old.model.config.fold))


def _round(store: Store, partner: str, config: TuneConfig, data: str | None, work: Path) -> dict[str, Any]:
    started, ledger, versions = time.monotonic(), Ledger(store), Versions(store)
    liked, held = ledger.liked(partner, False, config.newest), ledger.liked(partner, True, -(-config.newest // 3))
    if not (liked and held):
        raise AxisError(
            f"A round needs two interactions with the {partner} model that are rated {WELL_RATED} or more on average: "
            f"one to learn from, and one to hold out. There are {len(liked) + len(held)}."
        )
    parent = versions.live(partner)
    start, data = versions.path(parent["name"]), data or parent["data"]
    old = KIND.open(start, {})
    old.phrases = phrases_at_hand(old.model.config.tower, old.model)
    parts = divide(_original(old, parent["name"], data).clips, old.model.config.fold)
    if not parts["test"]:
        raise AxisError(f"{data} has no test clip to compare the models on.")
    log.info(f"Fine-tuning {parent['name']} on {len(liked)} well-rated interaction(s), with {len(held)} held out.")
    taught = [clip for clips in liked for clip in clips]
    model = _trained(start, old, taught, parts["train"], config, len(versions.listing()), work)
    new, sets = Responder(model), {"held_out": [clip for clips in held for clip in clips], "original": parts["test"]}
    new.phrases = old.phrases
    errors = {name: {"old": error_mm(old, clips), "new": error_mm(new, clips)} for name, clips in sets.items()}
    if not np.isfinite([list(pair.values()) for pair in errors.values()]).all():
        raise AxisError("A model's answers are not finite, so nothing has changed.")
    report = {"parent": parent["name"], "trained_on": len(liked), "held_out": len(held), "errors_mm": errors}
    report |= {"test_clips": len(parts["test"]), "margin_mm": config.margin_mm, "seconds": time.monotonic() - started}
    risen = (json.loads(parent["report"]) or {}).get("risen_mm", 0.0)
    report["risen_mm"] = max(risen + errors["original"]["new"] - errors["original"]["old"], 0.0)
    with store.transaction():
        against = objections(errors, max(config.margin_mm - risen, 0.0))
        against += ["another version went live meanwhile"] * (versions.live(partner)["name"] != parent["name"])
        name = versions.keep(model, "fine-tuned", data, report := report | {"objections": against})
        if not against:
            versions.restore(name)
    return report | {"version": name, "live": not against}


def tune(store: Store, partner: str, config: TuneConfig, data: str | None = None) -> dict[str, Any]:
    """The new version is kept either way. A round that is stopped changes nothing.

    Args:
        data: The original dataset, if the live version does not know it. Scripted data is made again.
    """
    lock, work = filelock.FileLock(store.folder / ".tuning.lock", blocking=False), store.folder / ".tuning"
    try:
        lock.acquire()
    except filelock.Timeout:
        raise AxisError("Another round of fine-tuning is running on this store.") from None
    try:
        shutil.rmtree(work, ignore_errors=True)
        return _round(store, partner, config, data and storage.canonical(data), work)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        lock.release()
