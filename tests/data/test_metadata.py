"""Metadata that a person has edited opens, or is refused with a message."""

import contextlib
import json
import os

import pytest
from builders import write_lerobot, write_rlds
from hypothesis import given
from hypothesis import strategies as st

from axis_jax import AxisError, open_dataset
from axis_jax.data.formats.lerobot_meta import MAX_LINES_BYTES
from axis_jax.data.sources import DataSource
from axis_jax.workflows.inspect import inspect

INFO, TASKS, EPISODES = "meta/info.json", "meta/tasks.jsonl", "meta/episodes.jsonl"
FEATURES, SHARDS = "features.json", "dataset_info.json"
ODD = [None, True, -1, 0, 1.5, 10**30, float("inf"), "", "2", "x", "/{a}", "{0}", "**a", "\0", [], [[]], {}, {"a": 1}]


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    lerobot = write_lerobot(tmp_path_factory.mktemp("lerobot"), "v2.1", lengths=(3, 4), cameras=["top"])
    rlds = write_rlds(tmp_path_factory.mktemp("rlds"), (3, 4)) / "arm/1.0.0"
    return dict.fromkeys((INFO, TASKS, EPISODES), lerobot) | dict.fromkeys((FEATURES, SHARDS), rlds)


@contextlib.contextmanager
def edited(file, change):
    before = file.read_text()
    try:
        file.write_text(change(before))
        yield
    finally:
        file.write_text(before)


def places(value):
    """Every container in a JSON value, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", [INFO, TASKS, EPISODES, FEATURES, SHARDS])
@given(random=st.randoms(use_true_random=True))
def test_any_value_anywhere_gives_the_same_frames_or_a_message(roots, name, random):
    def change(text):
        values = [json.loads(line) for line in (text.splitlines() if name.endswith("l") else [text])]
        container, key = random.choice(list(places(values)))
        container[key] = random.choice(ODD)
        if random.random() < 0.2:
            del container[key]
        return "\n".join(map(json.dumps, values))

    with edited(roots[name] / name, change), contextlib.suppress(AxisError):
        assert inspect(DataSource(str(roots[name])))["frames"] == 7


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (TASKS, '"task_index": 1', '"task_index": 1.5', r"Line 2 of .*tasks.jsonl: task_index"),
        (TASKS, '"task_index": 1', '"task_index": 0', "Line 2 .* to a second instruction"),
        (TASKS, '"open the drawer"', '["open the drawer"]', "Line 2 .*: task"),
        (EPISODES, "episode_index", "episode", "Line 1 .* episode_index: it is missing"),
        (EPISODES, "{", "[" * 100_000, "Line 1 .* cannot be read"),
        (INFO, '"fps": 10', '"fps": Infinity', "fps"),
        (INFO, '"total_episodes": 2', '"total_episodes": 1e12', "total_episodes"),
        (INFO, '"data/', '"/data/', "must be relative"),
        (SHARDS, '"2"', '"1000000000000"', "over the limit"),
        (SHARDS, '"2"', '"1"', "has 2 episodes, and dataset_info.json says 1"),
        (FEATURES, '"3"', '"2"', "4.5 steps of 'observation/state'"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named(roots, name, old, new, message):
    with edited(roots[name] / name, lambda text: text.replace(old, new)), pytest.raises(AxisError, match=message):
        open_dataset(roots[name])


def test_a_huge_table_is_refused_unread(roots):
    with edited(roots[TASKS] / TASKS, str), pytest.raises(AxisError, match="over the limit of 1 GiB"):
        os.truncate(roots[TASKS] / TASKS, MAX_LINES_BYTES + 1)
        open_dataset(roots[TASKS])


def test_a_misspelt_dtype_does_not_drop_a_camera_in_silence(roots):
    with edited(roots[INFO] / INFO, lambda text: text.replace('"video"', '"Video"')):
        assert open_dataset(roots[INFO]).notes == ["'top' is declared as 'Video' but has no column, so it is left out."]
