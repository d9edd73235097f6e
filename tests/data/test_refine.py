"""Cleaning's arithmetic, against closed forms and SciPy, and on the joint streams of datasets."""

import json

import numpy as np
import pytest
from builders import picture, place_of, shared
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from axis_jax import open_dataset
from axis_jax.data import refine
from axis_jax.data.refine import Refinement, Timeline
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode

CAMERA = "observation.images.front"


def timeline(time, values, grippers=None, static=5e-3):
    return Timeline.of(time, values, np.zeros((len(time), 1)) if grippers is None else grippers, static)


@given(st.lists(st.floats(0.1, 0.25), min_size=4, max_size=40), st.floats(-3, 3))
def test_roughness_is_exact_for_polynomials_at_uneven_times(gaps, size):
    time = np.cumsum(gaps)
    assert refine.roughness(time, size * time[:, None] ** 2 * [3, 4])["acceleration"] == pytest.approx(10 * abs(size))
    assert refine.roughness(time, size * time[:, None] ** 3)["jerk"] == pytest.approx(6 * abs(size))


@given(st.integers(4, 60), st.integers(0, 99), st.sampled_from(Refinement().windows))
def test_smoothing_is_a_local_cubic_fit_that_keeps_the_ends_and_the_grasp(length, seed, window):
    random, time = np.random.default_rng(seed), np.arange(length) / 6
    values, event = random.normal(size=(length, 2)), random.integers(1, length)
    smooth = timeline(time, values, 1.0 * (time >= time[event])[:, None], 0).smooth(values, window, 3)
    pins, half = np.array([0, event, length - 1]), window // 2
    np.testing.assert_allclose(smooth[pins], values[pins], atol=1e-9)
    for n in range(length):
        if window and abs(n - pins).min() > half:
            fit = np.polyfit(np.arange(-half, half + 1), values[n - half : n + half + 1], 3)
            np.testing.assert_allclose(smooth[n], fit[-1], atol=1e-9)


def test_pauses_go_but_not_a_grasp_or_a_slow_drift():
    time = np.arange(40) / 5
    values = np.cumsum([0.1] * 10 + [0] * 10 + [0.1] * 10 + [0] * 10)[:, None]
    line = timeline(time, values, 1.0 * (np.arange(40) >= 33)[:, None])
    assert line.kept.tolist() == [*range(10), *range(20, 30), 32, 33, 34, 35, 39]
    np.testing.assert_allclose(np.diff(line.clock), 0.2)
    drift = np.arange(40)[:, None] * 2e-3
    assert np.diff(drift[timeline(time, drift).kept], axis=0).max() < 7e-3


@given(st.integers(0, 99))
def test_rotations_turn_the_short_way_through_half_a_turn(seed):
    first = Rotation.random(rng=seed)

    def turning(time):
        return Rotation.from_rotvec(time[:, None] * [0, 1.2, 1.6]) * first

    time, ticks = np.arange(20) / 5, np.arange(77) / 20
    recorded = refine.continuous(turning(time).as_quat(canonical=True))
    found = Rotation.from_quat(refine.unit(refine.cubic(ticks, time, recorded)))
    assert (found * turning(ticks).inv()).magnitude().max() < 1e-3


def path_of(time):
    return np.stack([time * 0.3, np.sin(time / 2)], axis=1)


def arm(root, action):
    """Three episodes at 10 fps, each with a pause of ten frames. The second has a glitch."""
    episodes = []
    for number in range(3):
        time = np.minimum(np.arange(60), np.maximum(np.arange(60) - 10, 20)) / 10
        noise = np.random.default_rng(number).normal(0, 0.004, (50, 2))[np.rint(time * 10).astype(int)]
        state = np.column_stack([path_of(time) + noise, time >= 3])
        state[40, 1] += 3 * (number == 1)
        images = {CAMERA: [picture(number, frame) for frame in range(60)]}
        episodes.append(NewEpisode({"observation.state": state, "action": action(state)}, "reach", images))
    write_dataset(root, {}, 1, lambda piece: episodes, 10)
    return root


def test_a_dataset_s_streams_are_cleaned_and_its_pictures_follow(axis, tmp_path):
    source = arm(tmp_path / "arm", lambda state: state)
    report = json.loads(axis("data", "clean", source, "--out", tmp_path / "out", "--json").out)
    reason = "'observation.state'[1] jumps at frame 40"
    assert report["rejections"] == [{"recording": "episode 1", "check": "physical", "reason": reason}]
    assert report["removed"] == pytest.approx(10 / 60)
    out = open_dataset(tmp_path / "out")
    assert (out.fps, out.lengths, out.extra(1)["source_episode"]) == (20, {0: 99, 1: 99}, 2)
    time, found = np.arange(99) / 20, out.episode(1).columns["action"]
    np.testing.assert_allclose(found[:, :2], path_of(time), atol=0.012)
    written = [out.episode(n).columns["observation.state"][:, :2].astype(float) for n in out.lengths]
    jerk = np.linalg.norm(np.diff(written, 3, axis=1), axis=2).mean() * 20**3
    assert report["final"]["jerk"] == pytest.approx(jerk, rel=0.01)
    np.testing.assert_array_equal(found[:, 2], time >= 2.95)
    shown = np.array([place_of(image)[1] for image in out.images(1, CAMERA)])
    assert abs((shown - 10 * (shown > 20)) / 10 - time).max() < 0.051


def test_actions_that_are_changes_keep_their_timing(axis, tmp_path):
    source = arm(tmp_path / "arm", lambda state: np.diff(state, axis=0, append=state[-1:]))
    assert "The timing is kept" in axis("data", "clean", source, "--out", tmp_path / "out").out
    before, after = open_dataset(source), open_dataset(tmp_path / "out")
    assert after.fps == 10
    np.testing.assert_array_equal(after.episode(0).columns["action"], before.episode(0).columns["action"])


def test_a_real_robot_s_streams(axis, tmp_path):
    source = shared("data/robot-learning/lerobot_v20_gr00t_picknplace")
    report = json.loads(axis("data", "clean", source, "--episodes=0:1", "--out", tmp_path / "out", "--json").out)
    before, after = (open_dataset(path).episode(0).columns["observation.state"] for path in (source, tmp_path / "out"))
    jerks = [np.linalg.norm(np.diff(rows, 3, axis=0), axis=1).mean() * 20**3 for rows in (before, after)]
    assert [report["raw"]["jerk"], report["final"]["jerk"]] == pytest.approx(jerks, rel=0.01)
    assert jerks[1] < 0.4 * jerks[0]


@pytest.mark.parametrize(
    ("flag", "message"), [("--window=4", "odd"), ("--joints=knee", "no column 'knee'"), ("--replay=all", "no attempts")]
)
def test_a_wrong_flag_is_named(axis, data, tmp_path, flag, message):
    assert message in axis("data", "clean", data, "--out", tmp_path / "out", flag, code=1).err
    assert not (tmp_path / "out").exists()
