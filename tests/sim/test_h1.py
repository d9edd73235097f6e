from importlib import resources

import mujoco
import numpy as np
from builders import shared


def test_poses_gravity_inertia_and_limits_match_menagerie():
    ours = mujoco.MjModel.from_xml_string(resources.files("axis_jax.sim").joinpath("robots/h1.xml").read_text())
    theirs = mujoco.MjModel.from_xml_path(str(shared("menagerie/unitree_h1/h1.xml")))
    assert [ours.body(n).name for n in range(ours.nbody)] == [theirs.body(n).name for n in range(theirs.nbody)]
    assert [ours.joint(n).name for n in range(1, 20)] == [theirs.joint(n).name for n in range(1, 20)]
    np.testing.assert_allclose(ours.jnt_range, theirs.jnt_range)
    np.testing.assert_allclose(ours.actuator_forcerange, theirs.actuator_ctrlrange)
    assert ours.actuator_forcelimited.all()
    random = np.random.default_rng(0)
    for _ in range(50):
        qpos = np.hstack([random.normal(size=7), random.uniform(*ours.jnt_range[1:].T)])
        found = []
        for model in (ours, theirs):
            data, felt = mujoco.MjData(model), np.zeros(model.nv)
            data.qpos = qpos
            mujoco.mj_forward(model, data)
            mujoco.mj_mulM(model, data, felt, np.ones(model.nv))
            found.append((data.xpos, data.xmat, data.qfrc_bias, felt))
        for mine, published, tolerance in zip(*found, (1e-5, 1e-5, 1e-3, 1e-3), strict=True):
            np.testing.assert_allclose(mine, published, atol=tolerance)
