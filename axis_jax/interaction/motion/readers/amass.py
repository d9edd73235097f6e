"""SMPL parameters in an `.npz` file, as AMASS and Inter-X store them."""

from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.motion import smpl
from axis_jax.interaction.motion.recording import UP, Hints, on_floor, resample

_ENOUGH_FPS = 40
"""Faster captures are thinned to about this before their kinematics."""


def is_motion(path: Path) -> bool:
    """AMASS also keeps files with only a subject's shape."""
    with smpl.archive(path) as arrays:
        return "trans" in arrays


def read_person(path: Path, hints: Hints) -> np.ndarray:
    with smpl.archive(path) as arrays:
        rates = [arrays[key].item() for key in ("mocap_framerate", "mocap_frame_rate") if key in arrays]
        if not (fps := hints.fps or next(iter(rates), None)):
            raise AxisError(f"{path} does not say its frame rate: give --fps.")
        translation = arrays["trans"]
        parts = [arrays[key] for key in (["poses"] if "poses" in arrays else ["root_orient", "pose_body"])]
        pose = np.concat([part.reshape(len(part), np.prod(part.shape[1:])) for part in parts], axis=1)
        offsets = None
        if hints.body_model:
            gender = arrays["gender"].astype(str).item().lower() if "gender" in arrays else "neutral"
            offsets = smpl.offsets_of(smpl.rest_joints(hints.body_model, np.atleast_2d(arrays["betas"])[0], gender))
        stride = int(np.clip(fps // _ENOUGH_FPS, 1, 8))
        joints = smpl.joints(pose[hints.skip :: stride], translation[hints.skip :: stride], offsets)
    return on_floor(resample(joints @ UP[hints.up or "z"].T, fps / stride, path))
