import contextlib
import multiprocessing
import operator

import jax
import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.kitchen import cameras
from axis_jax.kitchen.env import SkillEnv, pictures, posture
from axis_jax.kitchen.pool import SkillPool

pytestmark = pytest.mark.quick


def same(pool, observation, env, active):
    """The reference is drawn two worlds at a time, as the pool's waves are, to compile one program."""
    sight, drawn = env.worlds.sight(), []
    for half in (slice(0, 2), slice(2, 4)):
        part = jax.tree.map(operator.itemgetter(half), sight)
        drawn.append(pictures(part, env.skill, env.target[half], active[half], env.size, False))
    expected = jax.tree.map(lambda *halves: np.concat(halves), *drawn) | posture(env.worlds)
    ours, theirs = (observation, pool.scripted(), pool.success()), (expected, env.scripted(), env.success())
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_a_pool_gives_one_processs_episodes_and_its_processes_end(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "absent")  # a worker that touched JAX's device would take a GPU's memory
    env, others = SkillEnv("wipe", 4, size=32), set(multiprocessing.active_children())
    with contextlib.closing(SkillPool(env, 2)) as pool:
        workers = set(multiprocessing.active_children()) - others
        for call, message in [
            (pool.success, "Call reset"),
            (lambda: pool.step(np.zeros((4, 3))), "Call reset"),
            (lambda: pool.reset(-1), "not be negative"),
            (lambda: pool.step([[0] * 3] * 3 + [[np.nan] * 3]), "NaN or infinite in world 3"),
            (lambda: SkillPool(env, 3), "1 to 2 processes, not 3"),
        ]:
            with pytest.raises(AxisError, match=message):
                call()
        for seed, survey in (1, True), (0, False):
            env.start(seed, survey)
            same(pool, pool.reset(seed, survey), env, np.ones(4, bool))
        active = np.array([True, True, False, True])
        for _ in range(env.horizon):
            env.advance(action := env.scripted(), active)
            same(pool, pool.step(action, active), env, active)
        assert (pool.success() == active).all()
    for worker in workers:
        worker.join(30)
    assert [worker.exitcode for worker in workers] == [0, 0]
    with pytest.raises(RuntimeError, match="closed"):
        pool.reset(0)


def test_worlds_drawn_together_as_on_an_accelerator_look_the_same(monkeypatch):
    env, active = SkillEnv("open", 2, size=32), np.array([True, False])
    env.start(0)
    alone = cameras.photograph(env.worlds.sight(), active, 32, False)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    traced_again = jax.jit(lambda sight: cameras.photograph.__wrapped__(sight, active, 32))
    for ours, theirs in zip(traced_again(env.worlds.sight()), alone, strict=True):
        assert (abs(np.int32(ours) - theirs) > 1).mean() < 1e-3 and not ours[1].any()
