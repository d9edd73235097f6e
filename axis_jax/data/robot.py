"""The robot spec: which cameras fill which slots, which columns are state and action, and which are deltas."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt

from axis_jax import configs
from axis_jax.data import aloha
from axis_jax.data.episodes import Dataset
from axis_jax.errors import AxisError, some, unknown_name
from axis_jax.storage import read_json, reading

Slot = Literal["base", "left_wrist", "right_wrist"]
SLOTS: tuple[Slot, ...] = get_args(Slot)
Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


@configs.strict
@dataclass(frozen=True)
class RobotSpec:
    """Training and serving apply the same spec.

    Attributes:
        cameras: The camera in each slot. Slots can be left empty.
        state: Columns that are joined, in order, into the state.
        action: The same for the action.
        delta: Dimensions of the action that are learned relative to the same dimension of the current state.
        name: The built-in robot that this is. A policy then also takes that robot's openpi request keys.
    """

    cameras: Annotated[dict[Slot, str], Field(min_length=1)]
    state: Names
    action: Annotated[Names, Field(min_length=1)]
    delta: tuple[NonNegativeInt, ...] = ()
    name: Literal["libero", "droid", "aloha"] | None = None

    @property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for slot in SLOTS if slot in self.cameras)

    @property
    def optional_slots(self) -> tuple[Slot, ...]:
        """As in openpi, ALOHA's wrist cameras may be absent."""
        return tuple(slot for slot in self.slots if self.name == "aloha" and slot != "base")

    def state_to_model(self, state: np.ndarray) -> np.ndarray:
        return aloha.state_to_model(state) if self.name == "aloha" else state

    def actions_to_model(self, actions: np.ndarray) -> np.ndarray:
        return aloha.actions_to_model(actions) if self.name == "aloha" else actions

    def actions_to_robot(self, actions: np.ndarray) -> np.ndarray:
        return aloha.actions_to_robot(actions) if self.name == "aloha" else actions

    def delta_origin(self, state: np.ndarray, action_dim: int) -> np.ndarray:
        """What is subtracted from each action of a chunk that starts at `state [..., state_dim]`."""
        origin = np.zeros((*state.shape[:-1], action_dim), state.dtype)
        origin[..., self.delta] = state[..., self.delta]
        return origin

    def to_json(self) -> str:
        return json.dumps({field: value for field, value in configs.dump(self).items() if value or field == "state"})


def _layout(name: Any, prefix: str, cameras: str, state: str, action: str, delta: tuple[int, ...] = ()) -> RobotSpec:
    slots = {slot: prefix + camera for slot, camera in zip(SLOTS, cameras.split(), strict=False)}
    return RobotSpec(slots, tuple(state.split()), tuple(action.split()), delta, name)


_DROID_CAMERAS = "exterior_image_1_left wrist_image_left"
_DROID_STATE = "observation/joint_position observation/gripper_position"
_DROID_ACTION = "action_dict/joint_velocity action_dict/gripper_position"
_ALOHA_CAMERAS = "cam_high cam_left_wrist cam_right_wrist"
_ALOHA_JOINTS = (*range(6), *range(7, 13))

BUILT_IN: dict[str, tuple[RobotSpec, ...]] = {
    "libero": (
        _layout("libero", "observation/", "image wrist_image", "observation/state", "action"),
        _layout("libero", "", "image wrist_image", "state", "actions"),
        _layout("libero", "observation.images.", "image image2", "observation.state", "action"),
        _layout("libero", "observation.images.", "image wrist_image", "observation.state", "action"),
        _layout("libero", "", "agentview_rgb eye_in_hand_rgb", "state", "actions"),
        _layout("libero", "observation.images.", "agentview_rgb eye_in_hand_rgb", "observation.state", "action"),
    ),
    "droid": (
        _layout("droid", "observation/", _DROID_CAMERAS, _DROID_STATE, _DROID_ACTION),
        _layout("droid", "", _DROID_CAMERAS, "joint_position gripper_position", "actions"),
        _layout(
            "droid",
            "observation.images.",
            _DROID_CAMERAS,
            _DROID_STATE.replace("/", "."),
            _DROID_ACTION.replace("/", "."),
        ),
    ),
    "aloha": (
        _layout("aloha", "images/", _ALOHA_CAMERAS, "state", "actions", _ALOHA_JOINTS),
        _layout("aloha", "observation.images.", _ALOHA_CAMERAS, "observation.state", "action", _ALOHA_JOINTS),
    ),
}
"""The names that each robot's data goes by. The first are the keys of openpi's requests."""

WIDTHS = {"libero": (8, 7), "droid": (8, 8), "aloha": (14, 14)}
"""Each built-in robot's state and action."""

RobotChoice = str | os.PathLike[str] | Mapping[str, Any] | RobotSpec


def read_specs(choice: RobotChoice) -> tuple[RobotSpec, ...]:
    """A built-in robot's layouts, or the one spec in a JSON text, a JSON file or a dict."""
    if isinstance(choice, RobotSpec):
        return (choice,)
    if isinstance(choice, Mapping):
        return (configs.parse(RobotSpec, dict(choice), "The robot spec"),)
    text = os.fspath(choice)
    if text.lower() in BUILT_IN:
        return BUILT_IN[text.lower()]
    if text.lstrip().startswith("{"):
        with reading("The robot spec"):
            return read_specs(json.loads(text))
    if not Path(text).is_file():
        raise unknown_name("robot or spec file", text, BUILT_IN)
    return (configs.parse(RobotSpec, read_json(Path(text)), text),)


def _guess_columns(columns: Collection[str], usual: tuple[str, ...], word: str) -> tuple[tuple[str, ...], bool]:
    """The likeliest columns, and whether they are the only reading."""
    found = [name for name in usual if name in columns] or [name for name in columns if word in name]
    return tuple(found), len(found) == 1


def guess_state(columns: Collection[str]) -> tuple[tuple[str, ...], bool]:
    return _guess_columns(columns, ("observation.state", "observation/state", "state"), "state")


def guess_action(columns: Collection[str]) -> tuple[tuple[str, ...], bool]:
    return _guess_columns(columns, ("action", "actions"), "action")


def guess_cameras(cameras: Collection[str]) -> tuple[dict[Slot, str], bool]:
    """Obvious when at most one camera looks at the scene, and two on wrists are named left and right."""
    wrists = [name for name in cameras if re.search("wrist|hand|gripper", name, re.IGNORECASE)]
    scene = [name for name in cameras if name not in wrists]
    wrists.sort(key=lambda name: "right" in name.lower())
    sided = len(wrists) == 2 and "left" in wrists[0].lower() and "right" in wrists[1].lower()
    slots: dict[Slot, str] = {"base": scene[0]} if scene else {}
    slots |= dict(zip(SLOTS[1:], wrists + scene[1:], strict=False))
    return slots, len(scene) <= 1 and (len(wrists) <= 1 or sided)


def choose_robot(dataset: Dataset, choice: RobotChoice | None = None) -> RobotSpec:
    """The spec that the user chose, checked against the dataset, or else the dataset's own, or the obvious one."""
    choice = dataset.robot if choice is None else choice
    if not dataset.cameras:
        raise AxisError(f"{dataset.path} has no camera with files.")
    cameras, clear_cameras = guess_cameras(
        [name for name in dataset.cameras if name not in dataset.depth] or dataset.cameras
    )
    state, clear_state = guess_state(dataset.columns)
    action, clear_action = guess_action(dataset.columns)
    guess = RobotSpec(cameras, state, action)
    if choice is None:
        clear = {"cameras": clear_cameras, "state": clear_state, "action": clear_action}
        if all(clear.values()):
            return guess
        problem = f"The {' and '.join(part for part in clear if not clear[part])} of {dataset.path} are not obvious."
    else:
        lacking = {}
        for spec in read_specs(choice):
            unused = [slot for slot in spec.optional_slots if spec.cameras[slot] not in dataset.cameras]
            spec = replace(spec, cameras={slot: name for slot, name in spec.cameras.items() if slot not in unused})
            absent = [name for name in spec.cameras.values() if name not in dataset.cameras]
            absent += [name for name in spec.state + spec.action if name not in dataset.columns]
            if not absent:
                return spec
            lacking[len(absent)] = absent
        problem = f"The robot spec names {some(map(repr, lacking[min(lacking)]))}, which {dataset.path} lacks."
    raise AxisError(
        f"{problem}\n  cameras: {', '.join(dataset.cameras)}\n"
        f"  columns: {', '.join(f'{name} ({width})' for name, width in dataset.columns.items())}\n"
        f"Choose with a robot spec, inline or in a file. Its slots are {', '.join(SLOTS)}. For example:\n"
        f"  --robot '{guess.to_json()}'"
    )
