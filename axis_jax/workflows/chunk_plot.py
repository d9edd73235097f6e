"""The picture of an offline evaluation: one panel per joint."""

import io
import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

_STYLES = {"policy": ("tab:red", "-"), "mean action": ("tab:gray", ":"), "copy state": ("tab:blue", "--")}
_COLUMNS = 4


def plot_chunks(episode: int, starts: np.ndarray, actions: np.ndarray, predictions: Mapping[str, np.ndarray]) -> bytes:
    """A PNG of recorded `actions [frame, joint]` and of chunks `[chunk, step, joint]` that begin at `starts`.

    Chunks are drawn end to end. A joint on which nothing moves has no panel.
    """
    horizon = predictions["policy"].shape[1]
    shown = np.unique(starts // horizon, return_index=True)[1]
    frames = (starts[shown, None] + np.append(np.arange(horizon), np.nan)).ravel()  # NaN breaks the line
    frames[frames >= len(actions)] = np.nan
    spread = np.ptp(np.concatenate([actions, *predictions["policy"]]), axis=0)
    joints = np.flatnonzero(spread >= 1e-3 * spread.max())

    rows = math.ceil(len(joints) / _COLUMNS)
    figure = Figure(figsize=(14, 1.9 * rows + 0.9), layout="constrained")
    for panel, joint in enumerate(joints, 1):
        axes = figure.add_subplot(rows, _COLUMNS, panel)
        axes.plot(actions[:, joint], color="black", lw=1.5, label="recorded")
        for name, chunks in reversed(list(predictions.items())):
            colour, line = _STYLES[name]
            values = np.pad(chunks[shown, :, joint], ((0, 0), (0, 1))).ravel()
            axes.plot(frames, values, line, color=colour, lw=1, label=name)
        axes.set_title(f"action {joint}", fontsize=9)
        axes.tick_params(labelsize=8)
    still = len(spread) - len(joints)
    figure.suptitle(f"Episode {episode}, by frame" + (f" ({still} still dimensions are not drawn)" if still else ""))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    picture = io.BytesIO()
    figure.savefig(picture, dpi=100)
    return picture.getvalue()
