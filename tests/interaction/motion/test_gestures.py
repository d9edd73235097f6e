import mujoco
import numpy as np
import pytest

from axis_jax.interaction.gestures import CARRIES, GESTURES, carrying, gestures, script
from axis_jax.interaction.motion.skeleton import ANKLES, HANDS, HEAD, bones
from axis_jax.interaction.retargeting.robot import H1_MJCF, load_robot
from axis_jax.sim import frames

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def made():
    return gestures(40)


def test_a_clip_depends_only_on_its_seed_and_number(made):
    assert made.commands == tuple(sorted(GESTURES))
    assert [len(made.split(name)) for name in ("train", "val", "test")] == [24, 8, 8]
    for again, clip in zip(gestures(3).clips, made.clips, strict=False):
        np.testing.assert_allclose(again.qpos, clip.qpos, atol=1e-5)
    other = gestures(1, seed=2**31, seconds=10).clips[0]
    assert len(other) == 100
    assert abs(other.person[0] - made.clips[0].person[0]).max() > 0.1


def test_the_robot_keeps_its_feet_planted_and_its_weight_over_them(made):
    model = mujoco.MjModel.from_xml_path(str(H1_MJCF))
    data = mujoco.MjData(model)
    for clip in made.clips + carrying(4).clips:
        assert np.ptp(clip.points[:, ANKLES], axis=0).max() < 0.003
        assert abs(made.robot.soles(clip.qpos)).max() < 0.003
        assert abs(clip.qpos[[0, -1], 7:] - made.robot.rest[7:]).max() < 0.02
        assert abs(np.diff(clip.qpos[:, 7:], axis=0)).max() < 0.8
        feet = frames.Pose(clip.points[0, ANKLES].mean(0), frames.from_quaternion(clip.qpos[0, 3:7]))
        for data.qpos[:] in clip.qpos[::4]:
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            assert 0 < feet.local(data.subtree_com[1])[0] < 0.1


def test_hands_meet_at_the_gestures_own_height(made):
    heights = {"handshake": (0.9, 1.35), "fist bump": (1.1, 1.55), "high five": (1.5, 1.9)}
    for clip in made.clips:
        assert np.ptp(frames.length(bones(clip.person)), axis=0).max() < 1e-4
        if clip.command in heights:
            touching = frames.length(clip.person[:, HANDS] - clip.points[:, HANDS]) < 0.07
            assert touching.sum() >= 4
            low, high = heights[clip.command]
            assert low < clip.points[:, HANDS][touching][:, 2].mean() < high
        if clip.command == "hands up":
            assert (clip.points[:, HANDS, 2].min(1) > clip.points[:, HEAD, 2]).any()


def test_one_cue_gets_different_answers_by_command():
    rest = load_robot().points(load_robot().rest)
    shared = 0
    for seed in range(8):
        first, second = (script(np.random.default_rng(seed), command, rest, 60) for command in ("wave", "bow"))
        shared += np.array_equal(first[0].joints(), second[0].joints())
        assert abs(first[1].joints() - second[1].joints()).max() > 0.4
    assert shared >= 3


def test_a_box_moves_only_while_both_hands_are_on_it():
    data = carrying(8)
    assert data.commands == tuple(sorted(CARRIES))
    for clip in data.clips:
        moving = np.append(False, frames.length(np.diff(clip.object_pose[:, :3], axis=0)) > 1e-3)
        gaps = frames.length(clip.object_cloud()[:, None] - clip.points[:, HANDS, None]).min(-1)
        assert moving.sum() > 5
        assert gaps[moving].max() < 0.05 < gaps[0].min()
