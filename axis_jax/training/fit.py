"""The fastest way to run a step that fits a device. Every way gives the same numbers, up to rounding."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax

RECOMPUTE_COST = {None: 1.0, "nothing": 1.0, "cheap": 1.05, "everything": 4 / 3}
"""Estimated time per sample. None is for a model that has no such choice."""
_ADDING, _SCATTERING, _BETWEEN_HOSTS = 0.5, 1.0, 1.5
"""Estimated time, in samples, to add a pass's gradients to the total, and to share them within and between hosts."""


class Layout(NamedTuple):
    fsdp: int
    micro_batch: int
    recompute: str | None

    def cost(self, share: int, per_host: int = 1, hosts: int = 1) -> float:
        """Estimated time for a device's `share` of a batch, in samples."""
        scatters = 0 if per_host == 1 else 1 if self.fsdp > 1 else 2  # an all-reduce is a scatter and a gather
        each_pass = _ADDING + _SCATTERING * scatters + _BETWEEN_HOSTS * (hosts > 1)
        return share * RECOMPUTE_COST[self.recompute] + (share // self.micro_batch - 1) * each_pass


class Memory(NamedTuple):
    """Gigabytes on each device: what is `held` between steps, with the batch, and what is needed for `working`."""

    held: float
    working: float

    @property
    def total(self) -> float:
        return self.held + self.working


def planned_memory(compiled: jax.stages.Compiled) -> Memory:
    """By the compiler's own plan."""
    plan: Any = compiled.memory_analysis()
    held = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
    return Memory(held / 1e9, plan.temp_size_in_bytes / 1e9)


def device_gb(tree: Any) -> float:
    """What each device holds of some abstract arrays."""
    leaves = jax.tree.leaves(tree)
    return sum(math.prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize for leaf in leaves) / 1e9


def fastest_fit(
    layouts: Iterable[Layout],
    cost: Callable[[Layout], float],
    limit_gb: float,
    state_gb: Callable[[int], float],
    measure: Callable[[Layout], Memory],
) -> Layout | None:
    """Measures layouts from the fastest down. That takes a compilation, so it skips those that cannot fit.

    Args:
        state_gb: What a device holds for an `fsdp`, which is known without compiling.
    """
    too_large: dict[Layout, Memory] = {}
    sharding = -1 if state_gb(1) > limit_gb / 4 else 1  # a large state is updated faster in shards, a small one whole
    for layout in sorted(layouts, key=lambda layout: (cost(layout), sharding * layout.fsdp)):
        # Working memory shrinks no faster than the micro-batch, and neither less sharding nor less recomputing helps.
        at_least = [
            memory.working * min(1, layout.micro_batch / tried.micro_batch)
            for tried, memory in too_large.items()
            if tried.fsdp >= layout.fsdp and RECOMPUTE_COST[tried.recompute] >= RECOMPUTE_COST[layout.recompute]
        ]
        if state_gb(layout.fsdp) + max(at_least, default=0) <= limit_gb:
            if (memory := measure(layout)).total <= limit_gb:
                return layout
            too_large[layout] = memory
    return None
