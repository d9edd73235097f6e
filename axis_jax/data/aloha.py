"""ALOHA's joint values, to and from the ones that π0.5 was pretrained on.

Both are two arms of six joints and a gripper. Four joints turn the other way, and the pretrained gripper is an angle
where ALOHA reports the fingers' travel.
"""

import numpy as np

_SIGNS = np.array([1, -1, -1, 1, 1, 1, 1] * 2, np.float32)
_GRIPPERS = [6, 13]
_TRAVEL = 0.01844, 0.05800  # metres, closed and open
_LINK, _HORN = 0.036, 0.022  # metres
_PRETRAINED_ANGLES = 0.5476, 1.6296  # radians
_COMMAND_ANGLES = -0.6213, 1.4910  # radians


def state_to_model(state: np.ndarray) -> np.ndarray:
    out = state * _SIGNS
    travel = _TRAVEL[0] + out[..., _GRIPPERS] * np.ptp(_TRAVEL)
    angle = np.arcsin(np.clip((_HORN**2 + travel**2 - _LINK**2) / (2 * _HORN * travel), -1, 1))
    out[..., _GRIPPERS] = (angle - _PRETRAINED_ANGLES[0]) / np.ptp(_PRETRAINED_ANGLES)
    return out


def actions_to_model(actions: np.ndarray) -> np.ndarray:
    out = actions * _SIGNS
    out[..., _GRIPPERS] = _COMMAND_ANGLES[0] + out[..., _GRIPPERS] * np.ptp(_COMMAND_ANGLES) - _PRETRAINED_ANGLES[0]
    return out


def actions_to_robot(actions: np.ndarray) -> np.ndarray:
    out = actions * _SIGNS
    out[..., _GRIPPERS] = (out[..., _GRIPPERS] + _PRETRAINED_ANGLES[0] - _COMMAND_ANGLES[0]) / np.ptp(_COMMAND_ANGLES)
    return out
