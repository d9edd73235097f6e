import itertools
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

from axis_jax.errors import AxisError
from axis_jax.sim import bddl, goals, satisfy


def compiled(goal, predicates=None, **counts):
    """A goal about cups c1, c2... and boxes b1, b2..."""
    counts = {"cup": 3, "box": 2} | counts
    objects = [f"{kind[0]}{i + 1} - {kind}" for kind, count in counts.items() for i in range(count)]
    text = f"(define (problem p) (:objects {' '.join(objects)}) (:goal\n{goal}))"
    return goals.compile_goal(bddl.parse_problem(text, "p"), predicates)


def test_one_program_checks_different_goals():
    cases = {
        "(not (open b1))": lambda t: not t[0],
        "(forn (2) (?c - cup) (in ?c b1))": lambda t: sum(t[:3]) == 2,
        "(exists (?b - box) (forall (?c - cup) (in ?c ?b)))": lambda t: all(t[:3]) or all(t[3:6]),
        "(imply (a) (not (or (b) (and (c) (not (d))))))": lambda t: not t[0] or not (t[1] or (t[2] and not t[3])),
    }
    table = np.array(list(itertools.product([False, True], repeat=7)))
    expected = np.array([[rule(row) for row in table] for rule in cases.values()])
    circuits = [compiled(text).padded(atoms=7, gates=5, depth=4) for text in cases]
    traces = []

    @jax.jit
    def check(circuit, truth):
        traces.append(None)
        return goals.holds(circuit, truth)

    np.testing.assert_array_equal([check(circuit, table) for circuit in circuits], expected)
    assert len(traces) == 1
    stack = jax.tree.map(lambda *leaves: np.stack(leaves), *circuits)
    np.testing.assert_array_equal(jax.jit(jax.vmap(goals.holds, (0, None)))(stack, table), expected)
    np.testing.assert_array_equal(goals.holds(stack, table[:, None]).T, expected)
    goal = compiled("(forn (2) (?c - cup) (in ?c b1))")
    np.testing.assert_array_equal(jax.jit(jax.vmap(goal))(table[:, :3]), expected[1])


def test_numpy_needs_no_jax():
    program = """
import sys, numpy
from axis_jax.sim import bddl, goals
goal = goals.compile_goal(bddl.parse_problem("(define (problem p) (:goal (or (a) (b))))"))
assert goal(numpy.array([False, True])) and goal.literals() and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_wrong_shapes_are_refused():
    goal = compiled("(exists (?b - box) (forall (?c - cup) (in ?c ?b)))")
    assert goal.size == (6, 3, 2)
    for name, needed in goal.size._asdict().items():
        with pytest.raises(AxisError, match=f"p:2:1: .* needs {name}={needed}, and there is room for {needed - 1}"):
            goal.padded(**goal.size._asdict() | {name: needed - 1})
    with pytest.raises(AxisError, match=r"6 atoms, but the array has shape \(6, 1\)"):
        goal(np.ones((6, 1), bool))


def test_predicates_are_checked():
    known = {"Inside": 2, "open": 1}
    assert len(compiled("(and (open b1) (inside c1 b1))", known).atoms) == 2
    with pytest.raises(AxisError, match=r"p:2:16: There is no predicate 'insde'\. Did you mean inside\?"):
        compiled("(and (open b1) (insde c1 b1))", known)
    with pytest.raises(AxisError, match="p:2:1: 'open' takes 1 argument, not 2"):
        compiled("(open b1 b2)", known)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(and (forall (?c - cup) (in ?c b2)) (not (open b2)))", "(in c1 b2) (in c2 b2) (in c3 b2) (not (open b2))"),
        ("(and (or (a) (b)) (c) (not (a)))", "(not (a)) (b) (c)"),
        ("(and (or (a) (b)) (b))", "(b)"),
        ("(exists (?b - box) (forall (?c - cup) (in ?c ?b)))", "(in c1 b1) (in c2 b1) (in c3 b1)"),
        ("(forall (?b - box) (exists (?c - cup) (in ?c ?b)))", "(in c1 b1) (in c2 b2)"),
        ("(forn (2) (?c - cup) (hot ?c))", "(hot c1) (hot c2) (not (hot c3))"),
        ("(forpairs (?c - cup) (?b - box) (in ?c ?b))", "(in c1 b1) (in c2 b2)"),
        ("(forpairs (?b - box) (?c - cup) (by ?b ?c))", "(by b1 c1) (by b2 c2)"),
        ("(fornpairs (1) (?c - cup) (?b - box) (in ?c ?b))", "(in c1 b1)"),
        ("(exists (?c - cup) (by ?c c1))", "(by c2 c1)"),
        ("(and (or (a) (b)) (imply (a) (c)) (imply (a) (not (c))))", "(not (a)) (b)"),  # the first choice fails
    ],
)
def test_literals(text, expected):
    assert " ".join(map(str, compiled(text).literals())) == expected


CROWDED = (
    "(and (forall (?c - cup) (exists (?b - box) (in ?c ?b))) (forall (?b - box) (forn (1) (?c - cup) (in ?c ?b))))"
)


@pytest.mark.parametrize("text", ["(and (a) (not (a)))", "(forn (4) (?c - cup) (hot ?c))", CROWDED])
def test_unsatisfiable_goals(text):
    with pytest.raises(AxisError, match=r"p:2:1: .* no state satisfies it"):
        compiled(text).literals()


def test_the_search_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(satisfy, "MAX_SECONDS", 0)
    with pytest.raises(AxisError, match="within the limit of 0 seconds"):
        compiled(CROWDED, cup=13, box=12).literals()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(forall (?c - cup) " * 20 + "(hot ?c)" + ")" * 20, "terms, over the limit of 100,000"),
        ("(forall (?c - cup) (forall (?d - cup) (by ?c ?d)))", "limit of 4,096 ground atoms"),
        ("(forall (?c - cup) (forall (?d - cup) (or (hot ?c) (wet ?d))))", "limit of 1,024 gates"),
    ],
    ids=["terms", "atoms", "gates"],
)
def test_limits(text, message):
    with pytest.raises(AxisError, match=rf"p:2:\d+: .*{re.escape(message)}"):
        compiled(text, cup=65)
