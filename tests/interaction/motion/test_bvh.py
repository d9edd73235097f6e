import re

import numpy as np
import pytest
from builders import shared
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from axis_jax.errors import AxisError
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.readers import bvh
from axis_jax.interaction.motion.readers.detect import read_recordings
from axis_jax.interaction.motion.recording import Hints, resample
from axis_jax.interaction.motion.skeleton import HANDS, JOINTS, PARENTS, STANDING, bones, heading
from axis_jax.sim import frames

pytestmark = pytest.mark.quick

NAMES = ["Hips", "LeftUpLeg", "LeftLeg", "LeftFoot", "RightUpLeg", "RightLeg", "RightFoot", "Neck", "Head"]
NAMES += ["LeftArm", "LeftForeArm", "LeftHand", "RightArm", "RightForeArm", "RightHand"]
HINTS = Hints(units=0.01, up="y")


def text_of(names, parents, offsets, orders, values, seconds=0.025):
    def block(joint):
        channels = [f"{axis}position" for axis in "XYZ" * (joint == 0)] + [f"{axis}rotation" for axis in orders[joint]]
        inner = "".join(block(child) for child, parent in enumerate(parents) if parent == joint)
        return (
            f"{'JOINT' if joint else 'ROOT'} {names[joint]}\n{{\n\tOFFSET {' '.join(map(str, offsets[joint]))}\n"
            f"\tCHANNELS {len(channels)} {' '.join(channels)}\n{inner or 'End Site { OFFSET 0 1 0 } '}}}\n"
        )

    rows = "".join(" ".join(map(str, row)) + "\n" for row in values)
    return f"HIERARCHY\n{block(0)}MOTION\nFrames: {len(values)}\nFrame Time: {seconds}\n{rows}"


def glide(names=NAMES, count=41):
    """The standing person in centimetres with y up, gliding forward at 1 m/s."""
    values = np.zeros((count, 48))
    values[:, 1], values[:, 2] = 90, 2.5 * np.arange(count)
    return text_of(names, PARENTS, 100 * bones(STANDING)[:, [1, 2, 0]], ["ZXY"] * 15, values)


GLIDE = STANDING + np.arange(40).reshape(10, 4).mean(1)[:, None, None] * [0.025, 0, 0]


@given(st.lists(st.permutations("XYZ"), min_size=1, max_size=12), st.integers(0, 2**31))
def test_any_hierarchy_agrees_with_scipy(orders, seed):
    random, count, parents, path = np.random.default_rng(seed), len(orders), [-1], [0]
    for joint in range(1, count):
        path = path[: random.integers(len(path)) + 1]
        parents.append(path[-1])
        path.append(joint)
    offsets, values = random.normal(size=(count, 3)), random.uniform(-180, 180, (3, 3 + 3 * count))
    parsed = bvh.parse(text_of([f"j {joint}" for joint in range(count)], parents, offsets, orders, values), "it")
    positions, turns = [], []
    for joint, parent in enumerate(parents):
        turn = Rotation.from_euler("".join(orders[joint]), values[:, 3 + 3 * joint : 6 + 3 * joint], degrees=True)
        positions.append(positions[parent] + turns[parent].apply(offsets[joint]) if joint else values[:, :3])
        turns.append(turns[parent] * turn if joint else turn)
    wanted = [index for index, joint in enumerate(parsed.joints) if joint.name.startswith("j ")]
    np.testing.assert_allclose(parsed.positions(wanted), np.stack(positions, 1), atol=1e-6)
    np.testing.assert_allclose(parsed.positions(wanted[-1:])[:, 0], positions[-1], atol=1e-6)


WORDS = ["", "{", "}", "ROOT", "JOINT", "End", "OFFSET", "CHANNELS", "MOTION", "Xrotation", "-1", "0", "1e999", "nan"]


@given(st.lists(st.tuples(st.integers(0, 420), st.sampled_from(WORDS) | st.text(max_size=4)), min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_refused_clearly(tmp_path_factory, changes):
    parts = re.split(r"(\s+)", glide(count=5))
    for place, word in changes:
        parts[2 * place] = word
    (path := tmp_path_factory.getbasetemp() / "damaged.bvh").write_text("".join(parts), encoding="utf-8")
    try:
        joints = bvh.read_person(path, HINTS)
    except AxisError as error:
        assert "damaged.bvh" in str(error)
    else:
        assert joints.shape[1:] == (15, 3) and np.isfinite(joints).all()


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_it_comes_out_in_metres_with_z_up_at_10_fps(tmp_path, encoding, ending):
    (path := tmp_path / "a.bvh").write_bytes((glide() + "\n \n").replace("\n", ending).encode(encoding))
    np.testing.assert_allclose(bvh.read_person(path, HINTS), GLIDE, atol=1e-5)
    slower = bvh.read_person(path, Hints(0.01, "y", fps=20, skip=4))
    np.testing.assert_allclose((slower[::2] + slower[1::2]) / 2, GLIDE[1:], atol=1e-5)


def test_joints_are_found_by_their_usual_names_or_by_flag(tmp_path):
    names = [f"mixamorig:{name}" for name in NAMES[:-3]] + ["upper_arm.R", "rForeArm", "Paw"]
    (path := tmp_path / "a.bvh").write_text(glide(names))
    with pytest.raises(AxisError, match="--joint right_hand=NAME"):
        bvh.read_person(path, HINTS)
    np.testing.assert_allclose(bvh.read_person(path, Hints(0.01, "y", joint={"right_hand": "Paw"})), GLIDE, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no MOTION section"),
        (glide().replace("Frames: 41", "Frames: 999999999"), "has 41 frames, but its header says 999,999,999"),
        (glide()[:-9], r"Line \d+ of .* has 46 values, not 48"),
        (glide().replace("90.0 2.5 ", "90.0 2,5 "), "not all numbers"),
        (glide().replace("90.0 2.5 ", "90.0 nan "), "not a usable number, at frame 1"),
        (glide().replace("Time: 0.025", "Time: 0"), "--fps"),
        (glide().replace("}\nMOTION", "MOTION"), "unfinished"),
        (glide().replace("JOINT Head", "JOINT a { " * 100_000), "nested 64 deep"),
        (glide().replace("JOINT Head", "JOINT a { } " * 2000 + "JOINT Head"), "limit of 1024 joints"),
    ],
    ids=range(9),
)
def test_faults_are_named(tmp_path, text, cause):
    (path := tmp_path / "a.bvh").write_text(text)
    with pytest.raises(AxisError, match=cause):
        bvh.read_person(path, HINTS)


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (path := tmp_path / "a.bvh").open("wb") as file:
        file.truncate(bvh.MAX_BYTES + 1)
    with pytest.raises(AxisError, match="256 MiB"):
        bvh.read_person(path, HINTS)


def test_resampling_keeps_slow_motion_and_does_not_alias_fast():
    times = np.arange(601) / 120
    slow, fast = (resample(np.cos(2 * np.pi * hertz * times), 120, "it") for hertz in (0.5, 20))
    np.testing.assert_allclose(slow, np.cos(np.pi * (times[:-1:12] + 5.5 / 120)), atol=0.01)
    assert abs(fast).max() < 0.01


@pytest.mark.parametrize("fps", [10, 12, 15, 24, 25, 29.97, 60, 1 / 0.00833333])
def test_a_frame_holds_nothing_of_the_next_tenth_of_a_second_and_steady_motion_stays_steady(fps):
    times = np.arange(round(3 * fps)) / round(fps, 3)
    np.testing.assert_allclose(np.diff(clean := resample(times, fps, "it")), 0.1, atol=1e-5)
    for frame in range(1, 29):
        changed = resample(times + (times > frame / 10 - 1e-9), fps, "it") != clean
        assert changed.argmax() == frame


def test_slow_capture_is_interpolated():
    np.testing.assert_allclose(resample(np.array([0, 1, 3.0]), 5, "it"), [0, 0.5, 1, 2, 3])


def test_the_command_pairs_files_and_asks_for_what_it_cannot_know(axis, tmp_path):
    for name, count in (("a", 41), ("b", 41), ("short", 21)):
        (tmp_path / f"{name}.bvh").write_text(glide(count=count))
    line = ["data", "retarget", tmp_path / "a.bvh", "--out", tmp_path / "out"]
    assert re.search("--units and --up.* a leg is 82.* along y", axis(*line, code=1).err)
    assert "is 82.2 m long" in axis(*line, "--units=m", "--up=y", code=1).err
    line += ["--units=cm", "--up=y"]
    assert "not recorded together" in axis(*line, "--partner", tmp_path / "short.bvh", code=1).err
    assert "matches no recording" in axis(*line, "--test=z*", code=1).err
    assert "--objects does not go with bvh" in axis(*line, "--objects=.", code=1).err
    assert not (tmp_path / "out").exists()
    assert "2 (2 test), 20 frames" in axis(*line, "--partner", tmp_path / "b.bvh", "--test=a", "--command=go").out
    assert "already exists" in axis(*line, code=1).err
    first, second = dataset.read(tmp_path / "out").clips
    assert (first.name, second.name, first.command) == ("a-1", "a-2", "go")
    np.testing.assert_allclose(first.person, GLIDE, atol=1e-5)


def test_the_real_handshake_is_as_its_source_describes():
    folder = shared("data/motion/cmu_handshake")
    _, (read,) = read_recordings([folder / "18_01.bvh"], Hints(0.056444, "y", skip=1), [folder / "19_01.bvh"])
    gaps = frames.length(read.people[0] - read.people[1])
    assert read.people.shape == (2, 25, len(JOINTS), 3)
    assert gaps[:, HANDS[1]].min() == pytest.approx(0.38, abs=0.02)
    start = gaps[0, 0] + (gaps[0, 0] - gaps[1, 0]) * 5.5 / 12  # a frame is the mean of 12 of the file's
    assert start == pytest.approx(1.98, abs=0.08)
    facing = frames.about(2, heading(read.people[0, 0]))[:, 0]
    assert facing @ (read.people[1, 0, 0] - read.people[0, 0, 0]) > 1.7
