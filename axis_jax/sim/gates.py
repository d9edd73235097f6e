"""Grounds a goal into counting gates, to which every connective and quantifier reduces."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from axis_jax.sim.bddl import Problem
from axis_jax.sim.formulas import Atom, Condition, Connective, Expression, Quantifier

MAX_TERMS = 100_000
MAX_ATOMS = 4096
MAX_GATES = 1024


class Wire(NamedTuple):
    """The value of an atom or of a gate (by its number), or the opposite."""

    source: Atom | int
    positive: bool = True

    def __invert__(self) -> Wire:
        return Wire(self.source, not self.positive)


class Gate(NamedTuple):
    """True when `low <= number of true inputs <= high`."""

    inputs: tuple[Wire, ...]
    low: int
    high: int


def ground(problem: Problem, predicates: Mapping[str, int] | None) -> tuple[tuple[Atom, ...], tuple[Gate, ...]]:
    """The goal's atoms as they first appear, and its gates. Each gate follows its inputs, and the last is the goal."""
    builder = _Builder(problem, predicates)
    builder.check(problem.goal)
    goal = builder.wire(problem.goal, {})
    if goal != Wire(len(builder.gates) - 1):
        builder.gate([goal], 1, 1)
    return tuple(builder.atoms), tuple(builder.gates)


class _Builder:
    def __init__(self, problem: Problem, predicates: Mapping[str, int] | None) -> None:
        self.at = problem.goal.at
        self.predicates = None if predicates is None else {name.lower(): count for name, count in predicates.items()}
        self.instances: dict[str, list[str]] = {}
        for name, kind in problem.objects.items():
            self.instances.setdefault(kind, []).append(name)
        self.atoms: dict[Atom, None] = {}
        self.gates: dict[Gate, int] = {}

    def check(self, node: Expression) -> int:
        """Checks the predicates, and counts the terms that grounding will visit without visiting them."""
        if isinstance(node, Condition):
            name, given = node.atom.predicate, len(node.atom.arguments)
            if self.predicates is not None and name not in self.predicates:
                raise node.at.unknown("predicate", name, self.predicates)
            if self.predicates is not None and (wanted := self.predicates[name]) != given:
                raise node.at.error(f"'{name}' takes {wanted} argument{'s' * (wanted != 1)}, not {given}.")
            terms = 1 + given
        elif isinstance(node, Connective):
            terms = 1 + sum(map(self.check, node.operands))
        else:
            terms = 1 + self.check(node.body) * math.prod(len(self.instances[kind]) for _, kind in node.variables)
        if terms > MAX_TERMS:
            raise node.at.error(f"This expands to {terms:,} terms, over the limit of {MAX_TERMS:,}.")
        return terms

    def wire(self, node: Expression, bound: Mapping[str, str]) -> Wire:
        if isinstance(node, Condition):
            atom = Atom(node.atom.predicate, tuple(bound.get(name, name) for name in node.atom.arguments))
            self.atoms[atom] = None
            if len(self.atoms) > MAX_ATOMS:
                raise self.at.error(f"The goal is over the limit of {MAX_ATOMS:,} ground atoms.")
            return Wire(atom)
        if isinstance(node, Connective):
            inputs = [self.wire(operand, bound) for operand in node.operands]
        elif len(node.variables) == 2:
            return self.pairs(node, bound)
        else:
            ((variable, kind),) = node.variables
            inputs = [self.wire(node.body, {**bound, variable: name}) for name in self.instances[kind]]
            if node.count is not None:
                return self.gate(inputs, node.count, node.count)
        if node.operator == "not":
            return ~inputs[0]
        if node.operator == "imply":
            inputs[0] = ~inputs[0]
        return self.at_least(len(inputs) if node.operator in ("and", "forall") else 1, inputs)

    def pairs(self, node: Quantifier, bound: Mapping[str, str]) -> Wire:
        """Enough rows, and enough columns, of the table of pairs have a true cell. Nothing pairs with itself."""
        (first, firsts), (second, seconds) = ((variable, self.instances[kind]) for variable, kind in node.variables)
        rows = [[self.wire(node.body, {**bound, first: x, second: y}) for y in seconds if x != y] for x in firsts]
        columns = [list(column) for column in zip(*rows, strict=True)]
        count = min(len(rows), len(columns)) if node.count is None else node.count
        # Each line starts at the diagonal, so that taking the first input of each pairs objects one to one.
        sides = [
            self.at_least(count, [self.at_least(1, line[i:] + line[:i]) for i, line in enumerate(lines)])
            for lines in (rows, columns)
        ]
        return self.at_least(2, sides)

    def at_least(self, count: int, inputs: Sequence[Wire]) -> Wire:
        return inputs[0] if count == len(inputs) == 1 else self.gate(inputs, count, len(inputs))

    def gate(self, inputs: Sequence[Wire], low: int, high: int) -> Wire:
        number = self.gates.setdefault(Gate(tuple(inputs), low, min(high, len(inputs))), len(self.gates))
        if len(self.gates) > MAX_GATES:
            raise self.at.error(f"The goal is over the limit of {MAX_GATES:,} gates.")
        return Wire(number)
