"""The training loop."""

import contextlib
import logging
import math
import signal

import jax
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict

from axis_jax.errors import AxisError
from axis_jax.training import hosts
from axis_jax.training.arrays import restore_like, restoring, save_arrays
from axis_jax.training.checkpoints import Checkpoints, examine
from axis_jax.training.meter import Meter
from axis_jax.training.method import Method, Metrics, Params
from axis_jax.training.metrics import MetricsLog
from axis_jax.training.progress import Progress
from axis_jax.training.run import FROZEN
from axis_jax.training.step import Trainer, TrainState

log = logging.getLogger(__name__)

_TRACED_STEPS = 3


class NonFiniteError(AxisError):
    """Training has diverged."""


def _begin(method: Method, trainer: Trainer, checkpoints: Checkpoints, run: epath.Path) -> tuple[TrainState, Params]:
    restored = checkpoints.restore(trainer.abstract_state, method.source.get_state())
    if restored is None:
        params = method.initial_params()
        if trainer.abstract_frozen:
            save_arrays(run / FROZEN, params, trainer.abstract_frozen)
        return trainer.start(params)
    state, source = restored
    method.source.set_state(source)
    if not trainer.abstract_frozen:
        return state, {}
    with restoring(run / FROZEN):
        return state, flatten_dict(restore_like(run / FROZEN, unflatten_dict(trainer.abstract_frozen, "/")), sep="/")


def _run_steps(
    method: Method, trainer: Trainer, checkpoints: Checkpoints, run: epath.Path, stack: contextlib.ExitStack
) -> None:
    config = trainer.config
    state, frozen = _begin(method, trainer, checkpoints, run)
    start = checkpoints.latest
    if start >= config.steps:
        log.info(f"The run is already at step {start:,}. A larger --config.steps extends it.")
        return
    told_to_stop = stack.enter_context(hosts.stop_requests())
    if start:
        log.info(f"Resuming from step {start:,}.")
    logs = stack.enter_context(contextlib.closing(MetricsLog(run, start, config))) if hosts.is_leader() else None
    progress = stack.enter_context(Progress(start, config.steps, config.batch_size))
    meter, trace = Meter(trainer), stack.enter_context(contextlib.ExitStack())
    traced = range(start + 1, config.steps + 1)[: 2 + _TRACED_STEPS][-_TRACED_STEPS:]

    def due(step: int) -> bool:
        return step % config.save_every == 0 or step == config.steps

    def finish(step: int, on_device: Metrics, saving: bool) -> None:
        """Waits for a step, checks it, and logs or saves it if that is due."""
        row = {"step": step} | {name: float(value) for name, value in jax.device_get(on_device).items()}
        for name in ("loss", "grad_norm"):
            if not math.isfinite(row[name]):
                raise NonFiniteError(f"the {name.replace('grad_norm', 'gradient')} is not finite at step {step:,}")
        if step == traced[-1]:
            trace.close()
        row |= meter.read(step, saving)
        progress.show(step, row["loss"], row.get("samples_per_s"))
        if saving and not examine(state)[0]:
            raise NonFiniteError(f"the weights are not finite at step {step:,}")
        scores = method.evaluate({**frozen, **state.served}) if due(step) and method.evaluate else {}
        logged = due(step) or step == 1 or step % config.log_every == 0
        if logged and logs:
            logs.write(row | {name: value if math.isfinite(value) else None for name, value in scores.items()})
        if saving:
            with meter.waiting_for("save"):
                if logs:
                    logs.publish()  # first, so that no checkpoint is ahead of the log
                checkpoints.save(step, state, method.source.get_state(), hosts.gather(scores)[0])
            if scores:
                log.info(f"step {step:,}: " + ", ".join(f"{name} {value:.5g}" for name, value in scores.items()))
        if logged or step == start + 1:
            meter.restart(step)

    # A step is checked while the next one runs, so the devices never wait for the host.
    running: Metrics | None = None
    for step in range(start + 1, config.steps + 1):
        if config.profile and logs and step == traced[0]:
            trace.enter_context(logs.traced())
        with jax.profiler.StepTraceAnnotation("step", step_num=step):
            with meter.waiting_for("data"):
                samples = method.source.next_batch(state.params)
            batch = trainer.place_batch(samples)
            if step == start + 1 and jax.process_count() > 1:  # Gloo waits only 30 s for a process that is compiling
                trainer.step.lower(state, frozen, batch).compile()
                hosts.gather(None)
            state, metrics = trainer.step(state, frozen, batch)
        meter.count(batch)
        if running is not None:
            finish(step - 1, running, saving=False)
        running = metrics
        checkpoints.check()
        stopping = told_to_stop() and step < config.steps
        if stopping or due(step):
            finish(step, metrics, saving=True)
            running = None
        if stopping:
            checkpoints.wait()
            log.info(f"Told to stop, and saved step {step:,}. The same line resumes.")
            raise SystemExit(128 + signal.SIGTERM)
    checkpoints.wait()


def train(method: Method, trainer: Trainer, run: epath.Path) -> None:
    """Trains up to `config.steps`, from the run's newest whole checkpoint if it has one.

    On SIGTERM it saves the step in progress and raises `SystemExit`.
    """
    checkpoints = Checkpoints(run, trainer.config.keep_every)
    try:
        with contextlib.closing(checkpoints), contextlib.closing(method.source), contextlib.ExitStack() as stack:
            _run_steps(method, trainer, checkpoints, run, stack)
    except NonFiniteError as error:
        raise NonFiniteError(f"Stopped: {error}. {checkpoints.advice}") from None
    except OSError as error:
        cause = ": ".join(filter(None, [error.filename and str(error.filename), error.strerror])) or error
        raise AxisError(f"Stopped: {cause}. {checkpoints.advice} Put that right, and the same line resumes.") from None
