import json

import jax
import numpy as np
import pytest
from builders import losses

import axis_jax
from axis_jax.errors import AxisError
from axis_jax.interaction.gestures import gestures
from axis_jax.interaction.lidar import samples
from axis_jax.interaction.lidar.estimator import MIN_POINTS, SHIPPED, NobodyThere
from axis_jax.interaction.lidar.scans import ScanConfig, scan
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.skeleton import PARENTS, STANDING
from axis_jax.sim import frames

pytestmark = pytest.mark.quick

PEOPLE = samples.draw(np.random.default_rng(0), [STANDING[None]], 4)


@pytest.fixture(scope="module")
def data():
    return gestures(24, seed=7)


@pytest.fixture(scope="module")
def shipped():
    return axis_jax.load_policy(SHIPPED)


@jax.jit
def _cast(seed, joints, settings):
    return scan(jax.random.key(seed), joints, ScanConfig(*settings))


def cast(seed, joints, noise=0.015, dropout=0.1, occlusion=0.3):
    points, count, sensor = jax.device_get(_cast(seed, joints, np.float32([noise, dropout, occlusion])))
    return points[:count], sensor


def test_returns_lie_on_the_near_side_of_the_body():
    for seed, joints in enumerate(PEOPLE):
        points, sensor = cast(seed, joints, 0, 0, 0)
        bones = np.linspace(joints, joints[np.maximum(PARENTS, 0)], 20).reshape(-1, 3)
        nearest = bones[frames.length(points[:, None] - bones).argmin(1)]
        assert len(points) > 2 * MIN_POINTS and points[:, 2].min() < 0.12 and points[:, 2].max() > 1.62
        assert frames.length(points - nearest).max() < 0.21
        assert (frames.length(points - sensor) < frames.length(nearest - sensor)).mean() > 0.8


def test_noise_is_along_the_ray_and_returns_are_lost_or_hidden():
    clean, sensor = cast(0, PEOPLE[0], 0, 0, 0)
    noisy = cast(0, PEOPLE[0], 0.02, 0, 0)[0]
    assert np.std(frames.length(noisy - sensor) - frames.length(clean - sensor)) == pytest.approx(0.02, rel=0.2)
    assert abs(np.cross(noisy - clean, clean - sensor)).max() < 1e-4
    assert len(cast(0, PEOPLE[0], 0, 0.3, 0)[0]) / len(clean) == pytest.approx(0.7, abs=0.1)
    seen = [[len(cast(seed, PEOPLE[0], 0, 0, share)[0]) for share in (0, 1)] for seed in range(10)]
    assert 0.5 < np.mean([hidden / whole for whole, hidden in seen]) < 0.95


def test_the_shipped_network_finds_unseen_people_anywhere_in_a_room(shipped, data):
    random, errors = np.random.default_rng(0), []
    for seed, joints in enumerate(samples.draw(random, [samples.people(data, "test", "it")], 64)):
        points, sensor = cast(seed, joints)
        room = frames.Pose(random.uniform(-9, 9, 3) * [1, 1, 0], frames.about(2, random.uniform(-3, 3, ())))
        clutter = [[np.nan] * 3, [0.3, 0.2, 0.0], [4, 4, 1.0]]
        found = shipped(room.point(np.r_[points, clutter]), room.point(sensor))
        errors.append(frames.length(found - room.point(joints)).mean())
    assert np.mean(errors) < 0.07
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 2e6


def test_bad_scans_are_refused(shipped):
    points = shipped.example()["points"]
    for nobody in (points[:0], points[:5], points * 1000, points * np.nan):
        with pytest.raises(NobodyThere, match="in metres"):
            shipped(nobody)
    with pytest.raises(AxisError, match=r"must be \[n, 3\]"):
        shipped(points.T)


def test_it_trains_exports_and_is_scored(axis, data, tmp_path):
    dataset.write(folder := tmp_path / "data", data)
    assert "Give --data" in axis("train", "lidar_debug", "--out", tmp_path / "none", code=1).err
    axis("train", "lidar_debug", "--data", folder, "--out", tmp_path / "run")
    logged = list(dict(losses(tmp_path / "run")).values())
    assert logged[-1] < 0.8 * logged[0]
    axis("export", tmp_path / "run", "--format=bundle", "--out", tmp_path / "bundle")
    scoring = ["--data", folder, "--rollouts=64", "--out", tmp_path / "eval", "--json"]
    report = json.loads(axis("eval", tmp_path / "bundle", *scoring).out)
    assert report["simulated"] and report["scans"] == 64
    assert report["error_mm"] < 1.1 * report["mean_pose_error_mm"]
