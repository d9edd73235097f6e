"""Forward kinematics of the 22 body joints that SMPL, SMPL-H and SMPL-X share."""

import contextlib
import functools
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.motion.recording import to_skeleton
from axis_jax.sim import frames
from axis_jax.sim.tree import compose
from axis_jax.storage import reading

PARENTS = np.array([-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19])
MAX_BYTES = 2 << 30
_MEASURED = [1, 4, 7, 2, 5, 8, 15, 16, 18, 20, 17, 19, 21]


def _built_in() -> np.ndarray:
    middle = {0: (0, 0, 0), 3: (0, 0.11, -0.02), 6: (0, 0.25, -0.01), 9: (0, 0.3, 0), 12: (0, 0.51, -0.03)}
    left = {1: (0.065, -0.09, 0), 4: (0.1, -0.47, 0), 7: (0.09, -0.88, -0.04), 10: (0.12, -0.94, 0.08)}
    left |= {13: (0.07, 0.42, -0.02), 16: (0.18, 0.46, -0.03), 18: (0.44, 0.44, -0.05), 20: (0.69, 0.45, -0.05)}
    joints = {15: (0, 0.62, 0.01), **middle, **left, **{joint + 1: (-x, y, z) for joint, (x, y, z) in left.items()}}
    return np.array([joints[joint] for joint in range(len(PARENTS))])


BUILT_IN = _built_in()
"""An average adult in SMPL's rest pose, `[22, 3]`: arms out, y up, facing +z, with the pelvis at the origin."""


@contextlib.contextmanager
def archive(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """An `.npz` file. Entries that need pickle are never loaded."""
    with reading(path):
        try:
            with zipfile.ZipFile(path) as packed:
                if sum(entry.file_size for entry in packed.infolist()) > MAX_BYTES:
                    raise AxisError(f"{path} unpacks to over the limit of {MAX_BYTES >> 30} GiB.")
            with np.load(path, allow_pickle=False) as arrays:
                yield arrays
        except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, MemoryError) as error:
            raise AxisError(f"{path} is not a whole .npz file with arrays of the right shapes ({error}).") from None


@functools.lru_cache(maxsize=4)
def _shape_space(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The mean joints, and their change with each beta. SMPL-X's directions after the 300th are expressions."""
    with archive(path) as model:
        regressor = model["J_regressor"][: len(PARENTS)]
        return regressor @ model["v_template"], np.tensordot(regressor, model["shapedirs"][..., :300], 1)


def rest_joints(body_model: Path | None, betas: np.ndarray, gender: str) -> np.ndarray:
    """`[22, 3]` from an `.npz` body model, or from a folder with one for each gender, or else the built-in ones."""
    if body_model is None:
        return BUILT_IN
    if body_model.is_dir():
        names = [f"SMPL{kind}_{gender.upper()}.npz" for kind in ("X", "H", "")] + [f"{gender}/model.npz"]
        if not (found := [body_model / name for name in names if (body_model / name).is_file()]):
            raise AxisError(f"{body_model} has no {gender} body model: none of {', '.join(names)}.")
        body_model = found[0]
    mean, directions = _shape_space(body_model)
    count = min(len(betas), directions.shape[-1])
    return mean + directions[..., :count] @ betas[:count]


def offsets_of(rest: np.ndarray) -> np.ndarray:
    """Each joint from its parent, and the pelvis from the origin."""
    is_root, parents = PARENTS[:, None] < 0, rest[PARENTS]
    return rest - np.where(is_root, 0, parents)


def joints(pose: np.ndarray, translation: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
    """The skeleton `[..., 15, 3]`, in the axes of the pose.

    Args:
        pose: `[..., 66 or more]`, rotation vectors: the root's, then the body's 21.
        translation: `[..., 3]`. As in SMPL, the root turns about the pelvis, and this is added to where that rests.
        offsets: `[22, 3]`, by default the built-in skeleton's.
    """
    count = len(PARENTS)
    if pose.shape[-1] < 3 * count or translation.shape != (*pose.shape[:-1], 3):
        raise ValueError(f"poses {pose.shape} and translations {translation.shape} are not [frame, 66+] and [frame, 3]")
    turns = frames.from_vector(pose[..., : 3 * count].reshape(*pose.shape[:-1], count, 3))
    offsets = np.broadcast_to(offsets_of(BUILT_IN) if offsets is None else offsets[:count], turns.shape[:-1])
    positions = compose(PARENTS, frames.Pose(offsets, turns)).position
    return to_skeleton(positions[..., _MEASURED, :] + translation[..., None, :])
