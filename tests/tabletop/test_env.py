import os
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import axis_jax
from axis_jax import AxisError
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import layout, model, randomization, rollouts, things
from axis_jax.tabletop.randomization import Randomization

pytestmark = pytest.mark.quick

WORLDS = 4
PARTS = ("rgb", "depth", "segmentation")


@pytest.fixture(scope="module")
def env():
    return axis_jax.make_env("pick up the block", WORLDS)


@pytest.fixture(scope="module")
def lifting(env):
    """The states and actions of experts who pick the block up."""
    start = env.reset(jax.random.key(0))
    return [
        (state, action)
        for state, action, running in rollouts.roll(env, start, rollouts.expert(env, start))
        if running.all()
    ]


def in_c(task, state, world, controls):
    """One world of a state, stepped by plain C MuJoCo on a model whose masses it has set up itself."""
    scene = model.physics_model(task)
    mass, friction = (np.asarray(factors)[world, : scene.nbody] for factors in state.dynamics)
    scene.body_mass *= mass
    scene.body_inertia *= mass[:, None]
    scene.geom_friction *= friction[scene.geom_bodyid, None]
    mujoco.mj_setConst(scene, data := mujoco.MjData(scene))
    for name, values in state.physics._asdict().items():
        getattr(data, name).flat = np.asarray(values)[world, : getattr(data, name).size]
    for control in controls:
        data.ctrl = np.asarray(control)[world]
        mujoco.mj_step(scene, data, model.SUBSTEPS)
    return data


@pytest.mark.parametrize(("engine", "tolerance"), [("batch", 2e-5), ("jax", 1e-3), ("warp", 1e-3)])
def test_each_stepper_lifts_a_block_as_c_mujoco_does(env, lifting, engine, tolerance):
    """From the first step on which the hand rises with the block, with each world's own mass and friction."""
    first = next(n for n, (state, _) in enumerate(lifting) if state.objects[0, 0, 2] > 0.001)
    other, start = axis_jax.make_env(env.task, WORLDS, engine=engine, contacts=24), lifting[first][0]
    states = [start]
    for _, action in lifting[first : first + 3]:
        states.append(other.step(states[-1], action))
    assert states[-1].objects[0, 0, 2] > 0.015
    for world in range(WORLDS):
        expected = in_c(env.task, start, world, [state.targets for state in states[1:]]).qpos
        np.testing.assert_allclose(states[-1].physics.qpos[world, : len(expected) - 4], expected[:-4], atol=tolerance)

    crowded = start._replace(physics=start.physics._replace(qvel=start.physics.qvel.at[2, 0].set(jnp.nan)))
    with pytest.raises(AxisError, match=r"NaN or blew up in world 2\.$"):
        other.step(crowded, lifting[first][1])


def test_a_contact_overflow_names_the_world(env, lifting):
    """A resting block has four contacts, and a gripped one has more."""
    gripped = next(state for state, _ in lifting if state.objects[0, 0, 2] > 0.001)
    state = env.restart(gripped, np.arange(WORLDS) != 0)
    with pytest.raises(AxisError, match=r"more contacts than the buffers hold .* in world 0\.$"):
        axis_jax.make_env(env.task, WORLDS, engine="warp", contacts=6).step(state, state.hand.at[:, -1].set(1))


def test_a_grasp_is_friction(env, lifting):
    """With slippery fingers and a slippery block, the same actions leave it on the table."""
    assert env.model.neq == 1  # the one that makes the fingers move together
    heights = []
    for scale in (1, 0.002):
        state = lifting[0][0]
        state = state._replace(dynamics=state.dynamics._replace(friction=state.dynamics.friction * scale))
        for _, action in lifting:
            state = env.step(state, action)
        heights.append(float(state.objects[:, 0, 2].max()))
    assert heights[0] > 0.07
    assert heights[1] < 0.005


def test_step_is_pure_and_works_under_jit_and_scan(env, lifting):
    start, actions = lifting[0][0], np.stack([action for _, action in lifting])

    @jax.jit
    def run(key):
        return jax.lax.scan(lambda state, action: (env.step(state, action), state.hand), env.reset(key), actions)[1]

    np.testing.assert_allclose(run(jax.random.key(0)), [state.hand for state, _ in lifting], atol=1e-3)
    np.testing.assert_array_equal(env.step(start, actions[0]).physics.qpos, lifting[1][0].physics.qpos)
    actions[3, 1, 0] = np.inf
    with pytest.raises(Exception, match="The action is NaN or infinite in world 1"):
        jax.block_until_ready(jax.jit(lambda a: env.step(start, a))(actions[3]))


def test_a_bad_action_is_named_unless_its_world_is_idle(env, lifting):
    start, action = lifting[0][0], lifting[0][1].copy()
    action[1, -1] = np.inf
    with pytest.raises(AxisError, match=r"^The action is NaN or infinite in world 1\.$"):
        env.step(start, action)
    after = env.step(start, action, np.arange(WORLDS) != 1)
    assert after.steps.tolist() == [1, 0, 1, 1]
    np.testing.assert_array_equal(after.physics.qpos[1], start.physics.qpos[1])
    np.testing.assert_array_equal(after.targets[1], start.targets[1])


def test_restart_draws_fresh_starts_for_the_chosen_worlds(env):
    states = [env.reset(jax.random.PRNGKey(1))]
    for _ in range(3):
        states.append(env.restart(states[-1], np.array([True, True, True, False])))
    places = np.array([state.objects[:, 0, :2] for state in states])
    assert len(np.unique(places[:, :3].reshape(-1, 2), axis=0)) == 12
    assert (places[:, 3] == places[0, 3]).all()


def test_both_kinds_of_action_bring_the_hand_where_they_say(env):
    state = env.reset(jax.random.key(2))
    pose = np.tile(np.array([0.55, 0.2, 0.25, 0.2, -0.1, 0.6, 1], np.float32), (WORLDS, 1))
    for _ in range(30):
        state = env.step(state, pose)
    np.testing.assert_allclose(state.hand[:, :6], pose[:, :6], atol=2e-3)
    assert (state.hand[:, 6] > 0.99).all()

    by_joints, again = axis_jax.make_env(env.task, WORLDS, control="joints"), env.reset(jax.random.key(3))
    for _ in range(30):
        before, again = again, by_joints.step(again, state.targets)
        assert (abs(again.targets - before.targets)[:, :7] <= fr3.SPEEDS / model.RATE + 1e-6).all()
    np.testing.assert_allclose(again.hand[:, :6], pose[:, :6], atol=2e-3)
    with pytest.raises(AxisError, match=r"shape \(4, 8\), not \(4, 7\)"):
        by_joints.step(again, pose)


def test_worlds_vary_over_the_documented_ranges():
    env = axis_jax.make_env("put the egg in the pan", WORLDS)
    keys = jax.random.split(jax.random.key(0), 100)
    state = jax.tree.map(lambda *x: np.concat(x), *(jax.device_get(env.reset(key)._replace(key=None)) for key in keys))

    def spans(values, low, high):
        slack = 0.06 * (np.array(high) - low)
        assert (values.min(0) >= np.array(low) - 1e-5).all() and (values.min(0) < low + slack).all()
        assert (values.max(0) <= np.array(high) + 1e-5).all() and (values.max(0) > high - slack).all()

    spans(state.look.third.position, (1.11, -0.1, 0.785), (1.31, 0.1, 0.985))
    spans(randomization.WRIST_VIEW.local(state.look.wrist.position), (-0.015, -0.005, -0.02), (0.015, 0.005, 0.02))
    turn = np.degrees(frames.to_vector(randomization.WRIST_VIEW.rotation.T @ state.look.wrist.rotation))
    np.testing.assert_allclose(abs(turn).max(0), (4, 4, 8), atol=0.35)
    spans(state.table_height, 0.6, 0.9)
    spans(state.dynamics.mass[:, model.FIRST_OBJECT_BODY], 0.5, 2)
    spans(state.dynamics.friction[:, model.FIRST_OBJECT_BODY], 0.6, 1.4)
    spans(things.object_states(state.physics.qpos)[:, 0, :2], *layout.WORKSPACE)
    assert 0.65 < (~state.pinned[:, 2:4]).mean() < 0.85
    assert len(np.unique(state.look.room.pattern[:, 1])) == 12

    still = axis_jax.make_env(env.task, WORLDS, randomization=Randomization.only()).reset(keys[0])
    assert all((np.asarray(x) == np.asarray(x)[0]).all() for x in jax.tree.leaves(still._replace(key=None)))


def test_cameras_see_the_block_where_it_is(env):
    state, size = env.reset(jax.random.key(4)), 128
    images = env.render(state, size, parts=PARTS)
    assert images["wrist"]["rgb"].shape == (WORLDS, size, size, 3)
    assert (images["wrist"]["segmentation"] == model.ROBOT).mean() > 0.03
    for world in range(WORLDS):
        down, across = np.nonzero(images["third"]["segmentation"][world] == 0)
        rays = np.stack(
            [across + 0.5 - size / 2, down + 0.5 - size / 2, np.full(len(down), size / 2 / np.tan(np.radians(27.7)))], 1
        )
        local = rays / rays[:, 2:] * np.asarray(images["third"]["depth"])[world, down, across, None]
        points = frames.Pose(*(np.asarray(part)[world] for part in state.look.third)).point(local)
        block = np.asarray(state.objects)[world, 0]
        inside = frames.Pose(block[:3], frames.from_quaternion(block[3:])).local(points) - (0, 0, 0.022)
        np.testing.assert_allclose(abs(inside).max(1), 0.022, atol=5e-4)
    with pytest.raises(AxisError, match="no camera 'top'"):
        env.render(state, size, ["top"])


def test_tasks_share_compiled_programs(env, caplog):
    def use(name):
        other = axis_jax.make_env(name, WORLDS)
        state = other.reset(jax.random.key(0))
        other.render(other.step(state, np.asarray(state.hand)), 128, parts=PARTS)

    use(env.task)
    with jax.log_compiles():
        for name in (
            "put-mug-in-top-drawer",
            "pour-beans-from-cup-into-pot",
            "open-safe",
            replace(env.task, difficulty=5),
        ):
            use(name)
    assert not [record.message for record in caplog.records if "Compiling" in record.message]


def test_worlds_are_sharded_over_all_devices(lifting, tmp_path):
    script = f"""
import jax, numpy as np, axis_jax
env = axis_jax.make_env("pick-up-block", {WORLDS})
state = env.reset(jax.random.key(0))
for action in np.load("actions.npy"):
    state = env.step(state, action)
assert len(state.hand.sharding.device_set) == len(env.render(state, 28)["third"]["rgb"].sharding.device_set) == 2
np.save("qpos.npy", state.physics.qpos)
"""
    np.save(tmp_path / "actions.npy", [action for _, action in lifting[:-1]])
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True
    )
    np.testing.assert_allclose(np.load(tmp_path / "qpos.npy"), lifting[-1][0].physics.qpos, atol=1e-3)


@pytest.mark.parametrize("engine", ["warp", "jax"])
def test_like_tasks_share_an_mjx_program(engine):
    """The structure of a step's arguments is what JAX looks its programs up by."""
    steppers = [
        axis_jax.make_env(name, 2, engine=engine)._stepper for name in ("put-onion-in-pot", "put-peach-in-bowl")
    ]
    assert jax.tree.structure(steppers[0]) == jax.tree.structure(steppers[1])
    assert jax.tree.map(jnp.shape, jax.tree.leaves(steppers[0])) == jax.tree.map(
        jnp.shape, jax.tree.leaves(steppers[1])
    )


@pytest.mark.parametrize(
    "options", [{"randomization": False}, {"randomization": Randomization(mass=-1)}, {"devices": 2}]
)
def test_a_bad_option_is_refused(env, options):
    with pytest.raises(AxisError, match=next(iter(options))):
        axis_jax.make_env(env.task, WORLDS, **options)
