"""`axis eval --suite`: policies rolled out in simulation on the same worlds, and the report."""

import collections
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath
from jax.experimental.multihost_utils import process_allgather

from axis_jax import configs, storage
from axis_jax.errors import unknown_name
from axis_jax.mesh import resolve_dtype
from axis_jax.progress import Bar
from axis_jax.tabletop import robustness
from axis_jax.tabletop.scoring import Protocol, rate, score
from axis_jax.tabletop.suite import select
from axis_jax.tabletop.task import Task
from axis_jax.training.method import Metrics, Params
from axis_jax.vla.families import family_of
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.recipe import PolicyRecipe
from axis_jax.vla.sampler import place_weights
from axis_jax.vla.weights.checkpoint import merge_lora, without_lora
from axis_jax.vla.weights.run import with_whole_embedding
from axis_jax.workflows import candidates, report_page
from axis_jax.workflows.plan import Plan

FORMAT, VERSION = "axis-simulation-report", 1
PAGE = "report.html"
_TRAINING_SEED = 1_000_003


def summarise(outcomes: Mapping[str, Mapping[str, list[bool]]], tasks: Sequence[Task]) -> dict[str, Any]:
    """Of one policy's outcomes, by condition and then by task."""
    pooled = {condition: list(itertools.chain(*by_task.values())) for condition, by_task in outcomes.items()}
    perturbed = [success for axis in robustness.AXES for success in pooled.get(axis, ())]
    by_task = {task.name: {name: float(np.mean(own[task.name])) for name, own in outcomes.items()} for task in tasks}
    conditions = {condition: rate(successes) for condition, successes in pooled.items()}
    return {
        "conditions": conditions,
        "perturbed": rate(perturbed) if perturbed else None,
        "tasks": by_task,
        "outcomes": outcomes,
    }


def simulate(
    policies: Sequence[str],
    tasks: Sequence[Task],
    out: Path,
    protocol: Protocol,
    conditions: Sequence[str] = ("clean", *robustness.AXES),
    overrides: Mapping[str, Any] | None = None,
    api_key: str | None = None,
    videos: int = 1,
) -> dict[str, Any]:
    """Writes the report as JSON and as one page, with `videos` successes and as many failures for each condition."""
    policies, conditions = list(dict.fromkeys(policies)), list(dict.fromkeys(conditions))
    for condition in conditions:
        if condition not in robustness.CONDITIONS:
            raise unknown_name("axis", condition, robustness.CONDITIONS)
        robustness.prompt_for(tasks[0], condition, tasks, np.random.default_rng(0))
    for policy in policies:
        candidates.check(policy, overrides or {}, api_key)
    storage.claim_report(out, FORMAT, PAGE)
    results, clips, total, done = {}, [], len(policies) * len(conditions) * len(tasks), itertools.count(1)
    seen: collections.Counter[tuple[str, str, bool]] = collections.Counter()
    with Bar(0, total, "starting") as bar:
        for policy in policies:
            outcomes: dict[str, dict[str, list[bool]]] = {condition: {} for condition in conditions}
            with candidates.opened(policy, overrides or {}, api_key) as candidate:
                for condition, task in itertools.product(conditions, tasks):
                    for rollout in score(candidate, task, condition, protocol, tasks):
                        seen[policy, condition, rollout.success] += 1
                        if seen[policy, condition, rollout.success] <= videos:
                            clips.append(report_page.clip(policy, condition, rollout, protocol))
                        outcomes[condition].setdefault(task.name, []).append(rollout.success)
                    bar.update(count := next(done), f"{count:,}/{total:,}  {condition}: {task.name}")
            results[policy] = summarise(outcomes, tasks)
    described = [
        {name: getattr(task, name) for name in ("name", "instruction", "family", "held_out")} for task in tasks
    ]
    report = {"protocol": configs.dump(protocol), "tasks": described, "policies": results}
    storage.write_versioned(out / storage.REPORT, FORMAT, VERSION, report)
    storage.write_whole(out / PAGE, report_page.page(report, clips).encode())
    return report | {"page": str(out / PAGE)}


def during_training(recipe: PolicyRecipe, plan: Plan, run: epath.Path) -> Callable[[Params], Metrics]:
    """Scores weights on the recipe's clean suite. Its worlds are not those of `axis eval`'s default seed."""
    tasks, protocol = select(list(recipe.suite)), Protocol(recipe.suite_rollouts, seed=_TRAINING_SEED)
    config = replace(plan.policy, model=without_lora(plan.policy.model), embodiments=plan.policy.embodiments[:1])
    candidates.described_as(None, config.describe())  # another robot is refused before any training

    def evaluate(params: Params) -> Metrics:
        whole = {
            name: np.array(process_allgather(weight, tiled=True)).reshape(weight.shape)
            for name, weight in params.items()
        }
        dtype = resolve_dtype(recipe.dtype)
        weights = place_weights(merge_lora(with_whole_embedding(run, whole, plan.vocabulary)), dtype)
        sampler = family_of(config.model).sampler(config, weights, dtype)
        policy = candidates.local(ModelPolicy(config, plan.tokenizer, sampler))
        successes = [one.success for task in tasks for one in score(policy, task, "clean", protocol, tasks)]
        return {"success": np.mean(successes).item()}

    return evaluate
