"""The interactive model, at a tiny size and with a tiny random text tower."""

import functools
import json
from dataclasses import replace
from pathlib import Path

import av
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from axis_jax import load_policy
from axis_jax.errors import AxisError
from axis_jax.interaction import gestures
from axis_jax.interaction.kind import KIND, SHIPPED
from axis_jax.interaction.model import objective, training, view
from axis_jax.interaction.model.batches import Batches
from axis_jax.interaction.model.config import Augmentation
from axis_jax.interaction.model.phrases import Phrases
from axis_jax.interaction.model.windows import Footage, Windows, divide
from axis_jax.interaction.motion import dataset, skeleton
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.scoring import protocols
from axis_jax.policy import protocol

pytestmark = pytest.mark.quick

TOWER = str(Path(__file__).parents[1] / "nn" / "towers" / "clip")
STORED = Path(__file__).parents[1] / "stored" / "interaction_bundle_v1"
DEBUG = KIND.preset("interaction_debug", {"tower": TOWER})
NETWORK = DEBUG.network


def gliding(frames, speed=0.05, acceleration=0.0, **fields):
    """A robot that slides along x, past a person who stands still."""
    times = np.arange(frames)
    qpos = np.tile(load_robot().rest, (frames, 1))
    qpos[:, 0] = speed * times + acceleration * times**2 / 2
    person = np.tile(skeleton.STANDING + np.float32([0, 2, 0]), (frames, 1, 1))
    given = {"name": "glide", "command": "walk", "split": "train", "person": person} | fields
    return dataset.Clip(qpos=qpos, points=load_robot().points(qpos), **given)


def footage_of(*clips):
    return Footage(clips, np.zeros((len(clips), 1), np.float32), NETWORK)


@functools.cache
def shipped(name):
    """The model, and clips from seeds that it has not met."""
    return load_policy(SHIPPED[name]), getattr(gestures, name)(8, seed=77, seconds=8).clips


def partner(clip):
    return clip.object_cloud() if clip.person is None else clip.person


def played(policy, clip, command=None):
    stream = policy.stream(clip.qpos[0])
    return [stream.step(seen, command or clip.command) for seen in partner(clip)[:-1]]


def test_windows_pad_the_past_mask_the_future_and_keep_to_their_clip():
    windows = footage_of(gliding(30, speed=9), gliding(6, speed=1), gliding(30, speed=9)).windows(np.array([32]))
    assert windows.robot[0, :, 0, 0] - windows.robot[0, 0, 0, 0] == pytest.approx([0] * 8 + [1, 2, 3, 4] + [5] * 8)
    assert windows.valid[0].tolist() == [True] * 3 + [False] * 7


def test_a_fold_is_held_out_whatever_its_split():
    clips = [gliding(3, fold=1, split="test"), gliding(3, fold=2), gliding(3, split="test"), gliding(1, fold=1)]
    assert divide(clips, 2) == {"train": clips[:1], "val": [], "test": clips[1:3]}
    assert divide(clips, None) == {"train": clips[1:2], "val": [], "test": [clips[0], clips[2]]}


def test_a_mirrored_body_still_has_its_left_on_its_left():
    config = replace(DEBUG, batch_size=32, augmentation=Augmentation(drift=0, jitter=0))
    batch = Batches(footage_of(gliding(30)), config).batch(1)
    assert set(np.sign(batch.partner[:, 0, 0, 1])) == {-1, 1}
    assert abs(skeleton.heading(batch.robot)).max() + abs(skeleton.heading(batch.partner)).max() < 1e-5
    assert (Batches(footage_of(gliding(30, command="pass on the Right")), config).batch(1).partner[..., 1] > 0).all()


def test_the_losses_of_a_known_error():
    robot = np.tile(skeleton.STANDING, (1, 4, 1, 1))
    cloud = np.tile(skeleton.STANDING[skeleton.HANDS[0]] + np.float32([[0, 0, -0.05], [0, 0, -1]]), (1, 4, 1, 1))
    windows = Windows(robot, cloud, None, np.array([[True, True, False]]))
    rise = np.float32([[0, 0, 0.1], [0, 0, 0.3], [0, 0, 9]])
    found = jax.jit(objective.losses)(objective.Forecast(robot[:, 1:] + rise[:, None], 2 * rise[None]), windows)
    expected = {"position": 0.4 / 3, "velocity": 0.3 / 3, "interactive": 0.4 / 3 / 2, "object": 0.8 / 3}
    assert {name: float(value[0]) for name, value in found.items()} == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 2**31))
def test_basis_points_find_what_a_tree_does(seed):
    cloud, basis = np.random.default_rng(seed).normal(size=(40, 3)), view.basis_points(64)
    np.testing.assert_array_equal(view.nearest(basis, cloud), cloud[cKDTree(cloud).query(basis)[1]])
    assert np.linalg.norm(basis, axis=1).max() <= 1


def test_the_protocols_score_simple_motion_as_by_hand():
    bench = protocols.Bench([gliding(21), gliding(8)], NETWORK, Phrases(TOWER), None)
    still, steady = (protocols.pooled([bench.marks(f)]) for f in protocols.simple_baselines(10).values())
    assert (still["0.5 s"]["frames"], still["1 s"]["frames"], still["rollout"]["frames"]) == (16 + 3, 11, 27)
    assert (still["0.5 s"]["mpjpe"], still["0.5 s"]["orientation"]) == pytest.approx((0.25, 90))
    assert steady["0.5 s"]["mpjpe"] == pytest.approx(0.25 * 2 / 19, abs=1e-5)  # a first frame has no velocity
    # A rollout never sees the recorded robot again, so constant velocity never sets off.
    assert steady["rollout"]["mpjpe"] == pytest.approx(0.05 * (210 + 28) / 27)


@pytest.mark.parametrize("design", ["mrt", "jrt", "diffusion"])
def test_a_baseline_heeds_the_partner_and_the_command_but_never_the_future(design):
    config = KIND.preset("interaction_debug", {"tower": TOWER, "network.design": design})
    data = dataset.Interactions(load_robot(), "test", (gliding(30), gliding(30, command="run")))
    job, rng = training.job(config, data, phrases := Phrases(TOWER)), np.random.default_rng(0)
    params = {
        name: rng.uniform(0.1, 0.4, shape) * rng.choice([-1, 1], shape) for name, shape in job.objective.shapes.items()
    }
    params = jax.tree.map(np.float32, params | {"fixed/sees": np.ones(1)})
    windows = Footage(data.clips, phrases.embed(["walk", "run"]), NETWORK).windows(np.array([12]))
    later = np.float32(np.arange(20) >= 10)[:, None, None]
    predict = jax.jit(lambda own, seen: objective.Predictor(config.network).predict(own, seen, jax.random.key(0)).robot)
    changes = [{"robot": windows.robot + later, "partner": windows.partner + later}]
    changes += [{"partner": windows.partner - 1}, {"text": phrases.embed(["run"])}]
    for sees, expected in ((1, [False, True, True]), (0, [False, False, True])):
        own = params | {"fixed/sees": np.float32([sees])}
        assert [bool((predict(own, windows._replace(**c)) != predict(own, windows)).any()) for c in changes] == expected
    assert jax.eval_shape(job.objective.loss, params, windows, jax.random.split(jax.random.key(0), 1))[0].shape == (1,)


@pytest.mark.parametrize("name", SHIPPED)
@settings(max_examples=10)
@given(st.floats(-np.pi, np.pi), st.floats(-20, 20), st.floats(-20, 20))
def test_moving_the_scene_moves_the_answer(name, yaw, x, y):
    policy, clips = shipped(name)
    turn, shift = Rotation.from_euler("z", yaw).as_matrix(), np.array([x, y, 0])
    seen = {"robot": clips[0].points[20:30], policy.partner: partner(clips[0])[20:30]}
    here = policy.infer(seen | {"prompt": clips[0].command})
    there = policy.infer({key: points @ turn.T + shift for key, points in seen.items()} | {"prompt": clips[0].command})
    np.testing.assert_allclose(there["actions"], here["actions"] @ turn.T + shift, atol=1e-3)
    if name == "carrying":
        np.testing.assert_allclose(there["object"], here["object"] @ turn.T, atol=1e-3)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_follows_the_script_in_closed_loop(name):
    policy, clips = shipped(name)
    errors, still = [], []
    for clip in clips:
        qpos = np.array([answer.qpos for answer in played(policy, clip)])
        assert ((qpos[:, 7:] >= policy.robot.limits[:, 0]) & (qpos[:, 7:] <= policy.robot.limits[:, 1])).all()
        for found, points in ((errors, policy.robot.points(qpos)), (still, clip.points[0])):
            found.append(np.linalg.norm(points - clip.points[1:], axis=-1)[:, skeleton.HANDS].mean())
    assert np.mean(errors) < np.mean(still) / 3


def test_a_stream_feeds_on_its_own_answers():
    policy, (clip, *_) = shipped("gestures")
    answers = played(policy, clip)
    queue = np.array([clip.points[0], *(answer.points[0] for answer in answers)])
    for now in (3, 30):
        seen = {"robot": queue[: now + 1], "person": clip.person[: now + 1], "prompt": clip.command}
        np.testing.assert_allclose(policy.infer(seen)["actions"], answers[now].points, atol=1e-4)


def test_the_robot_comes_to_rest_and_stays_there():
    policy, (clip, *_) = shipped("gestures")
    stream = policy.stream(clip.qpos[0])
    for frame in range(600):
        answer = stream.step(clip.person[min(frame, len(clip) - 1)], clip.command)
    np.testing.assert_allclose(answer.points[0], clip.points[0], atol=0.02)


def test_the_command_chooses_the_answer_to_one_person():
    policy, clips = shipped("gestures")
    clip = next(clip for clip in clips if clip.command == "handshake")
    up, bow, wave = (
        np.array([a.points[0] for a in played(policy, clip, told)]) for told in ("Hands-up", "bow", "wave")
    )
    neck = clip.points[0, skeleton.NECK, 2]
    assert [(points[:, skeleton.HANDS, 2].max(0) > neck).sum() for points in (up, wave, bow)] == [2, 1, 0]
    leans = [np.linalg.norm(points[:, skeleton.HEAD] - points[0, skeleton.HEAD], axis=-1).max() for points in (bow, up)]
    assert leans[0] > 0.12 > leans[1]


@pytest.mark.parametrize(
    ("person", "command", "message"),
    [
        (np.zeros((24, 3)), "wave", r"\[15, 3\], not \[24, 3\]"),
        (skeleton.STANDING * np.nan, "wave", "NaN"),
        ("here", "wave", "must be numbers"),
        (skeleton.STANDING, " ", "is empty"),
        (skeleton.STANDING, None, "must be text"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(person, command, message):
    policy, (clip, *_) = shipped("gestures")
    stream = policy.stream(clip.qpos[0])
    with pytest.raises(AxisError, match=message):
        stream.step(person, command)
    np.testing.assert_array_equal(stream.step(clip.person[0], clip.command).qpos, played(policy, clip)[0].qpos)


def job_of(*clips, init=None, **changes):
    config = KIND.preset("interaction_debug", {"tower": TOWER} | changes)
    return training.job(config, dataset.Interactions(load_robot(), "test", clips), Phrases(TOWER), init)


def test_a_resumed_source_gives_the_same_batches():
    whole, resumed = (job_of(gliding(30)).method.source for _ in range(2))
    first = whole.next_batch({})
    resumed.set_state(whole.get_state())
    np.testing.assert_array_equal(second := whole.next_batch({}).robot, resumed.next_batch({}).robot)
    assert (second != first.robot).any()


def test_a_stored_bundle_answers_as_it_did_and_so_does_a_run_started_from_it():
    old, example = load_policy(STORED), protocol.unpack((STORED / "example.msgpack").read_bytes())
    np.testing.assert_allclose(old.infer(example["observation"])["actions"], example["actions"], atol=1e-4)
    init = replace(old.model, config=replace(old.model.config, tower=TOWER))
    job = job_of(gliding(30, speed=1, command="run"), init=init)
    new = KIND.load(replace(init, record=job.record, params=job.method.initial_params()))
    assert new.commands == ("run", "walk")
    assert (new.model.params["fixed/speeds"] > 5 * init.params["fixed/speeds"]).all()
    np.testing.assert_allclose(new.infer(example["observation"])["actions"], example["actions"], atol=1e-4)
    with pytest.raises(AxisError, match=r"network\.width: 8 -> 16"):
        job_of(gliding(30), init=init, **{"network.width": 16})


@pytest.mark.parametrize(
    ("fields", "changes", "message"),
    [
        ({}, {"fold": 2}, "has no fold 2"),
        ({"split": "test"}, {}, "no training clip"),
        ({"person": None}, {}, "neither a partner nor an object"),
    ],
)
def test_data_that_cannot_train_is_refused(fields, changes, message):
    with pytest.raises(AxisError, match=message):
        job_of(gliding(30, **fields), **changes)


def test_the_demo_runs_without_a_download(axis, tmp_path, monkeypatch):
    monkeypatch.delattr("axis_jax.nn.text.embed")
    report = json.loads(axis("demo", "interaction", "--quick", "--out", tmp_path, "--json").out)
    assert report["scripted"] and report["physics"]["upright"] == 1
    assert {"mpjpe", "pa_mpjpe", "contact_f1", "fid", "r_score"} <= set(report["scores"]["model"]["rollout"])
    with av.open(tmp_path / "demo.mp4") as video:
        scene = next(video.decode(video=0)).to_ndarray(format="rgb24")[12:40].astype(int)
    orange, dark = scene[..., 0] - scene[..., 2] > 40, scene.max(-1) < 75
    assert np.nonzero(dark)[1].mean() < np.nonzero(orange)[1].mean() - 4, "the robot is to the person's left"
    (tmp_path / "demo.json").unlink()
    assert "Choose a new folder" in axis("demo", "interaction", "--quick", "--out", tmp_path, code=1).err
