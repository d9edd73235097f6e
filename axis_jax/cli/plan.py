"""`axis plan`."""

import argparse

from axis_jax.cli import flags


def register(commands: flags.Commands) -> None:
    parser = commands.add_parser("plan", help="order the kitchen robot's skills to reach a BDDL goal")
    parser.add_argument("path", metavar="FILE.bddl", help="a BDDL problem, or the name cleaning_kitchen")
    flags.add_json_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from axis_jax.kitchen.planning.activity import CLEANING_KITCHEN
    from axis_jax.kitchen.planning.planner import Planner
    from axis_jax.sim.bddl import read_problem

    problem = read_problem(CLEANING_KITCHEN if arguments.path == CLEANING_KITCHEN.stem else arguments.path)
    steps = Planner(problem).plan()
    result = {"problem": problem.name, "steps": [step._asdict() | {"text": str(step)} for step in steps]}
    lines = {str(number): step for number, step in enumerate(steps, 1)}
    outcome = f"the goal of {problem.name} holds {'after these steps' if steps else 'already'}"
    flags.show(arguments, result, {**lines, "checked": outcome})
