import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body, drills, reward, scoring
from axis_jax.interaction.tracker.body import Moment
from axis_jax.sim import frames

REST = load_robot().rest.astype(float)


def moved(qpos, qvel, seconds):
    qpos = qpos.copy()
    mujoco.mj_integratePos(body.model(), qpos, qvel, seconds)
    return qpos


def forward(qpos, qvel=0, ctrl=0):
    data = mujoco.MjData(body.model())
    data.qpos, data.qvel, data.ctrl = qpos, qvel, ctrl
    mujoco.mj_forward(body.model(), data)
    return data


def measured(qpos, qvel):
    """Positions, rotations, velocities and angular velocities, from MuJoCo's Jacobians."""
    model, data = body.model(), forward(qpos, qvel)
    tips = {"torso_link": (0.045, 0, 0.66), "left_elbow_link": (0.28, 0, -0.015), "right_elbow_link": (0.28, 0, -0.015)}
    rows = []
    for link, offset in [*((link, (0, 0, 0)) for link in range(1, 21)), *tips.items()]:
        part, jacobians = data.body(link), np.zeros((2, 3, model.nv))
        point = part.xpos + part.xmat.reshape(3, 3) @ offset
        mujoco.mj_jac(model, data, *jacobians, point, part.id)
        rows.append([point, *jacobians @ qvel])
    points, speeds, spins = np.swapaxes(rows, 0, 1)
    return points, Rotation.from_quat(data.xquat[1:], scalar_first=True), speeds, spins[:20]


@given(st.integers(0, 10**6))
def test_the_reward_is_phcs_formula_on_mujocos_numbers(seed):
    random = np.random.default_rng(seed)
    shared = moved(REST, random.normal(size=25), 0.5)
    states = [(moved(shared, random.normal(size=25), 0.05), random.normal(size=25)) for _ in range(2)]
    (p, r, v, w), (p_ref, r_ref, v_ref, w_ref) = (measured(*state) for state in states)
    errors = [np.mean(x**2) for x in (p - p_ref, (r * r_ref.inv()).magnitude(), v - v_ref, w - w_ref)]
    expected = np.dot([0.5, 0.3, 0.1, 0.1], np.exp(-np.array([100, 10, 0.1, 0.1]) * errors)) - 0.0005 * 40
    ticks = [(Moment.of(moved(qpos, qvel, -0.02)), Moment.of(qpos)) for qpos, qvel in states]
    assert reward.imitation(*ticks, 40.0) == pytest.approx(expected, abs=2e-3)


@given(st.integers(0, 10**6))
def test_torques_and_the_centre_of_mass_are_mujocos(seed):
    random = np.random.default_rng(seed)
    qpos, qvel, targets = moved(REST, random.normal(size=25), 0.3), random.normal(size=25), random.normal(size=19)
    data = forward(qpos, qvel, targets)
    np.testing.assert_allclose(body.torques(targets, qpos, qvel), data.actuator_force, atol=1e-6)
    np.testing.assert_allclose(Moment.of(qpos).centre_of_mass, data.subtree_com[1], atol=1e-5)


def test_nothing_helps_the_robot_in_the_air():
    data = forward(REST + np.eye(26)[2], 0, np.random.default_rng(0).normal(size=19))
    jacobian = np.zeros((3, 25))
    mujoco.mj_jacSubtreeCom(body.model(), data, jacobian, 1)
    np.testing.assert_allclose(jacobian @ data.qacc, [0, 0, -9.81], atol=1e-6)


def test_poses_between_frames_turn_the_short_way():
    second = moved(REST, np.r_[1, 0, 0, 1, -1, 2, np.ones(19)], 0.1)
    np.testing.assert_allclose(moved(REST, body.velocity(REST, second), 0.1), second, atol=1e-6)
    turn = Slerp([0, 1], Rotation.from_quat([REST[3:7], second[3:7]], scalar_first=True))(0.4)
    second[3:7] *= -1
    np.testing.assert_allclose(
        body.between(REST, second, np.array(0.4))[3:7], turn.as_quat(scalar_first=True), atol=1e-4
    )


def test_the_drills_legs_reach_their_places_with_level_soles():
    random, robot = np.random.default_rng(0), load_robot()
    turn = Rotation.from_rotvec(random.normal(0, 0.05, (drills.FRAMES, 3)))
    pelvis = frames.Pose(np.tile([0, 0, 0.9], (drills.FRAMES, 1)), turn.as_matrix())
    feet = random.uniform(-0.08, 0.08, (drills.FRAMES, 2, 4)) + np.array([[0, 0.2, 0.1, 0], [0, -0.2, 0.1, 0]])
    root, upper = np.c_[pelvis.position, turn.as_quat(scalar_first=True)], np.zeros((drills.FRAMES, 9))
    pose = Moment.of(np.c_[root, drills._legs(pelvis, feet), upper])
    np.testing.assert_allclose(pose.points[:, body.FEET], feet[..., :3], atol=1e-5)
    np.testing.assert_allclose(pose.rotations[:, body.FEET, 2, 0], 0, atol=0.01)
    clips = np.array(drills.drills(10))
    assert ((clips[..., 7:] >= robot.limits[:, 0]) & (clips[..., 7:] <= robot.limits[:, 1])).all()
    np.testing.assert_allclose(robot.soles(clips).min(-1), 0, atol=1e-5)


def test_scores_of_a_robot_that_is_offset_frozen_or_down():
    glide = np.linspace(REST, REST + 0.2 * np.eye(26)[0], 51)
    clip, frozen = glide[::5], np.tile(REST, (50, 1))
    offset = scoring.score(clip, glide[1:] + 0.03 * np.eye(26)[1])
    assert offset == pytest.approx((True, 1, 0.03, 0, 0.03, 0.03, 0.102), abs=1e-5)
    assert offset.wrists_followed
    still = scoring.score(clip, frozen)
    assert (still.wrist_error, still.wrists_followed) == (pytest.approx(0.102), False)
    frozen[19:, 2] -= 0.31
    down = scoring.score(clip, frozen)
    assert (down.finished, down.seconds, down.body_followed) == (False, 0.4, False)
    left_behind = scoring.score(np.linspace(REST, REST + 0.9 * np.eye(26)[0], 11), np.tile(REST, (50, 1)))
    assert (left_behind.finished, left_behind.seconds) == (False, 0.56)
