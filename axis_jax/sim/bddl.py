"""BDDL problems and domains, in the dialects of BEHAVIOR and LIBERO."""

import logging
import math
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from axis_jax.sim import sexpr
from axis_jax.sim.formulas import Atom, Expression, Literal, Scope, parse_expression, parse_literal, parse_predicate
from axis_jax.sim.sexpr import Group, Node, Word, group, head, word

__all__ = ["Atom", "Domain", "Literal", "Problem", "Region", "parse_problem", "read_domain", "read_problem"]

log = logging.getLogger(__name__)

PROBLEM_SECTIONS = (":domain", ":requirements", ":objects", ":init", ":goal")
LIBERO_SECTIONS = (":language", ":regions", ":fixtures", ":obj_of_interest")


class Region(NamedTuple):
    """A named part of a LIBERO object or fixture."""

    name: str
    target: str
    ranges: tuple[tuple[float, ...], ...]  # rectangles: least x, least y, greatest x, greatest y
    yaw_rotation: tuple[tuple[float, ...], ...]  # intervals: least, greatest


@dataclass(frozen=True)
class Problem:
    """A task. All but `name` and `language` is in lower case."""

    name: str
    domain: str
    objects: dict[str, str]  # each instance's type, fixtures included
    init: tuple[Literal, ...]
    goal: Expression
    language: str
    regions: dict[str, Region]  # by <target>_<name>, as facts and goals call them
    fixtures: dict[str, str]
    objects_of_interest: tuple[str, ...]


@dataclass(frozen=True)
class Domain:
    name: str
    predicates: dict[str, int]  # how many arguments each takes


def read_problem(path: str | os.PathLike[str]) -> Problem:
    return parse_problem(sexpr.read_text(path), os.fspath(path))


def parse_problem(text: str, origin: str = "<text>") -> Problem:
    """Parses a problem and checks its names. Errors start with `origin:line:column`."""
    root = sexpr.parse(text, origin)
    name, sections = _definition(root, "problem", PROBLEM_SECTIONS + LIBERO_SECTIONS)
    if ":goal" not in sections:
        raise root.at.error("The problem has no (:goal ...).")

    def body(key: str) -> list[Node]:
        return sections[key].items[1:] if key in sections else []

    fixtures = _declare(body(":fixtures"), {})
    objects = _declare(body(":objects"), fixtures)
    regions = _regions(body(":regions"), objects)
    # LIBERO-Goal's files have regions on an object that they never declare. No fact or goal may use those.
    usable = {key: region for key, region in regions.items() if region.target in objects}
    scope = Scope(objects | usable, dict.fromkeys(objects.values()))
    return Problem(
        name=name,
        domain=_only_word(sections[":domain"]) if ":domain" in sections else "",
        objects=objects,
        init=tuple(parse_literal(node, scope) for node in body(":init")),
        goal=_goal(sections[":goal"], scope),
        language=sexpr.spell(body(":language")),
        regions=regions,
        fixtures=fixtures,
        objects_of_interest=tuple(map(scope.resolve, body(":obj_of_interest"))),
    )


def read_domain(path: str | os.PathLike[str]) -> Domain:
    """The predicates of a domain. BDDL's domains have no actions."""
    root = sexpr.parse(sexpr.read_text(path), os.fspath(path))
    name, sections = _definition(root, "domain", (":requirements", ":types", ":predicates"))
    predicates: dict[str, int] = {}
    for node in sections[":predicates"].items[1:] if ":predicates" in sections else []:
        declaration = group(node, "(predicate ?variable ...)")
        if (predicate := parse_predicate(declaration)) in predicates:
            raise node.at.error(f"The predicate '{predicate}' is declared twice.")
        predicates[predicate] = len(list(_typed(declaration.items[1:])))
    return Domain(name, predicates)


def _definition(root: Group, kind: str, known: Collection[str]) -> tuple[str, dict[str, Group]]:
    """The name and the sections of `(define (kind name) ...)`."""
    expected = f"(define ({kind} NAME) ...)"
    if head(root) != "define" or len(root.items) < 2 or head(root.items[1]) != kind:
        raise root.at.error(f"Expected {expected}.")
    title = group(root.items[1], expected)
    _only_word(title)
    # BEHAVIOR's wash_a_baseball_cap has a backslash between two sections.
    nodes = [node for node in root.items[2:] if not (isinstance(node, Word) and node.text == "\\")]
    return sexpr.spell(title.items[1:]), _sections(nodes, known)


def _sections(nodes: list[Node], known: Collection[str]) -> dict[str, Group]:
    sections: dict[str, Group] = {}
    for node in nodes:
        section = group(node, "a section in brackets")
        if (key := head(section)) not in known:
            raise node.at.unknown("section", key, known)
        if key in sections:
            raise node.at.error(f"There is already a {key} section, on line {sections[key].at.line}.")
        sections[key] = section
    return sections


def _only_word(section: Group) -> str:
    return word(group(section, f"({head(section)} NAME)", 2).items[1], "a name")


def _typed(nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    """Each name in `a b - type c`, with its type. One with none is an `object`."""
    waiting: list[Node] = []
    rest = iter(nodes)
    for node in rest:
        if word(node, "a name") != "-":
            waiting.append(node)
            continue
        kind = word(next(rest, node), "a type")
        if kind == "-" or not waiting:
            raise node.at.error("Expected names before this '-', and a type after it.")
        yield from ((name, kind) for name in waiting)
        waiting = []
    yield from ((name, "object") for name in waiting)


def _declare(nodes: list[Node], earlier: dict[str, str]) -> dict[str, str]:
    objects = dict(earlier)
    for node, kind in _typed(nodes):
        if (name := word(node, "a name")).startswith(("?", "-")):
            raise node.at.error(f"An object's name cannot start with '{name[0]}'.")
        if objects.setdefault(name, kind) != kind:
            raise node.at.error(f"'{name}' is declared both as {objects[name]} and as {kind}.")
    return objects


def _regions(nodes: list[Node], objects: dict[str, str]) -> dict[str, Region]:
    regions: dict[str, Region] = {}
    for node in nodes:
        fields = _sections(group(node, "a region").items[1:], (":target", ":ranges", ":yaw_rotation", ":rgba"))
        if not head(node) or ":target" not in fields:
            raise node.at.error("Expected (region_name (:target NAME) ...).")
        target = _only_word(fields[":target"])
        region = Region(head(node), target, _rows(fields.get(":ranges"), 4), _rows(fields.get(":yaw_rotation"), 2))
        name = f"{target}_{region.name}"
        if name in objects or regions.setdefault(name, region) != region:
            raise node.at.error(f"'{name}' is declared twice.")
    return regions


def _rows(section: Group | None, width: int) -> tuple[tuple[float, ...], ...]:
    if section is None:
        return ()
    expected = f"({head(section)} (({' '.join(['NUMBER'] * width)}) ...))"
    rows = group(group(section, expected, 2).items[1], expected).items
    return tuple(tuple(map(_number, group(row, expected, width).items)) for row in rows)


def _number(node: Node) -> float:
    text = word(node, "a number")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise node.at.error(f"Expected a number, not '{text}'.")
    return value


def _goal(section: Group, scope: Scope) -> Expression:
    conditions = [parse_expression(node, scope) for node in section.items[1:]]
    if not conditions:
        raise section.at.error("The goal is empty.")
    if len(conditions) > 1:  # as in BEHAVIOR's loading_the_car, which its evaluator scores by the first alone
        log.warning("%s: Only a goal's first condition counts. Put them all inside one (and ...).", conditions[1].at)
    return conditions[0]
