"""Fits a job to its devices before any weight is allocated, or says what would make it fit."""

import itertools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import psutil

from axis_jax import configs, mesh
from axis_jax.errors import AxisError
from axis_jax.training import hosts
from axis_jax.training.cards import PLANNING
from axis_jax.training.fit import RECOMPUTE_COST, Layout, Memory, device_gb, fastest_fit, planned_memory
from axis_jax.training.step import Trainer
from axis_jax.vla.presets import Recipe
from axis_jax.vla.recipe import Training

log = logging.getLogger(__name__)

USABLE = 0.9
"""The share of a device that a plan may fill. The rest is for the driver, NCCL and fragmentation."""
FIELDS = ("fsdp", "micro_batch", "execution.recompute")
"""The config fields of a `Layout`."""
_LORA = {"model.language.lora_rank": 16, "model.action.lora_rank": 32, "ema": "none"}


@dataclass(frozen=True)
class Hardware:
    """The devices to plan for.

    Attributes:
        limit_gb: What a plan may fill on each device.
        tuned: Whether to look for the fastest layout. If not, the preset's is kept unless it is far too large.
    """

    name: str
    devices: Sequence[jax.Device]
    per_host: int
    limit_gb: float
    tuned: bool = True


def present_hardware(memory_gb: float | None) -> Hardware:
    """This job's devices. A CPU's simulated devices share the machine's memory."""
    device, local = jax.local_devices()[0], jax.local_device_count()
    pool = (device.memory_stats() or {}).get("bytes_limit")
    found = 0.95 * pool / 1e9 if pool else USABLE * psutil.virtual_memory().total / 1e9 / local
    limit = min(hosts.gather(USABLE * memory_gb if memory_gb else found))
    return Hardware(device.device_kind, jax.devices(), local, limit, tuned=bool(pool or memory_gb))


def as_flags(changes: dict[str, Any]) -> str:
    return " ".join(f"--config.{name}={value}" for name, value in changes.items())


def settings(layout: Layout) -> dict[str, Any]:
    return {name: value for name, value in zip(FIELDS, layout, strict=True) if value}


class Fitter:
    """Compiles one job's step in different layouts.

    Args:
        sample: A batch of any size, whose other axes are the longest that the data can have.
    """

    def __init__(self, training: Training, sample: Any, hardware: Hardware) -> None:
        self.training, self.sample, self.hardware = training, sample, hardware
        self.share = training.recipe.batch_size // len(hardware.devices)
        self._memory: dict[Layout, Memory] = {}
        self._last: tuple[Layout, jax.stages.Compiled] | None = None
        given = self._build({})
        recompute = training.recipe.execution.recompute if isinstance(training.recipe, Recipe) else None
        self.given = Layout(training.recipe.fsdp, given.micro_batch, recompute)
        self._trainers = {self.given: given}

    def changed(self, changes: dict[str, Any]) -> Training:
        recipe = self.training.recipe
        return replace(self.training, recipe=configs.override(recipe, changes) if changes else recipe)

    def _build(self, changes: dict[str, Any]) -> Trainer:
        training = self.changed(changes)
        devices = mesh.make_mesh(training.recipe.fsdp, self.hardware.devices)
        return Trainer(training.objective(), training.recipe, devices)

    def trainer(self, layout: Layout) -> Trainer:
        if layout not in self._trainers:
            self._trainers[layout] = self._build(settings(layout))
        return self._trainers[layout]

    def batch(self, layout: Layout) -> Any:
        size, split = self.training.recipe.batch_size, mesh.batch_sharding(self.trainer(layout).mesh)
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype, sharding=split), self.sample)

    def compiled(self, layout: Layout) -> jax.stages.Compiled:
        if self._last is None or self._last[0] != layout:
            trainer = self.trainer(layout)
            lowered = trainer.step.lower(trainer.abstract_state, trainer.abstract_frozen, self.batch(layout))
            self._last = layout, lowered.compile(PLANNING.get(self.hardware.devices[0].platform))
        return self._last[1]

    def memory(self, layout: Layout) -> Memory:
        if layout not in self._memory:
            self._memory[layout] = memory = Memory(*max(hosts.gather(planned_memory(self.compiled(layout))), key=sum))
            log.info(
                f"Planned: {memory.total:.3g} GB of {self.hardware.limit_gb:.3g} with {as_flags(settings(layout))}"
            )
        return self._memory[layout]

    def state_gb(self, fsdp: int) -> float:
        trainer = self.trainer(self.given._replace(fsdp=fsdp))
        return device_gb((trainer.abstract_state, trainer.abstract_frozen))

    def layouts(self, pinned: Collection[str], fsdp: Sequence[int] = ()) -> list[Layout]:
        """Those that keep the `pinned` fields. FSDP is off or over a whole host, unless `fsdp` lists other sizes."""
        sizes = [size for size in range(1, self.share + 1) if self.share % size == 0]
        levels = [level for level in RECOMPUTE_COST if bool(level) == bool(self.given.recompute)]
        free = fsdp or {1, self.hardware.per_host}, sizes, levels
        choices = [[own] if name in pinned else any_ for name, own, any_ in zip(FIELDS, self.given, free, strict=True)]
        return list(map(Layout._make, itertools.product(*choices)))

    def fastest(self, layouts: Sequence[Layout]) -> Layout | None:
        per_host, limit = self.hardware.per_host, self.hardware.limit_gb
        sizes = self.share, per_host, len(self.hardware.devices) // per_host
        return fastest_fit(layouts, lambda layout: layout.cost(*sizes), limit, self.state_gb, self.memory)

    def fits(self, layout: Layout) -> bool:
        return self.fastest([layout]) is not None

    def choose(self, typed: Collection[str]) -> Layout:
        """The fastest layout that fits and keeps what the user has `typed`."""
        if not self.hardware.tuned and self.state_gb(self.given.fsdp) <= self.hardware.limit_gb:
            return self.given
        allowed = self.layouts(typed)
        if layout := self.fastest(allowed):
            return layout
        lean = leanest(allowed)
        if self.memory(lean).total <= self.hardware.limit_gb:  # the search's bounds are not exact
            return lean
        raise AxisError(
            f"This job does not fit {len(self.hardware.devices)} x {self.hardware.name}: each needs "
            f"{self.memory(lean).total:.3g} GB, and has {self.hardware.limit_gb:.3g} to use.\n{self._advice(typed)}"
        )

    def _advice(self, typed: Collection[str]) -> str:
        """Changes that leave the result alone come first. Each is compiled before it is named."""
        pinned, count = [name for name in FIELDS if name in typed], len(self.hardware.devices)
        for size in range(1, len(pinned) + 1):
            for dropped in itertools.combinations(reversed(pinned), size):
                if self.fits(leanest(self.layouts(set(pinned) - set(dropped)))):
                    return f"It fits, with the same result, without --config.{' and --config.'.join(dropped)}."
        leave = f", and no --config.{' or --config.'.join(pinned)}" if pinned else ""
        for fsdp in range(2 * self.hardware.per_host, count + 1, self.hardware.per_host):
            if count % fsdp == 0 and self.fits(leanest(self.layouts((), [fsdp]))):
                return f"It fits, with the same result, with --config.fsdp={fsdp} across hosts{leave}."
        lean, recipe = leanest(self.layouts(())), self.training.recipe
        advice = "No setting makes it fit."
        for changes in [{"ema": "none"}] * (recipe.ema is not None) + [_LORA] * isinstance(recipe, Recipe):
            if Fitter(self.changed(changes), self.sample, self.hardware).fits(lean):
                advice = f"It fits with {as_flags(changes)}{leave}, which changes the result."
                break
        return f"{advice} {self._more_devices(lean)}"

    def _more_devices(self, lean: Layout) -> str:
        """An estimate: the state and the summed gradients divide among the devices, and nothing else does."""
        memory, trainer = self.memory(lean), self.trainer(lean)
        divided = self.state_gb(lean.fsdp) + device_gb(trainer.abstract_state.params) * (trainer.passes > 1)
        for times in (2, 4, 8, 16):
            if memory.total - divided * (1 - 1 / times) <= self.hardware.limit_gb:
                count = lean.fsdp * times
                return f"Unchanged, it should fit about {count} of these devices, with --config.fsdp={count}."
        return f"Unchanged, it needs devices of {memory.total / USABLE:.3g} GB."


def leanest(layouts: Sequence[Layout]) -> Layout:
    return max(layouts, key=lambda layout: (layout.fsdp, -layout.micro_batch, RECOMPUTE_COST[layout.recompute]))
