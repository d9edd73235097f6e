import sys

import numpy as np
import pytest
from builders import LENGTHS, TASKS, actions, place_of, shared, states, write_libero, write_rlds

from axis_jax import AxisError, open_dataset
from axis_jax.data.formats.rlds import Record, find_records
from axis_jax.data.robot import choose_robot


def test_rlds_rows_meet_their_frames_without_tensorflow(tmp_path):
    dataset = open_dataset(write_rlds(tmp_path))
    assert dataset.lengths == dict(enumerate(LENGTHS[:4]))
    for index, length in dataset.lengths.items():
        episode = dataset.episode(index)
        np.testing.assert_array_equal(episode.columns["observation/state"], states(index, length))
        np.testing.assert_array_equal(episode.columns["action"], actions(index, length))
        assert episode.prompts[0] == TASKS[index % 2]
        assert [place_of(image)[:2] for image in dataset.images(index, "observation/image")] == [
            (index, i) for i in range(length)
        ]
    assert "tensorflow" not in sys.modules


def test_an_rlds_image_does_not_cost_its_whole_episode(tmp_path, monkeypatch):
    dataset = open_dataset(write_rlds(tmp_path))
    assert place_of(dataset[30]["observation/image"]) == (2, 12, 0)
    monkeypatch.delattr(Record, "read")
    assert place_of(dataset[21]["observation/image"]) == (2, 3, 0)


def test_real_rlds_agrees_with_tensorflow_datasets():
    import tensorflow_datasets as tfds

    dataset = open_dataset(shared("data/robot-learning/rlds_bridge_debug"))
    features = tfds.features.FeatureConnector.from_config(str(dataset.path))
    record = find_records(dataset.file_of(7))[7]
    steps = features.deserialize_example_np(record.path.read_bytes()[record.offset :][: record.size])["steps"]
    for frame, step in enumerate(steps):
        ours = dataset[70 + frame]
        np.testing.assert_array_equal(ours["action"], step["action"])
        np.testing.assert_array_equal(ours["observation/image_1"], step["observation"]["image_1"])
        assert ours["prompt"].encode() == step["language_instruction"]
    assert frame == 9


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-50], r"episode 3: .*00001-of-00002 is cut short"),
        (lambda content: content[:-50] + b"x" * 50, r"episode 3: .*00001-of-00002 is damaged"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", r"episode 2:4: .*Git LFS pointer"),
    ],
)
def test_a_damaged_shard_is_named(tmp_path, damage, message):
    shard = max(write_rlds(tmp_path).rglob("*.tfrecord-*"))
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(AxisError, match=message):
        open_dataset(tmp_path)
    assert len(open_dataset(tmp_path, episodes="0:2")) == sum(LENGTHS[:2])


def test_libero_demos_are_in_numeric_order_and_upright(tmp_path):
    write_libero(tmp_path / "a_demo.hdf5", {10: 4, 2: 5})
    write_libero(tmp_path / "b_demo.hdf5", {3: 6})
    dataset = open_dataset(tmp_path)
    assert dataset.lengths == {0: 5, 1: 4, 2: 6}
    frame = dataset[5 + 3]
    assert [place_of(frame[camera]) for camera in ("agentview_rgb", "eye_in_hand_rgb")] == [(10, 3, 0), (10, 3, 1)]
    np.testing.assert_allclose(frame["state"], [*np.tile(states(10, 4)[3], 2), 0.04, 0.04])
    assert frame["prompt"] == "pick up the bowl"
    for choice in (None, "libero"):
        assert choose_robot(dataset, choice).cameras == {"base": "agentview_rgb", "left_wrist": "eye_in_hand_rgb"}


def test_regenerated_libero_takes_its_instruction_from_the_file_name(tmp_path):
    file = write_libero(tmp_path / "KITCHEN_SCENE3_turn_on_the_stove_demo.hdf5", {0: 3}, instruction=None)
    assert open_dataset(file)[0]["prompt"] == "turn on the stove"
    file.write_bytes(file.read_bytes()[:-1000])
    with pytest.raises(AxisError, match=r"stove_demo.hdf5 cannot be read"):
        open_dataset(file)
