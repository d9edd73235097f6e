"""TaskGen: an instruction and a difficulty become a task with a sound start."""

import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from axis_jax.errors import AxisError, unknown_name
from axis_jax.tabletop import layout, supervisor
from axis_jax.tabletop.catalogue import ALIASES, ITEMS
from axis_jax.tabletop.fixtures import FIXTURES
from axis_jax.tabletop.instructions import DRAWERS, Step, parse_instruction
from axis_jax.tabletop.manager import Brief
from axis_jax.tabletop.scanned import Scan, read_scan
from axis_jax.tabletop.scenes import CATEGORIES
from axis_jax.tabletop.task import SLOTS, Checker, Family, ObjectSpec, Placement, SceneSpec, Task, Tolerances, symbol

TOLERANCES = (
    Tolerances(centring=1.0, gap=0.08, offset=0.05, angle=0.35, open=0.5, closed=0.15),
    Tolerances(centring=0.9, gap=0.07, offset=0.042, angle=0.3, open=0.6, closed=0.12),
    Tolerances(centring=0.8, gap=0.06, offset=0.035, angle=0.24, open=0.7, closed=0.09),
    Tolerances(centring=0.7, gap=0.05, offset=0.028, angle=0.18, open=0.75, closed=0.07),
    Tolerances(centring=0.6, gap=0.04, offset=0.02, angle=0.12, open=0.8, closed=0.05),
)


class Mesh(NamedTuple):
    """A user's object. `size` is its longest side in metres, if it is not to be guessed."""

    path: Path
    size: float | None = None


def slug(text: str) -> str:
    """At most 120 characters. A longer one ends in a digest, so that different sentences keep different names."""
    name = "-".join(word for word in re.findall(r"\w+", text.lower()) if word != "the")
    return name if len(name) <= 120 else f"{name[:111]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _scan(name: str, mesh: Mesh, steps: Sequence[Step]) -> Scan:
    """A plausible size is its namesake's in the catalogue, a container's if things go to it, or else a handful."""
    if mesh.size:
        return read_scan(mesh.path, mesh.size)
    if known := ITEMS.get(ALIASES.get(name, name)):
        return read_scan(mesh.path, 2 * known.half.max(), 2 * known.half[1] if known.grip is not None else np.inf)
    holds = any(phrase and phrase.noun == name for step in steps for phrase in (step.target, step.source))
    return read_scan(mesh.path, 0.16) if holds else read_scan(mesh.path, 0.11, 0.055)


@functools.lru_cache(1024)
def family_of(instruction: str, extra_nouns: tuple[str, ...] = ()) -> Family:
    steps = parse_instruction(instruction, extra_nouns)
    entered = [step.source for step in steps] + [step.target for step in steps if step.relation == "inside"]
    if any(phrase and phrase.noun in (*FIXTURES, *DRAWERS) for phrase in entered):
        return "drawers and doors"
    return next((step.family for step in steps if step.family != "pick-and-place"), "pick-and-place")


def _category(brief: Brief) -> str:
    """The one in which most of its objects are at home."""
    items = {spec.item for spec in brief.objects.values()}
    return max(CATEGORIES, key=lambda name: len(items & set(CATEGORIES[name].items)) + brief.random.uniform() / 2)


def _add_clutter(brief: Brief, category: str) -> None:
    """Never something that the instruction could be taken to mean."""
    there = {spec.item for spec in brief.objects.values()}
    choices = [ITEMS[name] for name in CATEGORIES[category].items if name not in there]
    choices = [item for item in choices if item.radius < 0.085 and not brief.could_be_meant(item)]
    for index in brief.random.permutation(len(choices))[: min(brief.difficulty - 1, SLOTS - len(brief.objects))]:
        brief.add(choices[index], None, "clutter")


def _propose(brief: Brief) -> dict[str, Placement]:
    """The 2.5D proposal: what is on what, and roughly where. The supervisor makes it sound."""
    places = {}
    for name in brief.objects:
        if (support := brief.supports.get(name)) is None:
            x, y, yaw = (
                brief.random.uniform([*layout.WORKSPACE[0], -np.pi], [*layout.WORKSPACE[1], np.pi]).round(4).tolist()
            )
            places[name] = Placement(x, y, yaw)
            continue
        fellows = [other for other, under in brief.supports.items() if under == support]
        ring = (
            (len(fellows) > 1)
            * (brief.item(name).radius * 1.45)
            * np.exp(2j * np.pi * (fellows.index(name) / len(fellows) + 0.25))
        )
        spot = brief.fixture.spaces[0].spot if brief.fixture and support not in brief.objects else 0
        places[name] = Placement(round(spot + float(ring.real), 4), round(float(ring.imag), 4), 0, support)
    return places


def new_task(
    instruction: str,
    difficulty: int = 2,
    seed: int = 0,
    *,
    scene: str | None = None,
    bystanders: Sequence[str] = (),
    meshes: Mapping[str, Mesh] | None = None,
    reading: str | None = None,
) -> tuple[Task, list[str]]:
    """The task, and what the supervisor repaired in its first layout.

    Args:
        scene: A category. By default, the one that suits the objects.
        bystanders: Other objects that are always there, as in `"the blue block"`.
        meshes: Objects that the instruction names and the catalogue lacks, or that replace the catalogue's.
        reading: The instruction in the grammar's own words, if it is free-form.
    """
    if difficulty not in range(1, 6):
        raise AxisError(f"The difficulty is a whole number from 1 to 5, not {difficulty}.")
    if scene is not None and scene not in CATEGORIES:
        raise unknown_name("scene category", scene, CATEGORIES)
    meshes = meshes or {}
    steps = parse_instruction(reading or instruction, meshes)
    others = [step.subject for name in bystanders for step in parse_instruction(f"take {name}", meshes)]
    scans = {name: _scan(name, mesh, steps) for name, mesh in meshes.items()}
    random = np.random.default_rng(seed)
    brief = Brief(ITEMS | {name: scan.item(name) for name, scan in scans.items()}, difficulty, random, steps)
    brief.read()
    for other in others:
        brief.add_bystander(other)
    if unused := scans.keys() - {spec.item for spec in brief.objects.values()}:
        raise AxisError(f"The instruction does not name the mesh {', '.join(unused)}.")
    category = scene or _category(brief)
    _add_clutter(brief, category)
    fixture, opened = brief.fixture, {symbol(leaf): float(is_open) for leaf, is_open in brief.opened.items()}
    colour = brief.fixture_colour or str(random.choice(fixture.colours if fixture else ["brown"]))
    pushes = sum(step.verb == "push" for step in steps)
    seconds = 6 + 10 * (len(brief.ends) + len(opened) + pushes)
    task = Task(
        name=slug(instruction),
        instruction=" ".join(instruction.split()),
        difficulty=difficulty,
        family=family_of(reading or instruction, tuple(meshes)),
        scene=SceneSpec(category, fixture.name if fixture else None, colour, opened),
        objects=brief.objects,
        layout=_propose(brief),
        checker=Checker(brief.problem(), TOLERANCES[difficulty - 1], seconds),
        scans=scans,
    )
    return supervisor.supervise(task, seed)


def with_more_clutter(task: Task, count: int) -> Task:
    """With up to `count` more objects, from any scene category, that its instruction could not mean."""
    random, named = np.random.default_rng(0), set(re.findall(r"\w+?(?=s?\b)", task.instruction.lower()))
    there = {spec.item for spec in task.objects.values()}
    fits = [item for item in ITEMS.values() if item.radius < 0.06 and item.grip is not None and item.name not in there]
    fits = [item for item in fits if not named & {*item.name.split(), *item.tags} and "loose" not in item.tags]
    objects, places = dict(task.objects), dict(task.layout)
    for index in random.permutation(len(fits))[: min(count, SLOTS - len(objects))]:
        name = f"{symbol(fits[index].name)}_1"
        objects[name], places[name] = ObjectSpec(fits[index].name, fits[index].colours[0], "clutter"), Placement(0, 0)
    return supervisor.supervise(replace(task, objects=objects, layout=places))[0]
