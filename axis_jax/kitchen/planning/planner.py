"""Plans for a BDDL problem, from its initial state or from any other."""

import difflib
import logging
from collections.abc import Iterable, Sequence

import numpy as np

from axis_jax.errors import AxisError, unknown_name
from axis_jax.kitchen.planning.ends import choose
from axis_jax.kitchen.planning.operators import State, Step, World
from axis_jax.kitchen.planning.ordering import order
from axis_jax.kitchen.planning.things import ARGUMENTS, PLACES, SPATIAL, Things
from axis_jax.sim.bddl import Atom, Literal, Problem
from axis_jax.sim.goals import compile_goal

log = logging.getLogger(__name__)

HANDS = ("right", "left")


class Planner:
    """Grounds a problem once. Each step takes the first of `hands` that is free."""

    def __init__(self, problem: Problem, hands: Sequence[str] = HANDS) -> None:
        if not hands:
            raise AxisError("The planner needs at least one hand.")
        self.problem, self.hands = problem, tuple(hands)
        self.goal = compile_goal(problem)
        _check_arguments([*(literal.atom for literal in problem.init), *self.goal.atoms])
        _check_facts(problem.init)
        self.things = Things(problem, self.goal.atoms)
        self.initial: State = frozenset(literal.atom for literal in problem.init if literal.positive)

    def plan(self, state: State | None = None) -> tuple[Step, ...]:
        """Steps that reach the goal, checked by applying them. There are none if it holds already.

        Raises:
            Unachievable: It names the predicates that no skill achieves.
        """
        state = self.initial if state is None else state
        if self.satisfied(state):
            return ()
        world = self._world(state)
        steps = tuple(order(choose(self.goal, world), world))
        if not self.satisfied(self.apply(state, *steps)):
            raise RuntimeError(f"The plan for {self.problem.name} does not reach its goal.")
        return steps

    def apply(self, state: State, *steps: Step) -> State:
        """The state after steps that succeed. One whose preconditions do not hold is an error."""
        world = self._world(state)
        for step in steps:
            world.apply(step)
        return frozenset(world.atoms)

    def satisfied(self, state: State) -> bool:
        world = self._world(state)
        return bool(self.goal(np.array([world.holds(atom) for atom in self.goal.atoms])))

    def moved(self, state: State, name: str, relation: str, place: str) -> State:
        """The state with an object found somewhere else, as after a drop. No hand holds it."""
        if relation not in PLACES:
            raise unknown_name("relation", relation, PLACES)
        if unknown := [one for one in (name, place) if one not in self.problem.objects]:
            raise unknown_name("object", unknown[0], self.problem.objects)
        world = self._world(state)
        world.put(name, [(relation, place)])
        return frozenset(world.atoms)

    def _world(self, state: State) -> World:
        _check_arguments(state)
        known = self.problem.objects
        for predicate, names in state:
            if predicate == "holding" and names[0] not in self.hands:
                raise unknown_name("hand", names[0], self.hands)
            for name in names[1:] if predicate == "holding" else names if predicate in SPATIAL else ():
                if name not in known:
                    raise unknown_name("object", name, known)
        return World(self.things, self.hands, state)


def _check_facts(facts: Sequence[Literal]) -> None:
    """A fact that no skill reads is allowed, so a misspelt one would silently give the plan for another state."""
    stated = set(facts)
    for atom, positive in facts:
        if not positive and Literal(atom, True) in stated:
            raise AxisError(f"The initial state has both {atom} and (not {atom}).")
    known = [*ARGUMENTS, "inroom"]
    for name in dict.fromkeys(atom.predicate for atom, _ in facts):
        if name not in known and (close := difflib.get_close_matches(name, known, 1, 0.8)):
            log.warning(f"The initial state's '{name}' means nothing to the planner. Did you mean {close[0]}?")


def _check_arguments(atoms: Iterable[Atom]) -> None:
    for atom in atoms:
        if (wanted := ARGUMENTS.get(atom.predicate, len(atom.arguments))) != len(atom.arguments):
            raise AxisError(f"{atom} is wrong: '{atom.predicate}' takes {wanted} argument{'s' * (wanted != 1)}.")
