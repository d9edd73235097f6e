"""Chooses, among the ways to satisfy a goal, one that the skills can reach with little work."""

import collections
import graphlib
import itertools
from collections.abc import Iterator, Mapping, Sequence

from axis_jax.errors import AxisError, some
from axis_jax.kitchen.planning.operators import World
from axis_jax.sim.bddl import Atom, Literal
from axis_jax.sim.gates import Gate, Wire
from axis_jax.sim.goals import Goal
from axis_jax.sim.satisfy import LAST_RESORT, satisfy

MAX_ROUNDS = 50
RESTS = ("ontop", "inside")


class Unachievable(AxisError):
    """No order of the skills reaches the goal. `predicates` are those at fault."""

    def __init__(self, reasons: Mapping[Literal, str]) -> None:
        first = {literal.atom.predicate: literal for literal in reversed(list(reasons))}
        self.reasons, self.predicates = dict(reasons), sorted(first)
        needs = some((f"{first[name]}, but {reasons[first[name]]}" for name in self.predicates), "; ")
        super().__init__(
            f"No skill achieves {some(map(repr, self.predicates), limit=30)} here. The goal needs {needs}."
        )


def choose(goal: Goal, world: World) -> list[Literal]:
    """Literals that satisfy the goal, that skills can achieve, and that can hold together."""
    now = {atom: world.holds(atom) for atom in goal.atoms}
    obstacles = {atom: world.things.obstacle(atom, not value) for atom, value in now.items()}

    def price(atom: Atom, value: bool) -> int:
        return 0 if now[atom] == value else LAST_RESORT if obstacles[atom] else 1

    def solve(limits: Sequence[Gate]) -> list[Literal]:
        whole = Gate(tuple(Wire(len(goal.gates) + i) for i in range(-1, len(limits))), len(limits) + 1, len(limits) + 1)
        values = satisfy(goal.atoms, [*goal.gates, *limits, whole], goal.at, price)
        return [Literal(atom, values[atom]) for atom in goal.atoms if atom in values]

    chosen = solve([])
    limits: list[Gate] = []
    for _ in range(MAX_ROUNDS):
        if blocked := {literal: obstacles[literal.atom] or "" for literal in chosen if price(*literal) == LAST_RESORT}:
            raise Unachievable(blocked)
        chosen += _carriers(chosen, world)
        clashes = list(_clashes(chosen, world))
        if not clashes:
            return chosen
        limits = limits or _one_place_each(goal.atoms, world)
        for clash in clashes:
            wires = tuple(Wire(*literal) for literal in clash if literal.atom in now)
            limits.append(Gate(wires, 0, len(wires) - 1))
        try:
            chosen = solve(limits)
        except AxisError:
            break
    first, *others = clashes[0]
    raise Unachievable({first: f"placing cannot give that together with {some(others, ' and ')}"})


def nested(inner: str, outer: str, rests: Mapping[str, list[Atom]], world: World) -> bool:
    """Whether `inner` ends up in `outer`, if objects go where `rests` says and the others stay."""
    names, seen = [inner], {inner}
    for name in names:
        for predicate, (_, below) in rests.get(name) or world.related(name, RESTS):
            if (predicate, below) == ("inside", outer):
                return True
            if below not in seen:
                seen.add(below)
                names.append(below)
    return False


def resting_places(literals: Sequence[Literal]) -> dict[str, list[Atom]]:
    rests = collections.defaultdict(list)
    for atom, positive in literals:
        if positive and atom.predicate in RESTS:
            rests[atom.arguments[0]].append(atom)
    return dict(rests)


def _carriers(literals: Sequence[Literal], world: World) -> list[Literal]:
    """A pizza that must be on a plate and in the fridge needs the plate in the fridge, which goals leave unsaid."""
    rests, things, wanted, added = resting_places(literals), world.things, set(literals), []
    for atoms in list(rests.values()):
        for near, far in itertools.permutations(atoms, 2):
            carrier, container = near.arguments[1], far.arguments[1]
            free = carrier in things.movable and carrier not in rests and carrier != container
            if free and far.predicate == "inside" and not nested(container, carrier, rests, world):
                atom = Atom("inside", (carrier, container))
                if Literal(atom, False) not in wanted and things.kinds[carrier] != things.kinds[container]:
                    rests[carrier] = [atom]
                    added.append(Literal(atom, True))
    for atom, positive in literals:  # and one that must leave the fridge takes its plate out
        stack = _stack(atom.arguments[0], rests) if atom.predicate == "inside" and not positive else []
        if stack and (carrier := stack[-1].arguments[1]) in things.movable:
            added.append(Literal(Atom("inside", (carrier, atom.arguments[1])), False))
    return added


def _stack(name: str, rests: Mapping[str, list[Atom]]) -> list[Atom]:
    """What an object is to rest on, and what that is to rest on, and so on."""
    atoms: dict[str, Atom] = {}
    while name in rests and name not in atoms:
        atoms[name] = rests[name][0]
        name = atoms[name].arguments[1]
    return list(atoms.values())


def _clashes(literals: Sequence[Literal], world: World) -> Iterator[list[Literal]]:
    """Sets of literals that cannot hold together: an object in two places, in and out of one, or in a ring."""
    rests = resting_places(literals)

    def implies(first: Atom, second: Atom) -> bool:
        near, far = first.arguments[1], second.arguments[1]
        return second.predicate == "inside" and (near == far or nested(near, far, rests, world))

    for atoms in rests.values():
        if not all(map(world.holds, atoms)):
            pairs = itertools.combinations(atoms, 2)
            if pair := next((pair for pair in pairs if not implies(*pair) and not implies(*pair[::-1])), None):
                yield [Literal(atom, True) for atom in pair]
    for atom, positive in literals:
        if atom.predicate == "inside" and not positive:
            stack = _stack(atom.arguments[0], rests)
            if any((below.predicate, below.arguments[1]) == ("inside", atom.arguments[1]) for below in stack):
                yield [Literal(atom, False), *(Literal(below, True) for below in stack)]
    try:
        graphlib.TopologicalSorter({name: [a.arguments[1] for a in atoms] for name, atoms in rests.items()}).prepare()
    except graphlib.CycleError as error:
        ring = [next(a for a in rests[top] if a.arguments[1] == low) for low, top in itertools.pairwise(error.args[1])]
        if not all(map(world.holds, ring)):
            yield [Literal(atom, True) for atom in ring]


def _one_place_each(atoms: Sequence[Atom], world: World) -> list[Gate]:
    """An object is on one thing at most, and in one container of each type. Saying so at once saves many rounds."""
    groups = collections.defaultdict(list)
    for atom in atoms:
        if atom.predicate in RESTS:
            name, place = atom.arguments
            groups[name, atom.predicate == "inside" and world.things.kinds.get(place)].append(Wire(atom))
    return [Gate(tuple(wires), 0, 1) for wires in groups.values() if len(wires) > 1]
