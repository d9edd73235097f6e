"""`axis bench data`: the loader that `axis train` reads, from files to collated batches."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from axis_jax import configs, registry
from axis_jax.data.frame_cache import FrameCache
from axis_jax.data.sources import DataSource
from axis_jax.data.synthetic import write_synthetic
from axis_jax.errors import AxisError
from axis_jax.storage import cache_folder
from axis_jax.workflows.feed import Feed, open_parts
from axis_jax.workflows.plan import make_plan

log = logging.getLogger(__name__)


def _rates(feed: Feed, batches: int) -> tuple[float, float]:
    """Samples a second by the clock, and by the CPU time of all threads."""
    started, used = time.perf_counter(), time.process_time()
    with contextlib.closing(feed.source()) as source:
        samples = sum(len(source.next_batch()[1]) for _ in range(batches))
        return samples / (time.perf_counter() - started), samples / (time.process_time() - used)


def bench_data(
    preset: str, overrides: Mapping[str, Any], sources: Sequence[DataSource], baseline: bool = False, repeats: int = 50
) -> dict[str, Any]:
    """Reads up to `repeats` batches of the first epoch into an empty frame cache, then the same ones again.

    The baseline has no cache and decodes for every sample, as LeRobot's loader does and as ours does once it is full.
    """
    if repeats < 1:
        raise AxisError("--repeats must be at least 1.")
    recipe = registry.preset(preset)
    offline = replace(recipe.model, vocab_size=512, max_prompt_tokens=1024)  # builds a tokenizer, which is wordier
    recipe = configs.override(replace(recipe, init=None, model=offline), overrides)
    with tempfile.TemporaryDirectory(dir=cache_folder("bench")) as scratch:
        if not sources:
            log.info("There is no --data, so this reads a synthetic set with two 256 px AV1 cameras.")
            recipe, sources = (
                replace(recipe, robot=None),
                [DataSource(str(write_synthetic(Path(scratch, "synthetic"))))],
            )
        started = time.perf_counter()
        parts = open_parts(recipe, [replace(source, holdout=source.holdout or "none") for source in sources])
        plan = make_plan(recipe, parts, overrides)
        startup_s, size = time.perf_counter() - started, plan.policy.model.vision.image_size
        frames = sum(part.table.dataset.lengths[episode] for part in parts for episode in part.train)
        batches = max(min(repeats, frames // recipe.batch_size), 1)
        feed = Feed(plan, recipe, parts, FrameCache(size, folder=Path(tempfile.mkdtemp(dir=scratch))))
        rates = {"first_epoch": _rates(feed, batches), "cached": _rates(feed, batches)}
        result: dict[str, Any] = {"samples_per_s": rates["cached"][0]}
        result |= {"first_epoch_samples_per_s": rates["first_epoch"][0]}
        result |= {"samples": batches * recipe.batch_size, "frames": frames, "startup_s": startup_s}
        if baseline:
            uncached, _ = rates["uncached"] = _rates(Feed(plan, recipe, parts, FrameCache(size, limit=0)), batches)
            result |= {"baseline": {"samples_per_s": uncached}, "speedup": rates["cached"][0] / uncached}
        result["samples_per_cpu_s"] = {name: by_cpu for name, (_, by_cpu) in rates.items()}
    return result
