"""Biovision hierarchy files. They state neither their unit of length nor which way is up."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from axis_jax.errors import AxisError, some, unknown_name
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.motion.recording import MEASURED, UP, Hints, on_floor, resample, to_skeleton
from axis_jax.interaction.motion.text import number_rows, read_text
from axis_jax.sim import frames
from axis_jax.sim.tree import compose

MAX_BYTES, MAX_JOINTS, MAX_DEPTH = 256 << 20, 1024, 64
_CHUNK = 2048
_NAMES = {
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip"),
    "knee": ("shin", "calf", "lowerleg", "lowleg", "knee", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
    "shoulder": ("upperarm", "uparm", "arm", "shldr", "humerus", "shoulder"),
    "elbow": ("forearm", "lowerarm", "lowarm", "elbow", "radius"),
    "hand": ("wrist", "hand"),
}
"""What skeletons call the joints, surest first: where there is an `arm`, the `shoulder` is the collar bone."""


@dataclass
class Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: dict[str, int] = field(default_factory=dict)
    """The column of each, in the file's order."""


@dataclass(frozen=True)
class Bvh:
    joints: list[Joint]
    values: np.ndarray
    fps: float

    def positions(self, wanted: list[int]) -> np.ndarray:
        """`[frame, wanted, 3]`. Rotations apply in their listed order, and a position channel replaces the offset."""
        needed = set(wanted)
        for index in reversed(range(len(self.joints))):
            needed |= {self.joints[index].parent} if index in needed else set()
        place = {index: rank - 1 for rank, index in enumerate(sorted(needed))}
        joints, chunks = [self.joints[index] for index in place if index >= 0], []
        for values in np.split(self.values, range(_CHUNK, len(self.values), _CHUNK)):
            offsets = np.tile([joint.offset for joint in joints], (len(values), 1, 1))
            turns = np.tile(np.eye(3), (*offsets.shape[:2], 1, 1))
            for index, joint in enumerate(joints):
                for channel, column in joint.channels.items():
                    if channel.endswith("position"):
                        offsets[:, index, "xyz".index(channel[0])] = values[:, column]
                    else:
                        turns[:, index] @= frames.about("xyz".index(channel[0]), np.radians(values[:, column]))
            world = compose([place[joint.parent] for joint in joints], frames.Pose(offsets, turns))
            chunks.append(world.position[:, [place[index] for index in wanted]])
        return np.concat(chunks)


def _hierarchy(words: Iterator[str]) -> list[Joint]:
    joints: list[Joint] = []
    inside, columns = [-1], 0
    if next(words).upper() != "HIERARCHY":
        raise ValueError("it does not begin with HIERARCHY")
    for word in words:
        if (keyword := word.upper()) in ("ROOT", "JOINT", "END"):
            if (keyword == "ROOT") != (not joints) or (joints and len(inside) == 1):
                raise ValueError("it must have one ROOT, with every joint inside it")
            if len(joints) == MAX_JOINTS or len(inside) > MAX_DEPTH:
                raise ValueError(f"it is over the limit of {MAX_JOINTS} joints, nested {MAX_DEPTH} deep")
            joints.append(Joint(" ".join(iter(words.__next__, "{")), inside[-1]))
            inside.append(len(joints) - 1)
        elif len(inside) == 1 or keyword not in ("OFFSET", "CHANNELS", "}"):
            raise ValueError(f"'{word[:40]}' is out of place in its hierarchy")
        elif keyword == "OFFSET":
            joints[inside[-1]].offset = [float(next(words)) for _ in range(3)]
        elif keyword == "CHANNELS":
            joint = joints[inside[-1]]
            for _ in range(int(next(words))):
                if not re.fullmatch("[xyz](position|rotation)", name := next(words).lower()) or name in joint.channels:
                    raise ValueError(f"the joint {joint.name} has an unknown or repeated channel, '{name[:40]}'")
                joint.channels[name], columns = columns, columns + 1
        else:
            inside.pop()
    if len(inside) > 1 or not columns:
        raise StopIteration
    return joints


def parse(text: str, origin: object) -> Bvh:
    heading = re.search(r"\bMOTION\s+Frames\s*:\s*(\d{1,12})\s+Frame\s+Time\s*:\s*(\S+)", text, re.IGNORECASE)
    try:
        if not heading:
            raise ValueError("it has no MOTION section with Frames and Frame Time")
        words = re.compile(r"[{}]|[^\s{}]+").finditer(text, 0, heading.start())
        joints, seconds = _hierarchy(word[0] for word in words), float(heading[2])
    except (ValueError, StopIteration) as error:
        raise AxisError(f"{origin} is not a valid BVH file: {str(error) or 'its hierarchy is unfinished'}.") from None
    width = sum(len(joint.channels) for joint in joints)
    values = number_rows(text[heading.end() :], width, None, origin, text.count("\n", 0, heading.end()) + 1)
    if len(values) != int(heading[1]):
        raise AxisError(f"{origin} has {len(values):,} frames, but its header says {int(heading[1]):,}.")
    return Bvh(joints, values, 1 / seconds if seconds else 0)


def find_joints(joints: list[Joint], given: Mapping[str, str], origin: object) -> list[int]:
    """The index of each `MEASURED` joint."""
    names = [joint.name for joint in joints]
    plain = [re.sub(r"^.*:|^bip\d*|[\W_]", "", name.lower()) for name in names]
    if unknown := set(given) - set(MEASURED):
        raise unknown_name("joint", min(unknown), MEASURED)
    found = {}
    for wanted in MEASURED:
        side, _, part = wanted.rpartition("_")
        spellings = [
            spelling
            for name in _NAMES.get(part, [part])
            for spelling in (side + name, side[:1] + name, name + side[:1], name + side)
        ]
        if wanted in given:
            if given[wanted] not in names:
                raise unknown_name(f"joint in {origin} called", given[wanted], names)
            found[wanted] = names.index(given[wanted])
        elif matches := [plain.index(spelling) for spelling in spellings if spelling in plain]:
            found[wanted] = matches[0]
    if missing := [wanted for wanted in MEASURED if wanted not in found]:
        raise AxisError(
            f"{origin} has no joint that is known as {some(missing)}. Name each, as in --joint {missing[0]}=NAME."
        )
    return list(found.values())


def read_person(path: Path, hints: Hints) -> np.ndarray:
    bvh = parse(read_text(path, MAX_BYTES), path)
    with np.errstate(all="ignore"):  # `resample` names a frame that is not finite
        joints = to_skeleton(bvh.positions(find_joints(bvh.joints, hints.joint, path)))
    joints = resample(joints[hints.skip :], hints.fps or bvh.fps, path)
    leg = np.median(frames.length(np.diff(joints[:, skeleton.LEGS], axis=-2)).sum(-1))
    if hints.units is None or hints.up is None:
        axis = "xyz"[abs(skeleton.bones(joints)[:, skeleton.NECK].mean(0)).argmax()]
        raise AxisError(
            f"A BVH file does not say its units or which axis is up: give --units and --up. In {path} a leg is "
            f"{leg:.3g} units long (an adult's is about 0.8 m), and the trunk lies mostly along {axis}."
        )
    if not 0.35 < leg * hints.units < 1.3:
        raise AxisError(f"With these --units, a leg in {path} is {leg * hints.units:.3g} m long, not about 0.8 m.")
    return on_floor((joints @ UP[hints.up].T * hints.units).astype(np.float32))
