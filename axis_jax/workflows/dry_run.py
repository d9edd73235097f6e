"""`axis train --dry-run`: what a job would need, here or on GPUs that are not here. It writes nothing in the run."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from typing import Any

import jax

from axis_jax import configs, mesh, registry
from axis_jax.data.sources import DataSource, Part
from axis_jax.errors import AxisError
from axis_jax.storage import is_remote, locate
from axis_jax.training import hosts
from axis_jax.training.cards import absent_devices, named_card
from axis_jax.training.fit import Layout
from axis_jax.training.meter import model_flops
from axis_jax.training.traffic import sent_bytes
from axis_jax.vla.config import ModelConfig
from axis_jax.vla.recipe import PolicyRecipe
from axis_jax.workflows.feed import Feed, open_parts
from axis_jax.workflows.fit import USABLE, Fitter, Hardware, as_flags, present_hardware, settings
from axis_jax.workflows.plan import Plan, make_plan, refuse_wider_actions
from axis_jax.workflows.train import describe, settled, training_for

log = logging.getLogger(__name__)

_STAND_IN_PIECES = 4096


def named_hardware(name: str, count: int, per_host: int, memory_gb: float | None = None) -> Hardware:
    """`count` of a card. It must be called before the first use of a device."""
    card, per_host = named_card(name), min(per_host, count)
    if count % per_host:
        raise AxisError(f"{count} devices do not make whole hosts of {per_host}. Set --per-host.")
    jax.config.update("jax_platforms", "cpu")
    if any(package.startswith("jax_cuda") for package in metadata.packages_distributions()):
        devices = absent_devices(card, count // per_host, per_host)
    else:
        log.warning(
            "Without the cuda extra this is compiled for simulated CPU devices. That can overstate memory and traffic "
            "threefold, and so refuse a job that would fit."
        )
        jax.config.update("jax_num_cpu_devices", count)
        devices = jax.devices()
    return Hardware(name, devices, per_host, USABLE * (memory_gb or card.memory_gb))


def _plan_without_download(recipe: PolicyRecipe, parts: Sequence[Part], typed: Mapping[str, Any]) -> Plan:
    """A preset knows the sizes of its own first weights, and a tokenizer built from the prompts stands in."""
    own_weights = recipe.init is None or (is_remote(recipe.init) and "init" not in typed)
    if not own_weights or recipe.model.vocab_size != ModelConfig.vocab_size:
        return make_plan(recipe, parts, typed)
    if recipe.init:
        refuse_wider_actions(recipe.model, recipe.init, parts)
    log.info("Nothing is downloaded: the sizes are the preset's, and without --tokenizer prompt lengths are estimates.")
    plan = make_plan(replace(recipe, init=None, model=replace(recipe.model, vocab_size=_STAND_IN_PIECES)), parts, typed)
    model = replace(plan.policy.model, vocab_size=recipe.model.vocab_size)
    return replace(plan, policy=replace(plan.policy, model=model))


def report(fitter: Fitter, layout: Layout) -> dict[str, Any]:
    """What one device holds, computes and sends in a step, from the compiled program."""
    hardware, trainer, memory = fitter.hardware, fitter.trainer(layout), fitter.memory(layout)
    within, between = sent_bytes(fitter.compiled(layout).as_text() or "", hardware.per_host)
    return {
        "device": hardware.name,
        "devices": len(hardware.devices),
        "hosts": len(hardware.devices) // hardware.per_host,
        "compiled_for": hardware.devices[0].platform,
        "mesh": dict(trainer.mesh.shape),
        "batch_size": trainer.config.batch_size,
        **layout._asdict(),
        "flags": as_flags(settings(layout)),
        "memory_gb": memory.total,
        "held_gb": memory.held,
        "limit_gb": hardware.limit_gb,
        "tflop": model_flops(trainer, fitter.batch(layout)) / trainer.mesh.size / 1e12,
        "sent_within_host_gb": within / 1e9,
        "sent_between_hosts_gb": between / 1e9,
    }


@hosts.joined()
def dry_run(
    preset: str,
    sources: Sequence[DataSource],
    out: str,
    overrides: Mapping[str, Any],
    card: tuple[str, int, int] | None = None,
) -> dict[str, Any] | None:
    """Plans the job that `train` would run. Only the leader returns the result.

    Args:
        card: A card's name, how many, and how many in a host. None takes this job's devices.
    """
    recipe = configs.override(registry.preset(preset), overrides)
    if not card:
        mesh.use_compile_cache()
    hardware = named_hardware(*card, recipe.memory_gb) if card else present_hardware(recipe.memory_gb)
    parts = open_parts(recipe, sources)
    recipe, plan = settled(recipe, parts, locate(out))
    plan = plan or _plan_without_download(recipe, parts, overrides)
    if card and recipe.dtype == "auto":
        recipe = replace(recipe, dtype="bfloat16")
    feed = Feed(plan, recipe, parts)
    fitter = Fitter(training_for(recipe, plan, feed), feed.longest_batch(), hardware)
    layout = fitter.choose(overrides)
    describe(fitter, layout)
    result = report(fitter, layout)
    return result if hosts.is_leader() else None
