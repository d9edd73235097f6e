"""BDDL's logic as a tree: atoms, connectives and quantifiers, with their names resolved."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from axis_jax.sim.sexpr import Group, Node, Place, group, head, word


class Atom(NamedTuple):
    predicate: str
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return f"({' '.join((self.predicate, *self.arguments))})"


class Literal(NamedTuple):
    atom: Atom
    positive: bool

    def __str__(self) -> str:
        return str(self.atom) if self.positive else f"(not {self.atom})"


@dataclass(frozen=True)
class Condition:
    """An atom in a goal. Its variables start with `?`, and its objects never do."""

    atom: Atom
    at: Place = field(compare=False)


@dataclass(frozen=True)
class Connective:
    operator: str
    operands: tuple[Expression, ...]
    at: Place = field(compare=False)


@dataclass(frozen=True)
class Quantifier:
    operator: str
    count: int | None
    variables: tuple[tuple[str, str], ...]  # each with its type
    body: Expression
    at: Place = field(compare=False)


Expression = Condition | Connective | Quantifier

# How many operands each takes; None is one or more.
CONNECTIVES = {"and": None, "or": None, "not": 1, "imply": 2}
# How many counts and variables each takes.
QUANTIFIERS = {"forall": (0, 1), "exists": (0, 1), "forn": (1, 1), "forpairs": (0, 2), "fornpairs": (1, 2)}
OPERATORS = (*CONNECTIVES, *QUANTIFIERS)


class Scope(NamedTuple):
    names: Collection[str]
    types: Collection[str]
    variables: tuple[str, ...] = ()

    def resolve(self, node: Node) -> str:
        """A variable or an object. Files put `?` before both, so only the declarations tell them apart."""
        name = word(node, "a name").removeprefix("?")
        if f"?{name}" in self.variables:
            return f"?{name}"
        if name not in self.names:
            raise node.at.unknown("object or variable", name, [*self.variables, *self.names])
        return name


def parse_expression(node: Node, scope: Scope) -> Expression:
    node = group(node, "a condition in brackets")
    operator, operands = head(node), node.items[1:]
    if operator in QUANTIFIERS:
        return _quantifier(node, scope)
    if operator not in CONNECTIVES:
        if operator and not operator.startswith(":") and any(isinstance(item, Group) for item in operands):
            raise node.at.unknown("connective or quantifier", operator, OPERATORS)
        return Condition(Atom(parse_predicate(node), tuple(map(scope.resolve, operands))), node.at)
    wanted = CONNECTIVES[operator]
    if not operands or wanted not in (None, len(operands)):
        amount = {None: "one or more conditions", 1: "one condition", 2: "two conditions"}[wanted]
        raise node.at.error(f"'{operator}' takes {amount}, not {len(operands)}.")
    return Connective(operator, tuple(parse_expression(operand, scope) for operand in operands), node.at)


def _quantifier(node: Group, scope: Scope) -> Quantifier:
    operator = head(node)
    counts, arity = QUANTIFIERS[operator]
    if len(node.items) != counts + arity + 2:
        parts = [operator, *["(N)"] * counts, *["(?x - type)", "(?y - type)"][:arity], "condition"]
        raise node.at.error(f"Expected ({' '.join(parts)}).")
    variables = dict(_variable(item, scope) for item in node.items[1 + counts : -1])
    if len(variables) != arity:
        raise node.at.error(f"The two variables of '{operator}' need different names.")
    count = _count(node.items[1]) if counts else None
    body = parse_expression(node.items[-1], scope._replace(variables=(*scope.variables, *variables)))
    return Quantifier(operator, count, tuple(variables.items()), body, node.at)


def _variable(node: Node, scope: Scope) -> tuple[str, str]:
    expected = "(?variable - type)"
    items = group(node, expected, 3).items
    name, dash, kind = (word(item, expected) for item in items)
    if dash != "-":
        raise node.at.error(f"Expected {expected}.")
    if kind not in scope.types:
        raise items[2].at.unknown("object of type", kind, scope.types)
    return f"?{name.removeprefix('?')}", kind


def _count(node: Node) -> int:
    expected = "a count from 0 to 999999 in brackets, such as (2)"
    text = word(group(node, expected, 1).items[0], expected)
    if not re.fullmatch("[0-9]{1,6}", text):
        raise node.at.error(f"Expected {expected}.")
    return int(text)


def parse_predicate(node: Group) -> str:
    name = head(node)
    if not name[:1].isalpha() or name in OPERATORS:
        raise node.at.error("Expected (predicate name ...)" + (f", not '{name}'." if name else "."))
    return name


def parse_literal(node: Node, scope: Scope) -> Literal:
    """A fact of the initial state."""
    node = group(node, "a fact in brackets")
    positive = head(node) != "not"
    if not positive:
        node = group(group(node, "(not (predicate name ...))", 2).items[1], "a fact in brackets")
    predicate, arguments = parse_predicate(node), node.items[1:]
    if predicate == "inroom" and len(arguments) == 2:  # rooms are never declared
        return Literal(Atom(predicate, (scope.resolve(arguments[0]), word(arguments[1], "a room"))), positive)
    return Literal(Atom(predicate, tuple(map(scope.resolve, arguments))), positive)
