"""Sets of indices as users type them: `0:5,7,9:` is 0 to 4, 7, and 9 onwards."""

import itertools
import re
import sys
from collections.abc import Iterable, Iterator

from axis_jax.errors import AxisError


def parse_ranges(text: str) -> list[range]:
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{0,18})\s*(:?)\s*(\d{0,18})\s*", part, re.ASCII) if len(part) < 100 else None
        if not match or not (match[2] or (match[1] and not match[3])):
            raise AxisError(f"'{text[:100]}' is not a list of indices. Write 3, 0:5 (which is 0 to 4) or 0:5,7,9:.")
        start = int(match[1] or 0)
        ranges.append(range(start, int(match[3] or sys.maxsize) if match[2] else start + 1))
    return ranges


def runs(indices: Iterable[int]) -> Iterator[range]:
    """The indices in their own order, as stretches that count up by one."""
    for _, group in itertools.groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in group]
        yield range(run[0], run[-1] + 1)


def format_ranges(indices: Iterable[int]) -> str:
    """The shortest text that `parse_ranges` reads as these indices."""
    return ",".join(f"{run.start}:{run.stop}" if len(run) > 1 else str(run.start) for run in runs(sorted(set(indices))))


def pick(available: Iterable[int], text: str, kind: str) -> list[int]:
    """Those of `available` that `text` names, in order. A part that names none of them is a mistake."""
    present, chosen = set(available), set()
    for part, wanted in zip(text.split(","), parse_ranges(text), strict=True):
        found = present.intersection(wanted) if len(wanted) < len(present) else {i for i in present if i in wanted}
        if not found:
            raise AxisError(f"There is no {kind} {part.strip()}. There are: {format_ranges(present)}.")
        chosen |= found
    return sorted(chosen)
