"""The results as a Markdown table, and as two plots."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from cases import COLD, USUAL
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter
from running import Figures

Results = dict[str, dict[str, Figures]]
"""By row, and then by run."""

_MEASURES = {"wall_s": "wall time (s)", "cpu_s": "CPU time (s)", "peak_mb": "peak memory (MB)"}
_MARK = "<!-- `python benchmarks/interfaces --publish` writes the rest of this page. -->"
_USUAL, _OTHER, _EARLIER = "#2a6fbb", "#e07b22", "#999999"


def _cell(figures: Figures | None) -> str:
    if figures is None:
        return ""
    return "**failed**" if "failed" in figures else "{wall_s:.2f} / {cpu_s:.2f} / {peak_mb:,.0f}".format(**figures)


def _larger(runs: dict[str, Figures]) -> list[str]:
    return [run for run in runs if run not in (COLD, USUAL)]


def _conditions(results: Results) -> str:
    every = [figures for runs in results.values() for figures in runs.values()]
    load = statistics.median(figures["load_average"] for figures in every)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {cpu[1] if cpu else 'an unnamed CPU'}, at a median load average of {load:.1f}.\n"
        f"Each cell is wall seconds / CPU seconds / peak MB. The {len(every)} cells add up to "
        f"{sum(figures.get('cpu_s', 0) for figures in every) / 60:.0f} CPU-minutes."
    )


def table(results: Results) -> str:
    """The reasons for failures follow it."""
    lines = [_conditions(results), "", "| Interface | Cold | Usual | Ten times | What grew |", "|---|---|---|---|---|"]
    failures = []
    for row, runs in sorted(results.items()):
        first = [row, _cell(runs.get(COLD)), _cell(runs.get(USUAL))]
        for run in _larger(runs) or [""]:
            lines.append(f"| {' | '.join([*first, _cell(runs.get(run)), run])} |")
            first = [""] * 3
        failures += [f"- {row} / {run}: {own['failed']}" for run, own in runs.items() if "failed" in own]
    return "\n".join(lines + [""] * bool(failures) + failures)


def publish(text: str, page: Path) -> None:
    """Replaces all that follows the page's mark."""
    page.write_text(f"{page.read_text().partition(_MARK)[0]}{_MARK}\n\n{text}\n")


def _plot(results: Results, earlier: Results, pairs: Sequence[tuple[str, str]], names: Sequence[str]) -> Figure:
    """A line for each row and run, from the row's usual figure to that run's."""
    figure = Figure((13, 1.3 + 0.21 * len(pairs)), layout="constrained")
    panels = figure.subplots(1, len(_MEASURES), sharey=True)
    for panel, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
        for place, (row, run) in enumerate(pairs):
            for source, height, colours in ((earlier, place + 0.3, [_EARLIER] * 2), (results, place, [_USUAL, _OTHER])):
                ends = [source.get(row, {}).get(name, {}) for name in (USUAL, run)]
                values = [max(end.get(measure, float("nan")), 0.01) for end in ends]
                panel.plot(values, [height] * 2, color=colours[1], linewidth=1)
                panel.scatter(values, [height] * 2, 18 if source is results else 6, colours, zorder=3)
            if any("failed" in end for end in ends):
                panel.text(0.01, place, "failed", color="red", va="center", transform=panel.get_yaxis_transform())
            elif all(ends):
                ratio = f" {values[1] / values[0]:.1f}x"
                panel.text(1, place, ratio, size=8, va="center", transform=panel.get_yaxis_transform())
        panel.set(xscale="log", title=title)
        panel.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        panel.grid(which="both", color="#eeeeee")
    labels = [row if run == COLD else f"{row}: {run}" for row, run in pairs]
    panels[0].set_yticks(range(len(pairs)), labels, size=9)
    panels[0].set_ylim(len(pairs), -1)
    keys = dict(zip([*names, *["earlier"] * bool(earlier)], (_USUAL, _OTHER, _EARLIER), strict=False))
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in keys.values()]
    figure.legend(marks, list(keys), loc="outside upper right", ncols=3, frameon=False)
    return figure


def draw(results: Results, earlier: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sizes = [(row, run) for row in sorted(results) for run in _larger(results[row])]
    starts = [(row, COLD) for row in sorted(results) if COLD in results[row]]
    _plot(results, earlier, sizes, ("usual", "ten times")).savefig(folder / "interfaces-sizes.png")
    _plot(results, earlier, starts, ("warm", "cold")).savefig(folder / "interfaces-starts.png")
