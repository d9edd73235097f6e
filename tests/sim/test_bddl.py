import re

import pytest
from builders import shared
from hypothesis import given, settings
from hypothesis import strategies as st

from axis_jax.errors import AxisError
from axis_jax.sim import bddl, goals, sexpr
from axis_jax.sim.bddl import Atom, Literal, Region

KITCHEN = """\
(define (problem Tidy-0) ; a comment (with a bracket
  (:domain omnigibson)
  (:objects cup.n.01_1 cup.n.01_2 - cup.n.01 shelf.n.01_1 shelf.n.01_* - shelf.n.01)
  (:init (inroom shelf.n.01_* kitchen) (not (open shelf.n.01_1)))\\
  (:goal (and
    (forall (?cup.n.01 - cup.n.01) (inside ?cup.n.01 ?shelf.n.01_1))
    (not (open shelf.n.01_*)))))
"""
TABLE = """\
(define (problem Table) (:domain robosuite)
  (:language Put the mug (the red one) away)
  (:regions
    (start (:target desk) (:ranges ((-0.1 0.2 0.1 3e-1) (1 2 3 4))) (:yaw_rotation ((0 1.5))))
    (top (:target chest_1))
    (top (:target absent_1)))
  (:fixtures desk - desk chest_1 - chest)
  (:objects Mug_1 - mug)
  (:obj_of_interest mug_1 chest_1_top)
  (:init (On mug_1 desk_start))
  (:goal (And (In MUG_1 chest_1_top) (Close chest_1_top))))
"""


def spelled(problem):
    return " ".join(map(str, goals.compile_goal(problem).literals()))


def test_behavior_dialect():
    problem = bddl.parse_problem(KITCHEN, "tidy.bddl")
    assert (problem.name, problem.domain) == ("Tidy-0", "omnigibson")
    assert list(problem.objects.values()) == ["cup.n.01", "cup.n.01", "shelf.n.01", "shelf.n.01"]
    assert problem.init == (
        Literal(Atom("inroom", ("shelf.n.01_*", "kitchen")), True),
        Literal(Atom("open", ("shelf.n.01_1",)), False),
    )
    inside = problem.goal.operands[0].body
    assert (inside.atom, inside.at) == (Atom("inside", ("?cup.n.01", "shelf.n.01_1")), ("tidy.bddl", 6, 36))


def test_libero_dialect():
    problem = bddl.parse_problem(TABLE)
    assert problem.language == "Put the mug (the red one) away"
    assert problem.fixtures == {"desk": "desk", "chest_1": "chest"}
    assert problem.objects == problem.fixtures | {"mug_1": "mug"}
    assert problem.objects_of_interest == ("mug_1", "chest_1_top")
    assert problem.regions["desk_start"] == Region("start", "desk", ((-0.1, 0.2, 0.1, 0.3), (1, 2, 3, 4)), ((0, 1.5),))
    assert spelled(problem) == "(in mug_1 chest_1_top) (close chest_1_top)"


def test_published_files():
    root = shared("data/bddl")
    domain = bddl.read_domain(root / "behavior/domain_omnigibson.bddl")
    assert len(domain.predicates) == 26
    activities = [bddl.read_problem(path) for path in root.glob("behavior/*/*.bddl")]
    assert len([goals.compile_goal(problem, domain.predicates) for problem in activities]) == 12
    tasks = list(root.glob("libero/*/*.bddl"))
    assert len(tasks) == 8
    for path in tasks:
        problem, text = bddl.read_problem(path), path.read_text()
        assert spelled(problem) == " ".join(re.findall(r"\([^()]*\)", text.partition("(:goal")[2])).lower()
        assert len(problem.regions) == text.count("(:target")
        assert f"(:language {problem.language})" in text


def test_domain(tmp_path):
    path = tmp_path / "domain.bddl"
    path.write_text("(define (domain d) (:types t) (:predicates (On ?a ?b - t) (lit ?a) (night)))")
    assert bddl.read_domain(path) == bddl.Domain("d", {"on": 2, "lit": 1, "night": 0})
    with pytest.raises(AxisError, match=r"1:1: Expected \(define \(problem NAME\)"):
        bddl.read_problem(path)
    path.write_text("(define (domain d) (:predicates (on ?a)\n(on ?a ?b)))")
    with pytest.raises(AxisError, match="2:1: The predicate 'on' is declared twice"):
        bddl.read_domain(path)


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (KITCHEN, "?shelf.n.01_1", "?shelf.n.01_3", "6:54: There is no object or variable 'shelf.n.01_3'. Did you"),
        (KITCHEN, "(open shelf.n.01_*)", "(open ?cup.n.01)", "7:16: There is no object or variable 'cup.n.01'"),
        (KITCHEN, "(open shelf.n.01_1)", "(open door)", "4:51: There is no object or variable 'door'"),
        (KITCHEN, "- cup.n.01)", "- cup.n.02)", "6:26: There is no object of type 'cup.n.02'. Did you mean cup.n.01"),
        (KITCHEN, "forall", "forll", "6:5: There is no connective or quantifier 'forll'. Did you mean forall"),
        (KITCHEN, "forall", "forn", "6:5: Expected (forn (N) (?x - type) condition)."),
        (KITCHEN, "forall", "forn (-1)", "6:11: Expected a count"),
        (KITCHEN, "forall", "forn 2", "6:11: Expected a count"),
        (KITCHEN, "forall", "forpairs (?cup.n.01 - cup.n.01)", "6:5: The two variables"),
        (KITCHEN, "(?cup.n.01 - ", "(?cup.n.01 ", "6:13: Expected (?variable - type)."),
        (KITCHEN, "(not (open shelf.n.01_*", "(imply (open shelf.n.01_*", "7:5: 'imply' takes two conditions, not 1"),
        (KITCHEN, "(open shelf.n.01_*)", "(a) (b)", "7:5: 'not' takes one condition, not 2"),
        (KITCHEN, "(open shelf.n.01_*)", "(or)", "7:10: 'or' takes one or more conditions, not 0"),
        (KITCHEN, "(open shelf.n.01_*)", "()", "7:10: Expected (predicate name ...)"),
        (KITCHEN, "(not (open shelf.n.01_1", "(or (open shelf.n.01_1", "4:40: Expected (predicate name ...), not 'or'"),
        (KITCHEN, "*)))))", "*)))", "5:3: This '(' is never closed"),
        (KITCHEN, "omnigibson)", "omnigibson", "2:3: This '(' is never closed"),
        (KITCHEN, "kitchen)", "kitchen", "4:3: This '(' is never closed"),
        (KITCHEN, "*)))))", "*))))))", "7:33: This ')' closes nothing"),
        (KITCHEN, "*)))))", "*))))) (more)", "7:34: This follows the end"),
        (KITCHEN, ":init", ":inti", "4:3: There is no section ':inti'. Did you mean :init"),
        (KITCHEN, ":init", ":goal", "5:3: There is already a :goal section, on line 4"),
        (KITCHEN, ":goal", ":language", "1:1: The problem has no (:goal ...)"),
        (KITCHEN, "shelf.n.01_* -", "cup.n.01_1 -", "3:59: 'cup.n.01_1' is declared both as cup.n.01 and as shelf"),
        (KITCHEN, "- shelf.n.01)", "-)", "3:72: Expected names before this '-', and a type after it"),
        (KITCHEN, "inside", "in\u200bside", r"6:37: 'in\u200bside' holds an invisible character"),
        (KITCHEN, KITCHEN, " ; only this", "1:1: There is nothing but"),
        (TABLE, "(Close chest_1", "(Close absent_1", "11:45: There is no object or variable 'absent_1_top'"),
        (TABLE, "absent_1", "chest_1) (:ranges ((1 2 3 4))", "6:5: 'chest_1_top' is declared twice"),
        (TABLE, "1 2 3 4", "1 2 3", "4:57: Expected (:ranges ((NUMBER NUMBER NUMBER NUMBER) ...))"),
        (TABLE, "1.5", "1,5", "4:88: Expected a number, not '1,5'"),
        (TABLE, "1.5", "nan", "4:88: Expected a number, not 'nan'"),
        (TABLE, "(:target chest_1)", "", "5:5: Expected (region_name (:target NAME) ...)"),
    ],
    ids=lambda value: value[:24],
)
def test_errors_give_the_place(text, old, new, message):
    assert text.count(old) == 1
    with pytest.raises(AxisError, match=re.escape(f"task.bddl:{message}")):
        bddl.parse_problem(text.replace(old, new), "task.bddl")


def test_a_second_goal_is_reported(caplog):
    problem = bddl.parse_problem("(define (problem p) (:goal (a)\n (b)))", "p")
    assert spelled(problem) == "(a)"
    assert "p:2:2: Only a goal's first condition counts" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r"), ("cp1252", "\r\n")]
)
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "task.bddl"
    path.write_text(KITCHEN.replace("comment", "café"), encoding, newline=newline)
    problem = bddl.read_problem(path)
    assert problem == bddl.parse_problem(KITCHEN)
    assert problem.goal.at == (str(path), 5, 10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (KITCHEN.encode("utf-16"), "Save the file as UTF-8"),
        (KITCHEN.encode("utf-16-le"), "Save the file as UTF-8"),
        (KITCHEN.replace("kitchen", "café").encode("cp1252"), "4:31: This is not UTF-8"),
        (KITCHEN.encode() + b";" + "é".encode() * (sexpr.MAX_BYTES // 2), "limit of 1 MiB"),
        (b"(" * 100_000, "1:33: Brackets nest deeper than the limit of 32"),
        (b"(" + b"a" * 257, "1:2: This word is over the limit of 256"),
        (None, "cannot be read: No such file"),
    ],
    ids=range(7),
)
def test_files_that_are_refused(tmp_path, content, message):
    if content:
        (tmp_path / "task.bddl").write_bytes(content)
    with pytest.raises(AxisError, match=message):
        bddl.read_problem(tmp_path / "task.bddl")


PIECES = ["", "(", ")", "()", "-", "?", "not", "forn", "(2)", "(a)", ":goal", "(:target)", "\\", ";", "\0", "é"]


@settings(max_examples=400)
@given(st.sampled_from([KITCHEN, TABLE]), st.dictionaries(st.integers(0, 999), st.sampled_from(PIECES), max_size=3))
def test_damaged_text_gives_a_goal_or_a_placed_error(text, edits):
    tokens = re.findall(r"\s*(?:\([^()]{1,20}\)|[()]|[^\s()]+)", text)
    for index, piece in edits.items():
        tokens[index % len(tokens)] = f" {piece} "
    text = "".join(tokens)
    try:
        goals.compile_goal(bddl.parse_problem(text, "task"))
    except AxisError as error:
        line, column = map(int, re.match(r"task:(\d+):(\d+): ", str(error)).groups())
        assert (line, column) == (1, 1) or not text.split("\n")[line - 1][column - 1].isspace()
