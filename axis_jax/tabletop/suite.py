"""The built-in tasks, which TaskGen makes from the sentences in `suite.toml`, and the names that select them."""

import difflib
import functools
import os
import tomllib
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from axis_jax.errors import AxisError
from axis_jax.tabletop.scenes import CATEGORIES
from axis_jax.tabletop.supervisor import refuse_flaws
from axis_jax.tabletop.task import FAMILIES, Family, Task, read_task
from axis_jax.tabletop.taskgen import family_of, new_task, slug

GROUPS = ("all", "train", "held-out", *CATEGORIES, *map(slug, FAMILIES))


class Entry(NamedTuple):
    instruction: str
    scene: str
    difficulty: int
    held_out: bool

    @property
    def family(self) -> Family:
        return family_of(self.instruction)


@functools.cache
def entries() -> dict[str, Entry]:
    scenes = tomllib.loads(resources.files("axis_jax.tabletop").joinpath("suite.toml").read_text())
    lines = [(scene, *line.split(" ", 1)) for scene, text in scenes.items() for line in text.splitlines()]
    return {slug(words): Entry(words, scene, int(mark[0]), "*" in mark) for scene, mark, words in lines}


@functools.cache
def built_in(name: str) -> Task:
    entry = entries()[name]
    return replace(new_task(entry.instruction, entry.difficulty, scene=entry.scene)[0], held_out=entry.held_out)


def load_task(name: str | os.PathLike[str] | Task) -> Task:
    """A built-in task by its name or its instruction, or a task file."""
    if isinstance(name, Task):
        return name
    if isinstance(name, os.PathLike) or name.endswith(".json") or os.path.isfile(name):  # noqa: PTH113
        return refuse_flaws(read_task(name), name)
    if slug(name) not in entries():
        near = ", ".join(difflib.get_close_matches(slug(name), entries(), 3, 0))
        raise AxisError(f"There is no built-in task or file '{name}'. Near ones: {near}. `axis task new` makes others.")
    return built_in(slug(name))


def group(name: str) -> list[str] | None:
    """The built-in tasks of one of `GROUPS`, or None for any other name."""
    if (name := name.replace(" ", "-")) not in GROUPS:
        return None
    return [
        key
        for key, e in entries().items()
        if name in ("all", e.scene, "held-out" if e.held_out else "train") or name == slug(e.family)
    ]


def select(names: list[str]) -> list[Task]:
    """Tasks, groups of them, files, and folders of files, without repeats."""
    tasks: dict[str, Task] = {}
    for name in names:
        members = group(name) or (sorted(map(str, Path(name).glob("*.json"))) if os.path.isdir(name) else [name])  # noqa: PTH112
        for task in map(load_task, members):
            if tasks.setdefault(task.name, task) != task:
                raise AxisError(f"Two different tasks are named {task.name}. Change the name in one's file.")
    if not tasks:
        raise AxisError(f"There are no tasks in {', '.join(names)}.")
    return list(tasks.values())
