"""M-EMBER's activity, `cleaning_kitchen`: as a file, and for any kitchen's contents."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from axis_jax.errors import AxisError
from axis_jax.sim import bddl

CLEANING_KITCHEN = Path(__file__).with_name("cleaning_kitchen.bddl")
BUCKET, DUST, FLOOR = "bucket.n.01_1", "dust.n.01_1", "floor.n.01_1"


def cleaning_kitchen(
    cupboards: Mapping[str, Sequence[str]], drawers: Mapping[str, Sequence[str]], cloths: Mapping[str, str]
) -> bddl.Problem:
    """Everything goes in the bucket, cupboards are wiped, and all is closed again.

    Args:
        cupboards: The objects in each cupboard, without its cloth. Every cupboard starts dusty.
        drawers: The objects in each drawer.
        cloths: The cloth in each cupboard.
    """
    fixtures = {**cupboards, **drawers}
    if bare := [fixture for fixture, names in fixtures.items() if isinstance(names, str)]:
        raise AxisError(f"The objects in '{bare[0]}' must be a list of names, such as [{fixtures[bare[0]]!r}].")
    items = [(name, fixture) for fixture, names in fixtures.items() for name in names]
    contents = [*items, *((cloth, cupboard) for cupboard, cloth in cloths.items())]
    types = {
        "cabinet.n.01": list(cupboards),
        "drawer.n.01": list(drawers),
        "object.n.01": [name for name, _ in items],
        "rag.n.01": list(cloths.values()),
        **{name.removesuffix("_1"): [name] for name in (BUCKET, DUST, FLOOR)},
    }
    objects = [f"{' '.join(names)} - {kind}" for kind, names in types.items() if names]
    dusty = [f"(covered {name} {DUST})" for name in cupboards]
    init = [
        *(f"(inroom {name} kitchen)" for name in (*fixtures, FLOOR)),
        *(f"(inside {name} {fixture})" for name, fixture in contents),
        f"(ontop {BUCKET} {FLOOR})",
        *dusty,
    ]
    goal = [
        *(f"(inside {name} {BUCKET})" for name, _ in contents),
        *(f"(not {atom})" for atom in dusty),
        *(f"(not (open {name}))" for name in fixtures),
    ]
    sections = f"(:objects {' '.join(objects)}) (:init {' '.join(init)}) (:goal (and {' '.join(goal)}))"
    return bddl.parse_problem(f"(define (problem cleaning_kitchen) {sections})", "cleaning_kitchen")
