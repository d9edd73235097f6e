"""What can be done with what. A step that the hand could not do is refused with the reason, never bent into another."""

import re
from typing import TYPE_CHECKING

import numpy as np

from axis_jax.errors import AxisError, some
from axis_jax.tabletop.instructions import Step
from axis_jax.tabletop.items import Item, Point
from axis_jax.tabletop.task import symbol

if TYPE_CHECKING:
    from axis_jax.tabletop.manager import Brief


def spoken(name: str) -> str:
    return "the " + re.sub(r"_\d+$", "", name).replace("_", " ")


def _such_as(brief: Brief, trait: str) -> str:
    return some(item.name for item in brief.catalogue.values() if getattr(item, trait) is not None)


def _object(brief: Brief, name: str, use: str) -> Item:
    if name not in brief.objects:
        raise AxisError(f"{spoken(name).capitalize()} cannot be {use}.")
    return brief.item(name)


def _cavity(brief: Brief, name: str) -> tuple[Point, float]:
    """The room in a thing, and the height of the tallest object that can be put there."""
    if brief.fixture and name not in brief.objects and name != "table":
        leaves = [symbol(leaf.name) for leaf in brief.fixture.leaves]
        space = brief.fixture.spaces[leaves.index(name) if name in leaves else 0]
        return (0.07, *space.cavity[1:]), space.headroom
    if (cavity := _object(brief, name, "filled").cavity) is None:
        raise AxisError(f"{spoken(name).capitalize()} cannot hold things. These can: {_such_as(brief, 'cavity')}.")
    return cavity, np.inf


def _fits(item: Item, cavity: Point, outer_width: float | None) -> bool:
    """A deep, wide container may flare out to `outer_width`."""
    length, width, floor, rim = cavity
    flare = (outer_width - width) / 2 if outer_width and rim - floor > 0.02 and width > 0.04 else 0
    return bool(item.half[0] <= length + flare and item.half[1] <= width + flare)


def _check_inside(brief: Brief, subject: str, container: str) -> None:
    (cavity, headroom), item = _cavity(brief, container), brief.item(subject)
    if item.height > headroom or not _fits(
        item, cavity, brief.item(container).half[1] if container in brief.objects else None
    ):
        roomy = [c.name for c in brief.catalogue.values() if c.cavity is not None and _fits(item, c.cavity, c.half[1])]
        hint = f" It fits in: {some(roomy)}." if roomy else ""
        raise AxisError(f"{spoken(subject).capitalize()}, as it lies, does not fit in {spoken(container)}.{hint}")


def _check_on(brief: Brief, subject: str, surface: str) -> None:
    if surface == "table" or (brief.fixture and surface == brief.fixture.name):
        return
    if (base := _object(brief, surface, "stood on")).top is None:
        hint = " Say 'in' to put things inside it." if base.cavity is not None else ""
        raise AxisError(f"{spoken(surface).capitalize()} has no flat top for {spoken(subject)} to stand on.{hint}")


def check_grip(brief: Brief, subject: str) -> None:
    if _object(brief, subject, "picked up").grip is None:
        raise AxisError(f"The hand, which opens 8 cm, cannot pick up {spoken(subject)}.")


def check_start(brief: Brief, subject: str, source: str) -> None:
    _object(brief, subject, "moved")
    if subject == source:
        raise AxisError(f"{spoken(subject).capitalize()} cannot be taken from itself. Tell two apart by colour.")
    if source in brief.objects and brief.item(source).cavity is None:
        return _check_on(brief, subject, source)
    _check_inside(brief, subject, source)
    (_, width, floor, rim), _ = _cavity(brief, source)
    if width < 0.045 and floor + brief.item(subject).height < rim + 0.012:
        raise AxisError(f"Fingers cannot reach {spoken(subject)} in {spoken(source)}.")
    return None


def relation_for(brief: Brief, step: Step, target: str) -> str:
    """ "To" a thing is on it, in it or beside it, whichever the verb and the thing allow."""
    if step.relation != "to":
        return str(step.relation)
    if target not in brief.objects:
        return "ontop" if target == "table" else "inside"
    item = brief.item(target)
    if item.painted or (step.verb != "push" and item.top is not None and item.grip is None):
        return "ontop"
    return "inside" if step.verb != "push" and item.cavity is not None and item.cavity[1] > 0.035 else "nextto"


def check_move(brief: Brief, step: Step, subject: str, relation: str, target: str, tool: str | None) -> None:
    if subject in (target, tool):
        raise AxisError(f"The instruction needs {spoken(subject)} twice in one step. Tell two apart by colour.")
    if target == brief.supports.get(subject, "table") and relation in ("inside", "ontop"):
        raise AxisError(f"{spoken(subject).capitalize()} is already there. Say what to take it out of or off.")
    if step.verb != "push":
        check_grip(brief, subject)
    elif (
        (item := _object(brief, subject, "pushed")).painted or item.height > 3.2 * item.half[1] or "loose" in item.tags
    ):
        raise AxisError(f"{spoken(subject).capitalize()} would not slide if it were pushed.")
    elif subject in brief.supports or not (
        relation == "nextto" or (relation == "ontop" and _object(brief, target, "pushed onto").painted)
    ):
        raise AxisError("Things on the table can be pushed onto the mat, onto the target, or next to another object.")
    if tool and _object(brief, tool, "used as a tool").blade is None:
        raise AxisError(
            f"{spoken(tool).capitalize()} has no head to push with. These have: {_such_as(brief, 'blade')}."
        )
    if relation == "inside":
        _check_inside(brief, subject, target)
    elif relation == "ontop":
        _check_on(brief, subject, target)
    elif _object(brief, target, "a landmark") and relation == "aligned":
        for name in (subject, target):
            if brief.item(name).symmetry == 0:
                raise AxisError(f"{spoken(name).capitalize()} is round, so it has no direction to align.")


def check_pour(brief: Brief, subjects: list[str], source: str, target: str) -> None:
    if "pourable" not in (cup := _object(brief, source, "poured from")).tags or cup.grip is None:
        raise AxisError(f"Nothing can be poured from {spoken(source)}. Use the cup or the mug.")
    for subject in subjects:
        if "loose" not in _object(brief, subject, "poured").tags:
            loose = some(item.name for item in brief.catalogue.values() if "loose" in item.tags)
            raise AxisError(f"{spoken(subject).capitalize()} cannot be poured. These can: {loose}.")
    _object(brief, target, "poured into")
    (_, width, floor, rim), _ = _cavity(brief, target)
    if width < 0.04 or rim - floor < 0.02:
        raise AxisError(f"{spoken(target).capitalize()} is too small to pour into.")


def check_together(brief: Brief) -> None:
    firsts = {name: literals[0] for name, literals in brief.ends.items()}
    if len(held := [name for name, first in firsts.items() if first[0] == "raised"]) > 1:
        raise AxisError(f"One hand cannot hold {' and '.join(map(spoken, held))} at once. Say where each goes.")
    places = dict.fromkeys(first[::2] for first in firsts.values() if len(first) == 3 and first[2] in brief.objects)
    for relation, target in places:
        items = [brief.item(name) for name, first in firsts.items() if first[::2] == (relation, target)]
        area = np.prod(brief.item(target).half[:2])
        room = {"inside": area, "ontop": area, "nextto": np.inf, "aligned": np.inf}.get(relation, 0)
        if len(items) > 1 and sum(np.prod(item.half[:2]) for item in items) > 0.6 * room:
            raise AxisError(f"There is no room at {spoken(target)} for {' and '.join(f'the {i.name}' for i in items)}.")
