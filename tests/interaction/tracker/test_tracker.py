import dataclasses
import functools
import json

import jax
import numpy as np
import pytest

import axis_jax
from axis_jax.errors import AxisError
from axis_jax.interaction.gestures import gestures
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body, scoring, stream
from axis_jax.interaction.tracker.drills import drills
from axis_jax.interaction.tracker.env import EnvConfig, TrackerEnv
from axis_jax.interaction.tracker.kind import HELD_OUT
from axis_jax.interaction.tracker.stream import SHIPPED, Tracker
from axis_jax.policy import protocol

pytestmark = pytest.mark.quick

REST = load_robot().rest


@pytest.fixture(scope="module")
def tracker():
    return axis_jax.load_policy(SHIPPED)


def write_drills(folder, robot=None, splits=("train", "test")):
    clips = [
        dataset.Clip(split, "drill", split, qpos[:12], load_robot().points(qpos[:12]))
        for split, qpos in zip(splits, drills(len(splits)), strict=True)
    ]
    dataset.write(folder, dataset.Interactions(robot or load_robot(), "drills", tuple(clips)))
    return folder


def test_the_shipped_tracker_gives_its_recorded_actions(tracker):
    example = protocol.unpack((SHIPPED / "example.msgpack").read_bytes())
    np.testing.assert_allclose(tracker.infer(example["observation"])["actions"], example["actions"], atol=1e-4)


def test_it_follows_held_out_gestures_where_the_servos_alone_do_not(tracker):
    clips = [clip.qpos for clip in gestures(10, HELD_OUT + 7, seconds=10).clips]
    assert sum(scoring.score(clip, scoring.follow(tracker, clip)).wrists_followed for clip in clips) >= 9
    servos = Tracker(tracker._network, jax.tree.map(np.zeros_like, tracker._params))
    assert not any(scoring.score(clip, scoring.follow(servos, clip)).wrists_followed for clip in clips[:3])


def test_a_mirrored_turned_and_moved_scene_gives_mirrored_actions(tracker, monkeypatch):
    """The H1's real centre of mass is a millimetre left of its middle, so a symmetric point stands in for it."""
    monkeypatch.setattr(body.Moment, "centre_of_mass", property(lambda moment: moment.points[..., 0, :]))
    monkeypatch.setattr(stream, "_act", jax.jit(functools.partial(stream._act.__wrapped__), static_argnums=0))
    names, clip = load_robot().joint_names, drills(1, 3)[0]
    other = [names.index(name.replace("left", "_").replace("right", "left").replace("__", "right_")) for name in names]
    signs = np.array([-1 if name.endswith(("yaw", "roll", "torso")) else 1 for name in names])

    def mirrored(qpos):
        """In the plane y = 0, then half a turn about z, then a shift."""
        w, x, y, z = qpos[3:7] * [1, -1, 1, -1]
        return np.r_[qpos[:3] * [-1, 1, 1] + [3, -2, 0], -z, -y, x, w, signs * qpos[7:][other]]

    qvel, last = np.split(np.random.default_rng(0).normal(0, 0.3, 44), [25])
    seen = {"qpos": clip[40], "qvel": qvel, "last_action": last, "reference": clip[41:43]}
    mirror = {
        "qpos": mirrored(clip[40]),
        "qvel": np.r_[qvel[:6] * [-1, 1, 1, -1, 1, -1], signs * qvel[6:][other]],
        "last_action": signs * last[other],
        "reference": [mirrored(pose) for pose in clip[41:43]],
    }
    action = tracker.infer(seen)["actions"]
    assert abs(action).max() > 0.1
    np.testing.assert_allclose(tracker.infer(mirror)["actions"], signs * action[other], atol=1e-3)


def test_the_environment_and_the_stream_agree_and_a_clip_ends_on_time(tracker):
    clips = [clip[20:23] for clip in drills(2)]
    env = TrackerEnv.of(clips, 2, EnvConfig(substeps=4))

    def step(state, _):
        state, outcome = env.step(state, tracker._network.guess(tracker._params, env.observe(state)).mean)
        return state, (state.physics.qpos, outcome)

    qpos, outcome = jax.jit(lambda frames: jax.lax.scan(step, env.start(frames), length=10)[1])(np.array([0, 3]))
    np.testing.assert_allclose(qpos.swapaxes(0, 1), [scoring.follow(tracker, clip) for clip in clips], atol=1e-3)
    assert outcome.cut.tolist() == [[False, False]] * 9 + [[True, True]]
    assert not outcome.ended.any()


def test_a_stream_says_when_it_is_down_and_can_be_reset(tracker):
    robot = tracker.stream(REST, np.r_[-4, np.zeros(24)])
    for _ in range(20):
        robot.step(REST)
        assert (abs(robot.data.actuator_force) <= body.model().actuator_forcerange[:, 1]).all()
    assert robot.fallen and robot.failed
    robot.reset()
    np.testing.assert_array_equal(robot.step(REST), tracker.stream().step(REST))
    assert not robot.failed


@pytest.mark.parametrize(
    ("pose", "message"),
    [(REST[:-1], r"shape \[26\]"), (REST * np.nan, "NaN"), (np.zeros(26), "unit quaternion"), ("up", "numbers")],
)
def test_a_bad_pose_is_refused_and_changes_nothing(tracker, pose, message):
    robot = tracker.stream()
    with pytest.raises(AxisError, match=message):
        robot.step(pose)
    np.testing.assert_array_equal(robot.step(REST), tracker.stream().step(REST))


def test_it_trains_from_a_bundle_exports_and_is_scored(axis, tracker, tmp_path):
    data, run, bundle = write_drills(tmp_path / "data"), tmp_path / "run", tmp_path / "bundle"
    widths = ",".join(map(str, tracker._network.widths))
    axis("train", "tracker_debug", "--data", data, "--out", run, "--init", SHIPPED, f"--config.widths={widths}")
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert rows[0]["kl"] < 1e-6 < rows[3]["kl"]
    assert "val_loss" in rows[-1]
    axis("export", run, "--format", "bundle", "--out", bundle)
    report = json.loads(axis("eval", bundle, "--data", data, "--out", tmp_path / "eval", "--json").out)["test"]
    assert (report["finished"], [clip["seconds"] for clip in report["clips"].values()]) == (1, [1.1])


def test_mistakes_are_named(axis, tmp_path):
    robot = dataclasses.replace(load_robot(), name="other", joint_names=load_robot().joint_names[::-1])
    train, score = ("train", "tracker_debug", "--out", tmp_path / "run"), ("eval", SHIPPED, "--out", tmp_path / "eval")
    for words, message in [
        ((*train, "--data", write_drills(tmp_path / "a", robot)), "drives only the H1"),
        ((*train, "--config.drills=0"), "no clip"),
        ((*train, "--init", SHIPPED), "--init has widths"),
        ((*score, "--data", write_drills(tmp_path / "b", splits=["train"])), "no test clip"),
        ((*score, "--suite", "dances"), "Choose from: gestures, drills"),
    ]:
        assert message in axis(*words, code=1).err
