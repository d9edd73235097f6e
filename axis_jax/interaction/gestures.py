"""Procedural interactions, for training and demos that have no dataset. They are scripts, not captured motion.

The robot stands with its feet planted. What it does depends on the command; when, where and with which hand depend on
the person.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction.motion.dataset import OBJECT_POINTS, Clip, Interactions
from axis_jax.interaction.motion.puppet import OUTWARD, Puppet, drift, ease, floor_pose, random_person
from axis_jax.interaction.motion.skeleton import FPS, NECK, SHOULDERS, unit
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.robot import Robot, load_robot
from axis_jax.sim import frames

GESTURES = ("handshake", "high five", "wave", "fist bump", "point", "bow", "hands up", "mirror")
CARRIES = ("lift the box", "move the box left", "move the box right", "hold the box out")
DELAY = 0.3
"""Seconds by which the robot follows the person."""

_MEETING_HEIGHTS = {"handshake": (-0.4, -0.22), "fist bump": (-0.2, 0.0), "high five": (0.18, 0.36)}
"""Metres above the shoulders."""
_GAP = 0.05
_UP = np.array([0, 0, 1.0])


@dataclass(frozen=True)
class _Beat:
    """One gesture's timing, by frame. `share` rises from 0 to 1 and falls again, and `swing` oscillates meanwhile."""

    share: np.ndarray
    swing: np.ndarray


def _beats(random: np.random.Generator, times: np.ndarray, start: float) -> list[tuple[_Beat, _Beat]]:
    """The person's and the robot's, for as many gestures as end in time."""
    beats: list[tuple[_Beat, _Beat]] = []
    while (room := times[-1] - DELAY - 0.2 - start) > 2.8:
        rise, hertz = random.uniform(0.8, 1.1), random.uniform(1.0, 1.5)
        end = start + min(2 * rise + random.uniform(1.0, 2.8), room)
        shares = [ease((times - late - start) / rise) * ease((end - times + late) / rise) for late in (0, DELAY)]
        swing = np.sin(2 * np.pi * hertz * (times - start - rise)) * (shares[0] * shares[1]) ** 4
        beats.append((_Beat(shares[0], swing[:, None]), _Beat(shares[1], swing[:, None])))
        start = end + random.uniform(0.6, 2.0)
    return beats


def _perform(puppet: Puppet, gesture: str, side: int, beat: _Beat, other: Puppet, style: np.ndarray) -> None:
    """A gesture that needs no touch. `style [3]` is within ±1."""
    if gesture == "bow":
        puppet.lean += (0.35 + 0.08 * style[0]) * beat.share
        puppet.shift[:, 0] -= 0.06 * beat.share
    elif gesture == "point":
        shoulder = puppet.from_shoulder(side, np.zeros(3))
        aim = unit(other.place.point(other.rest[NECK]) - shoulder)
        puppet.move_hand(side, shoulder + 0.95 * puppet.arm * aim, beat.share)
    elif gesture == "hands up":
        for hand in range(2):
            puppet.move_hand(hand, puppet.from_shoulder(hand, [0.3, 0.3, 0.72] + 0.08 * style), beat.share)
    elif gesture == "wave":
        offset = [0.45, 0.3, 0.4] + 0.1 * style + beat.swing * [0, 0.2, 0]
        puppet.move_hand(side, puppet.from_shoulder(side, offset), beat.share)
    else:
        offset = np.array([0.75, -0.15, np.mean(_MEETING_HEIGHTS[gesture]) / puppet.arm]) + 0.1 * style
        puppet.move_hand(side, puppet.from_shoulder(side, offset), beat.share)


def _meeting(
    random: np.random.Generator, command: str, robot: Puppet, rest: np.ndarray, side: int, bearing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where the hands meet, and where a person who faces back along `bearing` must stand for it."""
    shoulders = robot.rest[SHOULDERS[side]], rest[SHOULDERS[side]]
    arms = robot.arm, Puppet.standing(rest, 1, np.zeros(3), 0).arm
    height = (shoulders[0][2] + shoulders[1][2]) / 2 + random.uniform(*_MEETING_HEIGHTS[command])
    for shoulder, arm in zip(shoulders, arms, strict=True):
        height = np.clip(height, shoulder[2] - 0.7 * arm, shoulder[2] + 0.7 * arm)
    spans = [
        np.sqrt((random.uniform(0.8, 0.9) * arm) ** 2 - (height - shoulder[2]) ** 2)
        for shoulder, arm in zip(shoulders, arms, strict=True)
    ]
    along = frames.about(2, np.asarray(bearing - 0.35 * OUTWARD[side, 1]))[:, 0]
    point = shoulders[0] * [1, 1, 0] + spans[0] * along + height * _UP
    return point, point + (spans[1] + _GAP) * along + frames.about(2, np.asarray(bearing)) @ shoulders[1]


def script(random: np.random.Generator, command: str, rest: np.ndarray, count: int) -> tuple[Puppet, Puppet]:
    """The person, and a robot at the origin whose key points at rest are `rest`."""
    times, robot, body = np.arange(count) / FPS, Puppet.standing(rest, count, np.zeros(3), 0), random_person(random)
    side, bearing = int(random.random() < 0.6), random.uniform(-0.5, 0.5)
    ahead = frames.about(2, np.asarray(bearing))[:, 0]
    if touching := command in _MEETING_HEIGHTS:
        point, position = _meeting(random, command, robot, body, side, bearing)
    else:
        position = ahead * random.choice([random.uniform(0.8, 1.1), random.uniform(1.1, 2.2)])
    person = Puppet.standing(body, count, position, bearing + np.pi + random.uniform(-0.12, 0.12))
    person.shift += drift(random, times, 3) * [0.025, 0.025, 0.004] - [0, 0, 0.004]
    person.lean += 0.03 + 0.05 * drift(random, times, 1)[:, 0]
    person.twist += 0.1 * drift(random, times, 1)[:, 0]
    start = random.uniform(0.5, 1.5)
    if random.random() < 0.5:
        seconds = random.uniform(1.5, 2.4)
        person.walk_in(frames.about(2, np.asarray(random.uniform(-0.6, 0.6))) @ ahead * 0.45 * (seconds - 0.5), seconds)
        start = seconds - random.uniform(0, 0.4)

    for first, second in _beats(random, times, start):
        style = random.uniform(-1, 1, 3)
        robot.twist += 0.4 * bearing * second.share
        if touching:
            met = point + 0.03 * style + first.swing * _UP * 0.04 * (command == "handshake")
            person.move_hand(side, met + _GAP * ahead, first.share)
            robot.move_hand(side, met, second.share)
        elif command == "mirror":
            for hand in range(2):
                offsets = [0.55, 0.2, 0] + drift(random, np.append(times, times - DELAY), 3, 0.3) * [0.2, 0.45, 0.7]
                person.move_hand(hand, person.from_shoulder(hand, offsets[:count]), first.share)
                robot.move_hand(1 - hand, robot.from_shoulder(1 - hand, offsets[count:]), second.share)
        else:
            # Most cues are another gesture's, so that only the command tells what to answer with.
            cue = command if random.random() < 0.35 else str(random.choice([*_MEETING_HEIGHTS, "wave"]))
            _perform(person, cue, side, first, robot, style)
            _perform(robot, command, side, second, person, style * (cue == command))
    return person, robot


def _gesture(random: np.random.Generator, command: str, rest: np.ndarray, count: int) -> dict[str, np.ndarray]:
    person, robot = script(random, command, rest, count)
    return {"targets": robot.joints(), "person": person.joints()}


def box_surface(random: np.random.Generator, half: np.ndarray) -> np.ndarray:
    """`[1024, 3]`, spread evenly over a box with these half edges."""
    points, areas = random.uniform(-1, 1, (OBJECT_POINTS, 3)), half.prod() / half
    faces = np.arange(OBJECT_POINTS), random.choice(3, OBJECT_POINTS, p=areas / areas.sum())
    points[faces] = np.sign(points[faces])
    return points * half


def _carry(random: np.random.Generator, command: str, rest: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """The box starts and ends at the height of a table, which is not part of the data."""
    times, robot = np.arange(count) / FPS, Puppet.standing(rest, count, np.zeros(3), 0)
    half = random.uniform([0.08, 0.12, 0.08], [0.14, 0.22, 0.16])
    start = rest[NECK] + robot.arm * random.uniform([0.5, -0.08, -0.62], [0.62, 0.08, -0.45])
    begin, end = random.uniform(0.3, 1), times[-1] - random.uniform(0.2, 0.8)
    held = np.clip((times - begin - 1.1) / (end - begin - 2.2), 0, 1)
    aloft = ease(held / 0.35) * ease((1 - held) / 0.35)
    kind, size = CARRIES.index(command), random.uniform(0.7, 1)
    turn = [0, 0.7, -0.7, 0][kind] * size * ease((held - 0.15) / 0.7)
    moved = size * robot.arm * np.array([[0, 0, 0.65], [0, 0, 0.2], [0, 0, 0.2], [0.28, 0, 0.4]])[kind]
    yaw = turn + random.uniform(-0.15, 0.15)
    box = frames.Pose(frames.rotate(frames.about(2, turn), start + aloft[:, None] * moved), frames.about(2, yaw))
    share = ease(times - begin) * ease(end - times)
    robot.twist += 0.8 * turn * share
    for side in range(2):
        robot.move_hand(side, box.point(OUTWARD[side] * (half[1] + 0.02 + 0.25 * (1 - share[:, None]))), share)
    surface = box_surface(random, half)
    return {"targets": robot.joints(), "object_pose": np.c_[box.position, yaw], "object_points": surface}


def _generate(
    make: Callable[..., dict[str, np.ndarray]],
    commands: tuple[str, ...],
    count: int,
    seed: int,
    robot: Robot,
    seconds: float | None,
) -> tuple[Clip, ...]:
    """Commands take turns. Of every ten rounds, the second is for testing and the third for validation."""
    if seconds is not None and not 6 <= seconds <= 60:
        raise AxisError(f"A procedural clip lasts from 6 to 60 seconds, not {seconds}.")
    rest, clips, targets = robot.points(robot.rest), [], []
    for index in range(count):
        random, command = np.random.default_rng([seed, index]), commands[index % len(commands)]
        parts: dict[str, Any] = make(random, command, rest, round(FPS * (seconds or random.uniform(6, 10))))
        world = floor_pose(random.uniform(-2, 2, 3), yaw := random.uniform(-np.pi, np.pi))
        targets.append(world.point(parts.pop("targets")))
        if "person" in parts:
            parts["person"] = world.point(parts["person"])
        else:
            position, turn = np.split(parts["object_pose"], [3], axis=1)
            parts["object_pose"] = np.c_[world.point(position), frames.quaternion_of((turn + yaw) * _UP)]
        split = {1: "test", 2: "val"}.get(index // len(commands) % 10, "train")
        arrays = {name: array.astype(np.float32) for name, array in parts.items()}
        clips.append({"name": f"{seed}-{index:05}", "command": command, "split": split, **arrays})
    poses = ik.solve_clips(robot, targets)
    return tuple(Clip(**clip, qpos=qpos, points=robot.points(qpos)) for clip, qpos in zip(clips, poses, strict=True))


def gestures(count: int, seed: int = 0, robot: Robot | None = None, seconds: float | None = None) -> Interactions:
    """Clips of a person and a robot (by default the H1), each `seconds` long, or from 6 to 10."""
    robot = robot or load_robot()
    return Interactions(robot, "gestures", _generate(_gesture, GESTURES, count, seed, robot, seconds))


def carrying(count: int, seed: int = 0, robot: Robot | None = None, seconds: float | None = None) -> Interactions:
    """Clips of a robot that takes a box in both hands, moves it and lets go."""
    robot = robot or load_robot()
    return Interactions(robot, "carrying", _generate(_carry, CARRIES, count, seed, robot, seconds))


SCRIPTS = {"gestures": gestures, "carrying": carrying}
"""By the `source` of the data that each makes."""
