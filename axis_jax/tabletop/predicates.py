"""What a tabletop goal's predicates mean, from poses alone, so that a recording can be checked without its contacts.

It runs in NumPy or JAX, on one world or many. Directions are the robot's: left is +y, and the front is nearer to it.
"""

from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from axis_jax.sim import fr3, frames, goals
from axis_jax.sim.frames import Array, Pose
from axis_jax.tabletop.task import GOAL_SIZE, LEAVES, PREDICATES, SLOTS, THINGS, Task, Tolerances
from axis_jax.tabletop.things import FIRST_OBJECT, Things, poses, things_of

DIRECTIONS = {"leftof": (0, 1), "rightof": (0, -1), "infrontof": (-1, 0), "behind": (1, 0)}
REMEMBERED = ("lifted", "touched", "opened")
"""These stay true once they have been."""
RAISED = 0.08
_STILL = 0.04


class Check(NamedTuple):
    """A task's checker.

    Attributes:
        atoms: `[atom, 3]`: the predicate's place in `PREDICATES`, and the things that it is about.
        tolerances: The fields of `Tolerances`.
    """

    things: Things
    atoms: Array
    circuit: goals.Circuit
    tolerances: Array


class Moment(NamedTuple):
    """All that a checker reads.

    Attributes:
        fixture: Its x, y and yaw.
        closing: The gripper's command.
        memory: `[..., thing, 3]`: which of `REMEMBERED` were true before now.
    """

    qpos: Array
    qvel: Array
    fixture: Array
    closing: Array
    memory: Array


class Verdict(NamedTuple):
    success: Array
    truth: Array
    memory: Array


def check_of(task: Task) -> Check:
    atoms, circuit = np.zeros((GOAL_SIZE.atoms, 3), np.int32), task.goal.padded(*GOAL_SIZE)
    for row, (predicate, arguments) in zip(atoms, task.goal.atoms, strict=False):
        row[:] = list(PREDICATES).index(predicate), task.things[arguments[0]], task.things[arguments[-1]]
    return Check(things_of(task), atoms, circuit, np.array(astuple(task.checker.tolerances), np.float32))


def mismatches(task: Task, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Where each part of the goal, by name, is not as it should be in `truth [..., atom]`."""
    return {
        " ".join([atom.predicate, *atom.arguments]): truth[..., task.goal.atoms.index(atom)] != true
        for atom, true in task.goal.literals()
    }


def unmet(task: Task, truth: np.ndarray) -> str:
    return "wrong at the end: " + ", ".join(name for name, wrong in mismatches(task, truth).items() if wrong)


def extent(things: Things, index: Array, pose: Pose, direction: Array) -> Array:
    """How far a thing reaches from its middle along a unit direction."""
    xp, along = frames.namespace(pose.position), abs(frames.unrotate(pose.rotation, direction)) * things.half[index]
    return xp.where(things.round[index], frames.length(along[..., :2]) + along[..., 2], along.sum(-1))


def _spread(values: Array, first: int) -> Array:
    """Values of a few neighbouring things, as values of all."""
    padding = [(0, 0)] * (values.ndim - 1) + [(first, THINGS - first - values.shape[-1])]
    return frames.namespace(values).pad(values, padding)


def judge(check: Check, now: Moment) -> Verdict:
    xp, things, (kind, a, b) = frames.namespace(now.qpos), check.things, check.atoms.T
    limit = Tolerances(*check.tolerances)
    pose, up = poses(things, now.qpos, now.fixture), np.array([0, 0, 1], np.float32)
    middle = pose.point(things.middle)
    lowest = middle[..., 2] - extent(things, slice(None), pose, up)

    reach = frames.length(
        xp.maximum(abs(pose.local(fr3.grip_pose(now.qpos).position[..., None, :]) - things.middle) - things.half, 0)
    )
    aim = fr3.FINGER_TRAVEL - now.closing * (fr3.FINGER_TRAVEL + fr3.FINGER_OVERSHOOT)
    finger = now.qpos[..., fr3.JOINTS : fr3.POSITIONS].mean(-1)
    grasped = (reach < 0.008) & ((finger > aim + 0.003) & (finger > 0.001))[..., None]
    speed = frames.length(now.qvel[..., FIRST_OBJECT:].reshape(*now.qvel.shape[:-1], SLOTS, 6)[..., :3])
    ajar = _spread(now.qpos[..., fr3.POSITIONS : FIRST_OBJECT] / things.travel, LEAVES[0])
    single = {
        "grasped": grasped,
        "raised": grasped & (lowest > things.rest + RAISED),
        "upright": pose.rotation[..., 2, 2] > 0.95,
        "open": ajar >= limit.open,
        "closed": ajar <= limit.closed,
    }
    memory = now.memory | xp.stack([grasped & (lowest > things.rest + 0.01), reach < 0.02, single["open"]], axis=-1)
    single |= {name: memory[..., column] for column, name in enumerate(REMEMBERED)}

    own, other, low = pose.at(a), pose.at(b), lowest[..., a]
    local, (centre, length, width, floor, rim) = other.local(middle[..., a, :]), things.cavity[b].T
    depth, oval = low - other.position[..., 2], things.round[b]

    def over(across: Array) -> Array:
        return xp.where(oval, frames.length(across), abs(across).max(-1)) <= 1

    # A bowl flares out beyond its floor, so its outline bounds what is inside it.
    walls = xp.where(oval[:, None], things.half[b, :2], xp.stack([length, width], axis=-1) + 1e-6)
    within = over((local[..., :2] - centre[:, None] * np.array([1, 0], np.float32)) / walls)
    deep = (depth < xp.maximum(rim - 0.4 * (rim - floor), floor + 0.008)) | (local[..., 2] < rim)
    on = over((local - things.middle[b])[..., :2] / (things.half[b, :2] * limit.centring))
    apart = (middle[..., a, :] - middle[..., b, :]) * (1 - up)
    heading = apart / xp.maximum(frames.length(apart), 1e-6)[..., None]
    gap = frames.length(apart) - extent(things, a, own, heading) - extent(things, b, other, heading)
    beside = (gap < limit.gap) & (abs(low - lowest[..., b]) < 0.02) & ~on
    turn = frames.wrap(
        frames.yaw_of(own.rotation) - frames.yaw_of(other.rotation), xp.minimum(things.symmetry[a], things.symmetry[b])
    )
    pairs = {
        "inside": within & deep & (local[..., 2] > floor) & (rim > 0) & single["upright"][..., b],
        "ontop": on & (depth > things.top[b] - 0.022) & (depth < things.top[b] + 0.0035),
        "nextto": beside,
        "aligned": beside & (abs(turn) < limit.angle),
    }
    for name, (x, y) in DIRECTIONS.items():
        ahead, astray = x * apart[..., 0] + y * apart[..., 1], abs(y * apart[..., 0] - x * apart[..., 1])
        pairs[name] = beside & (ahead > astray) & (astray < limit.offset)
    put_down = (~grasped & (_spread(speed, 0) < _STILL))[..., a]
    values = [pairs[name] & put_down if name in pairs else single[name][..., a] for name in PREDICATES]
    truth = (xp.stack(values, axis=-1) & (kind[:, None] == np.arange(len(PREDICATES)))).any(-1)
    return Verdict(goals.holds(check.circuit, truth), truth, memory)
