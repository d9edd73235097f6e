"""A task, and its file: what to do, in which scene, with which objects, where they lie, and how to tell success."""

import functools
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from axis_jax import configs, storage
from axis_jax.errors import AxisError, unknown_name
from axis_jax.sim import bddl, goals
from axis_jax.tabletop.catalogue import ITEMS
from axis_jax.tabletop.fixtures import FIXTURES, Fixture
from axis_jax.tabletop.items import COLOURS, Item
from axis_jax.tabletop.scanned import Scan
from axis_jax.tabletop.scenes import CATEGORIES

FORMAT, VERSION = "axis-task", 1
SLOTS = 8
"""The most objects that a task has. They are the first of its things; then come these."""
FIXTURE, LEAVES, TABLE = SLOTS, (SLOTS + 1, SLOTS + 2), SLOTS + 3
THINGS = TABLE + 1
PREDICATES = {
    **dict.fromkeys(("inside", "ontop", "nextto", "leftof", "rightof", "infrontof", "behind", "aligned"), 2),
    **dict.fromkeys(("grasped", "raised", "upright", "open", "closed", "lifted", "touched", "opened"), 1),
}
GOAL_SIZE = goals.Size(atoms=24, gates=16, depth=4)

Family = Literal[
    "pick-and-place",
    "stacking",
    "sorting",
    "pushing",
    "pouring",
    "insertion",
    "alignment",
    "tool use",
    "drawers and doors",
]
FAMILIES: tuple[Family, ...] = get_args(Family)
Fraction = Annotated[float, Field(ge=0, le=1)]
Metres = Annotated[float, Field(ge=-2, le=2)]


@configs.strict
@dataclass(frozen=True)
class SceneSpec:
    """
    Attributes:
        opened: How far each drawer or door of the fixture starts open.
    """

    category: str
    fixture: str | None = None
    fixture_colour: str = "brown"
    opened: dict[str, Fraction] = field(default_factory=dict)


@configs.strict
@dataclass(frozen=True)
class ObjectSpec:
    """
    Attributes:
        item: A name in the catalogue, or in the task's own `scans`.
        role: Clutter is left out of some worlds. A bystander is in all of them, though the goal does not name it.
    """

    item: str
    colour: str
    role: Literal["subject", "target", "source", "tool", "bystander", "clutter"]


@configs.strict
@dataclass(frozen=True)
class Placement:
    """In metres and radians, in the frame of what the object rests in or on. Its height follows from that."""

    x: Metres
    y: Metres
    yaw: float = 0
    support: str = "table"


@configs.strict
@dataclass(frozen=True)
class Tolerances:
    """
    Attributes:
        centring: The share of a surface's length and width that an object's middle must be over.
        gap: Metres between neighbours.
        offset: Metres that an object may stray from the line to the left, right, front or back of another.
        angle: Radians between aligned objects.
        open: The least share of its travel at which a drawer or door is open; `closed` is the most.
    """

    centring: Fraction
    gap: Fraction
    offset: Fraction
    angle: Fraction
    open: Fraction
    closed: Fraction


@configs.strict
@dataclass(frozen=True)
class Checker:
    """
    Attributes:
        bddl: A BDDL problem over the task's things. Its goal is what counts; the layout gives the start.
        seconds: When an attempt ends.
    """

    bddl: str
    tolerances: Tolerances
    seconds: Annotated[float, Field(gt=0, le=600)]


def symbol(name: str) -> str:
    return name.replace(" ", "_")


@configs.strict
@dataclass(frozen=True)
class Task:
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,119}$")]
    instruction: str
    difficulty: Annotated[int, Field(ge=1, le=5)]
    family: Family
    scene: SceneSpec
    objects: Annotated[dict[str, ObjectSpec], Field(max_length=SLOTS)]
    layout: dict[str, Placement]
    checker: Checker
    held_out: bool = False
    scans: Annotated[dict[str, Scan], Field(max_length=SLOTS)] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _known("scene category", [self.scene.category], CATEGORIES)
        _known("fixture", [self.scene.fixture] if self.scene.fixture else [], FIXTURES)
        _known("item", [spec.item for spec in self.objects.values()], self.scans | ITEMS)
        _known("colour", [self.scene.fixture_colour, *(spec.colour for spec in self.objects.values())], COLOURS)
        _known("drawer or door", self.scene.opened, [name for name, thing in self.things.items() if thing in LEAVES])
        for name in self.layout.keys() ^ self.objects.keys():
            raise AxisError(
                f"{name} must be in both layout and objects, or in neither. Any x and y will do for repair."
            )
        if taken := [name for name in self.objects if self.things[name] >= SLOTS]:
            raise AxisError(f"An object cannot be called {taken[0]}: the scene has one.")
        _known("support", [place.support for place in self.layout.values()], self.things)
        for name, place in self.layout.items():
            if place.support in self.layout and self.layout[place.support].support != "table":
                raise AxisError(f"{name} starts on {place.support}, which must then start on the table.")

    @property
    def fixture(self) -> Fixture | None:
        return FIXTURES[self.scene.fixture] if self.scene.fixture else None

    @functools.cached_property
    def items(self) -> list[Item]:
        """Each object's model, in the order of `objects`."""
        scanned = {name: scan.item(name) for name, scan in self.scans.items()}
        return [scanned.get(spec.item) or ITEMS[spec.item] for spec in self.objects.values()]

    @functools.cached_property
    def things(self) -> dict[str, int]:
        """The number of everything that a goal can name."""
        things = {name: slot for slot, name in enumerate(self.objects)} | {"table": TABLE}
        if self.fixture:
            things[self.fixture.name] = FIXTURE
            things |= {symbol(leaf.name): thing for leaf, thing in zip(self.fixture.leaves, LEAVES, strict=False)}
        return things

    @functools.cached_property
    def goal(self) -> goals.Goal:
        return _goal(self.checker.bddl, self.name, tuple(self.things))

    def record(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **configs.dump(self)}


@functools.lru_cache(16)
def _goal(text: str, task: str, things: tuple[str, ...]) -> goals.Goal:
    """Each repair of a layout makes a new task with the same goal."""
    problem = bddl.parse_problem(text, f"the checker of {task}")
    _known("thing in the scene", problem.objects, things)
    return goals.compile_goal(problem, PREDICATES)


def _known(kind: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)


def parse_task(record: object, origin: object) -> Task:
    return configs.parse(Task, storage.fields_of(storage.check_version(record, origin, FORMAT, VERSION)), origin)


def read_task(path: str | os.PathLike[str]) -> Task:
    return parse_task(storage.read_json(Path(path)), path)
