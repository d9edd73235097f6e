"""Physical variants of scripted attempts."""

from dataclasses import replace

import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.tabletop import rollouts
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.replay import recorded_commands, replay
from axis_jax.tabletop.suite import load_task
from axis_jax.tabletop.things import object_states
from axis_jax.tabletop.validation import find_flaw
from axis_jax.tabletop.variants import physical_variants

pytestmark = pytest.mark.quick

WORLDS = 4


def scripted(name):
    env = TabletopEnv(load_task(name), WORLDS)
    start = env.reset(rollouts.world_keys("test", name, 0, range(WORLDS)))
    attempts = rollouts.record(env, start, rollouts.expert(env, start), list("abcd"))
    return env, [attempt for attempt in attempts if attempt.header.success]


@pytest.fixture(scope="module")
def stacking():
    return scripted("stack-red-block-on-blue-block")


def test_a_variant_succeeds_in_a_world_where_the_source_s_commands_fail(stacking):
    env, sources = stacking
    variants = physical_variants(sources, 3, env=env)
    assert [one.header.id for one in variants] == ["a-v3", "b-v3", "c-v3", "d-v3"]
    for source, variant in zip(sources, variants, strict=True):
        assert find_flaw(variant) is None
        assert not np.array_equal(source.world["mass"], variant.world["mass"])
        top, bottom = object_states(variant.series["qpos"][-1])[:2, :3]
        np.testing.assert_allclose(top - bottom, (0, 0, env.task.items[1].height), atol=0.01)
    assert not any(one.header.success for one in replay(env, variants, list(map(recorded_commands, sources))))


def test_a_handle_is_followed():
    env, sources = scripted("open-top-drawer")
    assert [find_flaw(one) for one in physical_variants(sources, 1, env=env)] == [None] * WORLDS


def test_a_world_depends_on_the_id_the_variant_and_the_seed(stacking):
    env, sources = stacking

    def start(attempts, variant, seed):
        return physical_variants(attempts, variant, seed, env)[-1].series["qpos"][0].tolist()

    alone = start(sources[-1:], 3, 0)
    assert alone == start(sources, 3, 0)
    assert alone not in (start(sources[-1:], 4, 0), start(sources[-1:], 3, 1))


def test_failures_are_left_out_and_other_tasks_refused(stacking):
    env, (good, other, *_) = stacking
    never_grips = replace(other, series=other.series | {"action": other.series["action"] * ([1] * 6 + [0])})
    assert [one.header.id for one in physical_variants([never_grips, good], 3, env=env)] == ["a-v3"]
    with pytest.raises(AxisError, match="one task at a time"):
        physical_variants(
            [replace(good, header=replace(good.header, task=load_task("pick-up-block").record()))], 1, 0, env
        )


def test_a_fault_in_one_world_spares_the_others(stacking):
    env, sources = stacking
    commands = list(map(recorded_commands, sources))
    commands[1][2] = np.nan
    assert [one.header.success for one in replay(env, sources, commands)] == [True, False, True, True]
