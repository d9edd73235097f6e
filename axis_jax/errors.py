"""Errors that a user can put right."""

from collections.abc import Iterable


class AxisError(ValueError):
    """A mistake in a command, a config or a file. The CLI prints it without a traceback."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> AxisError:
    """The error for a wrong name, listing the right ones."""
    return AxisError(f"There is no {kind} '{name}'. Choose from: {', '.join(map(str, known)) or '(none)'}.")


def some(items: Iterable[object], separator: str = ", ", limit: int = 6) -> str:
    """The first few items, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - limit:,} more"] if len(texts) > limit else []
    return separator.join(texts[:limit] + rest)
