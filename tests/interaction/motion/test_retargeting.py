import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from builders import shared

from axis_jax.errors import AxisError
from axis_jax.interaction.gestures import script
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.readers.detect import read_recordings
from axis_jax.interaction.motion.recording import Hints, Recording
from axis_jax.interaction.motion.skeleton import HANDS, STANDING, bones, unit
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.retarget import Imitator, retarget
from axis_jax.interaction.retargeting.robot import H1_MJCF, MAPS, Robot, load_robot
from axis_jax.sim import frames

pytestmark = pytest.mark.quick

STORED = Path(__file__).parents[2] / "stored" / "interactions_v1"
H1 = load_robot()


def person(command="mirror"):
    return script(np.random.default_rng(1), command, H1.points(H1.rest), 60)[0].joints()


def within_limits(robot, qpos):
    return ((qpos[..., 7:] >= robot.limits[:, 0]) & (qpos[..., 7:] <= robot.limits[:, 1])).all()


def test_the_h1_has_menageries_key_points_limits_and_soles():
    model = mujoco.MjModel.from_xml_path(str(shared("menagerie/unitree_h1") / "h1.xml"))
    data = mujoco.MjData(model)
    assert (H1.limits[:, 0] >= model.jnt_range[1:, 0] - 1e-6).all()
    assert (H1.limits[:, 1] <= model.jnt_range[1:, 1] + 1e-6).all()
    data.qpos[:] = H1.rest
    mujoco.mj_kinematics(model, data)
    toes = data.geom_xpos[model.body("left_ankle_link").geomadr[0] + 3]
    assert toes[2] - 0.014 == pytest.approx(0, abs=1e-3)
    data.qpos[7:] = np.random.default_rng(0).uniform(*H1.limits.T)
    mujoco.mj_kinematics(model, data)
    points, forearm = H1.points(data.qpos), model.body("right_elbow_link")
    np.testing.assert_allclose(points[2], data.body("left_knee_link").xpos, atol=1e-3)
    np.testing.assert_allclose(points[HANDS[1]], data.geom_xpos[forearm.geomadr[0] + 2], atol=1e-3)


def test_ik_finds_poses_that_it_was_not_told():
    random = np.random.default_rng(0)
    qpos = np.tile(H1.rest, (32, 1))
    qpos[:, :3] += random.uniform([-5, -5, 0.5], [5, 5, 1], (32, 3))
    qpos[:, 3:7] = frames.quaternion_of(random.uniform(-1, 1, (32, 3)) * [0.2, 0.2, 3])
    qpos[:, 7:] = np.clip(qpos[:, 7:] + random.uniform(-1, 1, (32, 19)), *H1.limits.T)
    found = np.concat(ik.solve_clips(H1, list(H1.points(qpos)[:, None])))
    assert frames.length(H1.points(found) - H1.points(qpos)).mean(1).max() < 0.01


def test_unreachable_targets_keep_the_limits_the_speed_and_the_floor():
    (qpos,) = ik.solve_clips(H1, [np.random.default_rng(0).normal(size=(30, 15, 3))])
    assert within_limits(H1, qpos)
    assert abs(np.diff(qpos[:, 7:], axis=0)).max() <= ik.MAX_TURN + 1e-5
    assert H1.soles(qpos).min() > -1e-5


def test_feet_are_on_the_floor_except_in_a_jump():
    joints = person()
    joints[:, :, 2] += 0.04
    joints[40:43, :, 2] += 0.4
    (clip,), _ = retarget(H1, [Recording("a", "jump", joints[None])])
    soles = H1.soles(clip.qpos).min(1)
    np.testing.assert_allclose(soles, np.isin(np.arange(60), [40, 41, 42]) * 0.4, atol=1e-3)
    np.testing.assert_allclose(clip.points, H1.points(clip.qpos), atol=1e-5)


def test_hands_that_met_still_meet():
    puppets = script(np.random.default_rng(0), "handshake", STANDING * 0.9, 60)
    people = np.stack([puppet.joints() for puppet in puppets])
    met = frames.length(people[0] - people[1]) < 0.06
    assert met.sum() > 5
    for clip in retarget(H1, [Recording("a", "handshake", people)])[0]:
        assert frames.length(clip.points - clip.person)[met].max() < 0.08


def test_the_imitator_points_its_limbs_as_the_person_does():
    imitator, joints = Imitator(Robot.from_record(json.loads(json.dumps(H1.record())))), person()
    qpos = np.stack([imitator.step(frame) for frame in joints])
    cosines = (unit(bones(H1.points(qpos))) * unit(bones(joints))).sum(-1)
    assert cosines[2:, [2, 3, 5, 6, 10, 11, 13, 14]].min() > 0.97
    with pytest.raises(AxisError, match="NaN"):
        imitator.step(joints[0] * np.nan)
    np.testing.assert_array_equal(imitator.qpos, qpos[-1])


def kuavo_like():
    """The Kuavo's names, axes and rough sizes."""

    def chain(prefix, links):
        return "".join(
            f'<body name="{prefix}{number}_link" pos="{place}"><geom size="0.03"/>'
            f'<joint name="{prefix}{number}_joint" axis="{" ".join(str(int(axis == name)) for name in "xyz")}"/>'
            for number, (axis, place) in enumerate(links, 1)
        ) + "</body>" * len(links)

    limbs, here = chain("zhead_", [("z", "-0.02 0 0.6"), ("y", "0 0 0")]), "0 0 0"
    for side, sign in (("l", ""), ("r", "-")):
        leg = [f"0 {sign}0.087 -0.066", here, "0 0 -0.129", "0 0 -0.284", "0 0 -0.346", here]
        arm = [f"-0.02 {sign}0.29 0.425", here, here, "0.02 0 -0.284", "-0.02 0 -0.127", "0 0 -0.106", "0 0 -0.02"]
        limbs += chain(f"leg_{side}", list(zip("xzyyyx", leg, strict=True)))
        limbs += chain(f"zarm_{side}", list(zip("yxzyzxy", arm, strict=True)))
    body = f'<body name="base_link"><freejoint/><geom size="0.1"/>{limbs}</body>'
    return f"<mujoco><worldbody>{body}</worldbody></mujoco>"


def test_another_humanoid_is_an_mjcf_and_a_map(tmp_path):
    (mjcf := tmp_path / "robot.xml").write_text(kuavo_like())
    robot = load_robot("kuavo", mjcf)
    (clip,), errors = retarget(robot, [Recording("a", "wave", person()[None])])
    assert clip.qpos.shape == (60, 35) and within_limits(robot, clip.qpos)
    assert errors.mean() < 0.03


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (('"left_knee_link"', '"knee"'), "lacks bodies or joints .*: knee"),
        (("left_elbow = 1.2", "left_elbow = 2"), "outside the limits of left_elbow"),
        (("left_elbow = 1.2", "left_elbow = nan"), "finite"),
        (("head = ", "face = "), "exactly these points"),
        (("offset = [0, 0, 0.4389]", "shift = [0, 0, 0]"), "no such field"),
        (("version = 1", "version = 2"), "Upgrade"),
        (("[rest]", "[rest"), "cannot be read"),
    ],
)
def test_a_wrong_joint_map_is_explained(tmp_path, change, cause):
    (path := tmp_path / "map.toml").write_text((MAPS / "h1.toml").read_text().replace(*change))
    with pytest.raises(AxisError, match=cause):
        load_robot(path, H1_MJCF)


def test_the_gestures_command_writes_what_reads_back(axis, tmp_path):
    line = ["data", "gestures", "--out", tmp_path / "set", "--count=2"]
    assert "--mjcf" in axis(*line, "--robot=kuavo", code=1).err
    assert "Choose from: h1, kuavo" in axis(*line, "--robot=g1", code=1).err
    assert json.loads(axis(*line, "--seconds=6", "--object", "--json").out)["frames"] == 120
    data = dataset.read(tmp_path / "set")
    dataset.write(tmp_path / "copy", data)
    assert dataset.read(tmp_path / "copy").digest() == data.digest() != dataset.read(STORED).digest()


def test_the_stored_formats_still_open(tmp_path):
    data = dataset.read(STORED)
    shake, lift = data.clips
    assert (shake.command, shake.split, shake.fold, shake.person.shape) == ("handshake", "test", 1, (3, 15, 3))
    assert (lift.command, lift.person, lift.object_cloud().shape) == ("lift the box", None, (3, 1024, 3))
    mapped = load_robot(STORED.with_name("joint_map_v1.toml"), H1_MJCF)
    for robot in (data.robot, mapped):
        np.testing.assert_allclose(robot.points(lift.qpos), lift.points, atol=1e-5)
    record = shutil.copytree(STORED, tmp_path / "copy") / dataset.RECORD
    record.write_text(record.read_text().replace('"frames": 3', '"frames": 4'))
    with pytest.raises(AxisError, match="damaged"):
        dataset.read(record.parent)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (('"split": "test"', '"split": "Test"'), "0.split: Input should be 'train', 'val' or 'test'"),
        (('"command": "handshake"', '"command": null'), "0.command"),
        (('"fold": 1', '"fold": 1, "flod": 2'), "0.flod: there is no such field"),
        (('"fps": 10', '"fps": 30'), "must have an fps of 10"),
        (('"carriers": [\n   0,', '"carriers": [\n   99,'), "stored robot is damaged"),
        (('"rest": [\n   0.0,', '"rest": [\n   null,'), "'rest' is not all numbers"),
    ],
)
def test_a_wrong_edit_to_a_datasets_record_is_explained(tmp_path, change, cause):
    record = shutil.copytree(STORED, tmp_path / "copy") / dataset.RECORD
    record.write_text(record.read_text().replace(*change))
    with pytest.raises(AxisError, match=cause):
        dataset.read(record.parent)


def test_real_salsa_is_followed_closely_and_smoothly():
    folder = shared("data/motion/cmu_salsa")
    _, recordings = read_recordings([folder / "10.bvh"], Hints(0.01, "y", 60, 10), [folder / "25.bvh"])
    clips, errors = retarget(H1, recordings)
    assert errors.mean() < 0.03
    for clip in clips:
        assert within_limits(H1, clip.qpos)
        assert (abs(np.diff(clip.qpos[:, 7:], axis=0)).max(1) < 0.9).mean() > 0.98
        assert np.median(H1.soles(clip.qpos).min(1)) == pytest.approx(0, abs=1e-5)
