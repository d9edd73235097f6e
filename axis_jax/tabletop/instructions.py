"""The grammar that reads an instruction into steps. Every word must be accounted for, or the sentence is refused."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from axis_jax.errors import AxisError
from axis_jax.tabletop.catalogue import ALIASES, GROUPS, ITEMS
from axis_jax.tabletop.fixtures import FIXTURES
from axis_jax.tabletop.items import COLOURS
from axis_jax.tabletop.task import Family

OBJECTS_HINT = "`axis task list --objects` has the objects."
MAX_CHARACTERS = 400
DRAWERS = ("top drawer", "bottom drawer", "drawer")
EXAMPLES = (
    "pick up the toy car",
    "put the apple and the pear in the bowl",
    "place the fork to the left of the plate",
    "take the egg out of the pan and put it on the plate",
    "stack the red block on the blue block",
    "sort the fruit into the basket and the toys into the bin",
    "push the book onto the mat",
    "use the brush to push the die onto the target",
    "pour the beans from the cup into the pot",
    "insert the peg into the socket",
    "align the pen with the ruler",
    "line up the can, the jar and the bottle",
    "open the microwave",
    "put the red mug in the top drawer and close it",
)


@dataclass(frozen=True)
class Phrase:
    """A noun as the catalogue has it, or `it`. A plural with no number has a `count` of None.

    Attributes:
        new: It is "a" or "another" one, and so not one that was named before.
    """

    noun: str
    colour: str | None = None
    count: int | None = 1
    new: bool = False


@dataclass(frozen=True)
class Step:
    """A clause has a step for each of its subjects. `clause` counts the verbs that came before."""

    verb: Literal["pick", "put", "push", "pour", "open", "close"]
    family: Family
    subject: Phrase
    relation: str | None = None
    target: Phrase | None = None
    source: Phrase | None = None
    tool: Phrase | None = None
    clause: int = 0


_RELATIONS = {
    "inside": "inside of|inside|into|in",
    "ontop": "on top of|on to|onto|upon|atop|on",
    "leftof": "to the left of|on the left of|left of",
    "rightof": "to the right of|on the right of|right of",
    "infrontof": "in front of",
    "behind": "behind",
    "nextto": "next to|close to|beside|near|by",
    "aligned": "parallel to",
    "to": "to",
}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven")
_COUNTS = {"both": 2} | {spelled: n for n, word in enumerate(_NUMBERS, 1) for spelled in (word, str(n))}
_END = r"(?=$| ,| and| then)"
_COLOUR = f"(?:{'|'.join(COLOURS)})"
_REWRITES = {
    r"^(?:could|can|would) you |\b(?:please|first|finally|now)\b ?": "",
    r"(left|right)(?: hand)? side of": r"\1 of",
    r"\btowards?\b": "to",
    r"\bboth (?:of )?(?:the )?drawers": "the top drawer and the bottom drawer",
    rf"\b(?:pull|slide) ((?:(?!and |then )\w+ )+?)open{_END}": r"open \1",
    rf"\b(?:push|slide) ((?:(?!and |then )\w+ )+?)(?:shut|closed){_END}": r"close \1",
    rf" inside{_END}": " inside it",
    rf" out{_END}": " out of it",
}
"""Other ways to say what the clauses below say."""
_SPELLINGS = {"gray": "grey", "upper": "top", "lower": "bottom"}
_PLURALS = {"knife": "knives", "loaf": "loaves", "mouse": "mice"}
_ONE = r"#\d+"
_SUBJECTS = rf"(?P<subject>{_ONE}(?:(?: , and| ,| and) {_ONE})*)"
_TARGET = rf"(?P<target>{_ONE})"
_SOURCE = rf"(?: (?:from inside|from|out of|off of|off) (?P<source>{_ONE}))?"
_WHERE = rf"(?P<relation>{'|'.join(_RELATIONS.values())}) {_TARGET}"
_PICK = "(?:pick up|lift up|lift|pick|grab|grasp|take|raise|remove)"
_PUSH = "(?:push|slide|sweep|nudge)"
_CLAUSES: tuple[tuple[str, Family, str], ...] = (
    (
        "put",
        "pick-and-place",
        rf"(?:put|place|move|set|drop|lay|transfer|bring) {_SUBJECTS}{_SOURCE}(?: down)? {_WHERE}",
    ),
    ("put", "sorting", rf"sort {_SUBJECTS} {_WHERE}"),
    ("put", "insertion", rf"(?:insert|plug|fit) {_SUBJECTS} (?P<relation>into|in) {_TARGET}"),
    ("put", "alignment", rf"(?:align|line up) {_SUBJECTS} with {_TARGET}"),
    ("put", "alignment", rf"align (?P<subject>{_ONE}) and {_TARGET}"),
    ("row", "alignment", rf"line up {_SUBJECTS}(?: in a row)?"),
    (
        "tower",
        "stacking",
        rf"stack (?P<subject>{_ONE}(?: (?:{_RELATIONS['ontop']}) {_ONE})+|{_ONE}(?=$| ,| and [a-z]| then))",
    ),
    ("pile", "stacking", rf"stack {_SUBJECTS} (?P<relation>{_RELATIONS['ontop']}) {_TARGET}"),
    ("pile", "stacking", rf"stack {_SUBJECTS}"),
    ("push", "tool use", rf"use (?P<tool>{_ONE}) to {_PUSH} {_SUBJECTS} {_WHERE}"),
    ("push", "tool use", rf"{_PUSH} {_SUBJECTS} {_WHERE} (?:with|using) (?P<tool>{_ONE})"),
    ("push", "pushing", rf"{_PUSH} {_SUBJECTS} {_WHERE}"),
    ("pour", "pouring", rf"(?:pour|tip|empty) {_SUBJECTS}{_SOURCE} (?P<relation>into|in|to) {_TARGET}"),
    (
        "pick",
        "pick-and-place",
        rf"{_PICK} {_SUBJECTS}(?: (?:from|out of|off|on|in) (?P<source>{_ONE}))?(?: up)?",
    ),
    ("open", "drawers and doors", rf"(?:pull open|pull out|open) {_SUBJECTS}"),
    ("close", "drawers and doors", rf"(?:close|shut) {_SUBJECTS}"),
)
_JOIN = r"(?: , and then| , and| , then| and then| and| then| ,) |$"
_ARTICLES = "all of the|all the|all|both of the|both the|the|another|an|a|some"
_DETERMINER = rf"(?:(?P<article>{_ARTICLES}) )?(?:(?P<count>{'|'.join(_COUNTS)}) )?"


def _plural(noun: str) -> str:
    if noun in _PLURALS:
        return _PLURALS[noun]
    if noun.endswith(("x", "ch", "sh", "to")):
        return noun + "es"
    return re.sub("(?<![aeo])y$", "ie", noun) + "s"


def _nouns(extra: Iterable[str]) -> dict[str, tuple[str, bool]]:
    """Each way to write a noun, with its name in the catalogue and whether it is plural."""
    counted = ALIASES | {name: name for name in (*ITEMS, *GROUPS, *extra)}
    nouns = {_plural(word): (name, True) for word, name in counted.items()}
    nouns |= {word: (name, word in ("fruit", "food")) for word, name in counted.items()}
    nouns |= {name: (name, False) for name in (*FIXTURES, *DRAWERS, "door", "table")}
    nouns |= {f"{drawer} of the cabinet": (drawer, False) for drawer in DRAWERS[:2]}
    for name in (name for name, fixture in FIXTURES.items() if fixture.has_door):
        nouns |= dict.fromkeys((f"{name} door", f"door of the {name}"), (f"{name} door", False))
    return nouns


def _words(instruction: str, nouns: Mapping[str, tuple[str, bool]]) -> list[str]:
    if len(instruction) > MAX_CHARACTERS:
        raise AxisError(f"The instruction is over the limit of {MAX_CHARACTERS} characters.")
    text = re.sub("[.;!]", ",", unicodedata.normalize("NFKC", instruction).lower().strip(" \t\r\n.!\ufeff\"'“”"))
    text = " ".join(_SPELLINGS.get(word, word) for word in re.findall(r",|[^\s,]+", text.removesuffix("?")))
    for pattern, plain in _REWRITES.items():
        text = re.sub(pattern, plain, text)

    def one_of_each(match: re.Match[str]) -> str:
        noun, plural = nouns.get(match[2], (None, False))
        return " and ".join(f"the {colour} {noun}" for colour in re.findall(_COLOUR, match[1])) if plural else match[0]

    words = re.sub(rf"(?:the )?({_COLOUR}(?: , {_COLOUR})*(?: ,)? and {_COLOUR}) (\w+)", one_of_each, text).split()
    grammar = re.sub(r"\?P<\w+>|\\d", " ", " ".join([_JOIN, _DETERMINER, *(pattern for *_, pattern in _CLAUSES)]))
    known = {*re.findall("[a-z]+", grammar), *" ".join(nouns).split(), *COLOURS, *_COUNTS, "it", "them", ","}
    for word in words:
        if word not in known:
            near = difflib.get_close_matches(word, sorted(known), 4, 0.65)
            hint = f" Near ones: {', '.join(near)}." if near else ""
            raise AxisError(f"The word '{word}' is not understood.{hint} {OBJECTS_HINT}")
    return " ".join(words).strip(" ,").split()


def _steps(verb: str, family: Family, match: re.Match[str], phrases: list[Phrase]) -> Iterator[Step]:
    found = {
        name: [phrases[int(n)] for n in re.findall(r"\d+", text or "")] for name, text in match.groupdict().items()
    }
    subjects, said = found.pop("subject"), match.groupdict().get("relation")
    others = {name: phrase[0] for name, phrase in found.items() if phrase}
    if verb in ("row", "tower", "pile"):
        # A lone plural, as in "stack three blocks", has no target: its members go against each other.
        relation, order = "rightof" if verb == "row" else "ontop", subjects[:: -1 if verb == "tower" else 1]
        order = [*others.values(), *order]
        pairs = itertools.pairwise(order) if len(order) > 1 else [(None, order[0])]
        yield from (Step("put", family, subject, relation, target) for target, subject in pairs)
        return
    relation = next((name for name, ways in _RELATIONS.items() if said in ways.split("|")), "aligned")
    for subject in subjects:
        yield Step(verb, family, subject, relation if "target" in others else None, **others)  # type: ignore[arg-type]


def parse_instruction(instruction: str, extra_nouns: Iterable[str] = ()) -> list[Step]:
    nouns = _nouns(extra_nouns)
    phrases: list[Phrase] = []
    said: list[str] = []

    def number(match: re.Match[str]) -> str:
        noun, plural = nouns.get(match["noun"], ("it", match["noun"] == "them"))
        new, every = match["article"] in ("a", "an", "another"), (match["article"] or "").partition(" ")[0]
        count = _COUNTS.get(match["count"] or every, None if (plural and not new) or every == "all" else 1)
        phrases.append(Phrase(noun, match["colour"], count, new))
        said.append(match[0])
        return f"#{len(phrases) - 1}"

    any_noun = "|".join(map(re.escape, sorted([*nouns, "it", "them"], key=len, reverse=True)))
    phrase = rf"\b{_DETERMINER}(?:(?P<colour>{'|'.join(COLOURS)}) )?(?P<noun>{any_noun})\b"
    rest, verb_word = re.sub(phrase, number, " ".join(_words(instruction, nouns))), ""
    steps: list[Step] = []
    while rest or not steps:
        # "put A in B and C in D" carries its verb over.
        text = f"{verb_word} {rest}" if rest.startswith("#") else rest
        matches = ((verb, family, re.match(f"{pattern}(?:{_JOIN})", text)) for verb, family, pattern in _CLAUSES)
        verb, family, match = next((found for found in matches if found[2]), ("", "pushing", None))
        if not match:
            words = re.sub(r"#(\d+)", lambda n: said[int(n[1])], rest).replace(" ,", ",")
            near = difflib.get_close_matches(words, EXAMPLES, 2, 0)
            raise AxisError(f"'{words}' is not a step that the grammar knows. Near ones: '{near[0]}', '{near[1]}'.")
        clause = steps[-1].clause + (text == rest) if steps else 0
        steps += (replace(step, clause=clause) for step in _steps(verb, family, match, phrases))
        rest, verb_word = text[match.end() :], text.partition(" #")[0]
    return steps
