import mujoco
import numpy as np
import pytest
from builders import shared

from axis_jax.sim import tiago
from axis_jax.sim.frames import Pose

LINKS = ["torso_lift", "head_1", "head_2", *(f"arm_{side}_{n}" for side in tiago.SIDES for n in range(1, 8))]


def posed(rng):
    model = tiago.model()
    data = mujoco.MjData(model)
    for name in LINKS:
        data.joint(name).qpos = rng.uniform(*model.joint(name).range)
    mujoco.mj_kinematics(model, data)
    return data


def test_it_agrees_with_menagerie():
    theirs = mujoco.MjModel.from_xml_path(str(shared("menagerie/pal_tiago_dual/tiago_dual.xml")))
    ours, reference, rng = tiago.model(), mujoco.MjData(theirs), np.random.default_rng(0)
    for name in LINKS:
        joint, body = theirs.joint(f"{name}_joint"), theirs.body(f"{name}_link")
        np.testing.assert_allclose(ours.joint(name).range, joint.range)
        np.testing.assert_allclose(ours.jnt_actfrcrange[ours.joint(name).id], theirs.jnt_actfrcrange[joint.id])
        np.testing.assert_allclose(ours.body(name).mass, body.mass, atol=1e-3)
        np.testing.assert_allclose(ours.body(name).ipos, body.ipos, atol=1e-3)
    assert ours.body_mass.sum() == pytest.approx(theirs.body_mass.sum(), abs=0.01)
    for _ in range(20):
        data = posed(rng)
        for name in LINKS:
            reference.joint(f"{name}_joint").qpos = data.joint(name).qpos
        mujoco.mj_kinematics(theirs, reference)
        for name in LINKS:
            np.testing.assert_allclose(data.body(name).xpos, reference.body(f"{name}_link").xpos, atol=1e-6)
            np.testing.assert_allclose(data.body(name).xmat, reference.body(f"{name}_link").xmat, atol=1e-6)


@pytest.mark.parametrize("side", tiago.SIDES)
def test_grips_are_where_mujoco_has_them(side):
    data = posed(np.random.default_rng(1))
    grip, site = tiago.grip(data.qpos, side), data.site(f"grip_{side}")
    np.testing.assert_allclose(grip.position + np.array([0, 0, data.qpos[tiago.TORSO]]), site.xpos, atol=1e-6)
    np.testing.assert_allclose(grip.rotation.ravel(), site.xmat, atol=1e-6)
    assert tiago.joints(data.qpos).shape == (19,)


def test_the_slanted_hand_reaches_a_shelf_and_the_floor():
    targets = Pose(np.array([[0.75, -0.2, 0.6], [0.45, -0.45, 0.7], [0.6, -0.3, 0.03]]), tiago.SLANTED)
    assert tiago.chain("right").solve(targets)[1].max() < 0.005
