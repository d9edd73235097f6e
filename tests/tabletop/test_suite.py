import collections
import hashlib
import json

import numpy as np

import axis_jax
from axis_jax.tabletop import rollouts, suite, things
from axis_jax.tabletop.catalogue import ITEMS
from axis_jax.tabletop.scenes import CATEGORIES
from axis_jax.tabletop.task import FAMILIES


def test_there_are_enough_distinct_tasks_and_the_split_is_fixed(axis):
    tasks = suite.select(["all"])

    def without_colours(task):
        kind = {name: spec.item for name, spec in task.objects.items()}
        literals = [
            (atom.predicate, *(kind.get(n, n) for n in atom.arguments), true) for atom, true in task.goal.literals()
        ]
        return task.scene.fixture, *sorted(literals)

    assert len({without_colours(task) for task in tasks}) == len(tasks) >= 207
    assert len(ITEMS) >= 40
    assert {task.scene.category for task in tasks} == set(CATEGORIES) and len(CATEGORIES) == 7
    held_out = [task for task in tasks if task.held_out]
    assert {task.family for task in held_out} == {task.family for task in tasks if not task.held_out} == set(FAMILIES)
    assert hashlib.sha256(" ".join(task.name for task in held_out).encode()).hexdigest()[:12] == "2e3135732245"
    listed = json.loads(axis("task", "list", "held-out", "--json").out)["tasks"]
    assert [entry["name"] for entry in listed] == [task.name for task in held_out]


def solved(env, start, chosen):
    """Only the chosen worlds run."""
    expert = rollouts.expert(env, start)

    def act(state, running):
        action, gave_up = expert(state, running & chosen)
        return action, gave_up | ~chosen

    *_, (end, _, _) = rollouts.roll(env, start, act)
    return bool(end.success.any())


def test_experts_solve_every_task_and_doing_nothing_solves_none():
    """The rates are of one start a task, and a failure gets three more. docs/results/axis.md has twenty."""
    rates, first = collections.defaultdict(list), np.arange(4) == 0
    for task in suite.select(["all"]):
        env = axis_jax.make_env(task, 4)
        idle = start = env.reset(rollouts.world_keys("test", task.name, 0, range(4)))
        for _ in range(10):
            idle = env.step(idle, np.asarray(start.hand))
            assert not idle.success.any(), task.name
        assert abs(idle.objects - start.objects)[..., :2].max() < 0.02, task.name
        rates[task.family].append(solved(env, start, first))
        assert rates[task.family][-1] or solved(env, start, ~first), task.name
    assert min(map(np.mean, rates.values())) >= 0.7
    assert np.mean(np.concat(list(rates.values()))) >= 0.9


def test_an_expert_recovers_when_the_object_is_snatched_away():
    env = axis_jax.make_env("put-apple-in-basket", 4)
    state = env.reset(rollouts.world_keys("test", env.task.name, 1, range(4)))
    act, snatched = rollouts.expert(env, state), np.zeros(4, bool)
    for _ in range(env.max_steps):
        action, _ = act(state, ~np.asarray(state.success))
        snatch = (action[:, -1] == 1) & ~snatched
        snatched, qpos = snatched | snatch, np.array(state.physics.qpos)
        things.object_states(qpos)[snatch, 0, 0] -= 0.07
        state = env.step(state._replace(physics=state.physics._replace(qpos=qpos)), action, ~np.asarray(state.success))
        if np.all(state.success):
            break
    assert snatched.all() and state.success.all()
