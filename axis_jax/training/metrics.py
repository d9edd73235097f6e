"""What a run leaves to be read: `metrics.jsonl`, TensorBoard events, a loss plot, a trace, and W&B's copy.

The libraries that write them are imported on use, since loading a model needs none.
"""

import contextlib
import io
import json
import logging
import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from etils import epath

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.storage import cache_folder, is_remote, reading, write_whole
from axis_jax.training.config import TrainConfig

log = logging.getLogger(__name__)

METRICS, EVENTS, PLOT, PROFILE, WANDB_ID = "metrics.jsonl", "tensorboard", "loss.png", "profile", "wandb.id"
_PLOT_SECONDS = 60
"""Drawing holds up the devices, so checkpoints that come faster than this do not each get a plot."""
Row = Mapping[str, Any]


def plot_losses(rows: Sequence[Row]) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogFormatter

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, label, marker in (("loss", "training", ""), ("val_loss", "validation", "o")):
        if points := [(row["step"], row[name]) for row in rows if row.get(name) is not None]:
            axes.plot(*zip(*points, strict=True), label=label, marker=marker or "." * (len(points) == 1), lw=1.2, ms=4)
    axes.set(xlabel="step", ylabel="loss", yscale="log")
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.2, 0.4)))
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, dpi=110)
    return picture.getvalue()


def _logged_rows(file: epath.Path, step: int) -> list[Row]:
    """Those up to `step`. A kill can leave half a row at the end, but only one that is later than any checkpoint."""
    with reading(file):
        lines = file.read_bytes().split(b"\n") if step and file.exists() else []
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip() and (row := json.loads(line))["step"] <= step:
                rows.append(row)
        except ValueError, TypeError, KeyError, RecursionError:
            if number < len(lines):
                raise AxisError(f"Line {number} of {file} is not a JSON object with a step. Delete it.") from None
    return rows


def _open_wandb(run: epath.Path, project: str, step: int, settings: Row) -> Any:
    """One W&B run for all the jobs of a run. Steps are a metric, because a resumed job may repeat some."""
    try:
        import wandb
    except ImportError:
        raise AxisError("--wandb needs its package: pip install wandb.") from None
    if not step or not (run / WANDB_ID).exists():
        write_whole(run / WANDB_ID, secrets.token_hex(8).encode())
    entity, _, project = project.rpartition("/")
    known = {"id": (run / WANDB_ID).read_text(), "resume": "allow", "dir": cache_folder("wandb")}
    try:
        remote = wandb.init(entity=entity or None, project=project, name=run.name, config=dict(settings), **known)
    except wandb.Error as error:
        raise AxisError(f"Weights & Biases: {error}") from None
    remote.define_metric("*", step_metric="step")
    return remote


class MetricsLog:
    """Continues from `step`, dropping rows that a killed job logged after its last checkpoint.

    A bucket cannot be appended to, so there the files are written locally and uploaded at each `publish`.
    """

    def __init__(self, run: epath.Path, step: int, config: TrainConfig) -> None:
        from tensorboardX.event_file_writer import EventsWriter

        self._run, self._plotted = run, time.monotonic()
        self._rows = _logged_rows(run / METRICS, step)
        self._uploaded: dict[Path, int] = {}
        self._wandb = _open_wandb(run, config.wandb, step, configs.dump(config)) if config.wandb else None
        self._scratch = tempfile.TemporaryDirectory() if is_remote(run) else None
        self._folder = Path(self._scratch.name if self._scratch else run)
        write_whole(self._folder / METRICS, "".join(json.dumps(row) + "\n" for row in self._rows).encode())
        self._file = (self._folder / METRICS).open("a", buffering=1)
        (self._folder / EVENTS).mkdir(exist_ok=True)
        # `SummaryWriter` writes from a thread, and blocks for ever once a full disk has ended that thread.
        self._events = EventsWriter(str(self._folder / EVENTS / "events"), f".{time.time_ns()}")
        self._event(step + 1, session_log={"status": "START"})  # readers drop what came from this step on

    def _event(self, step: int, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event

        self._events.write_event(Event(wall_time=time.time(), step=step, **content))
        self._events.flush()

    def write(self, row: Row) -> None:
        self._rows.append(row)
        self._file.write(json.dumps(row) + "\n")
        values = {name: value for name, value in row.items() if value is not None}
        scalars = [{"tag": name, "simple_value": value} for name, value in values.items() if name != "step"]
        self._event(row["step"], summary={"value": scalars})
        if self._wandb:
            self._wandb.log(values)

    @contextlib.contextmanager
    def traced(self) -> Iterator[None]:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0  # it would slow the steps, and crowd them out of the trace
        with jax.profiler.trace(self._folder / PROFILE, create_perfetto_trace=True, profiler_options=options):
            yield
        log.info(f"The trace is in {self._run / PROFILE}.")

    def publish(self, last: bool = False) -> None:
        if self._rows and (last or time.monotonic() > self._plotted + _PLOT_SECONDS):
            write_whole(self._folder / PLOT, plot_losses(self._rows))
            self._plotted = time.monotonic()
        for file in self._folder.rglob("*.*") if self._scratch else ():
            if file.name == PLOT or self._uploaded.get(file) != file.stat().st_size:  # the others only grow
                self._uploaded[file] = file.stat().st_size
                write_whole(self._run / str(file.relative_to(self._folder)), file.read_bytes())

    def close(self) -> None:
        self._events.close()
        self._file.close()
        self.publish(last=True)
        if self._wandb:
            self._wandb.finish()
