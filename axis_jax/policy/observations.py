"""Reads an observation dict, as openpi's clients build it, and names the field that is wrong."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from axis_jax.configs import flatten
from axis_jax.data.images import as_rgb
from axis_jax.data.normalization import Embodiment
from axis_jax.data.robot import BUILT_IN, RobotSpec, Slot
from axis_jax.errors import AxisError, some

GUIDANCE_STRENGTH = 1.0


class Reading(NamedTuple):
    """A checked observation: uint8 RGB images at their own size, and the state in the model's joint convention."""

    images: dict[Slot, np.ndarray]
    state: np.ndarray
    prompt: str


class Committed(NamedTuple):
    """What is left of the chunk being executed, in the robot's units, and how many of those are bound to happen."""

    actions: np.ndarray
    delay: int
    strength: float = GUIDANCE_STRENGTH


def _keys(layout: RobotSpec, slots: tuple[Slot, ...]) -> list[str]:
    return [*(layout.cameras[slot] for slot in slots), *layout.state]


def _numbers(value: object, name: str, rank: int = 1) -> np.ndarray:
    try:
        values = np.atleast_1d(np.asarray(value))
    except ValueError:
        values = np.array([None])
    if values.dtype.kind not in "fiub" or values.ndim != rank:
        raise AxisError(f"'{name}' must be a {'vector' if rank == 1 else 'matrix'} of numbers.")
    if not (np.abs(values.astype(np.float64)) <= np.finfo(np.float32).max).all():
        raise AxisError(f"'{name}' has NaN or infinite values.")
    return values.astype(np.float32)


def read_noise(value: Any, shape: tuple[int, int]) -> np.ndarray:
    """As in openpi, it may have a batch axis of one."""
    noise = _numbers(value[0] if getattr(value, "shape", ())[:-2] == (1,) else value, "noise", rank=2)
    if noise.shape != shape:
        raise AxisError(f"'noise' must be {list(shape)}, not {list(noise.shape)}.")
    return noise


def read_committed(field: object, horizon: int, action_dim: int) -> Committed | None:
    """An observation's `rtc` field."""
    if field is None:
        return None
    if not isinstance(field, Mapping) or field.keys() - {"strength"} != {"actions", "delay"}:
        raise AxisError("'rtc' must be a map of 'actions', 'delay' and perhaps 'strength'.")
    strength = _numbers(field.get("strength", GUIDANCE_STRENGTH), "rtc/strength")
    if strength.shape != (1,) or not 0 <= strength[0] <= 10:
        raise AxisError("'rtc/strength' must be a number from 0 to 10.")
    actions, delay = _numbers(field["actions"], "rtc/actions", rank=2), field["delay"]
    if len(actions) > horizon or actions.shape[1] != action_dim:
        raise AxisError(
            f"'rtc/actions' must be up to {horizon} actions of {action_dim} values, not {list(actions.shape)}."
        )
    if not isinstance(delay, int | np.integer) or not 0 <= delay <= len(actions):
        raise AxisError(f"'rtc/delay' must be a whole number from 0 to {len(actions)}.")
    return Committed(actions, int(delay), float(strength[0]))


def read_observation(observation: Mapping[str, Any], embodiment: Embodiment, prompt: str | None = None) -> Reading:
    """Takes the keys that the training data had, or a built-in robot's. Nested dicts are read as `outer/inner`.

    Args:
        prompt: Stands in when the observation has none.
    """
    if not isinstance(observation, Mapping):
        raise AxisError(f"An observation must be a dict, not a {type(observation).__name__}.")
    fields, robot = flatten(observation, "/"), embodiment.robot
    layouts = [robot, *(other for other in BUILT_IN.get(robot.name or "", ()) if {*other.slots} >= {*robot.slots})]
    layout = min(layouts, key=lambda option: sum(key not in fields for key in _keys(option, robot.slots)))
    slots = tuple(slot for slot in robot.slots if slot not in robot.optional_slots or layout.cameras[slot] in fields)
    if missing := [key for key in _keys(layout, slots) if key not in fields]:
        raise AxisError(f"The observation has no {', '.join(map(repr, missing))}. It has: {some(fields) or 'nothing'}.")

    parts = [_numbers(fields[key], key) for key in layout.state]
    for key, part, width in zip(layout.state, parts, embodiment.widths_of(layout), strict=False):
        if len(part) != width:
            raise AxisError(f"'{key}' must have {width} values, not {len(part)}.")
    state = np.concatenate([np.empty(0, np.float32), *parts])
    if len(state) != embodiment.state_dim:
        names = " and ".join(map(repr, layout.state))
        raise AxisError(f"{names} must have {embodiment.state_dim} values, not {len(state)}.")

    text = fields.get("prompt", fields.get("task", prompt))
    text = text.item() if isinstance(text, np.ndarray) and text.size == 1 else text
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    if not isinstance(text, str):
        raise AxisError("The observation has no 'prompt'." if text is None else "'prompt' must be text.")
    images = {slot: as_rgb(fields[layout.cameras[slot]], layout.cameras[slot]) for slot in slots}
    return Reading(images, robot.state_to_model(state), text)
