"""The five skills as operators: what each needs, and what it changes."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from axis_jax.errors import AxisError, unknown_name
from axis_jax.kitchen.planning.things import DIRT, MUTUAL, PLACES, SHELVED, SPATIAL, SUPPORTS, Things
from axis_jax.sim.bddl import Atom

SKILLS = ("grasp", "place", "open", "close", "wipe")
MAX_SUPPORTS = 100  # under one object. Each step looks through them all for doors.

State = frozenset[Atom]  # the true atoms. All others are false, unless they follow from these.


class Step(NamedTuple):
    skill: str
    hand: str
    target: str  # the object to grasp, the place to put one, or the thing to open, close or wipe
    held: str | None = None  # the object that is placed, or that wipes
    relation: str | None = None  # of the placed object to the target
    also: tuple[tuple[str, str], ...] = ()  # further relations that the spot must give, each with its object

    def __str__(self) -> str:
        what = self.target
        if self.skill == "place":
            what = f"{self.held} " + " and ".join(f"{relation} {name}" for relation, name in self.spot)
        elif self.skill == "wipe":
            what = f"{self.target} with {self.held}"
        return f"{self.skill} {what} ({self.hand} hand)"

    @property
    def spot(self) -> tuple[tuple[str, str], ...]:
        return ((self.relation or "", self.target), *self.also)


class World:
    """A state that steps change in place, indexed so that a step's cost does not grow with the number of objects."""

    def __init__(self, things: Things, hands: Sequence[str], state: Iterable[Atom]) -> None:
        self.things, self.hands = things, hands
        self.atoms: set[Atom] = set()
        self.index: dict[tuple[str, int], dict[Atom, None]] = collections.defaultdict(dict)  # by argument and place
        for atom in sorted(state):
            self.add(atom)

    def add(self, atom: Atom) -> None:
        self.atoms.add(atom)
        for side, name in enumerate(atom.arguments):
            self.index[name, side][atom] = None

    def remove(self, atoms: Iterable[Atom]) -> None:
        for atom in list(atoms):
            self.atoms.discard(atom)
            for side, name in enumerate(atom.arguments):
                self.index[name, side].pop(atom, None)

    def related(self, name: str, predicates: Iterable[str], side: int = 0) -> list[Atom]:
        """The atoms of these predicates that have `name` as argument number `side`."""
        return [atom for atom in self.index[name, side] if atom.predicate in predicates]

    def held(self, hand: str) -> str | None:
        return next((atom.arguments[1] for atom in self.related(hand, ["holding"])), None)

    def holder(self, name: str) -> str | None:
        return next((atom.arguments[0] for atom in self.related(name, ["holding"], 1)), None)

    def chain(self, name: str, side: int) -> list[Atom]:
        """The supports that lead from an object to the ground (side 0), or to all that it carries (side 1)."""
        names, seen, atoms = [name], {name}, []
        for current in names:
            for atom in self.related(current, SUPPORTS, side):
                atoms.append(atom)
                if (other := atom.arguments[1 - side]) not in seen:
                    seen.add(other)
                    names.append(other)
            if side == 0 and len(atoms) > MAX_SUPPORTS:
                raise AxisError(f"{name} is on or in a pile that is over the limit of {MAX_SUPPORTS} things.")
        return atoms

    def load(self, name: str) -> set[str]:
        """An object, and all that travels with it."""
        return {name, *(atom.arguments[0] for atom in self.chain(name, 1))}

    def containers(self, name: str) -> list[str]:
        """All that an object is in, from the innermost."""
        return [atom.arguments[1] for atom in self.chain(name, 0) if atom.predicate == "inside"]

    def holds(self, atom: Atom) -> bool:
        predicate, names = atom
        if atom in self.atoms:
            return True
        if predicate == "inside":
            return names[1] in self.containers(names[0])
        if predicate in MUTUAL:
            causes = (predicate, "ontop") if predicate == "touching" else (predicate,)
            return any(Atom(cause, pair) in self.atoms for cause in causes for pair in (names, names[::-1]))
        if predicate == "contains":
            return Atom("filled", names) in self.atoms
        return predicate == "real" and names[0] not in self.things.future

    def doors(self, step: Step) -> list[str]:
        """What must be open for a step, from the outermost."""
        names = []
        for relation, target in step.spot:
            enters = relation == "inside" or (step.skill == "wipe" and self.things.kinds[target] in SHELVED)
            names += [*reversed(self.containers(target)), *[target] * enters]
        return [name for name in dict.fromkeys(names) if name in self.things.openable]

    def is_open(self, name: str) -> bool:
        return Atom("open", (name,)) in self.atoms

    def lift(self, name: str) -> None:
        """Parts an object, with all that it carries, from its place, its neighbours and any hand."""
        load = self.load(name)
        touched = [atom for member in load for side in (0, 1) for atom in self.related(member, SPATIAL, side)]
        self.remove(atom for atom in touched if not load.issuperset(atom.arguments))
        self.remove(self.related(name, ["holding"], 1))

    def put(self, name: str, spot: Sequence[tuple[str, str]]) -> None:
        self.lift(name)
        for relation, target in spot:
            self.add(Atom(relation, (name, target)))
        if spot[0][0] not in SUPPORTS:  # beside a thing is in whatever that is in
            for container in self.containers(spot[0][1])[:1]:
                self.add(Atom("inside", (name, container)))

    def apply(self, step: Step) -> None:
        if fault := self.fault(step):
            raise AxisError(f"Cannot {step}: {fault}.")
        if step.skill == "grasp":
            self.lift(step.target)
            self.add(Atom("holding", (step.hand, step.target)))
        elif step.skill == "place":
            self.put(step.held or "", step.spot)
        elif step.skill == "open":
            self.add(Atom("open", (step.target,)))
        elif step.skill == "close":
            self.remove([Atom("open", (step.target,))])
        else:
            self.remove(filter(self.things.wipes_off, self.related(step.target, DIRT)))

    def fault(self, step: Step) -> str | None:
        """The precondition that a step lacks, if any."""
        things, targets = self.things, [target for _, target in step.spot]
        for kind, names, known in (
            ("skill", [step.skill], SKILLS),
            ("hand", [step.hand], self.hands),
            ("solid object", targets, things.solid),
        ):
            if wrong := [name for name in names if name not in known]:
                raise unknown_name(kind, wrong[0], known)
        held = self.held(step.hand)
        if held != step.held or (held is not None) != (step.skill in ("place", "wipe")):
            return f"the hand holds {held or 'nothing'}"
        if shut := [name for name in self.doors(step) if not self.is_open(name)]:
            return f"{shut[0]} is closed"
        if step.skill == "grasp":
            if self.holder(step.target):
                return "another hand holds it"
            return None if step.target in things.movable else "it cannot be picked up"
        if held is None:
            if step.target not in things.openable:
                return "it has no door or lid"
            return "it is so already" if self.is_open(step.target) == (step.skill == "open") else None
        if step.skill == "wipe":
            return None if held in things.wipers and held != step.target else f"{held} cannot wipe it"
        if wrong := [relation for relation, _ in step.spot if relation not in PLACES]:
            raise unknown_name("relation", wrong[0], PLACES)
        if any(relation in SUPPORTS and target != step.target for relation, target in step.also):
            return "an object rests in one place"
        return "the object carries that place" if self.load(held).intersection(targets) else None
