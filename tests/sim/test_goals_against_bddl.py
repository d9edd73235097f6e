"""The parser and the compiled goals, against those of the `bddl` package."""

import collections
import dataclasses
from pathlib import Path

import numpy as np
import pytest
from bddl import condition_evaluation, config, logic_base, parsing
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from axis_jax.errors import AxisError
from axis_jax.sim import bddl, goals
from axis_jax.sim.formulas import OPERATORS, Connective

ACTIVITIES = Path(config.ACTIVITY_CONFIGS_PATH)


class Reference:
    """bddl's evaluator, with a backend that looks each atom up in a table."""

    def __init__(self, text, predicates):
        self.predicates, self.truth, self.asked = predicates, {}, {}
        self.name, self.objects, self.init, goal = parsing.parse_problem("", 0, "omnigibson", text)
        scope = {name: [name] for name in condition_evaluation.create_scope(self.objects)}  # a str would be a variable
        self.clauses = condition_evaluation.compile_state(goal, self, scope, self.objects, False)

    def get_predicate_class(self, predicate):
        def look_up(_, *objects):
            atom = (predicate, tuple(name for (name,) in objects))
            self.asked[atom] = None
            return self.truth[atom]

        base = logic_base.UnaryAtomicFormula if self.predicates[predicate] == 1 else logic_base.BinaryAtomicFormula
        return type(predicate, (base,), {"_evaluate": look_up, "_sample": None})

    def __call__(self, atoms, table):
        """Whether each clause of the goal holds in each state: [state, clause]."""
        results = []
        for row in table.tolist():
            self.truth = dict(zip(atoms, row, strict=True))
            satisfied = condition_evaluation.evaluate_state(self.clauses)[1]["satisfied"]
            results.append([index in satisfied for index in range(len(self.clauses))])
        return np.array(results)


def random_states(goal, rng, count=16):
    """From nearly all false to nearly all true."""
    return rng.random((count, len(goal.atoms))) < np.linspace(0.02, 0.98, count)[:, None]


def solved_states(goal, rng):
    """The goal's literals, with the other atoms at random."""
    states = random_states(goal, rng, 4)
    for atom, positive in goal.literals():
        states[:, goal.atoms.index(atom)] = positive
    return states


def near(states, rng):
    """Each state three times, with about one atom flipped."""
    states = np.tile(states, (3, 1))
    return states ^ (rng.random(states.shape) < 1 / max(states.shape[1], 2))


@pytest.fixture
def outcomes(monkeypatch):
    """How often each of bddl's operators came out true, and false."""
    counts = collections.Counter()
    for operator, kind in condition_evaluation.TOKEN_MAPPING.items():

        def counted(self, operator=operator, evaluate=kind.evaluate):
            value = evaluate(self)
            counts[operator, bool(value)] += 1
            return value

        monkeypatch.setattr(kind, "evaluate", counted)
    return counts


@pytest.mark.parametrize("name", ["omnigibson", "igibson"])
def test_domains(name):
    expected = {predicate: len(arguments) for predicate, arguments in parsing.parse_domain(name)[-1].items()}
    assert bddl.read_domain(ACTIVITIES / f"domain_{name}.bddl") == bddl.Domain(name, expected)


def test_every_activity(outcomes):
    predicates = bddl.read_domain(ACTIVITIES / "domain_omnigibson.bddl").predicates
    paths = sorted(ACTIVITIES.glob("*/problem0.bddl"))
    assert len(paths) == 1016
    rng = np.random.default_rng(0)
    unsatisfiable = []
    for path in paths:
        problem, reference = bddl.read_problem(path), Reference(path.read_text(), predicates)
        assert problem.name.lower() == reference.name
        assert problem.objects == {name: kind for kind, names in reference.objects.items() for name in names}
        facts = [([atom.predicate, *atom.arguments], positive) for atom, positive in problem.init]
        assert [fact if positive else ["not", fact] for fact, positive in facts] == reference.init

        goal = goals.compile_goal(problem, predicates)
        try:
            solved = solved_states(goal, rng)
        except AxisError:
            unsatisfiable.append(path.parent.name)
            solved = random_states(goal, rng, 0)
        states = np.concatenate([solved, near(solved, rng), random_states(goal, rng)])
        expected = reference(goal.atoms, states)
        assert goal.atoms == tuple(reference.asked), path
        assert expected[: len(solved)].all() and not expected.all(), path
        assert (goal(states) == expected.all(1)).all(), path

        # One false clause would hide a mistake in another, so each is also compared alone.
        is_and = isinstance(problem.goal, Connective) and problem.goal.operator == "and"
        for clause, values in zip(problem.goal.operands if is_and else [problem.goal], expected.T, strict=True):
            part = goals.compile_goal(dataclasses.replace(problem, goal=clause))
            assert (part(states[:, [goal.atoms.index(atom) for atom in part.atoms]]) == values).all(), clause.at

    # It wants each of six logs on the table or on a log, and exactly two of each.
    assert unsatisfiable == ["stacking_wood"]
    used = set(OPERATORS) - {"fornpairs"}
    assert min(outcomes[operator, value] for operator in used for value in (False, True)) >= 10


@st.composite
def problems(draw):
    objects = {kind: [f"{kind}{i}" for i in range(draw(st.integers(1, 3)))] for kind in "st"}

    def expression(depth, variables):
        def name():
            return draw(st.sampled_from([*reversed(variables), *variables, "s0", "?t0"]))

        operator = draw(st.sampled_from(["p", "r"] if depth == 0 else [*reversed(OPERATORS), "p", "r"]))
        if operator in ("p", "r"):
            return f"(p {name()})" if operator == "p" else f"(r {name()} {name()})"
        if operator in ("and", "or", "not", "imply"):
            count = {"not": 1, "imply": 2}.get(operator) or draw(st.integers(1, 3))
            return f"({operator} {' '.join(expression(depth - 1, variables) for _ in range(count))})"
        bound = draw(st.permutations(["?x", "?y", "?s"]))[: 2 if operator.endswith("pairs") else 1]
        count = f"({draw(st.sampled_from([1, 2, 0, 3, 4]))})" if operator.startswith("forn") else ""
        declared = " ".join(f"({variable} - {draw(st.sampled_from('st'))})" for variable in bound)
        return f"({operator} {count} {declared} {expression(depth - 1, [*variables, *bound])})"

    declared = " ".join(f"{' '.join(names)} - {kind}" for kind, names in objects.items())
    goal = " ".join(expression(draw(st.integers(1, 3)), []) for _ in range(draw(st.integers(1, 2))))
    return f"(define (problem p) (:domain omnigibson) (:objects {declared}) (:goal (and {goal})))"


def test_generated_goals(outcomes):
    solvable = collections.Counter()

    @settings(max_examples=400)
    @given(problems())
    def check(text):
        goal, reference = goals.compile_goal(bddl.parse_problem(text)), Reference(text, {"p": 1, "r": 2})
        rng = np.random.default_rng(0)
        states = random_states(goal, rng)
        expected = reference(goal.atoms, states).all(1)
        assert (goal(states) == expected).all()
        padded = goal.padded(*(needed + 2 for needed in goal.size))
        assert (goals.holds(padded, np.pad(states, [(0, 0), (0, 2)], constant_values=True)) == expected).all()
        try:
            solved = solved_states(goal, rng)
        except AxisError:
            solvable[False] += 1
            assert not expected.any()
        else:
            solvable[True] += 1
            assert reference(goal.atoms, solved).all()

    check()
    assert min(outcomes[operator, value] for operator in OPERATORS for value in (False, True)) >= 100
    assert min(solvable[False], solvable[True]) >= 20


@settings(max_examples=200)
@given(problems(), st.booleans())
def test_the_exact_solver_agrees_with_trying_every_state(text, negate):
    trap = "(or (a s0) (b s0)) (imply (a s0) (c s0)) (imply (a s0) (not (c s0)))"  # the greedy choice always fails
    text = text.replace("(:goal ", f"(:goal (and {trap} ({'not' if negate else 'and'} ") + "))"
    goal = goals.compile_goal(bddl.parse_problem(text))
    assume((count := len(goal.atoms)) <= 12)
    if goal(np.arange(1 << count)[:, None] >> np.arange(count) & 1).any():
        reference = Reference(text, {"p": 1, "r": 2, "a": 1, "b": 1, "c": 1})
        assert reference(goal.atoms, solved_states(goal, np.random.default_rng(0))).all()
    else:
        with pytest.raises(AxisError, match="no state satisfies it"):
            goal.literals()
