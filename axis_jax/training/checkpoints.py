"""A run's checkpoints: written in the background, and kept if latest, best or a multiple of `keep_every`.

Each has two items: `weights`, the trained weights to serve, and `state`, the rest of what resuming needs. Every
process writes and reads only shards that its own devices hold.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from etils import epath

from axis_jax.errors import AxisError, unknown_name
from axis_jax.storage import read_json
from axis_jax.training import hosts
from axis_jax.training.arrays import StoredArrays, cause_of, restore_like, restoring
from axis_jax.training.step import TrainState

log = logging.getLogger(__name__)

FOLDER, DAMAGED = "checkpoints", "damaged"
StepChoice = int | Literal["latest", "best"]
_CHECKSUM = "checksum_v1"


def _items(state: TrainState, source: Mapping[str, Any]) -> dict[str, Any]:
    rest = {"step": state.step, "optimizer": state.optimizer, "source": source}
    return {"weights": state.served, "state": rest if state.ema is None else rest | {"params": state.params}}


@jax.jit
def examine(state: TrainState) -> tuple[jax.Array, jax.Array]:
    """Whether the weights and their squares are finite, and a sum of all the state's bits that no layout changes."""
    sums = [jax.lax.bitcast_convert_type(leaf, jnp.uint32).sum() for leaf in jax.tree.leaves(state)]
    return jnp.isfinite(optax.tree.norm(state.params)), jnp.stack(sums).sum()


def saved_steps(run: epath.Path) -> list[int]:
    """The steps whose checkpoints were written to the end."""
    import orbax.checkpoint as ocp

    return sorted(ocp.utils.checkpoint_steps(run / FOLDER)) if (run / FOLDER).exists() else []


def _best(run: epath.Path, steps: list[int]) -> int | None:
    scores = {}
    for step in reversed(steps):
        with contextlib.suppress(AxisError):  # it was not validated
            scores[step] = read_json(run / FOLDER / str(step) / "metrics/metrics")["val_loss"]
    return min(scores, key=scores.__getitem__, default=None)


def served_weights(run: epath.Path, step: StepChoice = "latest") -> StoredArrays:
    """One checkpoint's trained weights: the average, if the run keeps one."""
    steps = saved_steps(run)
    if not steps:
        raise AxisError(f"{run} has no checkpoint yet.")
    chosen = _best(run, steps) if step == "best" else steps[-1] if step == "latest" else step
    if chosen is None:
        raise AxisError(f"{run} has no best checkpoint, because it has no validation episodes.")
    if chosen not in steps:
        raise unknown_name("checkpoint at step", step, steps)
    return StoredArrays(run / FOLDER / str(chosen) / "weights")


def _restore(folder: epath.Path, like: TrainState, source: Mapping[str, Any]) -> tuple[TrainState, Any] | str:
    """A checkpoint's state and its source's, or what any process found wrong with it."""
    fault = None
    try:
        with restoring(folder):
            checksum = (read_json(folder / "_CHECKPOINT_METADATA").get("custom_metadata") or {}).get(_CHECKSUM)
            weights, rest = (restore_like(folder / name, tree) for name, tree in _items(like, source).items())
    except AxisError as error:
        fault = str(error)
    if fault := next(filter(None, hosts.gather(fault)), None):
        return fault
    params, ema = (weights, None) if like.ema is None else (rest["params"], weights)
    state = TrainState(rest["step"], params, rest["optimizer"], ema)
    if checksum is not None and checksum != int(examine(state)[1]):
        return f"{folder} is damaged (its numbers are not the ones that were saved)."
    return state, rest["source"]


class Checkpoints:
    """Saves and restores for the training loop. `latest` is the newest step that is known to be whole, or 0."""

    def __init__(self, run: epath.Path, keep_every: int | None) -> None:
        import orbax.checkpoint as ocp

        self._run, self._keep_every = run, keep_every
        self.latest = self._saving = 0
        self._written = threading.Event()
        options = ocp.AsyncOptions(post_finalization_callback=self._tidy, create_directories_asynchronously=False)
        arrays, scores = ocp.StandardCheckpointHandler, ocp.JsonCheckpointHandler("metrics")
        items = ocp.CompositeCheckpointHandler(weights=arrays(), state=arrays(), metrics=scores)
        self._writer = ocp.AsyncCheckpointer(items, async_options=options)

    def _folder(self, step: int) -> epath.Path:
        return self._run / FOLDER / str(step)

    def _remove_unfinished(self) -> list[int]:
        (self._run / FOLDER).mkdir(parents=True, exist_ok=True)
        steps = saved_steps(self._run)
        for folder in (self._run / FOLDER).iterdir() if (self._run / FOLDER).exists() else ():
            step, unfinished, _ = folder.name.partition(".orbax-checkpoint-tmp")
            if step.isdigit() and (unfinished or int(step) not in steps):  # in a bucket it has its final name
                folder.rmtree()
        return steps

    def _tidy(self) -> None:
        """Runs on the leader once a checkpoint is whole, so an old one never goes before its successor is safe."""
        steps = saved_steps(self._run)
        for step in set(steps[:-2]) - {_best(self._run, steps)}:
            if not self._keep_every or step % self._keep_every:
                self._folder(step).rmtree()
        self._written.set()

    def _set_aside(self, steps: list[int]) -> None:
        for step in steps:
            (self._run / DAMAGED).mkdir(exist_ok=True)
            self._folder(step).rename(self._run / DAMAGED / f"{step}-{time.time_ns()}")

    def restore(self, like: TrainState, source: Mapping[str, Any]) -> tuple[TrainState, Mapping[str, Any]] | None:
        """The newest state that is whole, laid out as `like` is, and the source's. None if nothing was ever saved."""
        faults: dict[int, str] = {}
        for step in reversed(hosts.from_leader(self._remove_unfinished)):
            found = _restore(self._folder(step), like, source)
            if isinstance(found, str):
                faults[step] = found
                continue
            for fault in faults.values():
                log.warning(f"{fault} Falling back to step {step:,}, and moving it to {self._run / DAMAGED}.")
            hosts.from_leader(lambda: self._set_aside(list(faults)))
            self.latest = self._saving = step
            return found
        if faults:
            raise AxisError(f"{faults[max(faults)]} No earlier checkpoint can be read, so nothing was changed.")
        return None

    @property
    def advice(self) -> str:
        """What survives if training stops now."""
        step = self._saving if self._written.is_set() else self.latest
        return f"The checkpoint at step {step:,} is intact." if step else "There is no checkpoint yet."

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except AxisError, jax.errors.JaxRuntimeError:
            raise
        except Exception as error:  # TensorStore's errors have no type of their own
            with contextlib.suppress(OSError):
                for unfinished in (self._run / FOLDER).glob(f"{self._saving}.orbax-checkpoint-tmp*"):
                    unfinished.rmtree()
            raise OSError(f"the checkpoint at step {self._saving:,} failed: {cause_of(error)}") from None

    def save(self, step: int, state: TrainState, source: Mapping[str, Any], scores: Mapping[str, float]) -> None:
        """Returns once the arrays are on the host, so the next step can take over their buffers."""
        import orbax.checkpoint as ocp

        self.wait()
        items: dict[str, Any] = {name: ocp.args.StandardSave(tree) for name, tree in _items(state, source).items()}
        if math.isfinite(scores.get("val_loss", math.nan)):
            items["metrics"] = ocp.args.JsonSave(dict(scores))
        self._written.clear()
        self._saving, checksum = step, {_CHECKSUM: int(examine(state)[1])}
        with self._writing():
            self._writer.save(self._folder(step), args=ocp.args.Composite(**items), custom_metadata=checksum)

    def check(self) -> None:
        """Raises `OSError` if this process's part of the save in progress has failed."""
        with self._writing():
            self._writer.check_for_errors()

    def wait(self) -> None:
        """Waits for the save in progress. Orbax's own wait would sit out its timeout if another process had failed."""
        while self._saving != self.latest and not hosts.from_leader(self._written.is_set):
            self.check()
            time.sleep(0.01)
        with self._writing():
            self._writer.wait_until_finished()
        self.latest = self._saving

    def close(self) -> None:
        """Lets a lone process finish its save, whatever has stopped the training."""
        if jax.process_count() == 1:
            with self._writing():
                self._writer.close()
