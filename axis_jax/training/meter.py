"""How well training uses the machine: its rate, its share of the devices' arithmetic, its waits and its memory."""

import collections
import contextlib
import functools
import math
import resource
import sys
import time
import timeit
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr

from axis_jax.training import hosts
from axis_jax.training.cards import card_of
from axis_jax.training.method import Metrics
from axis_jax.training.step import Trainer


def _products(jaxpr: Any) -> float:
    total = 0.0
    for equation in jaxpr.eqns:
        settings, name = equation.params, equation.primitive.name
        if "rematted_computation" in str(equation.source_info.name_stack):
            continue
        if name == "dot_general":
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in settings["dimension_numbers"][0][0])
            total += 2 * equation.outvars[0].aval.size * depth
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            depth = kernel.size / kernel.shape[settings["dimension_numbers"].rhs_spec[0]]
            total += 2 * equation.outvars[0].aval.size * depth / math.prod(settings["lhs_dilation"])
        else:
            total += sum(map(_products, jaxprs_in_params(settings))) * (settings["length"] if name == "scan" else 1)
    return total


def model_flops(trainer: Trainer, batch: Any) -> float:
    """The operations in a step's matrix products and convolutions, less those that are unused or recomputed."""
    jaxpr = trainer.step.trace(trainer.abstract_state, trainer.abstract_frozen, batch).jaxpr.jaxpr
    return _products(dce_jaxpr(jaxpr, True)[0])


@functools.cache
def peak_flops(device: jax.Device) -> float:
    """A known card's nominal rate. Any other device is timed on a large product, and CPU devices share that rate."""
    if card := card_of(device):
        return card.tflops * 1e12
    on_cpu = device.platform == "cpu"
    size, dtype, sharing = (1024, np.float32, jax.local_device_count()) if on_cpu else (8192, jax.numpy.bfloat16, 1)
    square, multiply = jax.device_put(np.ones((size, size), dtype), device), jax.jit(lambda x: x @ x)
    return 2 * size**3 / min(timeit.repeat(lambda: multiply(square).block_until_ready(), number=1, repeat=5)) / sharing


def _peak_bytes() -> int:
    """Of the fullest local device, or on a CPU of the whole process."""
    peaks = [(device.memory_stats() or {}).get("peak_bytes_in_use", 0) for device in jax.local_devices()]
    return max(peaks) or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Meter:
    """Rates are since the last logged step. Waits and memory are those of the process that is worst off."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._peak = peak_flops(jax.local_devices()[0]) * trainer.mesh.size
        self._flops: dict[tuple[Any, ...], float] = {}
        self._step_flops, self._began = 0.0, math.inf
        self._waited: dict[str, float] = collections.defaultdict(float)
        self._since: tuple[int, float] | None = None
        self._rates: Metrics = {}

    @contextlib.contextmanager
    def waiting_for(self, what: str) -> Iterator[None]:
        asked = time.perf_counter()
        with jax.profiler.TraceAnnotation(what):
            yield
        self._waited[what] += time.perf_counter() - asked

    def count(self, batch: Any) -> None:
        shapes = tuple(leaf.shape for leaf in jax.tree.leaves(batch))
        if shapes not in self._flops:
            self._flops[shapes] = model_flops(self._trainer, batch)
        self._step_flops = self._flops[shapes]

    def restart(self, step: int) -> None:
        self._since, self._waited["data"] = (step, time.perf_counter()), 0.0
        self._began = min(self._began, self._since[1])

    def read(self, step: int, saving: bool) -> Metrics:
        now = time.perf_counter()
        data, saves, memory = np.max(hosts.gather([self._waited["data"], self._waited["save"], _peak_bytes()]), axis=0)
        # The first step compiles, and a step that is saved is checked a step sooner than the others.
        if self._since is not None and not saving:
            steps, seconds = step - self._since[0], now - self._since[1]
            self._rates = {
                "samples_per_s": round(steps * self._trainer.config.batch_size / seconds, 2),
                "mfu": float(f"{steps * self._step_flops / seconds / self._peak:.3g}"),
                "data_wait": round(data / seconds, 4),
                "save_wait": round(saves / (now - self._began), 4),
            }
        return self._rates | {"peak_memory_gb": round(memory / 1e9, 3)}
