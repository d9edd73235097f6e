"""Physical variants: an attempt's commands, moved with the things that they act on, and played in a new world.

As in MimicGen, the path around each grasp, release, push or pour moves rigidly with a thing. In between, it goes over
from one such anchor to the next while the hand is clear of both.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from axis_jax.data import refine
from axis_jax.data.attempts import Attempt
from axis_jax.errors import AxisError
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import model, rollouts, things
from axis_jax.tabletop.env import TabletopEnv, batch_size
from axis_jax.tabletop.predicates import DIRECTIONS
from axis_jax.tabletop.replay import actions_of, env_for, recorded_commands, replay, result_of
from axis_jax.tabletop.skills import awkwardness
from axis_jax.tabletop.task import FIXTURE, LEAVES, SLOTS, THINGS
from axis_jax.tabletop.validation import task_of

_SQUEEZE = 6
"""Steps that the fingers take to close."""
_SPEED, _TURNING = 0.45, 2.0
"""Metres and radians a second. A joining stretch that would be faster than these, and than it was, is slowed."""
_CLEAR = (0.03, 0.09)
"""Metres from an anchor, between which the path is let go of it."""
_UP = np.array([0, 0, 1.0])


class _Move(NamedTuple):
    """Takes the point `old` to `new`, turning by the rotation vector `turn`, out to `reach` metres from the anchor."""

    old: np.ndarray
    new: np.ndarray
    turn: np.ndarray
    reach: float = 0.12

    def offsets(self, path: np.ndarray, anchor: np.ndarray) -> np.ndarray:
        """What it adds to each position, and its turn: `[step, 6]`."""
        away = path - anchor
        near = anchor + away / np.maximum(frames.length(away) / self.reach, 1)[:, None]
        shift = self.new + frames.rotate(frames.from_vector(self.turn), near - self.old) - near
        return np.concat([shift, np.broadcast_to(self.turn, shift.shape)], axis=1)


class _Transfer:
    """From a source attempt to the world that `start` begins in."""

    def __init__(self, env: TabletopEnv, source: Attempt, start: Attempt) -> None:
        self.task, self.things, self.commands = env.task, env.check.things, recorded_commands(source)
        time = source.series["time"]
        rows = refine.in_force(time - time[0], np.arange(len(self.commands)) / model.RATE)
        self.hand, self.first_hand = source.series["hand"][rows], start.series["hand"][0]
        fixtures = np.broadcast_to(source.world["fixture"], (len(rows), 3))
        self.poses = things.poses(self.things, source.series["qpos"][rows], fixtures)
        self.fresh = things.poses(self.things, start.series["qpos"][0], start.world["fixture"])
        self.middles = self.poses.point(self.things.middle)
        self.placed: dict[int, _Move] = {}
        number = self.task.things
        self.goals = {
            number[atom.arguments[0]]: (atom.predicate, number[atom.arguments[1]])
            for atom, true in self.task.goal.literals()
            if true and len(atom.arguments) == 2
        }

    def _easiest(self, move: _Move, period: float, step: int) -> _Move:
        """Of the turns that differ by `period`, the least that the wrist can make."""
        yaws = frames.wrap(move.turn[2], period) + period * np.arange(-1, 2)
        held = frames.yaw_of(fr3.from_numbers(self.commands[step]).rotation)
        return move._replace(turn=_UP * yaws[(abs(yaws) + awkwardness(held + yaws, move.new)).argmin()])

    def _with(self, thing: int, step: int) -> _Move:
        """How a thing has moved between the worlds, for a hand that meets it at `step`."""
        if thing in self.placed:
            return self.placed[thing]
        thing = FIXTURE if thing in LEAVES else thing
        old, new = frames.Pose(*(part[0] for part in self.poses.at(thing))), self.fresh.at(thing)
        move = _Move(old.position, new.position, _UP * (frames.yaw_of(new.rotation) - frames.yaw_of(old.rotation)))
        if thing >= SLOTS:
            return move._replace(reach=1)
        period = self.task.items[thing].symmetry
        return self._easiest(move, period, step) if period else move._replace(turn=0 * _UP)

    def _held(self, first: int, last: int) -> int | None:
        """Of the things between the fingers, the one that then goes furthest."""
        step, loose = min(first + _SQUEEZE, last), np.zeros(THINGS, bool)
        loose[: len(self.task.items)] = ["loose" in item.tags for item in self.task.items]
        local = frames.Pose(*(part[step] for part in self.poses)).local(self.hand[step, :3])
        near = frames.length(np.maximum(abs(local - self.things.middle) - self.things.half, 0)) < 0.015
        moved = frames.length(self.middles[first : last + 1] - self.middles[first]).max(0) * (near & ~loose)
        return int(moved.argmax()) if moved.max() > 0.01 and self.hand[(step + last) // 2, -1] < 0.97 else None

    def _grasps(self) -> Iterator[tuple[int, int, int]]:
        """The thing, the step at which the fingers close on it, and the step at which they open or the attempt ends."""
        shut = np.pad(self.commands[:, -1] > 0.9, 1)
        for first, end in np.flatnonzero(shut[1:] != shut[:-1]).reshape(-1, 2).tolist():
            if (thing := self._held(first, last := min(end, len(self.commands) - 1))) is not None:
                yield thing, first, last

    def _pushes(self, thing: int, target: int) -> dict[int, _Move]:
        """The push is turned to the new way from the thing to its target, and stretched to reach it."""
        path = self.middles[:, thing]
        moving = np.flatnonzero(frames.length(np.diff(path, axis=0)) > 1e-3).tolist()
        if not moving or frames.length(path[-1] - path[0]) < 0.02:
            return {}
        ends = self._with(thing, moving[0]), self._with(target, moving[-1])
        (x, y, _), (new_x, new_y, _) = ends[1].old - ends[0].old, ends[1].new - ends[0].new
        turn = _UP * frames.wrap(np.arctan2(new_y, new_x) - np.arctan2(y, x))
        return {step: end._replace(turn=turn) for step, end in zip((moving[0], moving[-1]), ends, strict=True)}

    def anchors(self) -> dict[int, _Move]:
        old, new = fr3.from_numbers(self.hand[0]), fr3.from_numbers(self.first_hand)
        anchors = {0: _Move(old.position, new.position, frames.to_vector(new.rotation @ old.rotation.T))}
        grasps = list(self._grasps())
        unheld = {thing: target for thing, (_, target) in self.goals.items() if all(thing != g[0] for g in grasps)}
        for thing, first, last in grasps:
            anchors[first] = move = self._with(thing, first)
            if poured := [target for content, target in unheld.items() if self.things.support[content] == thing]:
                tipped = first + int(self.poses.rotation[first : last + 1, thing, 2, 2].argmin())
                anchors[tipped] = self._with(poured[0], tipped)._replace(turn=0 * _UP)
                unheld = {own: target for own, target in unheld.items() if self.things.support[own] != thing}
            if thing in self.goals:
                predicate, target = self.goals[thing]
                move = self._with(target, last)
                move = self.placed[thing] = move._replace(turn=0 * _UP) if predicate in DIRECTIONS else move
            if self.commands[last, -1] <= 0.9 or thing in LEAVES:
                anchors[last] = move
        for thing, target in unheld.items():
            anchors |= self._pushes(thing, target)
        return dict(sorted(anchors.items()))

    def moved_commands(self) -> np.ndarray:
        path, anchors = self.commands[:, :3].astype(float), self.anchors()
        each = {step: move.offsets(path, path[step]) for step, move in anchors.items()}
        offsets = each[max(each)].copy()
        for first, last in itertools.pairwise(each):
            stretch = path[first : last + 1]
            clear = np.minimum(frames.length(stretch - path[first]), frames.length(stretch - path[last]))
            steps = np.diff(stretch, axis=0, prepend=stretch[:1])
            progress = (frames.length(steps * (1, 1, 0.15)) * np.interp(clear, _CLEAR, (0.01, 1)) + 1e-9).cumsum()
            share = progress[:-1, None] / progress[-1]
            offsets[first:last] = (1 - share) * each[first][first:last] + share * each[last][first:last]
        before = fr3.from_numbers(self.commands)
        after = frames.Pose(path + offsets[:, :3], frames.from_vector(offsets[:, 3:]) @ before.rotation)
        return _slowed(before, after, self.commands[:, -1])


def _haste(grips: frames.Pose) -> np.ndarray:
    turns = frames.length(frames.to_vector(grips.rotation[1:] @ grips.rotation[:-1].mT))
    return model.RATE * np.maximum(frames.length(np.diff(grips.position, axis=0)) / _SPEED, turns / _TURNING)


def _slowed(before: frames.Pose, after: frames.Pose, closing: np.ndarray) -> np.ndarray:
    allowed = np.maximum(_haste(before), 1)
    slower = np.maximum(_haste(after) / allowed, 1)
    clock = np.append(0, uniform_filter1d(maximum_filter1d(slower, 3), 3).cumsum()) / model.RATE
    ticks, numbers = refine.ticks_over(clock[-1], model.RATE), fr3.to_numbers(after)
    grips = np.concat([numbers[:, :3], refine.continuous(frames.quaternion_of(numbers[:, 3:]))], axis=1)
    return actions_of(refine.linear(ticks, clock, grips), closing[refine.in_force(clock, ticks)])


def physical_variants(
    attempts: Sequence[Attempt], variant: int, seed: int = 0, env: TabletopEnv | None = None
) -> list[Attempt]:
    """Successful attempts at one task, each done again in a new world, at 20 Hz. Those that fail there are left out.

    A world depends only on the task, the attempt's id, `variant` and `seed`. The new id is `ID-vVARIANT`.

    Args:
        env: Of that task, under end-effector control. Its randomisation draws the worlds.
    """
    if not attempts:
        return []
    env, variants = env or env_for(attempts[0], batch_size(len(attempts))), []
    if other := next((attempt for attempt in attempts if task_of(attempt) != env.task), None):
        raise AxisError(f"Variants are made for one task at a time, and {other.header.id} is not at {env.task.name}.")
    for first in range(0, len(attempts), env.num_envs):
        sources = attempts[first : first + env.num_envs]
        names = [source.header.id for source in sources]
        keys = [rollouts.world_keys(f"variant of {name}", env.task.name, seed, [variant]) for name in names]
        state = env.reset(jnp.concat(keys + keys[:1] * (env.num_envs - len(keys))))
        starts = rollouts.record(env, state, lambda state, running: (state.hand, running), names)
        commands = [_Transfer(env, *pair).moved_commands() for pair in zip(sources, starts, strict=True)]
        for source, played in zip(sources, replay(env, starts, commands), strict=True):
            if played.header.success:
                result = result_of(source, played)
                history = (*source.header.history, f"re-simulated as physical variant {variant} of seed {seed}")
                header = replace(result.header, id=f"{source.header.id[:88]}-v{variant}", history=history)
                variants.append(replace(result, header=header))
    return variants
