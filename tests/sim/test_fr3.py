import jax
import mujoco
import numpy as np
import pytest
from builders import shared

from axis_jax.sim import fr3, frames, motion

pytestmark = pytest.mark.quick


def postures(count):
    random = np.random.default_rng(0)
    return np.hstack([random.uniform(*fr3.chain().limits.T, (count, 7)), random.uniform(0, 0.04, (count, 2))])


def settled(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


@pytest.fixture(scope="module")
def menagerie():
    """Its hand is made for the Panda's flange, which is turned by 135 degrees from the FR3's."""
    arm = mujoco.MjSpec.from_file(str(shared("menagerie/franka_fr3/fr3.xml")))
    hand = mujoco.MjSpec.from_file(str(shared("menagerie/franka_emika_panda/hand.xml")))
    arm.delete(arm.keys[0])
    flange = arm.body("fr3_link7").add_frame(pos=arm.site("attachment_site").pos, euler=(0, 0, 0.75 * np.pi))
    arm.attach(hand, prefix="fr3_", frame=flange)
    return arm.compile()


def test_poses_gravity_inertia_and_limits_match_menagerie(menagerie):
    ours = fr3.model()
    np.testing.assert_allclose(ours.jnt_range, menagerie.jnt_range)
    np.testing.assert_allclose(ours.jnt_actfrcrange[:7], menagerie.jnt_actfrcrange[:7])
    for qpos in postures(50):
        mine, theirs = settled(ours, qpos), settled(menagerie, qpos)
        for name in fr3.BODIES:
            np.testing.assert_allclose(mine.body(name).xpos, theirs.body(f"fr3_{name}").xpos, atol=1e-6)
            np.testing.assert_allclose(mine.body(name).xmat, theirs.body(f"fr3_{name}").xmat, atol=1e-6)
        np.testing.assert_allclose(mine.qfrc_bias, theirs.qfrc_bias, rtol=1e-3, atol=1e-3)
        push, felt = np.append(np.ones(7), (0, 0)), np.zeros((2, 9))
        mujoco.mj_mulM(ours, mine, felt[0], push)
        mujoco.mj_mulM(menagerie, theirs, felt[1], push)
        np.testing.assert_allclose(*felt, atol=1e-3)


def test_forward_kinematics_is_mujocos():
    for qpos in postures(10):
        data = settled(fr3.model(), qpos)
        for poses in (fr3.body_poses(qpos), jax.jit(fr3.body_poses)(qpos)):
            np.testing.assert_allclose(poses.position, data.xpos[1:], atol=1e-5)
            np.testing.assert_allclose(poses.rotation.reshape(-1, 9), data.xmat[1:], atol=1e-5)
        np.testing.assert_allclose(fr3.grip_pose(qpos).position, data.site("grip").xpos, atol=1e-9)


def test_batched_ik_reaches_the_workspace_within_the_limits():
    random = np.random.default_rng(1)
    positions = random.uniform((0.35, -0.3, 0.02), (0.62, 0.3, 0.35), (200, 3))
    target = frames.Pose(positions, motion.pointing(random.uniform(-1.2, 1.2, 200), random.uniform(-0.3, 0.3, 200)))
    angles, _ = fr3.chain().solve(target, steps=40)
    low, high = fr3.chain().limits.T
    assert ((angles >= low) & (angles <= high)).all()
    for joints, position, rotation in zip(angles, *target, strict=True):
        grip = settled(fr3.model(), np.append(joints, (0, 0))).site("grip")
        np.testing.assert_allclose(grip.xpos, position, atol=1e-3)
        np.testing.assert_allclose(grip.xmat, rotation.ravel(), atol=3e-3)


def test_ik_says_how_far_it_falls_short():
    angles, short = fr3.chain().solve(frames.Pose(np.array([[1.5, 0, 0.2]]), fr3.DOWN[None]))
    assert np.isfinite(angles).all()
    assert 0.5 < short[0] < 0.9
