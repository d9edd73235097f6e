"""OMOMO (FullBodyManipulation), one person with one object: its own release, and InterMimic's tensors of it."""

import functools
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError, some
from axis_jax.interaction.motion import smpl
from axis_jax.interaction.motion.dataset import OBJECT_POINTS
from axis_jax.interaction.motion.readers import pickles
from axis_jax.interaction.motion.recording import Hints, Recording, resample, resample_poses, to_skeleton
from axis_jax.interaction.motion.text import read_text
from axis_jax.sim import frames
from axis_jax.storage import reading

RELEASE, TENSORS = "*_diffusion_manip_seq_joints24.p", "sub*_*_*.pt"
_TEST_SUBJECTS = (16, 17)
_INTERMIMIC_JOINTS = [1, 2, 3, 5, 6, 7, 13, 15, 16, 17, 34, 35, 36]


@functools.lru_cache(maxsize=32)
def _surface(folder: Path, name: str) -> np.ndarray:
    """Of a mop or a vacuum, which have two parts, it is the part that is held."""
    import trimesh  # slow to import, and no other reader needs it

    names = [f"{name}{ending}.obj" for ending in ("_cleaned_simplified_top", "_cleaned_simplified", "")]
    names = names if name in ("mop", "vacuum") else names[1:]
    if not (path := next((path for file in names for path in sorted(folder.rglob(file))), None)):
        raise AxisError(f"There is no {some(names, ' or ')} under {folder}. Give the meshes' folder as --objects.")
    with reading(path):
        mesh = trimesh.load_mesh(io.StringIO(read_text(path, 256 << 20)), "obj", skip_materials=True)
        if not mesh.area > 0:
            raise AxisError(f"{path} has no surface.")
        return np.asarray(trimesh.sample.sample_surface(mesh, OBJECT_POINTS, seed=0)[0])


def _recording(
    name: str, joints: np.ndarray, thing: frames.Pose, scale: np.ndarray, meshes: Path, hints: Hints
) -> Recording:
    """A mesh's point `v` is at `thing.point(scale * v)`."""
    if not (parts := re.fullmatch(r"sub(\d+)_([a-z]+)_\w+", name)):
        raise AxisError(f"'{name}' is not the name of an OMOMO clip, such as sub8_largebox_000.")
    surface, fps = _surface(hints.objects or meshes, parts[2]), hints.fps or 30
    centre = thing.point(scale[:, None] * surface.mean(0))
    quaternion = frames.quaternion_of(frames.to_vector(thing.rotation))
    if len(centre) != len(joints):
        raise AxisError(f"In {name}, the person has {len(joints)} frames and the object {len(centre)}.")
    return Recording(
        name=name,
        command=f"move the {parts[2]}",
        people=resample(joints[hints.skip :], fps, name)[None],
        split="test" if int(parts[1]) in _TEST_SUBJECTS else "train",
        object_pose=resample_poses(centre[hints.skip :], quaternion[hints.skip :], fps, name),
        object_points=((surface - surface.mean(0)) * np.median(scale)).astype(np.float32),
    )


def read_release(root: Path, hints: Hints) -> Iterator[Recording]:
    """Each clip carries its subject's bone offsets, so no body model is needed."""
    for path in sorted(root.glob(RELEASE)):
        with reading(path):
            for clip in dict(pickles.load(path)).values():
                keys = "trans", "root_orient", "pose_body", "rest_offsets", "trans2joint", "obj_trans", "obj_rot"
                trans, root_turn, body, offsets, to_joint, position, turn = (np.array(clip[key], float) for key in keys)
                offsets[0] = -to_joint.reshape(3)
                joints = smpl.joints(np.c_[root_turn, body.reshape(len(trans), -1)], trans, offsets)
                thing = frames.Pose(position.reshape(-1, 3), turn.reshape(-1, 3, 3))
                scale = np.array(clip["obj_scale"], float).ravel()
                yield _recording(str(np.asarray(clip["seq_name"])), joints, thing, scale, root, hints)


def read_tensors(root: Path, hints: Hints) -> Iterator[Recording]:
    for path in sorted(root.rglob(TENSORS)) if root.is_dir() else [root]:
        with reading(path):
            table = np.asarray(pickles.load(path), float)
        if table.shape[1:] != (591,):
            raise AxisError(f"{path} holds {table.shape}, not InterMimic's [frame, 591].")
        joints = to_skeleton(table[:, 162:318].reshape(-1, 52, 3)[:, _INTERMIMIC_JOINTS])
        thing = frames.Pose(table[:, 318:321], frames.from_quaternion(table[:, [324, 321, 322, 323]]))
        yield _recording(path.stem, joints, thing, np.ones(len(table)), root if root.is_dir() else root.parent, hints)
