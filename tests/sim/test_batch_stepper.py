import jax
import mujoco
import numpy as np

from axis_jax.sim.batch_stepper import BatchStepper, Host
from axis_jax.sim.physics import Dynamics, Physics


def test_many_worlds_cross_the_callback_in_order_and_in_pieces_too_small_to_deadlock():
    slider = "<worldbody><body><joint name='x' type='slide' axis='1 0 0'/><geom size='1'/></body></worldbody>"
    model = mujoco.MjModel.from_xml_string(f"<mujoco>{slider}<actuator><motor joint='x'/></actuator></mujoco>")
    host, speeds = Host(model, 1), np.linspace(0, 1, 7001, dtype=np.float32)[:, None]
    physics, ones = Physics(0 * speeds, speeds, 0 * speeds, speeds[:, :0], speeds[:, :0]), np.ones((7001, 2))
    arguments = BatchStepper(np.int32(host.number)), physics, 0 * speeds, Dynamics(ones, ones), np.ones(7001, bool)
    step = jax.jit(BatchStepper.__call__)
    (call,) = [each for each in step.trace(*arguments).jaxpr.eqns if each.primitive.name == "pure_callback"]
    assert max(4 * piece.aval.size for piece in call.invars) < 102_400
    np.testing.assert_allclose(step(*arguments)[0].qpos, speeds * model.opt.timestep, rtol=1e-5)
