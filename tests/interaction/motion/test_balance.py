import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axis_jax import load_policy
from axis_jax.interaction.motion.recording import Recording
from axis_jax.interaction.motion.skeleton import ANKLES, HANDS, KNEES, STANDING, bones
from axis_jax.interaction.retargeting.balance import balanced
from axis_jax.interaction.retargeting.retarget import retarget, scaled
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body, scoring
from axis_jax.interaction.tracker.stream import SHIPPED
from axis_jax.sim import frames

pytestmark = pytest.mark.quick

H1 = load_robot()
REST = H1.points(H1.rest)


def sliding(count=30):
    """As a depth camera sees a walk: the feet glide along behind the body, one of them in the air."""
    person = STANDING + np.arange(count)[:, None, None] * [0.05, 0, 0]
    person[:, ANKLES] += [[-0.2, 0.1, 0.1], [-0.2, -0.1, 0]]
    return person + np.random.default_rng(0).normal(0, 0.01, person.shape)


def test_sliding_feet_become_steps_that_the_tracker_can_follow():
    recordings, tracker = [Recording("a", "walk", sliding()[None])], load_policy(SHIPPED)
    plain, steady = (retarget(H1, recordings, balance)[0][0] for balance in (False, True))
    slips = [frames.length(np.diff(clip.points[:, ANKLES], axis=0)).min(1) for clip in (plain, steady)]
    assert slips[0].min() > 0.01 > slips[1].max()
    assert frames.length(steady.points - plain.points)[:, HANDS].mean() < 0.03
    scores = [scoring.score(clip.qpos, scoring.follow(tracker, clip.qpos)) for clip in (plain, steady)]
    assert [score.body_followed for score in scores] == [False, True]


def test_a_kick_is_kept_and_mujocos_centre_of_mass_goes_over_the_other_foot():
    person = np.tile(STANDING, (40, 1, 1))
    raised = np.interp(np.arange(40), [8, 12, 28, 32], [0, 1, 1, 0])[:, None]
    person[:, KNEES[0]] += raised * [0.35, 0, 0.3]
    person[:, ANKLES[0]] += raised * [0.6, 0, 0.45]
    (clip,), _ = retarget(H1, [Recording("a", "kick", person[None])], balance=True)
    data = mujoco.MjData(body.model())
    data.qpos = clip.qpos[20]
    mujoco.mj_forward(body.model(), data)
    assert clip.points[20, ANKLES[0], 2] > 0.4
    assert frames.length((data.subtree_com[1] - clip.points[20, ANKLES[1]] - [0.05, 0, 0])[:2]) < 0.05


@settings(max_examples=25)
@given(st.integers(1, 20), st.floats(0, 0.5), st.integers(0, 2**31))
def test_any_capture_keeps_the_robots_bones_and_a_foot_on_the_floor(count, noise, seed):
    points = scaled(H1, sliding(count) + np.random.default_rng(seed).normal(0, noise, (count, 15, 3)))
    steady = balanced(REST, points)
    assert frames.length(bones(steady)) == pytest.approx(frames.length(bones(points)), abs=1e-4)
    assert np.median(steady[:, ANKLES, 2].min(1)) == pytest.approx(REST[ANKLES[0], 2], abs=0.05)
