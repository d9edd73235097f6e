import json
import re
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axis_jax import AxisError
from axis_jax.data import aloha
from axis_jax.data.ranges import format_ranges, parse_ranges, pick
from axis_jax.data.robot import choose_robot, read_specs


def dataset(cameras, columns=("observation.state", "action", "next.reward")):
    return types.SimpleNamespace(
        path="set", cameras=cameras, columns=dict.fromkeys(columns, 2), notes=[], robot=None, depth={}
    )


@pytest.mark.parametrize(
    ("cameras", "slots"),
    [
        (["top"], {"base": "top"}),
        (["wrist"], {"left_wrist": "wrist"}),
        (["wrist_cam", "front"], {"base": "front", "left_wrist": "wrist_cam"}),
        (
            ["right_wrist", "left_wrist", "high"],
            {"base": "high", "left_wrist": "left_wrist", "right_wrist": "right_wrist"},
        ),
    ],
)
def test_obvious_cameras_find_their_slots(cameras, slots):
    robot = choose_robot(dataset(cameras))
    assert (robot.cameras, robot.state, robot.action) == (slots, ("observation.state",), ("action",))


@pytest.mark.parametrize(
    "unclear",
    [
        dataset(["top", "side"]),
        dataset(["top", "wrist_a", "wrist_b"]),
        dataset(["top"], ["state", "action.arm", "action.hand"]),
    ],
)
def test_an_unclear_dataset_lists_candidates_and_a_spec_that_works(unclear):
    with pytest.raises(AxisError, match="not obvious") as error:
        choose_robot(unclear)
    assert all(name in str(error.value) for name in [*unclear.cameras, *unclear.columns])
    assert choose_robot(unclear, re.search("--robot '(.*)'", str(error.value))[1]).cameras["base"] == "top"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_file_reads_in_any_unicode(tmp_path, encoding):
    file = tmp_path / "robot.json"
    file.write_text(
        json.dumps({"cameras": {"base": "süd"}, "state": "s", "action": ["a", "b"]}, ensure_ascii=False), encoding
    )
    (spec,) = read_specs(file)
    assert (spec.cameras, spec.state, spec.action) == ({"base": "süd"}, ("s",), ("a", "b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cameras": {"head": "top"}, "state": "s", "action": "a"}', "'base', 'left_wrist' or 'right_wrist'"),
        ('{"cameras": {"base": "top"}, "state": "s", "actions": "a"}', "actions: there is no such field"),
        ('{"cameras": {"base": "top"},}', "line 1 column"),
        ('{"cameras": {"base": "tpo"}, "state": [], "action": "action"}', "names 'tpo', which set lacks"),
        ('{"a":' * 100_000, "cannot be read"),
        ("franka", "libero, droid, aloha"),
    ],
    ids=range(6),
)
def test_a_bad_spec_names_its_fault(text, message):
    with pytest.raises(AxisError, match=message):
        choose_robot(dataset(["top"]), text)


def test_aloha_actions_return_to_the_robot_unchanged():
    actions = np.random.default_rng(0).random((5, 14))
    assert not np.allclose(aloha.actions_to_model(actions), actions)
    np.testing.assert_allclose(aloha.actions_to_robot(aloha.actions_to_model(actions)), actions)


@given(st.sets(st.integers(0, 60), min_size=1))
def test_ranges_read_back_as_written(indices):
    assert pick(range(100), format_ranges(indices), "episode") == sorted(indices)


@given(st.text("0123456789:,- x", max_size=12))
def test_any_text_is_pythons_slices_or_a_clear_error(text):
    try:
        ranges = parse_ranges(text)
    except AxisError:
        return
    for part, parsed in zip(text.split(","), ranges, strict=True):
        numbers = [int(number) if number.strip() else None for number in part.split(":")]
        expected = range(50)[slice(*numbers)] if ":" in part else range(50)[numbers[0] :][:1]
        assert [index for index in range(50) if index in parsed] == list(expected)
