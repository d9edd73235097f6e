"""`axis eval` for an interactive model: every metric, beside holding still and constant velocity."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.gestures import SCRIPTS
from axis_jax.interaction.model.policy import Responder
from axis_jax.interaction.model.windows import divide, partner_of
from axis_jax.interaction.motion.dataset import Clip, Interactions
from axis_jax.interaction.scoring.judge import Judge
from axis_jax.interaction.scoring.protocols import OTHER_COMMAND, Bench, pooled, simple_baselines

COLUMNS = {
    "MPJPE": ("mpjpe", 100, 1),
    "relative": ("relative_mpjpe", 100, 1),
    "PA-MPJPE": ("pa_mpjpe", 100, 1),
    "C_prec": ("contact_precision", 1, 2),
    "C_rec": ("contact_recall", 1, 2),
    "C_acc": ("contact_accuracy", 1, 2),
    "C_F1": ("contact_f1", 1, 2),
    "Traj": ("trajectory", 1, 3),
    "Orie": ("orientation", 1, 0),
    "FID": ("fid", 1, 2),
    "R-score": ("r_score", 1, 2),
}
"""A heading's score, factor and decimals. They are the paper's units: joint errors are in centimetres."""
_TIMED_STEPS = 100


def cells(scores: Mapping[str, float]) -> list[str]:
    return [
        f"{scores[name] * factor:.{places}f}" if name in scores else "-" for name, factor, places in COLUMNS.values()
    ]


def seconds_a_step(policy: Responder, clip: Clip) -> float:
    """The paper's AITS: the mean time of a streaming step with its IK, once compiled."""
    partner, stream = clip.object_cloud() if clip.person is None else clip.person, policy.stream(clip.qpos[0])
    stream.step(partner[0], clip.command)
    started = time.perf_counter()
    for frame in np.arange(_TIMED_STEPS) % len(clip):
        stream.step(partner[frame], clip.command)
    return (time.perf_counter() - started) / _TIMED_STEPS


def _lines(report: Mapping[str, Any]) -> dict[str, str]:
    def row(texts: Sequence[str]) -> str:
        return " ".join(text.rjust(max(len(name), 6)) for text, name in zip(texts, COLUMNS, strict=True))

    scores = report["scores"]
    lines = {
        "clips": f"{report['clips']} held out, of {report['source']}" + ", which are scripted" * report["scripted"]
    }
    lines["joint errors in cm"] = row(list(COLUMNS))
    for protocol in (name for name in scores["model"] if name != OTHER_COMMAND):
        lines |= {f"{protocol}: {name}": row(cells(own[protocol])) for name, own in scores.items()}
    if len(other := scores["model"].get(OTHER_COMMAND, {})) == 2:
        lines[OTHER_COMMAND] = "{looks_as_told:.0%} look as told, {looks_as_recorded:.0%} as recorded".format(**other)
    return lines | {"AITS": f"{report['seconds_a_step'] * 1000:.2f} ms a step, with IK"}


def evaluate(policy: Responder, data: Interactions, count: int | None = None, seed: int = 0) -> dict[str, Any]:
    """On up to `count` of the clips that are for testing. The report's scores are in metres and degrees."""
    parts = divide(data.clips, policy.model.config.fold)
    if not (clips := parts["test"]):
        raise AxisError("The data has no test clip of two frames or more. See axis data retarget --test.")
    if (theirs := (data.robot.name, partner_of(clips[0]))) != (ours := (policy.robot.name, policy.partner)):
        raise AxisError(
            "The model is of {} with a partner of kind {}, and the data of {} with {}.".format(*ours, *theirs)
        )
    clips = [clips[index] for index in np.sort(np.random.default_rng(seed).permutation(len(clips))[:count])]
    judge = Judge(parts["train"], policy.phrases) if parts["train"] else None
    bench = Bench(clips, policy.network, policy.phrases, judge)
    forecasters = {"model": policy.poses, **simple_baselines(policy.network.horizon)}
    scores = {name: pooled([bench.marks(forecaster, seed)]) for name, forecaster in forecasters.items()}
    report = {"source": data.source, "scripted": data.source in SCRIPTS, "clips": len(clips)}
    report |= {"scores": scores, "seconds_a_step": seconds_a_step(policy, clips[0])}
    return report | {"lines": _lines(report)}
