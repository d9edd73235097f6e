"""A simulation report as one HTML file, with its charts and videos inside it."""

import base64
import io
import tempfile
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from axis_jax.data.writing.videos import Codec, VideoWriter
from axis_jax.tabletop import filming, model, robustness
from axis_jax.tabletop.scoring import Protocol, Rollout, rate

_SIZE, _STRIDE = 192, 2
_FOR_BROWSERS = Codec("libx264", "yuv420p", {"crf": "24", "preset": "veryfast", "threads": "1"})
_MOST_ROWS = 12


class Clip(NamedTuple):
    policy: str
    condition: str
    success: bool
    prompt: str
    seconds: float
    video: str


def _inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def clip(policy: str, condition: str, rollout: Rollout, protocol: Protocol) -> Clip:
    """Both cameras side by side. Noise is shown as the policy had it; the blind control shows what it could not see."""
    sights, random = filming.replay(rollout.sight, rollout.sight.qpos[::-_STRIDE][::-1]), np.random.default_rng(0)
    shown = "noise" if condition == "noise" else "clean"
    with tempfile.TemporaryDirectory() as folder:
        video = VideoWriter(path := Path(folder, "clip.mp4"), "clip", model.RATE / _STRIDE, _FOR_BROWSERS, None)
        for seen in filming.film(rollout.env, sights, _SIZE, shadows=protocol.shadows):
            views = [robustness.sensed(seen[name]["rgb"], name, shown, rollout.severity, random) for name in seen]
            video.add(np.hstack(views))
        video.flush()
        video.close()
        inline = _inline("video/mp4", path.read_bytes())
    return Clip(policy, condition, rollout.success, rollout.prompt, rollout.seconds, inline)


def _chart(rows: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    """A group of bars for each row, with a bar and its interval for each policy."""
    count = len(next(iter(rows.values())))
    figure = Figure(figsize=(5.6, 0.7 + len(rows) * (0.14 + 0.17 * count)), layout="constrained")
    plot = figure.subplots()
    for policy in range(count):
        rates = np.array([[row[policy]["rate"], *row[policy]["interval"]] for row in rows.values()]).T * 100
        places = np.arange(len(rows)) + (policy - (count - 1) / 2) * 0.8 / count
        plot.barh(
            places, rates[0], 0.8 / count, xerr=abs(rates[1:] - rates[0]), color=f"C{policy}", error_kw={"lw": 0.8}
        )
    plot.set_yticks(range(len(rows)), [name[:40] for name in rows], parse_math=False)
    plot.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), xlabel="success, %")
    plot.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg")
    return _inline("image/svg+xml", svg.getvalue())


def page(report: Mapping[str, Any], clips: Sequence[Clip]) -> str:
    results, tasks = list(report["policies"].values()), report["tasks"]
    conditions = list(results[0]["conditions"])
    groups: dict[str, list[str]] = {}
    for task in tasks:
        groups.setdefault(task["instruction" if len(tasks) <= _MOST_ROWS else "family"], []).append(task["name"])

    def chart_of(condition: str) -> str:
        outcomes = [result["outcomes"][condition] for result in results]
        rows = {label: [rate(s for n in names for s in own[n]) for own in outcomes] for label, names in groups.items()}
        return _chart(rows)

    overview = _chart({condition: [result["conditions"][condition] for result in results] for condition in conditions})
    template = resources.files("axis_jax.workflows").joinpath("report.html").read_text()
    charts = {condition: chart_of(condition) for condition in conditions}
    return jinja2.Template(template, autoescape=True).render(**report, overview=overview, charts=charts, clips=clips)
