import collections
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import (
    CAMERAS,
    LENGTHS,
    TASKS,
    actions,
    edit_table,
    picture,
    place_of,
    states,
    write_lerobot,
    write_libero,
    write_rlds,
)
from hypothesis import given
from hypothesis import strategies as st

from axis_jax import AxisError, open_dataset
from axis_jax.data.tasks import Label, hold_out
from axis_jax.data.writing.dataset import write_dataset
from axis_jax.data.writing.piece import NewEpisode


def write(out, tasks, first=0, named=True, held=(), fps=10):
    """An episode for each letter of `tasks`. Its rows and pictures say `first` plus its number."""

    def produce(piece):
        for index, task in enumerate(tasks, first):
            extra = {"task": f"task_{task}", "split": "held_out" if task in held else "train"} if named else {}
            columns = {"observation.state": states(index, 4), "action": actions(index, 4)}
            yield NewEpisode(columns, f"Do {task}.", {"top": [picture(index, f) for f in range(4)]}, extra=extra)

    write_dataset(out, {}, 1, produce, fps)
    return out


@pytest.fixture
def snap(axis, tmp_path):
    def run(*words, out=tmp_path / "snapshots"):
        made = json.loads(axis("data", "snapshot", *words, "--out", out, "--json").out)
        return {name: Path(one["path"]) for name, one in made["snapshots"].items()}

    return run


def held_by(path):
    """Which episodes a snapshot gives, and their tasks' letters, having checked that rows meet their frames."""
    dataset, found = open_dataset(path), {}
    for number in dataset.lengths:
        episode = dataset.episode(number)
        index = int(episode.columns["action"][0, 0])
        assert place_of(dataset.images(number, "top")[3]) == (index, 3, 0) and index not in found
        found[index] = episode.prompts[0][3]
    return found


def test_shares_are_nested_whole_tasks_and_the_control_matches(snap, tmp_path):
    one, two = write(tmp_path / "one", "aabbbcdxx", held="x"), write(tmp_path / "two", "aefghhh", 100)
    control = write(tmp_path / "control", "z" * 16 + "x" * 8, 200, named=False)
    made = {name: held_by(path) for name, path in snap(one, two, "--control", control).items()}
    assert list(made) == ["25", "50", "100", "control", "held_out"]
    counts = collections.Counter("aabbbcdaefghhh")
    for name, tasks in (("25", 2), ("50", 4), ("100", 8)):
        own = collections.Counter(made[name].values())
        assert len(own) == tasks and own.items() <= counts.items()
    assert made["25"].keys() < made["50"].keys() < made["100"].keys()
    assert made["held_out"] == {7: "x", 8: "x"} and list(made["control"].values()) == ["z"] * 14
    assert len({frozenset(held_by(snap(one, two, f"--seed={seed}")["50"])) for seed in range(3)}) > 1


def test_adding_data_changes_no_snapshot_and_leaks_no_task(axis, snap, tmp_path):
    one = write(tmp_path / "one", "abcxy", held="x")
    first = snap(one, "--held-out-task", "do  Y")
    files, episodes = {path: path.read_bytes() for path in first.values()}, held_by(first["100"])
    assert snap(one) == first and episodes == {0: "a", 1: "b", 2: "c"}

    shutil.rmtree(one)
    write(one, "abcxyd", held="x")  # the same episodes and another, in the same files
    later = snap(write(tmp_path / "two", "exy", 100), write(tmp_path / "three", "fxy", 200, named=False))
    assert held_by(later["100"]) == {100: "e", 200: "f"}
    assert {path: path.read_bytes() for path in files} == files and held_by(first["100"]) == episodes
    said = axis("data", "snapshot", one, "--out", tmp_path / "snapshots", "--held-out-task", "task_a").err
    assert f"{first['100'].name} is from before 'task_a' was held out" in said


def test_episodes_are_found_after_renumbering(snap, tmp_path):
    (folder := tmp_path / "libero").mkdir()
    write_libero(folder / "b.hdf5", {5: 4, 6: 3})
    path = snap(folder)["100"]
    write_libero(folder / "a.hdf5", {9: 5}, "another task")
    dataset = open_dataset(path)
    assert [place_of(dataset.images(episode, "agentview_rgb")[0])[0] for episode in dataset.lengths] == [5, 6]


@pytest.mark.parametrize("kind", ["video", "image", "rlds"])
def test_it_moves_with_its_data_and_is_named_by_content(snap, tmp_path, kind):
    (write_rlds if kind == "rlds" else lambda root: write_lerobot(root, kind=kind))(tmp_path / "a/data")
    made = snap(tmp_path / "a/data", "--held-out-task", TASKS[0], out=tmp_path / "a/snapshots")["100"]
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "a")
    moved = tmp_path / "b/snapshots" / made.name
    assert open_dataset(moved, episodes="0:2").lengths == {0: LENGTHS[1], 1: LENGTHS[3]}
    (tmp_path / "b/data").rename(tmp_path / "elsewhere")
    with pytest.raises(AxisError, match=r"b/data.* does not exist"):
        open_dataset(moved)
    assert snap(tmp_path / "elsewhere", out=moved.parent)["100"] == moved and len(open_dataset(moved))


def flip_a_bit_of_video(root):
    path = root / f"videos/{CAMERAS[1]}/chunk-000/file-001.mp4"
    content, status = bytearray(path.read_bytes()), path.stat()
    content[content.index(b"moov") - 10] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_bit_of_video, "episode 3 has changed"),
        (
            lambda r: edit_table(r / "data/chunk-000/file-001.parquet", "action", lambda v: [[0.0] * 3, *v[1:]]),
            "episode 4 has",
        ),
        (
            lambda r: edit_table(r / "meta/tasks.parquet", "__index_level_0__", lambda v: ["new", v[1]]),
            "episode 0,2,4 has",
        ),
        (lambda r: (r / "data/chunk-000/file-001.parquet").unlink(), "file-001.parquet is missing"),
        (lambda r: shutil.rmtree(r / "videos" / CAMERAS[1]), f"no longer has '{CAMERAS[1]}'"),
    ],
)
def test_changed_data_is_an_error_that_names_it(axis, snap, data, tmp_path, damage, message):
    root = shutil.copytree(data, tmp_path / "arm")
    path = snap(root)["100"]
    axis("data", "inspect", path)
    damage(root)
    said = axis("data", "inspect", path, code=1).err
    assert str(root) in said and path.name in said and message in said


def test_an_edited_snapshot_is_refused_by_readers_and_by_later_snapshots(axis, snap, data):
    path = snap(data, "--held-out-task", TASKS[0])["100"]
    assert "Name one: 100-" in axis("data", "inspect", path.parent, code=1).err
    path.write_text(path.read_text().replace(TASKS[0], "nothing"))
    assert "was edited" in axis("data", "inspect", path, code=1).err
    assert "was edited" in axis("data", "snapshot", data, "--out", path.parent, code=1).err


def test_mistakes_write_no_snapshot(axis, tmp_path):
    one, small = write(tmp_path / "one", "abc"), write(tmp_path / "small", "z", fps=20)
    for words, message in [
        ([one, "--held-out-task", "task_q"], "The tasks are: 'task_a'"),
        ([small, "--held-out-task", "task_z"], "Every episode"),
        ([one, "--control", small], "3 are needed"),
        ([one, small], "different frame rates"),
        ([one, one], "given twice"),
        ([one, "--shares", "0.5"], "percentages"),
    ]:
        assert message in axis("data", "snapshot", *words, "--out", tmp_path / "out", code=1).err
    assert not list(tmp_path.glob("out/*.json"))


def test_training_on_all_of_a_dataset_is_the_same_through_a_snapshot(axis, snap, data, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    flags = "--config.steps=13", "--config.save_every=4"
    assert "Resuming from step 12" in axis("train", "debug", "--data", snap(data)["100"], "--out", copy, *flags).err


words = st.sampled_from(["a", "A.", "b", "c", "d", "e"])


@given(st.lists(st.lists(st.tuples(words, st.booleans(), words, st.booleans()), min_size=1, max_size=5), max_size=4))
def test_a_task_that_was_ever_marked_stays_held_out(rounds):
    earlier, marked = [], set()
    for rows in rounds:
        labels = [Label(task if named else prompt, named, (prompt,), held) for task, named, prompt, held in rows]
        marked |= {label.task[0].lower() for label in labels if label.marked_held_out}
        earlier.append(hold_out(labels, earlier, []))
        covered = np.array(earlier[-1].covers(labels))
        assert covered[[label.task[0].lower() in marked for label in labels]].all()
        assert marked or not covered.any()
