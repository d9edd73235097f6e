"""The layout supervisor: it finds what is wrong with a task's start, and repairs it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from axis_jax.errors import AxisError, some
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import layout, model, predicates
from axis_jax.tabletop import things as tabletop
from axis_jax.tabletop.task import LEAVES, SLOTS, THINGS, Placement, Task

_ROUNDS, _TRIES = 12, 48


class Flaw(NamedTuple):
    name: str
    kind: Literal["unreachable", "overlapping", "unstable", "already solved"]
    settled: np.ndarray | None = None

    def __str__(self) -> str:
        return f"{self.name} is {self.kind}"


def _plan_flaws(task: Task, check: predicates.Check, qpos: np.ndarray) -> Iterator[Flaw]:
    """Those that need no physics."""
    names, memory = list(task.objects), np.zeros((THINGS, len(predicates.REMEMBERED)), bool)
    moment = predicates.Moment(qpos, np.zeros(tabletop.NV), tabletop.FIXTURE_PLACE, np.zeros(()), memory)
    if predicates.judge(check, moment).success:
        yield Flaw(task.goal.atoms[0].arguments[0], "already solved")
    outside, crowded = layout.breaches(layout.rules_of(task), check.things.start[:SLOTS, :2])
    yield from (Flaw(names[slot], "unreachable") for slot in np.flatnonzero(outside > 1e-4))
    yield from (Flaw(names[slot], "overlapping") for slot in np.flatnonzero(crowded > 1e-4))


def _physical_flaws(task: Task, things: tabletop.Things, qpos: np.ndarray) -> Iterator[Flaw]:
    """The arm must reach above each object that the goal needs, and nothing may move when it is left alone."""
    physics = model.physics_model(task)
    before, data = tabletop.object_states(qpos), mujoco.MjData(physics)
    above = frames.Pose(before[:, :3] + (0, 0, 0.18), np.broadcast_to(fr3.DOWN, (SLOTS, 3, 3)))
    _, short = fr3.chain().solve(above, steps=15)
    data.qpos, data.ctrl[: fr3.JOINTS] = tabletop.parked(qpos, things.painted[:SLOTS])[: physics.nq], fr3.HOME
    data.mocap_pos.flat, data.mocap_quat.flat = model.mocap(tabletop.FIXTURE_PLACE, np.float32(0.75))
    mujoco.mj_forward(physics, data)
    sunk = (
        physics.geom_bodyid[data.contact.geom[data.contact.dist < -0.002]].max(-1, initial=0) - model.FIRST_OBJECT_BODY
    )
    mujoco.mj_step(physics, data, nstep=model.RATE * model.SUBSTEPS)
    for slot, (name, spec) in enumerate(task.objects.items()):
        after = data.body(f"object{slot}")
        if spec.role != "clutter" and short[slot] > 0.005:
            yield Flaw(name, "unreachable")
        elif slot in sunk:
            yield Flaw(name, "overlapping")
        elif things.painted[slot] or "loose" in task.items[slot].tags:
            continue
        elif frames.length(after.xpos - before[slot, :3]) > 0.006 or after.xmat[8] < 0.99:
            yield Flaw(name, "unstable", after.xmat.reshape(3, 3).copy())


def _refuse_wrong_units(task: Task) -> None:
    for name, place in task.layout.items():
        if abs(place.yaw) > 6.3:
            raise AxisError(f"layout.{name}.yaw is {place.yaw:g}, which is over a whole turn. Angles are in radians.")
    if task.checker.seconds < 1 / model.RATE:
        raise AxisError(f"checker.seconds is {task.checker.seconds:g}, which is less than one step.")


def _refuse_impossible(task: Task) -> None:
    """What no layout could mend: a goal that has been edited, or a scan that cannot be used as it now lies."""
    _refuse_wrong_units(task)
    things, literals = tabletop.things_of(task), task.goal.literals()
    pushed = {atom.arguments[0] for atom, true in literals if not true and atom.predicate in predicates.REMEMBERED}
    for (predicate, names), true in literals:
        first, last = task.things[names[0]], task.things[names[-1]]
        faults = {
            "is not a drawer or a door": predicate in ("open", "closed", "opened") and first not in LEAVES,
            "cannot be both open and closed": predicate == "open" and true and (("closed", names), True) in literals,
            "is on both sides": len(set(names)) < len(names),
            "cannot be moved": predicate not in ("open", "closed", "opened", "touched") and first >= SLOTS,
            "is too wide for the hand": true
            and first < SLOTS
            and names[0] not in pushed
            and task.items[first].grip is None
            and predicate not in ("touched", "upright"),
            f"cannot go in {names[-1]}": predicate == "inside" and not things.cavity[last].any(),
            f"cannot stand on {names[-1]}": predicate == "ontop" and np.isnan(things.top[last]),
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise AxisError(f"The goal asks for ({predicate} {' '.join(names)}), but {names[0]} {fault}.")


def flaws(task: Task) -> list[Flaw]:
    check, present = predicates.check_of(task), np.arange(SLOTS) < len(task.objects)
    qpos = tabletop.start_qpos(check.things, check.things.start[:SLOTS], tabletop.FIXTURE_PLACE, present, fr3.HOME)
    return list(_plan_flaws(task, check, qpos)) or list(_physical_flaws(task, check.things, qpos))


def refuse_flaws(task: Task, origin: object) -> Task:
    """For a task from a file, which a user may have edited."""
    try:
        _refuse_impossible(task)
        if found := flaws(task):
            raise AxisError(f"{some(found)}. `axis task repair` can mend the layout.")
    except AxisError as error:
        raise AxisError(f"{origin}: {error}") from None
    return task


def _placed(task: Task, places: dict[str, Placement]) -> Task:
    return replace(task, layout=task.layout | places)


def _rearranged(task: Task, names: list[str], random: np.random.Generator) -> Task:
    """Moves the named objects, and then whatever is still in their way."""
    rules, places = layout.rules_of(task), tabletop.things_of(task).start[:SLOTS, :2]
    slots = [task.things[name] for name in names]
    for _ in range(10):
        for slot in random.permutation(slots):
            places = layout.relocate(rules, places, slot, random.uniform(size=(_TRIES, 2)))
        slots = list(np.flatnonzero(sum(layout.breaches(rules, places))))
    moved = zip(task.objects, places.astype(float).round(5), strict=False)
    return _placed(task, {name: replace(task.layout[name], x=float(x), y=float(y)) for name, (x, y) in moved})


def _repair(task: Task, flaw: Flaw, random: np.random.Generator) -> Task:
    if flaw.name not in task.objects:
        opened = task.scene.opened | {flaw.name: float(task.scene.opened.get(flaw.name, 0) < 0.5)}
        return replace(task, scene=replace(task.scene, opened=opened)) if flaw.name in task.scene.opened else task
    place, item = task.layout[flaw.name], task.objects[flaw.name].item
    if flaw.kind == "unstable" and item in task.scans and place.support == "table" and flaw.settled is not None:
        _refuse_impossible(task := replace(task, scans=task.scans | {item: task.scans[item].stood(flaw.settled)}))
        return task
    if place.support == "table":
        return _rearranged(task, [flaw.name], random)
    if flaw.kind == "already solved":
        return _rearranged(_placed(task, {flaw.name: replace(place, support="table")}), [flaw.name], random)
    things, support = tabletop.things_of(task), task.things[place.support]
    middle = things.cavity[support, 0]
    room = np.maximum(things.cavity[support, 1:3] - things.half[task.things[flaw.name], :2], 0)
    x, y = random.uniform(-room, room) * (flaw.kind == "overlapping")
    return _placed(task, {flaw.name: Placement(round(float(middle + x), 5), round(float(y), 5), 0, place.support)})


def _without(task: Task, name: str) -> Task:
    objects = {key: spec for key, spec in task.objects.items() if key != name}
    return replace(task, objects=objects, layout={key: task.layout[key] for key in objects})


def supervise(task: Task, seed: int = 0) -> tuple[Task, list[str]]:
    """The task with a sound start, and what was wrong with it. Clutter is taken away if nothing else helps."""
    _refuse_impossible(task)
    random = np.random.default_rng([seed, 1])
    repaired: dict[str, None] = {}
    while True:
        for _ in range(_ROUNDS):
            if not (found := flaws(task)):
                return task, list(repaired)
            repaired |= dict.fromkeys(map(str, found))
            task = _repair(task, found[random.integers(len(found))], random)
        if not (clutter := [name for name, spec in task.objects.items() if spec.role == "clutter"]):
            raise AxisError(f"No layout of these objects fits on the table: {some(dict.fromkeys(map(str, found)))}.")
        repaired[f"{clutter[-1]} is left out"] = None
        task = _without(task, clutter[-1])
