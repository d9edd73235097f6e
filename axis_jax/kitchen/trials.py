"""Trials of the whole activity, with mishaps if they are asked for, judged by the simulator's true state."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from axis_jax.errors import unknown_name
from axis_jax.kitchen import layout, skills, starts
from axis_jax.kitchen.executor import Actor, Executor
from axis_jax.kitchen.layout import CUPBOARD, FIXTURES, ITEMS
from axis_jax.kitchen.planning import activity
from axis_jax.kitchen.planning.operators import State
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.worlds import Worlds
from axis_jax.sim.bddl import Atom

MISHAPS = ("drop", "door")
"""The first object slips from the hand on its way to the bucket, and the cupboard's door shuts behind the robot."""


class Outcome(NamedTuple):
    """`steps` counts control steps. `history` has each skill and what came of it, and `mishaps` those that struck."""

    success: bool
    believed: bool
    steps: int
    history: list[str]
    mishaps: list[str]


def true_state(worlds: Worlds) -> State:
    """Of a single world. A fixture is open unless it is quite closed."""
    names = np.arange(len(ITEMS))[:, None]
    atoms = [Atom("inside", (ITEMS[slot[0]], activity.BUCKET)) for slot in names if skills.placed(worlds, slot)[0]]
    atoms += [Atom("open", (FIXTURES[slot[0]],)) for slot in names[:2] if not skills.closed(worlds, slot)[0]]
    if not skills.wiped(worlds, names[CUPBOARD])[0]:
        atoms.append(Atom("covered", (FIXTURES[CUPBOARD], activity.DUST)))
    return frozenset(atoms)


def _meddle(executor: Executor, pending: set[str]) -> None:
    """Each mishap happens once, when the robot has carried something well away from the cupboard."""
    worlds = executor.worlds
    held, shelf = worlds.held()[0], worlds.kitchens.sites.at(CUPBOARD)
    if not held.any() or shelf.local(worlds.grip())[0, 0] > -0.85 or executor.driver.at:
        return
    if "door" in pending and skills.opened(worlds, np.array([CUPBOARD]))[0]:
        worlds.openings[:, CUPBOARD] = 0
        pending.remove("door")
    if "drop" in pending:
        pose = worlds.items.at(held.argmax())
        worlds.put(held.argmax(), pose._replace(position=pose.position - np.array([0, 0, 0.09])))
        pending.remove("drop")


def attempt(
    actor: Actor,
    split: layout.Split = "test",
    number: int = 0,
    seed: int = 0,
    mishaps: Collection[str] = (),
    watch: Callable[[Executor], None] = lambda _: None,
) -> Outcome:
    """Trial `number`. The test kitchens take turns."""
    mishaps = [mishaps] if isinstance(mishaps, str) else mishaps
    if wrong := set(mishaps) - set(MISHAPS):
        raise unknown_name("mishap", wrong.pop(), MISHAPS)
    kitchen, dice, pending = layout.generate(split, seed, number), Dice(1, 5, seed, number), set(mishaps)
    worlds = Worlds([kitchen])
    starts.arrange(worlds, [starts.of_activity(kitchen, dice)])

    def each_step(executor: Executor) -> None:
        if pending:
            _meddle(executor, pending)
        watch(executor)

    executor = Executor(kitchen, worlds, actor, dice, each_step)
    believed = executor.run()
    history = [
        f"{step.skill} {step.held if step.skill == 'place' else step.target}: {result}"
        for step, result in executor.history
    ]
    return Outcome(
        executor.planner.satisfied(true_state(worlds)), believed, executor.steps, history, sorted({*mishaps} - pending)
    )
