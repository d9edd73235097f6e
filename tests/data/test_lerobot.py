import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from builders import (
    CAMERAS,
    LENGTHS,
    TASKS,
    actions,
    edit_table,
    picture,
    place_of,
    shared,
    states,
    write_lerobot,
    write_video,
)

from axis_jax import AxisError, open_dataset
from axis_jax.data.formats import parquet
from axis_jax.data.sources import DataSource, open_part

EPISODE_TABLE = "meta/episodes/chunk-000/file-000.parquet"
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n"


def assert_rows_meet_their_frames(dataset):
    for index, length in dataset.lengths.items():
        episode = dataset.episode(index)
        np.testing.assert_array_equal(episode.columns["observation.state"], states(index, LENGTHS[index]))
        np.testing.assert_array_equal(episode.columns["action"], actions(index, LENGTHS[index]))
        assert list(episode.prompts) == [TASKS[index % 2]] * length
        for number, camera in enumerate(CAMERAS):
            expected = [(index, frame, number) for frame in range(length)]
            assert [place_of(image) for image in dataset.images(index, camera)] == expected
            assert [place_of(dataset.images(index, camera, i, i + 1)[0]) for i in range(length)] == expected


@pytest.mark.parametrize("kind", ["video", "image"])
@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
def test_every_row_meets_its_own_frame(tmp_path, version, kind):
    dataset = open_dataset(write_lerobot(tmp_path, version, kind))
    assert (dataset.lengths, dataset.fps) == (dict(enumerate(LENGTHS)), 10)
    assert dataset.cameras == dict.fromkeys(CAMERAS, (48, 48))
    assert_rows_meet_their_frames(dataset)


def test_a_dataset_is_a_sequence_of_frames(data):
    dataset = open_dataset(data, episodes=range(1, 6), exclude=2)
    dataset = pickle.loads(pickle.dumps(dataset))
    assert len(dataset) == sum(LENGTHS) - LENGTHS[0] - LENGTHS[2]
    frame = dataset[LENGTHS[1] + 2]
    assert (frame["episode"], frame["frame"], place_of(frame[CAMERAS[1]])) == (3, 2, (3, 2, 1))
    assert dataset[-1]["observation.state"][:2].tolist() == [5, LENGTHS[5] - 1]


def test_random_frames_read_each_file_once_and_a_bad_episode_spoils_no_other(tmp_path, monkeypatch):
    dataset, reads, read = open_dataset(write_lerobot(tmp_path, "v2.1")), [], parquet.read_table
    edit_table(dataset.file_of(5), "action", lambda rows: [row[:2] for row in rows])
    monkeypatch.setattr(parquet, "read_table", lambda path, columns: reads.append(path) or read(path, columns))
    for index in np.random.default_rng(0).permutation(sum(LENGTHS[:5])):
        found = dataset[index]
        np.testing.assert_array_equal(found["action"], actions(found["episode"], found["frame"] + 1)[-1])
        assert found["prompt"] == TASKS[found["episode"] % 2]
    assert len(reads) == 5
    with pytest.raises(AxisError, match="2 values in 'action'"):
        dataset[-1]


def test_forked_workers_do_not_disturb_each_other(data):
    code = """if True:
        import multiprocessing, sys, axis_jax, builders
        dataset = axis_jax.open_dataset(sys.argv[1])
        def right(index):
            found = dataset[index]
            place = found["episode"], found["frame"]
            return builders.place_of(found[builders.CAMERAS[0]])[:2] == tuple(found["observation.state"][:2]) == place
        assert right(0)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            assert all(pool.map(right, range(len(dataset)), 1)) and right(-1)"""
    paths = os.pathsep.join(str(folder) for folder in Path(__file__).parents[1:3])
    subprocess.run([sys.executable, "-c", code, data], env=os.environ | {"PYTHONPATH": paths}, check=True, timeout=120)


@pytest.mark.parametrize(
    ("file", "column", "change"),
    [
        (EPISODE_TABLE, "data/file_index", lambda values: [7] * len(values)),
        (EPISODE_TABLE, f"videos/{CAMERAS[1]}/file_index", lambda values: [0] * len(values)),
        (EPISODE_TABLE, f"videos/{CAMERAS[1]}/file_index", lambda values: [value + 1 for value in values]),
        (EPISODE_TABLE, f"videos/{CAMERAS[0]}/file_index", lambda values: [1 - value for value in values]),
        (EPISODE_TABLE, f"videos/{CAMERAS[0]}/from_timestamp", lambda values: [0.0] * len(values)),
        (EPISODE_TABLE, f"videos/{CAMERAS[0]}/from_timestamp", lambda values: [value + 0.1 for value in values]),
        ("data/chunk-000/file-000.parquet", "timestamp", lambda values: [value + 1000.05 for value in values]),
        ("data/chunk-000/file-000.parquet", "frame_index", lambda values: [value % 4 for value in values]),
    ],
)
def test_stale_metadata_changes_nothing(tmp_path, file, column, change):
    edit_table(write_lerobot(tmp_path) / file, column, change)
    assert_rows_meet_their_frames(open_dataset(tmp_path))


@pytest.mark.parametrize(("kind", "dropped"), [("video", []), ("image", []), ("video", ["frame_index"])])
def test_shuffled_rows_are_put_in_order(tmp_path, kind, dropped):
    file = write_lerobot(tmp_path, kind=kind) / "data/chunk-000/file-000.parquet"
    table = pq.read_table(file).drop_columns(dropped)
    pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), file, row_group_size=7)
    assert_rows_meet_their_frames(open_dataset(tmp_path))


def test_a_stale_table_that_cannot_be_repaired_is_refused(tmp_path):
    edit_table(write_lerobot(tmp_path) / EPISODE_TABLE, f"videos/{CAMERAS[1]}/file_index", lambda _: [0] * 6)
    (tmp_path / f"videos/{CAMERAS[1]}/chunk-000/file-002.mp4").unlink()
    with pytest.raises(AxisError, match=r"file-000.mp4 is claimed by episodes that overlap"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_dropped_row_does_not_shift_the_frames(tmp_path, version):
    file = min(write_lerobot(tmp_path, version).glob("data/*/*.parquet"))
    pq.write_table(pq.read_table(file).slice(1), file)
    with pytest.raises(
        AxisError, match=r"(?s)episode 0: .*mp4 has 11 frames for the episode's 10 rows.*--episodes 1:6"
    ):
        open_dataset(tmp_path)


def cut(file):
    file.write_bytes(file.read_bytes()[:-200])


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_text(LFS_POINTER), "is a Git LFS pointer"),
        (cut, "is cut short"),
    ],
)
@pytest.mark.parametrize(
    ("version", "file", "lost", "whole"),
    [
        ("v2.1", "data/chunk-001/episode_000004.parquet", "4", "0:4,5"),
        ("v2.1", f"videos/chunk-000/{CAMERAS[1]}/episode_000002.mp4", "2", "0:2,3:6"),
        ("v3.0", "data/chunk-000/file-001.parquet", "4:6", "0:4"),
        ("v3.0", f"videos/{CAMERAS[1]}/chunk-000/file-001.mp4", "2:4", "0:2,4:6"),
    ],
)
def test_a_damaged_file_is_named_with_a_range_that_works(tmp_path, damage, reason, version, file, lost, whole):
    damage(write_lerobot(tmp_path, version) / file)
    with pytest.raises(AxisError) as error:
        open_dataset(tmp_path)
    assert f"episode {lost}: {file} {reason}" in str(error.value)
    assert str(error.value).endswith(f"--episodes {whole}")
    assert_rows_meet_their_frames(open_dataset(tmp_path, episodes=whole))


def test_a_cut_video_with_its_header_first_is_found(tmp_path):
    file = write_lerobot(tmp_path, "v2.1") / f"videos/chunk-000/{CAMERAS[0]}/episode_000000.mp4"
    write_video(file, [picture(0, frame) for frame in range(11)], container_options={"movflags": "faststart"})
    assert_rows_meet_their_frames(open_dataset(tmp_path))
    cut(file)
    with pytest.raises(AxisError, match=r"episode_000000.mp4 is cut short"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("row", [[1.0, float("nan"), 1.0], [1e300, 0.0, 0.0], None, [1.0, 2.0], [1.0, None, 1.0]])
def test_a_bad_row_is_named(tmp_path, row):
    file = write_lerobot(tmp_path) / "data/chunk-000/file-001.parquet"
    edit_table(file, "action", lambda rows: [*rows[:14], row, *rows[15:]])
    with pytest.raises(AxisError, match=r"(?s)episode 5: file-001.parquet has NaN.* 'action' at row 2.*--episodes 0:5"):
        open_part(DataSource(str(tmp_path)))


def test_a_cut_episode_list_drops_no_data(tmp_path):
    file = write_lerobot(tmp_path, "v2.1") / "meta/episodes.jsonl"
    file.write_text(file.read_text().splitlines()[0])
    assert open_dataset(tmp_path).lengths == dict(enumerate(LENGTHS))


def test_metadata_saved_by_a_windows_editor_reads_the_same(tmp_path):
    for file in write_lerobot(tmp_path, "v2.1").glob("meta/*"):
        file.write_text(file.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert_rows_meet_their_frames(open_dataset(tmp_path))


def test_a_hugging_face_name_is_read_from_the_hub_cache(tmp_path):
    repository = tmp_path / "hub/datasets--someone--arm"
    write_lerobot(repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    command = [sys.executable, "-m", "axis_jax", "data", "inspect", "--json"]
    options = {
        "env": os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"},
        "capture_output": True,
    }
    assert json.loads(subprocess.run([*command, "someone/arm"], **options).stdout)["frames"] == sum(LENGTHS)
    assert b"someone/leg is not a local path" in subprocess.run([*command, "someone/leg"], **options).stderr


def test_real_v20_frames_ignore_its_late_timestamps():
    import av

    root = shared("data/robot-learning/lerobot_v20_gr00t_picknplace")
    dataset, camera = open_dataset(root), "observation.images.ego_view"
    assert list(dataset.cameras) == [camera]
    assert dataset.notes == ["Camera 'observation.images.egoview' is declared but has no files, so it is left out."]
    with av.open(root / f"videos/chunk-000/{camera}/episode_000004.mp4") as container:
        in_order = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for frame in (0, 1, 249, 250, 251, 327):
        np.testing.assert_array_equal(dataset.images(4, camera, frame, frame + 1)[0], in_order[frame])
