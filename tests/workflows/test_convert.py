import json
import shutil
import tracemalloc

import numpy as np
import pytest
from builders import CAMERAS, LENGTHS, actions, edit_table, place_of, shared, write_lerobot, write_libero, write_rlds
from producers import DEPTH, produce

from axis_jax import open_dataset, storage
from axis_jax.data.synthetic import write_synthetic
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.workflows import convert


@pytest.mark.parametrize(("version", "kind"), [("v2.1", "video"), ("v3.0", "video"), ("v3.0", "image")])
def test_rows_keep_their_frames(axis, tmp_path, version, kind):
    source = write_lerobot(tmp_path / "in", version, kind)
    axis("data", "convert", source, "--out", tmp_path / "out", "--episodes", "1:", "--exclude", "3")
    dataset = open_dataset(tmp_path / "out")
    assert (dataset.format, len(dataset.lengths), dataset.robot_type) == ("LeRobot v3.0", 4, "arm")
    for new, old in enumerate((1, 2, 4, 5)):
        np.testing.assert_array_equal(dataset.episode(new).columns["action"], actions(old, LENGTHS[old]))
        assert list(map(place_of, dataset.frames(new, CAMERAS[1]))) == [(old, f, 1) for f in range(LENGTHS[old])]
        assert dataset.extra(new) == {"source_episode": old}


def test_rlds_needs_a_frame_rate_and_gets_lerobots_names(axis, tmp_path):
    command = "data", "convert", write_rlds(tmp_path / "in"), "--out", tmp_path / "out"
    assert "--fps" in axis(*command, code=1).err and not (tmp_path / "out").exists()
    axis(*command, "--fps", "7.5", "--prompt", "wave")
    dataset = open_dataset(tmp_path / "out")
    assert (dataset.fps, dataset.columns) == (7.5, {"action": 3, "observation.state": 3})
    assert (place_of(dataset[12]["observation.images.image"]), dataset[12]["prompt"]) == ((1, 1, 0), "wave")


@pytest.mark.parametrize("flags", [("convert",), ("inspect",)])
def test_libero_is_still_libero(axis, tmp_path, flags):
    robot = {action: ["--robot", "libero"] * (action in flags) for action in ("convert", "inspect")}
    source = write_libero(tmp_path / "a_demo.hdf5", {0: 70, 1: 5})
    axis("data", "convert", source, "--out", tmp_path / "out", *robot["convert"])
    spec = json.loads(axis("data", "inspect", tmp_path / "out", "--json", *robot["inspect"]).out)["robot"]
    assert (spec["name"], spec["state"], spec["action"]) == ("libero", ["observation.state"], ["action"])
    frames = open_dataset(tmp_path / "out").frames(0, spec["cameras"]["left_wrist"])
    assert list(map(place_of, frames)) == [(0, frame, 1) for frame in range(70)]


def test_depth_names_and_metadata_carry_over_shards_and_processes(axis, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "PIECE_FRAMES", 15)
    write_dataset(tmp_path / "in", {}, 4, produce, 10)
    command = "data", "convert", tmp_path / "in", "--out", tmp_path / "out"
    assert "pieces left" in axis(*command, "--shard", "0/2", "--processes", "2").err
    assert "another job" in axis(*command, "--shard", "1/2", "--prompt", "wave", code=1).err
    axis(*command, "--shard", "1/2")
    old, new = open_dataset(tmp_path / "in"), open_dataset(tmp_path / "out")
    assert (new.lengths, new.names, new.extra(4)["variant"]) == (old.lengths, old.names, 4)
    np.testing.assert_array_equal(list(new.depths(4, DEPTH)), list(old.depths(4, DEPTH)))


def test_a_changed_source_does_not_resume(axis, data, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "PIECE_FRAMES", 30)
    command = "data", "convert", shutil.copytree(data, tmp_path / "in"), "--out", tmp_path / "out"
    axis(*command, "--shard", "0/2")
    edit_table(tmp_path / "in/data/chunk-000/file-000.parquet", "action", lambda rows: rows[::-1])
    assert "another job" in axis(*command, "--shard", "1/2", code=1).err
    edit_table(tmp_path / "in/data/chunk-000/file-000.parquet", "action", lambda rows: [[np.nan] * 3, *rows[1:]])
    assert "--episodes 1:6" in axis(*command, code=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--fps=20", "resample"), ("--shard=2/2", "count from 0"), ("--shard=1", "I/N"), ("--processes=0", "at least")],
)
def test_bad_flags_write_nothing(axis, data, tmp_path, flags, message):
    assert message in axis("data", "convert", data, "--out", tmp_path / "out", flags, code=1).err
    assert not (tmp_path / "out").exists()


def test_a_long_episode_is_never_in_memory(axis, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_JSON_BYTES", 1 << 20)  # reading reserves this much, and never touches it
    source = write_synthetic(tmp_path / "in", episodes=1, frames=600, shape=(128, 128))
    tracemalloc.start()
    axis("data", "convert", source, "--out", tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 128 * 128 * 3 / 4


@pytest.mark.parametrize(
    ("name", "episodes", "flags"),
    [
        ("lerobot_v20_gr00t_picknplace", "4", []),
        ("lerobot_v21_g1_av1", "29", []),
        ("rlds_bridge_debug", "3:6", ["--fps=5"]),
    ],
)
def test_real_sets(axis, tmp_path, name, episodes, flags):
    source = shared(f"data/robot-learning/{name}")
    axis("data", "convert", source, "--out", tmp_path, "--episodes", episodes, *flags)
    old, new = open_dataset(source, episodes), open_dataset(tmp_path)
    assert len(old) == len(new)
    for index in (0, len(old) // 2, -1):
        np.testing.assert_array_equal(old[index]["action"], new[index]["action"])
        before, after = (dataset[index][min(dataset.cameras)].astype(float) for dataset in (old, new))
        assert np.abs(before - after).mean() < 4 and old[index]["prompt"] == new[index]["prompt"]
