"""The task manager: from an instruction's steps to the objects, the scene and the goal that they ask for."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.tabletop import affordances
from axis_jax.tabletop.catalogue import GROUPS
from axis_jax.tabletop.fixtures import FIXTURES, Fixture
from axis_jax.tabletop.instructions import DRAWERS, Phrase, Step
from axis_jax.tabletop.items import Item
from axis_jax.tabletop.task import SLOTS, ObjectSpec, symbol


@dataclass
class Brief:
    """What an instruction asks for, built up step by step.

    Attributes:
        supports: What an object starts in or on, where that is not the table.
        ends: What must be true in the end of each object, drawer or door that the steps move.
        opened: Whether each drawer or door that the steps involve starts open.
    """

    catalogue: Mapping[str, Item]
    difficulty: int
    random: np.random.Generator
    steps: Sequence[Step]
    objects: dict[str, ObjectSpec] = field(default_factory=dict)
    supports: dict[str, str] = field(default_factory=dict)
    ends: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    opened: dict[str, bool] = field(default_factory=dict)
    fixture: Fixture | None = None
    fixture_colour: str | None = None
    _named: list[tuple[Phrase, list[str]]] = field(default_factory=list)

    def item(self, name: str) -> Item:
        return self.catalogue[self.objects[name].item]

    @property
    def phrases(self) -> list[Phrase]:
        return [p for step in self.steps for p in (step.subject, step.target, step.source, step.tool) if p]

    def could_be_meant(self, item: Item) -> bool:
        return any(phrase.noun == item.name or phrase.noun in item.tags for phrase in self.phrases)

    def add(self, item: Item, colour: str | None, role: str) -> str:
        if len(self.objects) == SLOTS:
            raise AxisError(f"The instruction needs more than the {SLOTS} objects that a task can have.")
        same = [spec.colour for spec in self.objects.values() if spec.item == item.name]
        # An object whose colour is not given must not look like one whose colour is.
        unused = [
            c for c in item.colours if c not in same and all(p.colour != c for p in self.phrases if p.noun == item.name)
        ]
        name = f"{symbol(item.name)}_{len(same) + 1}"
        self.objects[name] = ObjectSpec(item.name, colour or str(self.random.choice(unused or item.colours)), role)  # type: ignore[arg-type]
        return name

    def add_bystander(self, phrase: Phrase) -> None:
        """It may be of the same kind as an object that the instruction names only if their colours tell them apart."""
        if phrase.noun not in self.catalogue:
            raise AxisError(f"A bystander must be an object, which '{phrase.noun}' is not.")
        item = self.catalogue[phrase.noun]
        for said in self.phrases:
            if said.noun in (item.name, *item.tags) and not (said.colour and phrase.colour not in (None, said.colour)):
                raise AxisError(
                    f"With that {item.name} there too, '{said.noun}' could mean either. Give them different colours."
                )
        for _ in range(phrase.count or 2):
            self.add(item, phrase.colour, "bystander")

    def _members(self, phrase: Phrase, count: int) -> list[Item]:
        if phrase.noun not in GROUPS:
            return [self.catalogue[phrase.noun]] * count
        others = {p.noun for p in self.phrases} - {phrase.noun}
        members = [item for item in self.catalogue.values() if phrase.noun in item.tags and item.radius < 0.075]
        members = [item for item in members if item.grip is not None and not others & {item.name, *item.tags}]
        members = small if len(small := [item for item in members if item.radius < 0.05]) >= count else members
        if not members:
            raise AxisError(f"The instruction does not tell '{phrase.noun}' from the other things that it names.")
        return [members[index] for index in self.random.choice(len(members), count, replace=count > len(members))]

    def _furniture(self, phrase: Phrase) -> str | None:
        """The name of the fixture, drawer or door that a phrase means, if it means one."""
        kind, door, _ = phrase.noun.partition(" door")
        if phrase.noun in ("drawer", "door") and self.fixture and self.fixture.has_door == (phrase.noun == "door"):
            involved = list(self.opened) or [symbol(leaf.name) for leaf in self.fixture.leaves]
            if len(involved) > 1:
                raise AxisError("Say which drawer: the top drawer or the bottom drawer.")
            return involved[0]
        kind = {"drawer": "chest", "door": "cupboard", **dict.fromkeys(DRAWERS[:2], "cabinet")}.get(kind, kind)
        if kind not in FIXTURES:
            return None
        if self.fixture and self.fixture.name != kind:
            if {kind, self.fixture.name} == {"chest", "cabinet"}:
                raise AxisError("Say which drawer each time: the top drawer or the bottom drawer.")
            raise AxisError(f"A table has room for one piece of furniture, not a {self.fixture.name} and a {kind}.")
        self.fixture, self.fixture_colour = FIXTURES[kind], phrase.colour or self.fixture_colour
        return "door" if door else symbol(phrase.noun)

    def resolve(self, phrase: Phrase, role: str) -> list[str]:
        """The things that a phrase means. They are made when it is first said."""
        if phrase.noun == "table" or (furniture := self._furniture(phrase)):
            if phrase.count != 1 or (phrase.noun == "table" and phrase.colour):
                raise AxisError(f"There is one {phrase.noun}, and it cannot be chosen by number or colour.")
            return ["table" if phrase.noun == "table" else str(furniture)]
        earlier = [names for said, names in self._named if phrase in (said, replace(said, colour=None))]
        earlier = [names for said, names in self._named if phrase == said] or earlier
        if len(earlier) > 1:
            raise AxisError(f"Say which {phrase.noun} is meant, by its colour.")
        if not earlier:
            loose = phrase.noun in self.catalogue and "loose" in self.catalogue[phrase.noun].tags
            members = self._members(phrase, phrase.count or (3 if loose or self.difficulty == 5 else 2))
            earlier = [[self.add(item, phrase.colour, role) for item in members]]
            self._named.append((replace(phrase, new=False), earlier[0]))
        return earlier[0]

    def one(self, phrase: Phrase, role: str) -> str:
        name, *more = self.resolve(phrase, role)
        if more:
            raise AxisError(f"The {role} of a step must be one thing, but '{phrase.noun}' is plural.")
        return name

    def leaf_of(self, thing: str) -> str | None:
        """The drawer or door that gives access to a thing's inside."""
        if not self.fixture or thing in self.objects or thing == "table":
            return None
        if thing == self.fixture.name and len(self.fixture.leaves) > 1:
            raise AxisError("Say which drawer: the top drawer or the bottom drawer.")
        return symbol(self.fixture.leaves[0].name) if thing == self.fixture.name else thing

    def space_of(self, thing: str) -> str:
        """What holds objects: a drawer itself, or the fixture behind a door. It may have to be opened first."""
        if not (leaf := self.leaf_of(thing)):
            return thing
        if ("closed", leaf) in self.ends.get(leaf, ()):
            raise AxisError(f"{affordances.spoken(leaf).capitalize()} is shut before it is reached into.")
        self.opened.setdefault(leaf, self.difficulty <= 2)
        return self.fixture.name if self.fixture and self.fixture.has_door else leaf

    def _end(self, name: str, *literals: tuple[str, ...]) -> None:
        """A later step may put down what was picked up, or shut what was opened. A goal cannot hold any other order."""
        before = self.ends.pop(name, [("raised",)])
        if before[0][0] == "open" and literals[0][0] == "closed":
            literals = (("opened", name), *literals)
        elif before[0][0] != "raised":
            raise AxisError(f"The instruction moves {name} twice, but a goal can only say where things end.")
        self.ends[name] = list(literals)

    def _articulate(self, step: Step, subjects: list[str]) -> None:
        for subject in subjects:
            if not (leaf := self.leaf_of(subject)):
                raise AxisError(
                    f"Only a drawer or a door can {step.verb}, and {affordances.spoken(subject)} is neither."
                )
            self.opened.setdefault(leaf, step.verb == "close")
            if step.verb == "open":
                self.opened[leaf] = False
            self._end(leaf, ("open" if step.verb == "open" else "closed", leaf))

    def _pour(self, step: Step, subjects: list[str], source: str | None, target: str) -> None:
        if source is None and subjects[0] in self.objects and self.item(subjects[0]).cavity is not None:
            source, subjects = subjects[0], self.resolve(Phrase("bead", None, None), "subject") + subjects[1:]
        source = source or self.one(Phrase("cup"), "source")
        affordances.check_pour(self, subjects, source, target)
        for subject in subjects:
            self.supports[subject] = source
            self._end(subject, ("inside", subject, target))
        self._end(source, ("lifted", source), ("ontop", source, "table"), ("upright", source))

    def _move(self, step: Step, subject: str, target: str, tool: str | None) -> None:
        relation = affordances.relation_for(self, step, target)
        target = self.space_of(target) if relation == "inside" else target
        affordances.check_move(self, step, subject, relation, target, tool)
        literals: list[tuple[str, ...]] = [(relation, subject, target)]
        if step.verb == "push":
            literals += [("not touched", subject), ("lifted", tool)] if tool else [("not lifted", subject)]
        self._end(subject, *literals)

    def _free_the_hand(self, subjects: Sequence[str], tool: str | None) -> None:
        """Before a step that is about other things. What was taken out of or off something goes on the table."""
        for held in [name for name, ends in self.ends.items() if ends[0][0] == "raised" and name not in subjects]:
            if held == tool:
                del self.ends[held]
            elif held in self.supports:
                self._end(held, ("ontop", held, "table"))
            else:
                raise AxisError(f"One hand cannot hold {affordances.spoken(held)} and do more. Say where it goes.")

    def _read_step(self, step: Step, moved: list[str], places: list[str]) -> tuple[list[str], str | None]:
        """`moved` and `places` are the subjects, and the targets or sources, of the clause before. Returns its own."""
        subjects = (
            self._pronoun(step, moved, places) if step.subject.noun == "it" else self.resolve(step.subject, "subject")
        )
        others = [thing for thing in moved + places if thing not in subjects]
        source, target, tool = (
            None if phrase is None else self._it(others, step) if phrase.noun == "it" else self.one(phrase, role)
            for phrase, role in ((step.source, "source"), (step.target, "target"), (step.tool, "tool"))
        )
        if not any(other.clause == step.clause and other.verb == "pick" and other is not step for other in self.steps):
            self._free_the_hand(subjects, tool)
        if source and source != "table" and step.verb != "pour":
            source = self.space_of(source)
            for subject in subjects:
                affordances.check_start(self, subject, source)
                self.supports[subject] = source
        if step.verb in ("open", "close"):
            self._articulate(step, subjects)
        elif step.verb == "pour":
            self._pour(step, subjects, source, str(target))
        elif step.verb == "pick":
            for subject in subjects:
                affordances.check_grip(self, subject)
                self._end(subject, ("raised", subject))
        elif target is None and len(subjects) < 2:
            raise AxisError(f"Say where {affordances.spoken(subjects[0])} goes.")
        else:
            row, chained = [target, *subjects] if target else subjects, target is None or step.family == "stacking"
            for index, subject in enumerate(row[1:]):
                self._move(step, subject, row[index if chained else 0], tool)
        return subjects, target or source

    def read(self) -> None:
        moved: list[str] = []
        places: list[str] = []
        for _, steps in itertools.groupby(self.steps, key=lambda step: step.clause):
            said: list[tuple[list[str], str | None]] = []
            for step in steps:
                before = (moved, places) if not said else (said[-1][0], list(filter(None, [said[-1][1]])))
                said.append(self._read_step(step, *before))
            moved = [subject for subjects, _ in said for subject in subjects]
            places = list(dict.fromkeys(place for _, place in said if place))
        affordances.check_together(self)

    def _pronoun(self, step: Step, moved: list[str], places: list[str]) -> list[str]:
        """What is opened or closed is furniture, and what is moved is what was moved last."""
        meant = moved
        if step.verb in ("open", "close"):
            furniture = [thing for thing in moved + places if thing not in self.objects and thing != "table"]
            meant = list(self.opened) if step.subject.count is None and self.opened else furniture
        if not meant or (len(meant) > 1 and step.subject.count == 1):
            raise AxisError(f"The instruction does not say what '{'it' if step.subject.count else 'them'}' is.")
        return meant

    def _it(self, others: list[str], step: Step) -> str:
        """As a source, a target or a tool."""
        if len(others) > 1 and step.relation in ("inside", None):
            others = [name for name in others if name not in self.objects or self.item(name).cavity is not None]
        if len(others) != 1:
            raise AxisError("The instruction does not make clear what 'it' is.")
        return others[0]

    def problem(self) -> str:
        """BDDL, in an order that works: a thing is moved before others are put against it, and is held last."""
        order: dict[str, None] = {}

        def visit(name: str, through: tuple[str, ...]) -> None:
            if name in through:
                raise AxisError(f"The instruction goes in a circle through {affordances.spoken(name)}.")
            first = self.ends[name][0]
            if len(first) == 3 and first[2] in self.ends and first[2] in self.objects and first[0] != "inside":
                visit(first[2], (*through, name))
            order[name] = None

        for name in sorted(self.ends, key=lambda name: self.ends[name][0][0] == "raised"):
            visit(name, ())
        texts = [f"({' '.join(literal)})" for name in order for literal in self.ends[name]]
        texts = [f"(not ({text[5:]})" if text.startswith("(not ") else text for text in dict.fromkeys(texts)]
        kinds = {name: symbol(spec.item) for name, spec in self.objects.items() if spec.role != "clutter"}
        kinds["table"] = "table"
        if self.fixture:
            names = [self.fixture.name, *(leaf.name for leaf in self.fixture.leaves)]
            kinds |= {symbol(name): name.split()[-1] for name in names}
        declared = " ".join(f"{name} - {kind}" for name, kind in kinds.items())
        return f"(define (problem task) (:domain tabletop) (:objects {declared}) (:goal (and {' '.join(texts)})))"
