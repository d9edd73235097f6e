"""Plans, against a plain replay written here and against exhaustive search."""

import collections
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bddl import config
from hypothesis import given, settings
from hypothesis import strategies as st

from axis_jax.errors import AxisError
from axis_jax.kitchen.planning.activity import BUCKET, CLEANING_KITCHEN, FLOOR, cleaning_kitchen
from axis_jax.kitchen.planning.ends import Unachievable
from axis_jax.kitchen.planning.operators import Step, World
from axis_jax.kitchen.planning.planner import Planner
from axis_jax.sim import bddl
from axis_jax.sim.bddl import Atom

ACTIVITIES = Path(config.ACTIVITY_CONFIGS_PATH)
KITCHEN = cleaning_kitchen({"cupboard": ["bowl"]}, {"drawer": ["spoon"]}, {"cupboard": "cloth"})
RESTS = ("inside", "ontop", "attached", "draped", "overlaid")


def around(facts, name):
    """The containers that an object is in, however deep."""
    below = [(fact[0], fact[2]) for fact in facts if fact[0] in RESTS and fact[1] == name]
    return {place for how, place in below if how == "inside"}.union(*(around(facts, place) for _, place in below))


def replay(planner, steps):
    """Whether the goal holds after the steps. Doors and hands are checked on the way."""
    facts, hands = {(atom.predicate, *atom.arguments) for atom in planner.initial}, {}
    for step in steps:
        doors = around(facts, step.target) | ({step.target} if step.relation == "inside" else set())
        assert all(("open", door) in facts for door in doors if door in planner.things.openable), step
        assert hands.get(step.hand) == step.held, step
        if step.skill == "grasp":
            hands[step.hand] = step.target
            facts -= {fact for fact in facts if fact[0] in (*RESTS, "under") and fact[1] == step.target}
            facts -= {fact for fact in facts if fact[0] in ("nextto", "touching") and step.target in fact}
        elif step.skill == "place":
            facts |= {(relation, hands[step.hand], place) for relation, place in step.spot}
            if step.relation not in RESTS:
                facts |= {("inside", step.held, place) for place in around(facts, step.target)}
            del hands[step.hand]
        elif step.skill == "wipe":
            facts -= {fact for fact in facts if fact[:2] == ("covered", step.target)}
        else:
            facts ^= {("open", step.target)}

    def true(predicate, names):
        if predicate == "inside":
            return names[1] in around(facts, names[0])
        if predicate == "real":
            return ("future", *names) not in facts
        same = {"touching": ["touching", "ontop"], "contains": ["contains", "filled"]}.get(predicate, [predicate])
        orders = [names, names[::-1]] if predicate in ("nextto", "touching") else [names]
        return any((other, *order) in facts for other in same for order in orders)

    return planner.goal(np.array([true(*atom) for atom in planner.goal.atoms]))


def brief(steps):
    return [f"{step.skill} {step.target}" for step in steps]


def test_cleaning_kitchen_goes_fixture_by_fixture():
    assert brief(Planner(KITCHEN).plan()) == [
        *("open cupboard", "grasp bowl", f"place {BUCKET}", "grasp cloth", "wipe cupboard", f"place {BUCKET}"),
        *("close cupboard", "open drawer", "grasp spoon", f"place {BUCKET}", "close drawer"),
    ]


@pytest.mark.parametrize("hands", [("right",), ("right", "left")])
def test_replanning_after_each_step_keeps_to_the_plan(hands):
    planner = Planner(KITCHEN, hands)
    steps = planner.plan()
    for done in range(len(steps) + 1):
        assert planner.plan(planner.apply(planner.initial, *steps[:done])) == steps[done:]


def test_recovers_from_a_drop_and_from_a_closed_door():
    planner = Planner(KITCHEN)
    steps, door = planner.plan(), Atom("open", ("cupboard",))
    dropped = planner.moved(planner.apply(planner.initial, *steps[:2]), "bowl", "ontop", FLOOR)
    assert planner.plan(dropped) == steps[1:]
    shut_out = planner.apply(planner.initial, *steps[:4]) - {door}
    assert planner.plan(shut_out) == (Step("open", "left", "cupboard"), *steps[4:])
    one_handed = brief(Planner(KITCHEN, ["right"]).plan(shut_out))
    assert one_handed[:4] == [f"place {FLOOR}", "open cupboard", "grasp cloth", "wipe cupboard"]


def test_a_step_without_its_preconditions_is_refused():
    planner = Planner(KITCHEN)
    for step, message in [
        (Step("grasp", "right", "bowl"), "cupboard is closed"),
        (Step("grasp", "right", "drawer"), "cannot be picked up"),
        (Step("wipe", "right", "cupboard", "cloth"), "holds nothing"),
        (Step("open", "third", "drawer"), "no hand 'third'"),
    ]:
        with pytest.raises(AxisError, match=message):
            planner.apply(planner.initial, step)


def test_behavior_activities_plan_or_name_a_predicate():
    outcomes = collections.Counter()
    for path in sorted(ACTIVITIES.glob("*/problem0.bddl"))[::8]:
        if path.parent.name != "stacking_wood":  # it contradicts itself
            planner = Planner(bddl.read_problem(path))
            try:
                assert replay(planner, planner.plan()), path
                outcomes["planned"] += 1
            except Unachievable as error:
                assert error.predicates and set(error.predicates) <= {atom.predicate for atom in planner.goal.atoms}
                outcomes["refused"] += 1
    assert min(outcomes["planned"], outcomes["refused"]) > 50


def test_a_plate_goes_with_the_pizza_on_it():
    planner = Planner(bddl.read_problem(ACTIVITIES / "cleaning_up_plates_and_food/problem0.bddl"))
    assert replay(planner, steps := planner.plan()) and "grasp plate.n.04_1" in brief(steps)


SMALL = """(define (problem small) (:objects a - cup b - plate c - cabinet f - floor)
           (:init (inroom c k) (inroom f k) {}) (:goal (and {})))"""
SPOTS = [("inside", "c"), ("ontop", "f"), ("ontop", "a"), ("ontop", "b")]
FACTS = ["(open c)", *(f"({how} {name} {place})" for name in "ab" for how, place in SPOTS if name != place)]
literals = st.sampled_from([*FACTS, *(f"(not {fact})" for fact in FACTS)])


def searched(planner):
    """Whether any order of one hand's steps reaches the goal with the hand empty."""
    steps = [Step("open", "right", "c"), Step("close", "right", "c"), *(Step("grasp", "right", name) for name in "ab")]
    steps += [Step("place", "right", place, name, how) for name, (how, place) in itertools.product("ab", SPOTS)]
    states = [planner.initial]
    for state in states:
        if planner.satisfied(state) and not any(atom.predicate == "holding" for atom in state):
            return True
        for step in steps:
            try:
                states += {planner.apply(state, step)}.difference(states)
            except AxisError:
                continue
    return False


@settings(max_examples=200)
@given(
    st.sampled_from(["(inside a c) (ontop b f)", "(ontop a b) (inside b c)", "(ontop b a) (ontop a f) (open c)"]),
    st.lists(literals | st.builds("(or {} {})".format, literals, literals), min_size=1, max_size=3),
)
def test_plans_whenever_exhaustive_search_does(init, goal):
    planner = Planner(bddl.parse_problem(SMALL.format(init, " ".join(goal))), ["right"])
    try:
        steps = planner.plan()
    except AxisError:
        assert not searched(planner)
    else:
        assert replay(planner, steps)


def test_the_work_grows_with_the_objects_and_piles_have_a_limit(monkeypatch):
    looked, related = [], World.related

    def counted(world, name, predicates, side=0):
        looked.append(1 + len(world.index[name, side]))
        return related(world, name, predicates, side)

    def work(count):
        cupboards = {f"cupboard_{n}": [f"bowl_{n}"] for n in range(count)}
        looked.clear()
        Planner(cleaning_kitchen(cupboards, {}, {name: f"cloth_{name}" for name in cupboards})).plan()
        return sum(looked)

    monkeypatch.setattr(World, "related", counted)
    assert work(40) < 4.1 * work(10)
    pile = " ".join(f"(ontop c{n + 1} c{n})" for n in range(101))
    text = SMALL.format(pile, "(inside c101 c)").replace("a - cup", f"{' '.join(f'c{n}' for n in range(102))} - cup")
    with pytest.raises(AxisError, match="over the limit of 100"):
        Planner(bddl.parse_problem(text)).plan()


def test_the_command_prints_steps_without_jax(axis):
    script = "import sys; from axis_jax.cli.main import main; main(sys.argv[1:]); assert 'jax' not in sys.modules"
    words = [sys.executable, "-c", script, "plan", "cleaning_kitchen", "--json"]
    found = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    assert {step["skill"] for step in found["steps"]} == {"grasp", "place", "open", "close", "wipe"}
    assert found["steps"][-1]["text"] in axis("plan", CLEANING_KITCHEN).out


def test_the_command_names_what_is_wrong(axis, tmp_path):
    assert "No skill achieves 'cooked'" in axis("plan", ACTIVITIES / "cook_bacon/problem0.bddl", code=1).err
    (path := tmp_path / "bad.bddl").write_text(SMALL.format("(inside a)", "(open c)"))
    assert "'inside' takes 2 arguments" in axis("plan", path, code=1).err
    path.write_text(SMALL.format("(open c) (not (open c))", "(inside a c)"))
    assert "both (open c) and (not (open c))" in axis("plan", path, code=1).err
    path.write_text(SMALL.format("(insde a c) (cooked a)", "(ontop a f)"))
    warned = axis("plan", path).err
    assert "'insde' means nothing to the planner. Did you mean inside?" in warned and "cooked" not in warned


def test_a_slip_in_naming_objects_is_refused():
    with pytest.raises(AxisError, match=r"must be a list of names, such as \['bowl'\]"):
        cleaning_kitchen({"cupboard": "bowl"}, {}, {"cupboard": "cloth"})
    planner = Planner(KITCHEN)
    with pytest.raises(AxisError, match="no object 'bwl'"):
        planner.moved(planner.initial, "bwl", "ontop", FLOOR)
