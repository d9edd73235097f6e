"""The writer, against the builders' rows and pictures, which say where they belong."""

import concurrent.futures
import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from builders import CAMERAS, LENGTHS, TASKS, actions, picture, place_of, states
from hypothesis import given
from hypothesis import strategies as st
from producers import DEPTH, PIECES, depth_map, episode, produce

from axis_jax import AxisError, open_dataset
from axis_jax.data.depth import DepthCoding
from axis_jax.data.robot import RobotSpec
from axis_jax.data.sources import DataSource
from axis_jax.data.writing import assembly
from axis_jax.data.writing.dataset import write_dataset


def write(out, produce=produce, job=None, **options):
    return write_dataset(out, job or {"seed": 0, "size": (48, 48)}, len(PIECES), produce, 10, "arm", **options)


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file() and p.name != ".lock"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("written")
    assert write(out)
    return out


def test_what_is_written_reads_back(whole):
    dataset = open_dataset(whole)
    assert (dataset.lengths, dataset.fps, dataset.notes) == (dict(enumerate(LENGTHS)), 10, [])
    assert dataset.names == {"action": ["episode", "frame", "wave"]}
    for index, length in enumerate(LENGTHS):
        read = dataset.episode(index)
        np.testing.assert_array_equal(read.columns["observation.state"], states(index, length))
        np.testing.assert_array_equal(read.columns["action"], actions(index, length))
        assert read.prompts == [TASKS[index % 2]] * (length - 1) + ["let go"]
        assert dataset.extra(index) == {"variant": index}
        for number, camera in enumerate(CAMERAS):
            assert list(map(place_of, dataset.images(index, camera))) == [(index, f, number) for f in range(length)]
        wanted = [depth_map(index, frame) for frame in range(length)]
        np.testing.assert_allclose(list(dataset.depths(index, DEPTH)), wanted, atol=0.001)


def test_the_tables_and_statistics_are_lerobots(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "_DATA_FILE_MB", 0)
    monkeypatch.setattr(assembly, "_EPISODES_IN_FILE", 4)
    monkeypatch.setattr(assembly, "_FILES_IN_CHUNK", 2)
    write(tmp_path)
    assert open_dataset(tmp_path).notes == []
    info, stats = (json.loads((tmp_path / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    files = sorted(tmp_path.glob("meta/episodes/*/*"))
    entries = [entry for file in files for entry in pq.read_table(file).to_pylist()]
    assert len(files) == 2 and [entry["episode_index"] for entry in entries] == list(range(6))
    for index, entry in enumerate(entries):
        file = info["data_path"].format(chunk_index=entry["data/chunk_index"], file_index=entry["data/file_index"])
        rows = pq.read_table(tmp_path / file).to_pydict()
        span = range(sum(LENGTHS[:index]), sum(LENGTHS[: index + 1]))
        assert rows["index"] == list(span) == list(range(entry["dataset_from_index"], entry["dataset_to_index"]))
        assert rows["timestamp"] == pytest.approx(np.arange(len(span)) / 10)
        assert entry["stats/action/max"] == actions(index, len(span)).max(0).tolist()
    values = np.concatenate([actions(*pair) for pair in enumerate(LENGTHS)], dtype=float)
    assert stats["action"]["std"] == pytest.approx(values.std(0))
    assert stats["action"]["q90"] == pytest.approx(np.percentile(values, 90, axis=0))
    pixels = np.array([picture(e, f) for e, length in enumerate(LENGTHS) for f in range(length)]) / 255
    np.testing.assert_allclose(stats[CAMERAS[0]]["mean"], pixels.mean((0, 1, 2)).reshape(3, 1, 1))
    np.testing.assert_allclose(stats[CAMERAS[0]]["std"], pixels.std((0, 1, 2)).reshape(3, 1, 1))


def test_shards_and_processes_give_the_same_bytes(whole, tmp_path):
    assert not write(tmp_path, shard=(1, 2))
    with pytest.raises(AxisError, match="is unfinished"):
        open_dataset(tmp_path)
    assert write(tmp_path, shard=(0, 2), processes=2)
    assert contents(tmp_path) == contents(whole)
    assert write(tmp_path, produce=None)  # nothing is made again


def test_a_command_that_is_started_twice_doubles_nothing(whole, tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert all(pool.map(write, [tmp_path] * 3))
    assert contents(tmp_path) == contents(whole)


def test_it_resumes_after_a_kill_and_leaves_no_worker(whole, tmp_path):
    out, signal = tmp_path / "out", tmp_path / "stalled"
    code = f"""if True:
        import functools, producers
        from axis_jax.data.writing.dataset import write_dataset
        stalling = functools.partial(producers.stalling, {str(signal)!r})
        write_dataset({str(out)!r}, dict(seed=0, size=(48, 48)), 4, stalling, 10, "arm", processes=2)"""
    paths = os.pathsep.join(str(folder) for folder in Path(__file__).parents[1:3])
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": paths}, stderr=-1) as job:
        while job.poll() is None and not (signal.exists() and all((out / f".pieces/{p}").exists() for p in "013")):
            time.sleep(0.05)
        job.kill()
        job.communicate(timeout=30)  # the pipe stays open for as long as any worker lives
    made = []
    assert write(out, lambda piece: made.append(piece) or produce(piece))
    assert made == [2] and contents(out) == contents(whole)


def test_it_resumes_from_the_middle_of_assembly(whole, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        add = assembly._Tables.add
        patch.setattr(assembly._Tables, "add", lambda self, *rest: 1 / (self.episodes - 3) and add(self, *rest))
        write(tmp_path)
    assert list(tmp_path.glob("videos/*/*/*.mp4")) and not (tmp_path / "meta/info.json").exists()
    assert write(tmp_path, produce=None) and contents(tmp_path) == contents(whole)


def test_other_jobs_and_other_folders_are_refused(whole, data):
    before = contents(whole), contents(data)
    with pytest.raises(AxisError, match="seed: 0 -> 1"):
        write(whole, job={"seed": 1, "size": (48, 48)})
    with pytest.raises(AxisError, match="is not empty"):
        write(data)
    assert (contents(whole), contents(data)) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cameras": {CAMERAS[0]: [picture(0, 0)] * 3}}, "has 3 frames for 7 rows"),
        ({"cameras": {CAMERAS[0]: itertools.repeat(picture(0, 0))}}, "too many frames"),
        ({"cameras": {CAMERAS[0]: np.zeros((7, 48, 48, 3))}}, "must be uint8"),
        ({"cameras": {CAMERAS[0]: np.zeros((7, 32, 48, 3), np.uint8)}}, "changes size"),
        ({"cameras": {"../up": []}}, "cannot name"),
        ({"columns": {"action": np.full((7, 3), np.nan)}}, "'action' has NaN"),
        ({"columns": {"action": np.zeros((6, 3))}}, "one length"),
        ({"depth": {}}, "same columns and cameras"),
    ],
)
def test_a_bad_episode_stops_the_job(tmp_path, change, message):
    with pytest.raises(AxisError, match=message):
        write(tmp_path, lambda piece: [episode(0), replace(episode(1), **change)])
    assert not (tmp_path / ".pieces/0").exists()


def test_a_job_without_episodes_makes_no_dataset(tmp_path):
    with pytest.raises(AxisError, match="made no episode"):
        write(tmp_path, lambda piece: [])


def test_the_carried_robot_spec_is_the_default(axis, whole, tmp_path):
    write(tmp_path, robot=RobotSpec({"base": CAMERAS[1]}, ("observation.state",), ("action",), (1,)))
    found = [json.loads(axis("data", "inspect", path, "--json").out)["robot"] for path in (tmp_path, whole)]
    assert (found[0]["cameras"], found[0]["delta"]) == ({"base": CAMERAS[1]}, [1])
    assert found[1]["cameras"] == {"base": CAMERAS[0], "left_wrist": CAMERAS[1]}  # depth fills no slot
    assert DataSource(str(tmp_path), preset_robot="libero").table(open_dataset(tmp_path)).robot.delta == (1,)


@given(st.floats(width=32), st.booleans())
def test_depth_comes_back_within_half_a_step(metres, use_log):
    coding = DepthCoding(use_log=use_log)
    wanted = 0.01 if np.isnan(metres) else min(max(metres, 0.01), 10)
    step = (wanted + 3.5) * np.log(13.5 / 3.51) / 4095 if use_log else 9.99 / 4095
    assert abs(coding.metres[coding.encode(np.float32([metres]))[0]] - wanted) < 0.51 * step
