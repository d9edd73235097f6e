"""S-expressions whose every word and bracket knows its line and column."""

import difflib
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from axis_jax import storage
from axis_jax.errors import AxisError, some

MAX_BYTES = 1 << 20
MAX_NESTING = 32
MAX_WORD = 256

_TOKEN = re.compile(r"(?P<newline>\r\n?|\n)|(?P<comment>;[^\r\n]*)|[()]|[^\s();]+")


class Place(NamedTuple):
    """Lines and columns count from 1, and a tab is one column."""

    origin: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.origin}:{self.line}:{self.column}"

    def error(self, message: str) -> AxisError:
        return AxisError(f"{self}: {message}")

    def unknown(self, kind: str, name: str, known: Collection[str]) -> AxisError:
        """The error for a wrong name, with the nearest right ones."""
        close = difflib.get_close_matches(name, known)
        hint = f"Did you mean {some(close, ' or ')}?" if close else f"Choose from: {some(known, limit=30) or '(none)'}."
        return self.error(f"There is no {kind} '{name}'. {hint}")


class Word(NamedTuple):
    text: str
    at: Place


class Group(NamedTuple):
    """What stands between two brackets."""

    items: list[Word | Group]
    at: Place


Node = Word | Group


def read_text(path: str | os.PathLike[str]) -> str:
    """Enough of a file for `parse` to read it, or to see that it is too long. Only comments may be other than UTF-8."""
    with storage.reading(path), storage.locate(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    return content.decode(errors="replace")


def parse(text: str, origin: str) -> Group:
    """The one bracketed expression in `text`. A comment runs from `;` to the end of its line."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise AxisError(f"{origin} is over the limit of {MAX_BYTES >> 20} MiB for a BDDL file.")
    top = Group([], Place(origin, 1, 1))
    unclosed = [top]
    line, line_start = 1, 0
    for match in _TOKEN.finditer(text.removeprefix("\ufeff")):
        if match.lastgroup == "newline":
            line, line_start = line + 1, match.end()
        if match.lastgroup:
            continue
        token, at = match[0], Place(origin, line, match.start() - line_start + 1)
        if token == "(":
            if len(unclosed) > MAX_NESTING:
                raise at.error(f"Brackets nest deeper than the limit of {MAX_NESTING}.")
            unclosed[-1].items.append(inner := Group([], at))
            unclosed.append(inner)
        elif token == ")":
            if unclosed.pop() is top:
                raise at.error("This ')' closes nothing.")
        else:
            unclosed[-1].items.append(_checked_word(token, at))
    if len(unclosed) > 1:
        raise _innermost_fault(unclosed[1:]).at.error("This '(' is never closed.")
    if not top.items:
        raise top.at.error("There is nothing but blanks and comments.")
    first = group(top.items[0], "(define ...)")
    if len(top.items) > 1:
        raise top.items[1].at.error("This follows the end of the definition. Is there a ')' too many before it?")
    return first


def _checked_word(token: str, at: Place) -> Word:
    if "\ufffd" in token or "\0" in token:
        raise at.error("This is not UTF-8 text. Save the file as UTF-8.")
    if len(token) > MAX_WORD:
        raise at.error(f"This word is over the limit of {MAX_WORD} characters.")
    if not token.isprintable():
        raise at.error(f"{token!a} holds an invisible character.")
    return Word(token, at)


def _innermost_fault(unclosed: list[Group]) -> Group:
    """A section that lacks a ')' swallows the later ones, and is a better place to look than `(define`."""
    for section in unclosed[0].items:
        if head(section) != ":regions" and isinstance(section, Group):
            inside = [section, *(item for item in section.items if isinstance(item, Group))]
            if swallowers := [outer for outer in inside if any(head(item).startswith(":") for item in outer.items)]:
                return swallowers[-1]
    return unclosed[-1]


def head(node: Node) -> str:
    """The word that opens a group, in lower case, or nothing."""
    first = node.items[0] if isinstance(node, Group) and node.items else None
    return first.text.lower() if isinstance(first, Word) else ""


def word(node: Node, expected: str) -> str:
    """A word in lower case, as case means nothing in BDDL."""
    if not isinstance(node, Word):
        raise node.at.error(f"Expected {expected}, not a bracket.")
    return node.text.lower()


def group(node: Node, expected: str, length: int | None = None) -> Group:
    if not isinstance(node, Group):
        raise node.at.error(f"Expected {expected}, not '{node.text}'.")
    if length is not None and len(node.items) != length:
        raise node.at.error(f"Expected {expected}.")
    return node


def spell(nodes: list[Node]) -> str:
    """Nodes as they were written, with single spaces."""
    return " ".join(node.text if isinstance(node, Word) else f"({spell(node.items)})" for node in nodes)
