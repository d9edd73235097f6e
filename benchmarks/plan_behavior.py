"""Plans all of BEHAVIOR's activities, and times kitchens of 50 and 500 objects. Needs the `bddl` package.

python benchmarks/plan_behavior.py [--verbose]
"""

import collections
import statistics
import sys
import time
from pathlib import Path

from bddl import config

from axis_jax.errors import AxisError
from axis_jax.kitchen.planning.activity import cleaning_kitchen
from axis_jax.kitchen.planning.ends import Unachievable
from axis_jax.kitchen.planning.planner import Planner
from axis_jax.sim import bddl

CAUSES = ("no skill makes", "nothing to wipe with", "wipe off", "picked up", "solid object", "itself", "together")


def sweep() -> None:
    outcomes, predicates, seconds = collections.Counter(), collections.Counter(), []
    for path in sorted(Path(config.ACTIVITY_CONFIGS_PATH).glob("*/problem0.bddl")):
        problem, start = bddl.read_problem(path), time.process_time()
        try:
            outcome = "planned" if Planner(problem).plan() else "holds already"
            seconds.append(time.process_time() - start)
        except Unachievable as error:
            outcome = next(cause for cause in (*CAUSES, "") if any(cause in text for text in error.reasons.values()))
            if outcome == CAUSES[0]:
                predicates.update(lit.atom.predicate for lit in _one_each(error))
            elif "--verbose" in sys.argv:
                print(f"{path.parent.name}: {error}")
        except AxisError:
            outcome = "contradictory"
        outcomes[outcome] += 1
    print(dict(outcomes.most_common()), dict(predicates.most_common()), sep="\n")
    print(f"a plan: median {statistics.median(seconds) * 1e3:.1f} ms, longest {max(seconds) * 1e3:.0f} ms")


def _one_each(error: Unachievable) -> list[bddl.Literal]:
    return list({lit.atom.predicate: lit for lit, text in error.reasons.items() if "makes '" in text}.values())


def kitchen(objects: int) -> None:
    """Five objects are in each cupboard and each drawer."""
    cupboards, drawers = (
        {f"{kind}_{i}": [f"{kind}_{i}_{j}" for j in range(5)] for i in range(objects // 10)}
        for kind in ("cup", "drawer")
    )
    seconds = []
    for _ in range(21):
        start = time.process_time()
        steps = Planner(cleaning_kitchen(cupboards, drawers, {name: f"{name}_cloth" for name in cupboards})).plan()
        seconds.append(time.process_time() - start)
    print(f"{objects} objects, {len(steps)} steps: {statistics.median(seconds) * 1e3:.1f} ms to parse, plan and check")


if __name__ == "__main__":
    sweep()
    kitchen(50)
    kitchen(500)
