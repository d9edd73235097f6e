"""`axis task`."""

import argparse
import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from axis_jax.cli import flags
from axis_jax.errors import AxisError

if TYPE_CHECKING:
    from axis_jax.tabletop.task import Task
    from axis_jax.tabletop.taskgen import Mesh


def register(commands: flags.Commands) -> None:
    actions = commands.add_parser("task", help="make, list and draw tasks").add_subparsers(
        metavar="ACTION", required=True
    )
    new = actions.add_parser("new", help="make a task from a sentence")
    new.add_argument("instruction", help='such as "put the red mug in the top drawer"')
    text = "sets clutter and tolerances (default: 2)"
    new.add_argument("--difficulty", type=int, default=2, choices=range(1, 6), help=text)
    new.add_argument("--scene", metavar="CATEGORY", help="default: the one that suits the objects")
    text = "another object that is always there"
    new.add_argument("--with", dest="bystanders", action="append", default=[], metavar="OBJECT", help=text)
    text = "your OBJ, STL or GLB, and its longest side"
    new.add_argument("--mesh", action="append", default=[], metavar="NAME=FILE[:METRES]", help=text)
    text = "an OpenAI-compatible server for free-form instructions; its key is $AXIS_LLM_KEY"
    new.add_argument("--llm", metavar="URL", help=text)
    new.add_argument("--llm-model", metavar="NAME", help="default: the first that the server lists")
    new.set_defaults(run=run_new)
    repair = actions.add_parser("repair", help="make the layout of an edited task sound again")
    repair.add_argument("path")
    repair.set_defaults(run=run_repair)
    for parser in (new, repair):
        parser.add_argument("--out", required=True, type=flags.local_path, metavar="FILE", help="a new JSON file")
        flags.add_json_flag(parser)

    listing = actions.add_parser("list", help="list the built-in tasks")
    listing.add_argument("group", nargs="?", default="all", help="train, held-out, a scene category or a family")
    listing.add_argument("--objects", action="store_true", help="list the catalogue's objects instead")
    flags.add_json_flag(listing)
    listing.set_defaults(run=run_list)

    show = actions.add_parser("show", help="draw a task, or a contact sheet of several")
    flags.add_tasks_argument(show)
    show.add_argument("--out", type=flags.local_path, metavar="FILE", help="default: a PNG here, named after the task")
    show.set_defaults(run=run_show)
    for parser in (new, repair, show):
        flags.add_seed_flag(parser)


def _mesh(text: str) -> tuple[str, Mesh]:
    from axis_jax.tabletop.taskgen import Mesh

    if not (match := re.fullmatch(r"([a-z]+(?: [a-z]+)*)=(.+?)(?::(\d*\.?\d+))?", text, re.IGNORECASE)):
        raise AxisError(f"--mesh is NAME=FILE or NAME=FILE:METRES, with a name in letters, not '{text}'.")
    if match[3] and not 0.01 <= float(match[3]) <= 0.4:
        raise AxisError(f"A mesh's longest side must be from 0.01 to 0.4 metres, not {match[3]}.")
    return match[1].lower(), Mesh(Path(match[2]).expanduser(), float(match[3]) if match[3] else None)


def _write(arguments: argparse.Namespace, task: Task, repairs: list[str], reading: str | None = None) -> None:
    from axis_jax import storage

    if arguments.out.exists() and storage.read_json(arguments.out) != task.record():
        raise AxisError(f"{arguments.out} exists and holds something else. Remove it, or choose another --out.")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    storage.write_json(arguments.out, task.record())
    objects = [f"{spec.colour} {spec.item} ({spec.role})" for spec in task.objects.values()]
    goal = [
        f"{'' if true else 'not '}{atom.predicate} {' '.join(atom.arguments)}" for atom, true in task.goal.literals()
    ]
    lines = {
        "read as": reading,
        "family": task.family,
        "scene": ", with a ".join(filter(None, (task.scene.category, task.scene.fixture))),
        "objects": "\n".join(objects),
        "goal": "\n".join(goal),
        "repaired": "\n".join(repairs),
        "file": str(arguments.out),
    }
    report = {"task": task.record(), "reading": reading, "repaired": repairs}
    flags.show(arguments, report, {name: text for name, text in lines.items() if text})


def run_new(arguments: argparse.Namespace) -> None:
    from axis_jax.tabletop.taskgen import new_task

    meshes = dict(map(_mesh, arguments.mesh))
    options = {"scene": arguments.scene, "bystanders": arguments.bystanders, "meshes": meshes}
    build = functools.partial(new_task, arguments.instruction, arguments.difficulty, arguments.seed, **options)
    if not arguments.llm:
        return _write(arguments, *build())
    from axis_jax.tabletop.llm import interpret

    server = arguments.llm, arguments.llm_model, os.environ.get("AXIS_LLM_KEY")
    made, reading = interpret(arguments.instruction, lambda sentence: build(reading=sentence), *server, meshes)
    return _write(arguments, *made, reading)


def run_repair(arguments: argparse.Namespace) -> None:
    from axis_jax.tabletop.supervisor import supervise
    from axis_jax.tabletop.task import read_task

    _write(arguments, *supervise(read_task(arguments.path), arguments.seed))


def run_list(arguments: argparse.Namespace) -> None:
    from axis_jax.errors import unknown_name
    from axis_jax.tabletop import catalogue, suite

    if arguments.objects:
        uses = catalogue.uses()
        return flags.show(arguments, {"objects": uses}, {name: ", ".join(what) for name, what in uses.items()})
    if (names := suite.group(arguments.group)) is None:
        raise unknown_name("group", arguments.group, suite.GROUPS)
    tasks = [
        {"name": name, **suite.entries()[name]._asdict(), "family": suite.entries()[name].family} for name in names
    ]
    lines = {
        t["name"]: f"{t['scene']:10}{t['family']:19}difficulty {t['difficulty']}{'  held out' * t['held_out']}"
        for t in tasks
    }
    return flags.show(arguments, {"tasks": tasks}, lines)


def run_show(arguments: argparse.Namespace) -> None:
    from axis_jax.tabletop.suite import select
    from axis_jax.tabletop.taskgen import slug
    from axis_jax.workflows.pictures import show

    tasks = select(arguments.tasks)
    out = arguments.out or Path(f"{slug(tasks[0].name) if len(tasks) == 1 else 'tasks'}.png")
    show(tasks, out, arguments.seed)
    print(out)
