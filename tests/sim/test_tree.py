import jax
import mujoco
import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.interaction.retargeting.robot import H1_MJCF
from axis_jax.sim.tree import Tree

ODD = """<mujoco><default><geom size="0.1"/></default><worldbody>
<body pos="1 2 3" euler="10 20 30"><freejoint/><geom/>
  <body pos="0.1 0 0.2" euler="40 0 5"><geom/>
    <body pos="0 0.3 0"><joint axis="1 1 0" pos="0.1 0 0" ref="20"/><joint axis="0 1 1" pos="0 0.2 0"/><geom/>
      <body pos="0.2 0 0" euler="0 50 0"><joint/><geom/><body pos="0 0 0.4"><geom/></body></body></body></body>
  <body pos="0 -0.2 0"><joint axis="0 1 0"/><geom/></body>
</body></worldbody></mujoco>"""


@pytest.mark.parametrize("text", [ODD, H1_MJCF.read_text()], ids=["odd", "h1"])
def test_bodies_are_where_mujoco_puts_them(text):
    model = mujoco.MjModel.from_xml_string(text)
    tree, data = Tree.of(model), mujoco.MjData(model)
    poses = np.random.default_rng(0).normal(size=(5, model.nq))
    for bodies in (tree.bodies(poses), jax.jit(tree.bodies)(poses)):
        for index, data.qpos[:] in enumerate(poses):
            mujoco.mj_kinematics(model, data)
            np.testing.assert_allclose(bodies.position[index], data.xpos[1:], atol=1e-5)
            np.testing.assert_allclose(bodies.rotation[index].reshape(-1, 9), data.xmat[1:], atol=1e-5)


@pytest.mark.parametrize("change", [("<freejoint/>", ""), ("<joint/>", '<joint type="slide"/>')])
def test_other_joints_are_refused(change):
    with pytest.raises(AxisError, match="free joint and then only hinges"):
        Tree.of(mujoco.MjModel.from_xml_string(ODD.replace(*change)))
