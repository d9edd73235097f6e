import io
import pickle
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pytest
import trimesh
from builders import shared
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays_of
from scipy.spatial.transform import Rotation

from axis_jax.errors import AxisError
from axis_jax.interaction.motion import dataset, smpl
from axis_jax.interaction.motion.readers import pickles
from axis_jax.interaction.motion.readers.detect import read_recordings
from axis_jax.interaction.motion.recording import Hints
from axis_jax.interaction.motion.skeleton import ANKLES, HANDS, HEAD, HIPS, NECK, PELVIS, STANDING, heading
from axis_jax.interaction.motion.text import number_rows
from axis_jax.interaction.retargeting.retarget import retarget
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.sim import frames

pytestmark = pytest.mark.quick

Z_UP = Rotation.from_euler("xz", [90, 90], degrees=True).as_rotvec()
"""Stands an SMPL body on the plane z = 0, facing +x."""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def amass_file(path, root=Z_UP, **more):
    poses = np.zeros((121, 156))
    poses[:, :3] = root
    np.savez(path, poses=poses, trans=np.linspace([0, 0, 1], [1, 0, 1], 121), betas=[2.0, 0], gender=b"female", **more)
    return path


def test_smpl_kinematics_agree_with_a_chain_of_scipy_rotations():
    random = np.random.default_rng(0)
    pose, shift, rest = random.normal(size=(4, 22, 3)), random.normal(size=(4, 3)), random.normal(size=(22, 3))
    joints = smpl.joints(pose.reshape(4, 66), shift, smpl.offsets_of(rest))
    chains = {HANDS[0]: [0, 3, 6, 9, 13, 16, 18, 20], ANKLES[1]: [0, 2, 5, 8], HEAD: [0, 3, 6, 9, 12, 15]}
    for ours, chain in chains.items():
        point = rest[chain[-1]]
        for joint in reversed(chain[:-1]):
            point = rest[joint] + Rotation.from_rotvec(pose[:, joint]).apply(point - rest[joint])
        np.testing.assert_allclose(joints[:, ours], point + shift, atol=1e-9)


def test_amass_uses_a_body_model_only_if_given(tmp_path):
    (folder := tmp_path / "set" / "subject").mkdir(parents=True)
    amass_file(folder / "walk.npz", mocap_frame_rate=120.0)
    np.savez(folder / "shape.npz", betas=np.zeros(16))
    kind, (plain,) = read_recordings([tmp_path / "set"])
    assert (kind, plain.name, plain.people.shape) == ("amass", "subject/walk", (1, 10, 15, 3))
    np.testing.assert_allclose(plain.people[0, :, PELVIS, 0], np.arange(10) / 10 + 4.5 / 120, atol=1e-5)
    np.testing.assert_allclose(plain.people[0][:, ANKLES, 2], 0.08, atol=1e-5)
    assert abs(heading(plain.people)).max() < 1e-5

    growth = np.stack([0.05 * smpl.BUILT_IN, np.ones((22, 3))], -1)
    np.savez(tmp_path / "SMPLX_FEMALE.npz", J_regressor=np.eye(22), v_template=smpl.BUILT_IN, shapedirs=growth)
    _, (grown,) = read_recordings([folder], Hints(body_model=tmp_path))
    np.testing.assert_allclose(np.diff(grown.people, axis=2), 1.1 * np.diff(plain.people, axis=2), atol=1e-5)
    with pytest.raises(AxisError, match="no female body model"):
        read_recordings([folder], Hints(body_model=folder))


def test_smpl_files_are_asked_for_their_rate_and_axis(tmp_path):
    path = amass_file(tmp_path / "a.npz", root=np.zeros(3))
    with pytest.raises(AxisError, match="give --fps"):
        read_recordings([path])
    with pytest.raises(AxisError, match="--up"):
        read_recordings([path], Hints(fps=60))
    (read,) = read_recordings([path], Hints(fps=60, up="y"))[1]
    assert read.people.shape[1] == 20 and (read.people[..., HEAD, 2] > 1.5).all()
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(AxisError, match=r"not a whole \.npz"):
        read_recordings([path])


def test_inter_x_keeps_its_splits_and_gives_the_robot_the_reaction(axis, tmp_path):
    clips = {"train": "G001T000A001R000", "val": "G002T000A016R000", "test": "G003T001A039R002"}
    for split, name in clips.items():
        write(tmp_path / "splits" / f"{split}.txt", f"{name}\r\nG059T000A000R000{split}\r\n")
        (folder := tmp_path / "motions" / name).mkdir(parents=True)
        for person in (1, 2):
            pose = {"root_orient": np.zeros((61, 3)), "pose_body": np.zeros((61, 21, 3))}
            np.savez(folder / f"P{person}.npz", **pose, trans=np.tile([0, 1.3, 2 * person], (61, 1)))
    write(tmp_path / "annots/interaction_order.pkl", pickle.dumps(dict(zip(clips.values(), [0, 1, 0], strict=True))))
    axis("data", "retarget", tmp_path, "--out", tmp_path / "hri")
    made = dataset.read(tmp_path / "hri").clips
    assert {clip.split: clip.name for clip in made} == clips
    assert [(clip.command, len(clip)) for clip in made] == [("handshake", 5), ("high five", 5), ("fly kiss", 5)]
    places = [(clip.person[0, PELVIS, 0], clip.points[0, PELVIS, 0]) for clip in made]
    np.testing.assert_allclose(places, [(2, 4), (4, 2), (2, 4)], atol=0.03)


def test_omomo_puts_the_person_and_the_mesh_in_one_world(axis, tmp_path):
    mesh = trimesh.creation.box([20, 30, 40]).apply_translation([5, 0, 0])
    write(tmp_path / "captured_objects/largebox_cleaned_simplified.obj", mesh.export(file_type="obj"))
    turns = Rotation.from_euler("z", np.linspace(2.5, 4, 31)[:, None]).as_matrix()
    clip = {
        "trans": np.tile([1.0, 2, 1], (31, 1)),
        "root_orient": np.tile(Z_UP, (31, 1)),
        "pose_body": np.zeros((31, 63), np.float32),
        "rest_offsets": np.r_[smpl.offsets_of(smpl.BUILT_IN), np.zeros((2, 3))],
        "trans2joint": np.array([0, 0.3, 0.04]),
        "obj_trans": np.tile([[2.0], [2], [0.2]], (31, 1, 1)),
        "obj_rot": turns,
        "obj_scale": np.full(31, 0.01),
        "gender": np.array("male", object),
    }
    for split, subject in (("train", 8), ("test", 16)):
        content = {0: clip | {"seq_name": f"sub{subject}_largebox_000"}}
        joblib.dump(content, tmp_path / f"{split}_diffusion_manip_seq_joints24.p")
    axis("data", "retarget", tmp_path, "--out", tmp_path / "roi")
    data = dataset.read(tmp_path / "roi")
    (made,) = data.split("test")
    assert (made.name, made.command, made.person, len(made)) == ("sub16_largebox_000", "move the largebox", None, 10)
    np.testing.assert_allclose(read_recordings([tmp_path])[1][0].people[0, 0, PELVIS], [1, 1.7, 0.87], atol=1e-5)
    in_mesh = (made.object_cloud() - [2, 2, 0.2]) @ turns[1::3] / 0.01 - [5, 0, 0]
    np.testing.assert_allclose((abs(in_mesh) / [10, 15, 20]).max(-1), 1, atol=0.01)
    assert "--objects" in axis("data", "retarget", tmp_path, "--objects", tmp_path / "roi", "--out=x", code=1).err


@pytest.mark.parametrize("writer", ["joblib", 2, 4, 5])
def test_pickled_arrays_come_back_as_they_were(tmp_path, writer):
    values = np.arange(24.0).reshape(2, 3, 4)
    arrays = [values, np.asfortranarray(values), values.astype(">i2"), values[:0], np.array("male"), np.float32(2)]
    arrays += [values, np.arange(50_000)]
    path = tmp_path / "a.p"
    joblib.dump(arrays, path) if writer == "joblib" else path.write_bytes(pickle.dumps(arrays, writer))
    for read, array in zip(pickles.load(path), arrays, strict=True):
        np.testing.assert_array_equal(np.asarray(read), array)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(AxisError, match="cut short"):
        pickles.load(path)


@given(arrays_of.arrays(arrays_of.integer_dtypes() | arrays_of.floating_dtypes(), arrays_of.array_shapes()), st.data())
def test_any_pickled_array_comes_back_and_any_cut_is_refused(tmp_path_factory, array, data):
    content = pickle.dumps(array, data.draw(st.integers(2, 5)))
    write(path := tmp_path_factory.getbasetemp() / "any.p", content)
    np.testing.assert_array_equal(np.asarray(pickles.load(path)), array)
    write(path, content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(AxisError, match="cannot be read"):
        pickles.load(path)


@given(st.lists(st.lists(st.floats(), min_size=3, max_size=3), min_size=1), st.text("0123456789,.e- \nx", max_size=12))
def test_rows_of_numbers_are_read_as_numpy_reads_them_or_refused_by_line(rows, more):
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows)
    np.testing.assert_array_equal(
        number_rows(text, 3, ",", "it"), np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2)
    )
    try:
        assert len(number_rows(text + more, 3, ",", "it")) == len(rows) + more.count(",") / 2
    except AxisError as error:
        assert int(str(error).split()[1]) > len(rows)


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("inside_array", [False, True])
def test_a_pickle_cannot_run_code(tmp_path, inside_array):
    marker = Marker(tmp_path / "ran")
    joblib.dump({0: np.array([marker]) if inside_array else marker}, path := tmp_path / "a.p")
    with pytest.raises(AxisError, match="only plain arrays are loaded"):
        pickles.load(path)
    assert not marker.path.exists()
    joblib.load(path)
    assert marker.path.exists()


def test_real_intermimic_tensors_agree_with_their_unpacked_copies():
    folder = shared("data/motion/omomo_sample")
    kind, recordings = read_recordings([folder])
    assert (kind, len(recordings)) == ("intermimic", 4)
    for read in recordings:
        (path,) = folder.rglob(f"{read.name}.npz")
        copy = np.load(path)
        np.testing.assert_array_equal(np.asarray(pickles.load(path.with_suffix(".pt")))[:, :3], copy["root_pos"])
        middles = np.arange(1, len(copy["body_pos"]) - 1, 3)
        wrists = copy["body_pos"][middles][:, [list(copy["joint_names"]).index(f"{side}_Wrist") for side in "LR"]]
        assert frames.length(read.people[0][:, HANDS] - wrists).mean() < 0.005
        gaps = frames.length(wrists[:, :, None] - dataset.placed(read.object_points, read.object_pose)[:, None])
        assert np.median(gaps.min((1, 2))[copy["contact_obj"][middles] > 0]) < 0.12


def test_real_sbu_has_its_folds_and_people_who_stand_on_a_level_floor():
    kind, recordings = read_recordings([shared("data/motion/sbu_kinect")])
    assert kind == "sbu"
    assert Counter(each.fold for each in recordings) == {1: 55, 2: 52, 3: 56, 4: 54, 5: 65}
    assert all((each.split == "test") == (each.fold == 1) for each in recordings)
    first, second = np.concat([each.people for each in recordings if each.command == "shaking hands"], axis=1)
    assert np.percentile(frames.length(first - second)[:, HANDS[1]], 25) < 0.15
    toward = (frames.about(2, heading(first))[..., 0] * (second - first)[:, PELVIS]).sum(-1)
    assert (toward > 0).mean() > 0.9
    everyone = np.concat([person for each in recordings for person in each.people])
    np.testing.assert_allclose(np.median(everyone[:, NECK] - everyone[:, ANKLES].mean(1), 0), [0, 0, 1.25], atol=0.1)
    assert np.median(frames.length(everyone[:, HIPS[0]] - everyone[:, HIPS[0] + 1])) == pytest.approx(0.425, abs=0.015)


def test_sbu_rows_become_metres_and_a_lost_joint_is_mended(tmp_path):
    row = np.tile([0.5, 0.5, 2.0], (30, 1))
    row[[11, 14, 26, 29], 1], row[15:, 0] = 1.0, 0.0
    rows = np.c_[np.arange(16), np.tile(row.ravel(), (16, 1))]
    rows[6, 1] += 0.4
    text = "".join(",".join(map(str, row)) + "\r\n" for row in rows)
    write(path := tmp_path / "s02s03/03/001/skeleton_pos.txt", text)
    (read,) = read_recordings([tmp_path])[1]
    assert (read.name, read.command, read.fold) == ("s02s03-03-001", "kicking", 2)
    np.testing.assert_allclose(read.people[:, :, HEAD] - [[[2.56, 0, 1.04]], [[2.56, 1.28, 1.04]]], 0, atol=1e-5)
    write(path, text.replace("6.0,0.9", "6.0,inf"))
    with pytest.raises(AxisError, match="not a usable number, at frame 6"):
        read_recordings([tmp_path])
    write(path, text + "17,0.5\r\n")
    with pytest.raises(AxisError, match=r"Line 17 of .* has 2 values, not 91"):
        read_recordings([tmp_path])


@pytest.mark.parametrize("cut", [3, 5, 6])
def test_a_retargeted_history_does_not_change_with_what_the_camera_sees_next(tmp_path, cut):
    """A hand jumps for one frame, and then either comes back or stays. Only the future could tell which."""
    person = (STANDING[[8, 7, 0, 9, 10, 11, 12, 13, 14, 1, 2, 3, 4, 5, 6]] + [3, 0, 0])[:, [1, 2, 0]]
    seen = np.tile((np.r_[person, person + np.eye(3)[0]] - [1.28, 0.96, 0]) / [-2.56, -1.92, 1.28], (15, 1, 1))
    last, made = int(np.ceil(1.5 * cut)) - 1, []
    for end in (last + 1, None):
        seen[last:end, [5, 20], 1] = 0
        write(tmp_path / "s02s03/03/001/skeleton_pos.txt", "\n".join(f"1,{','.join(map(str, x.flat))}" for x in seen))
        clip = retarget(load_robot(), read_recordings([tmp_path])[1])[0][0]
        made.append(np.hstack([clip.points, clip.person]))
    assert (abs(made[0] - made[1]).max((1, 2)) > 1e-5).argmax() == cut
