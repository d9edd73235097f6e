"""M-EMBER's loop: detectors ground the state, the planner orders skills, the first one runs, and it plans again."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.kitchen import env, layout
from axis_jax.kitchen.driving import Driver
from axis_jax.kitchen.layout import BUCKET, CLOTH, CUPBOARD, FIXTURES, FLOOR, HOMES, ITEMS
from axis_jax.kitchen.planning import activity
from axis_jax.kitchen.planning.operators import Step
from axis_jax.kitchen.planning.planner import Planner
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.skills import SKILLS
from axis_jax.kitchen.worlds import Worlds
from axis_jax.sim.bddl import Atom

MAX_SKILLS = 30
_AGREEMENT = 3
"""A skill ends when its detector has said yes this many times running."""
_CLAIMS = {"grasp": "holding {}", "place": "{} in bucket", "open": "{} open", "close": "{} closed", "wipe": "{} wiped"}
_RIVALS = {"grasp": "place", "place": "grasp", "open": "close", "close": "open"}
"""An answer about a thing makes the rival detector's last one out of date."""

Actor = Callable[[Worlds, str, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From a skill and its target in each world, the skill's action and the probability that it has succeeded."""


class Learned(Protocol):
    @property
    def size(self) -> int: ...

    def infer(self, observation: env.Observation, /) -> Mapping[str, np.ndarray]: ...


def scripted(worlds: Worlds, skill: str, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Acts and judges by the simulator's true state."""
    return SKILLS[skill].script(worlds, target), SKILLS[skill].success(worlds, target)


def from_pixels(skills: Mapping[str, Learned]) -> Actor:
    """Acts and judges by learned skills, which are given `env.observe` and nothing else."""
    if missing := [name for name in SKILLS if name not in skills]:
        raise AxisError(f"The activity needs all five skills, and '{missing[0]}' is missing.")

    def actor(worlds: Worlds, skill: str, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answer = skills[skill].infer(env.observe(worlds, skill, target, skills[skill].size))
        return np.asarray(answer["actions"]), np.asarray(answer["success"])

    return actor


def planner_for(kitchen: layout.Kitchen) -> Planner:
    """The robot is told what each fixture holds at the start."""
    objects = [slot for slot in np.flatnonzero(kitchen.present) if slot != CLOTH]
    cupboard, drawer = ({name: [ITEMS[slot] for slot in objects if FIXTURES[HOMES[slot]] == name]} for name in FIXTURES)
    return Planner(activity.cleaning_kitchen(cupboard, drawer, {FIXTURES[CUPBOARD]: ITEMS[CLOTH]}), hands=("right",))


class Executor:
    """Cleans a single world. `watch` is called after every control step.

    Attributes:
        state: What it believes.
        beliefs: Each detector's latest probability, by claim, with the newest last.
        history: Each step that it tried, and what came of it.
    """

    def __init__(
        self, kitchen: layout.Kitchen, worlds: Worlds, actor: Actor, dice: Dice, watch: Callable[[Executor], None]
    ) -> None:
        self.kitchen, self.worlds, self.actor, self._watch = kitchen, worlds, actor, watch
        self.planner, self.driver = planner_for(kitchen), Driver(worlds, dice, self._step)
        self.state, self.steps, self.acting = self.planner.initial, 0, False
        self.plan: tuple[Step, ...] = ()
        self.beliefs: dict[str, float] = {}
        self.history: list[tuple[Step, str]] = []

    def _step(self, action: np.ndarray) -> None:
        self.worlds.step(action)
        self.steps += 1
        self._watch(self)

    def _consult(self, skill: str, name: str) -> tuple[np.ndarray, bool]:
        target = (ITEMS if name in ITEMS else FIXTURES).index(name)
        action, probability = self.actor(self.worlds, skill, np.array([target]))
        claim = _CLAIMS[skill].format(name)
        for rival in (skill, _RIVALS.get(skill, skill)):
            self.beliefs.pop(_CLAIMS[rival].format(name), None)
        self.beliefs[claim] = float(probability[0])
        return action, self.beliefs[claim] > 0.5

    def _perform(self, skill: str, name: str) -> bool:
        self.acting, agreed = True, 0
        for left in range(SKILLS[skill].horizon + _AGREEMENT, 0, -1):
            action, done = self._consult(skill, name)
            agreed = agreed + 1 if done else 0
            if agreed == _AGREEMENT or left == 1:
                break
            self._step(env.whole_body(action))
        self.acting = False
        return agreed > 0

    def _go(self, skill: str, place: int, carrying: bool = False, near: bool = False) -> None:
        self.driver.go(skill, place, self.kitchen.sites.at(place), carrying, near)

    def _search(self, name: str, otherwise: str) -> np.ndarray | None:
        """Looks for an item and believes what it finds. Returns its position if that is on the floor."""
        place, point = self.driver.find(ITEMS.index(name))
        where = activity.FLOOR if place == FLOOR else activity.BUCKET if place == BUCKET else otherwise
        self.state = self.planner.moved(self.state, name, "ontop" if place == FLOOR else "inside", where)
        return point if place == FLOOR else None

    def _grasp(self, name: str) -> str:
        home = int(HOMES[ITEMS.index(name)])
        missed = sum((step.target, result) == (name, "failed") for step, result in self.history[-2:]) == 2
        if missed or Atom("ontop", (name, activity.FLOOR)) in self.state:
            if (point := self._search(name, FIXTURES[home])) is None:
                return "not on the floor"
            self.driver.approach(ITEMS.index(name), point)
        else:
            self._go("open", home)
            if not self._consult("open", FIXTURES[home])[1]:
                self.state -= {Atom("open", (FIXTURES[home],))}
                return "found it closed"
            self._go("grasp", home, near=True)
        return "done" if self._perform("grasp", name) else "failed"

    def _use(self, step: Step, name: str) -> str:
        """Places or wipes with an item, once it has seen that it still holds it."""
        home = FIXTURES[HOMES[ITEMS.index(name)]]
        if step.skill == "wipe":
            self._go("wipe", CUPBOARD, True, near=self.driver.at in (("grasp", CUPBOARD), ("wipe", CUPBOARD)))
        else:
            self._go("place", BUCKET, True, near=self.driver.at == ("place", BUCKET))
        if not self._consult("grasp", name)[1]:
            self._search(name, home)
            return "dropped it"
        if self._perform(step.skill, name if step.skill == "place" else step.target):
            return "done"
        if step.skill == "place" and not self._consult("grasp", name)[1]:
            self._search(name, activity.BUCKET)
        return "failed"

    def _try(self, step: Step) -> str:
        if step.held is not None:
            return self._use(step, step.held)
        if step.skill == "grasp":
            return self._grasp(step.target)
        just_looked = bool(self.history) and self.history[-1][1] == "found it closed"
        self._go(step.skill, FIXTURES.index(step.target), near=just_looked and step.skill == "open")
        return (
            "done" if self._consult(step.skill, step.target)[1] or self._perform(step.skill, step.target) else "failed"
        )

    def run(self) -> bool:
        """Whether it believes that the goal holds when it stops."""
        while plan := self.planner.plan(self.state):
            if len(self.history) == MAX_SKILLS:
                return False
            self.plan, step = plan, plan[0]
            if step.skill == "place" and step.target != activity.BUCKET:
                # To free its hand for a door, it can put a thing nowhere but in the bucket.
                step = step._replace(target=activity.BUCKET, relation="inside")
            if step.skill == "grasp" and Atom("inside", (step.target, activity.BUCKET)) in self.state:
                return False
            if (result := self._try(step)) == "done":
                self.state = self.planner.apply(self.state, step)
            self.history.append((step, result))
        self.plan = ()
        self.driver.withdraw(False)
        return True
