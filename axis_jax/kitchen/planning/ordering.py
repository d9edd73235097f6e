"""Orders the skills that make chosen literals true.

Each object is one job: open what is in the way, grasp it, wipe with it if it is a cloth, and place it. A job follows
the jobs of the objects that it rests on. Otherwise jobs go container by container, and doors are closed last.
"""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from axis_jax.kitchen.planning.ends import RESTS, Unachievable, nested, resting_places
from axis_jax.kitchen.planning.operators import Step, World
from axis_jax.kitchen.planning.things import DIRT, MUTUAL, PLACES, SPATIAL
from axis_jax.sim.bddl import Atom, Literal

PASSES = 4  # a move can undo a finished job, as when a tray leaves with a cup on it

Spot = list[tuple[str, str]]


def order(literals: Sequence[Literal], world: World) -> list[Step]:
    """Steps that make the literals true. They are applied to `world` on the way."""
    schedule = _Schedule(literals, world)
    for _ in range(PASSES):
        schedule.run()
        if not (unmet := [literal for literal in literals if not schedule.met(literal)]):
            return schedule.closing_early()
    raise Unachievable(dict.fromkeys(unmet, "it does not hold together with the rest of the goal"))


class _Schedule:
    def __init__(self, literals: Sequence[Literal], world: World) -> None:
        self.literals, self.world, self.things = literals, world, world.things
        self.wanted = set(literals)
        self.rests = resting_places(literals)
        self.duties: dict[str, list[Literal]] = collections.defaultdict(list)  # by each object whose move can meet them
        for literal in literals:
            predicate, names = literal.atom
            if predicate in SPATIAL:
                for name in names if predicate in MUTUAL else names[:1]:
                    if name in self.things.movable:
                        self.duties[name].append(literal)
        self.steps: list[Step] = []
        self.pauses: list[int] = []  # the numbers of steps after which the hands are empty
        self.last_use: dict[str, int] = {}  # the number of steps after which a door is no longer needed

    def met(self, literal: Literal) -> bool:
        return self.world.holds(literal.atom) == literal.positive

    def run(self) -> None:
        world = self.world
        wipes = self.assign_wipes()
        held = [name for hand in world.hands if (name := world.held(hand))]
        jobs = list(self.sequence([*held, *self.duties, *wipes], wipes))
        waiting = set(jobs)
        for name in jobs:
            waiting.remove(name)
            duties = [  # a mutual relation is left to whichever of its objects comes later
                duty
                for duty in self.duties.get(name, [])
                if duty.atom.predicate not in MUTUAL or waiting.isdisjoint(duty.atom.arguments)
            ]
            if name in wipes or not all(map(self.met, duties)) or (world.holder(name) and self.things.surfaces):
                self.carry(name, duties, wipes.get(name, []))
        doors = [literal for literal in self.literals if literal.atom.predicate == "open"]
        for atom, positive in sorted(doors, key=lambda door: -len(world.containers(door.atom.arguments[0]))):
            if world.holds(atom) != positive:
                self.swing("open" if positive else "close", atom.arguments[0])

    def assign_wipes(self) -> dict[str, list[str]]:
        """The things that each cloth wipes. A cupboard's own cloth is best, and then one that is at hand."""
        world, wipes, own = self.world, collections.defaultdict(list), collections.defaultdict(list)
        cloths = sorted(self.things.wipers, key=lambda name: (not world.holder(name), self.shut_in(name)))
        for cloth in cloths:
            for container in world.containers(cloth):
                own[container].append(cloth)
        dirty = [atom for atom, positive in self.literals if atom.predicate in DIRT and not positive]
        for target in dict.fromkeys(atom.arguments[0] for atom in dirty if world.holds(atom)):
            wipes[next(name for name in itertools.chain(own[target], cloths) if name != target)].append(target)
        return wipes

    def shut_in(self, name: str) -> bool:
        return not all(map(self.world.is_open, self.world.doors(Step("grasp", "", name))))

    def sequence(self, names: Sequence[str], wipes: dict[str, list[str]]) -> Iterator[str]:
        """What is in hand, then what is in reach, by container, cloths last. An object follows what it rests on."""
        world, jobs = self.world, set(names)
        numbers = {name: number for number, name in enumerate(self.things.kinds)}

        def rank(name: str) -> tuple[bool, bool, int, bool, int]:
            site = numbers[containers[-1]] if (containers := world.containers(name)) else -1
            return not world.holder(name), self.shut_in(name), site, name in wipes, numbers[name]

        stack = [(name, False) for name in sorted(jobs, key=rank, reverse=True)]
        while stack:
            name, ready = stack.pop()
            if ready:
                yield name
            elif name in jobs:
                jobs.remove(name)
                below = [atom for atom, positive in self.duties.get(name, []) if positive]
                stack += [(name, True), *((a.arguments[1], False) for a in below if a.predicate not in MUTUAL)]

    def carry(self, name: str, duties: Sequence[Literal], wipes: Sequence[str]) -> None:
        world = self.world
        spot = self.spot(name, duties)
        for _, target in spot:
            if target in world.load(name):
                self.carry(target, [], [])
        uses = [Step("wipe", "", target, name) for target in wipes]
        uses += [Step("place", "", spot[0][1], name, spot[0][0], tuple(spot[1:]))] if spot else []
        for step in [Step("grasp", "", name), *uses]:
            self.clear_way(step)
        if not (hand := world.holder(name)):
            self.do(Step("grasp", hand := self.free_hand(), name))
        for step in uses:
            self.do(step._replace(hand=hand))

    def spot(self, name: str, duties: Sequence[Literal]) -> Spot:
        """Where an object goes: the innermost place that is asked for, and its neighbours there."""
        asked = [
            (predicate, names[names[0] == name])
            for (predicate, names), positive in duties
            if positive and predicate in PLACES
        ]
        rests = [place for place in asked if place[0] in RESTS]
        outer = [
            (relation, target)
            for relation, target in rests
            if relation == "inside" and any(nested(other, target, self.rests, self.world) for _, other in rests)
        ]
        inner = [place for place in rests if place not in outer] or rests
        spot = [place for place in inner if place[1] == inner[0][1]]  # both on and in a pan, say
        spot += [place for place in dict.fromkeys(asked) if place[0] not in RESTS]
        if spot:
            return spot
        if name in self.things.wipers and all(map(self.met, duties)):  # back to where it was
            spot = [(atom.predicate, atom.arguments[1]) for atom in self.world.related(name, RESTS)][:1]
        return spot or self.spare_spot(name)

    def spare_spot(self, name: str) -> Spot:
        """Somewhere to put an object down that the goal does not forbid. Without one, it stays in the hand."""
        things, load = self.things, self.world.load(name)
        for relation, places in (("ontop", things.surfaces), ("inside", things.openable), ("ontop", things.movable)):
            for place in places:
                follow = [
                    (relation, place),
                    ("touching", place),
                    *(("inside", c) for c in self.world.containers(place)),
                ]
                banned = any(Literal(Atom(how, (name, other)), False) in self.wanted for how, other in follow)
                if not banned and place not in load:
                    return [(relation, place)]
        return []

    def free_hand(self) -> str:
        world = self.world
        for hand in world.hands:
            if world.held(hand) is None:
                return hand
        hand = world.hands[-1]
        name = world.held(hand) or ""
        if not self.things.surfaces:
            holding = Literal(Atom("holding", (hand, name)), False)
            raise Unachievable({holding: "the problem has no floor or fixed surface to put it on"})
        self.do(Step("place", hand, self.things.surfaces[0], name, "ontop"))
        return hand

    def clear_way(self, step: Step) -> None:
        for door in self.world.doors(step):
            if not self.world.is_open(door):
                self.do(Step("open", self.free_hand(), door))

    def swing(self, skill: str, name: str) -> None:
        self.clear_way(Step(skill, "", name))
        self.do(Step(skill, self.free_hand(), name))

    def do(self, step: Step) -> None:
        world = self.world
        if not any(map(world.held, world.hands)):
            self.pauses.append(len(self.steps))
        self.steps.append(step)
        self.last_use |= dict.fromkeys(world.doors(step) + [step.target] * (step.skill == "open"), len(self.steps))
        world.apply(step)

    def closing_early(self) -> list[Step]:
        """The steps, with each fixture closed as soon as it is done with and the hands are empty."""
        closes = collections.Counter(step.target for step in self.steps if step.skill == "close")

        def position(number: int) -> tuple[int, int]:
            skill, _, name, *_ = self.steps[number]
            if skill == "close" and closes[name] == 1 and name not in self.things.movable:
                later = bisect.bisect_left(self.pauses, self.last_use.get(name, 0))
                pause = self.pauses[later] if later < len(self.pauses) else number
                if pause < number and not self.world.containers(name):
                    return pause, 0
            return number, 1

        return [self.steps[number] for number in sorted(range(len(self.steps)), key=position)]
