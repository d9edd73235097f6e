"""Frozen dataclass configs to and from JSON, with checked overrides by dotted name."""

import difflib
import functools
import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pydantic

from axis_jax.errors import AxisError, some, unknown_name

LONGEST_NAME = 256

strict = pydantic.with_config(pydantic.ConfigDict(extra="forbid", allow_inf_nan=False))
"""Marks a dataclass so that `parse` refuses unknown fields and non-finite numbers."""

none_is_a_choice = pydantic.BeforeValidator(lambda value: "none" if value is None else value)
"""Marks a field that has `none` among its values, which `override` would otherwise take as clearing it."""

_adapter: Callable[[Any], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def dump(config: object) -> Any:
    """A config as plain JSON values."""
    return _adapter(type(config)).dump_python(config, mode="json")


def parse[T](kind: type[T], values: object, origin: object) -> T:
    """Builds a config from JSON values, naming `origin` and each bad field on failure."""
    try:
        return _adapter(kind).validate_python(values)
    except pydantic.ValidationError as error:
        raise _refusal(error, origin) from None


def parse_json[T](adapter: pydantic.TypeAdapter[T], text: str | bytes, origin: object) -> T:
    """As `parse`, for a stream of messages that share one adapter."""
    try:
        return adapter.validate_json(text)
    except pydantic.ValidationError as error:
        raise _refusal(error, origin) from None


def _refusal(error: pydantic.ValidationError, origin: object) -> AxisError:
    return AxisError(f"{origin}: {some(map(_describe, error.errors()), '; ')}")


def _describe(fault: Mapping[str, Any]) -> str:
    field = ".".join(map(str, fault["loc"]))
    reasons = {"unexpected_keyword_argument": "there is no such field", "missing": "it is missing"}
    reason = reasons.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{field}: {reason}" if field else reason


def flatten(values: Mapping[str, Any], separator: str = ".", prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with joined keys. Their length is limited, and with it the nesting."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if len(name := f"{prefix}{key}") > LONGEST_NAME:
            raise AxisError(
                f"The field '{name:.40}...' has a name, with its parents', of over {LONGEST_NAME} characters."
            )
        flat |= flatten(value, separator, name + separator) if isinstance(value, Mapping) else {name: value}
    return flat


def _meant(name: str, known: Collection[str]) -> list[str]:
    """The fields that a wrong name may stand for: those of a section, those that end in it, or those spelled alike."""
    leaf = name.rpartition(".")[2].replace("-", "_")
    leaf = "learning_rate" if leaf == "lr" else leaf
    related = [key for key in known if key.startswith(f"{name}.") or f".{key}".endswith(f".{leaf}")]
    return related or difflib.get_close_matches(name, known) or list(known)


def _items(text: str) -> list[str]:
    """Of `a,b`, `[a, b]` or `('a', 'b')`. Brackets within an item are a shell pattern's, and stay."""
    wrapped = re.fullmatch(r"\(.*\)|\[(?:[^][]|\[[^][]*\])*\]", text := text.strip())
    return [bare for item in (text[1:-1] if wrapped else text).split(",") if (bare := item.strip().strip("'\""))]


def override[T](config: T, changes: Mapping[str, Any]) -> T:
    """A copy of `config` with fields replaced, as in `{"optimizer.learning_rate": "1e-4"}`.

    Values may be text, as typed on a command line: `none` clears a field, and a list is comma-separated.
    """
    values = dump(config)
    known = flatten(values)
    for name, value in changes.items():
        if name not in known:
            raise unknown_name("config field", name, _meant(name, known))
        if isinstance(value, str):
            cleared = value.lower() in ("none", "null")
            if isinstance(known[name], list):
                value = [] if cleared else _items(value)
            elif cleared:
                value = None
            elif not value and known[name] != "":  # most likely an unset shell variable
                raise AxisError(f"Bad config: {name} is empty. Give it a value, or none to clear it.")
        *parents, leaf = name.split(".")
        section = values
        for parent in parents:
            section = section[parent]
        section[leaf] = value
    return parse(type(config), values, "Bad config")


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """The dotted fields in which two dumped configs differ, each as `old -> new`."""
    before, after = flatten(old), flatten(new)
    return {
        name: f"{json.dumps(before.get(name))} -> {json.dumps(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    }
