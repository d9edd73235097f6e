"""What the devices send each other in one run of a compiled program, read from its text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_OPERATION = re.compile(r"\s+(?:ROOT )?(%\S+) = (.*?) ([a-z][a-z-]*)\((.*?)\)(.*)")
_COLLECTIVES = ("all-gather", "all-reduce", "reduce-scatter", "all-to-all", "collective-permute")


class Transfer(NamedTuple):
    """A collective, to which each device of a `group` like this one brings `size` bytes in a step."""

    kind: str
    size: int
    group: tuple[int, ...]

    @property
    def sent(self) -> float:
        """Bytes that each device sends, by the ring algorithms."""
        count = len(self.group)
        times = {"all-gather": count - 1, "all-reduce": 2 * (count - 1) / count, "collective-permute": 1}
        return self.size * times.get(self.kind, (count - 1) / count)


def _bytes(shapes: str) -> int:
    arrays = re.findall(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]", shapes)
    return sum(int(bits or 8) * math.prod(_numbers(lengths)) for bits, lengths in arrays) // 8


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _counted(text: str) -> np.ndarray:
    """The ids that `[2,4]T(1,0)` stands for: a count from zero, reshaped and perhaps transposed."""
    shape, _, order = map(_numbers, text.partition("T"))
    ids = np.arange(math.prod(shape)).reshape(shape)
    return (ids.transpose(order) if order else ids).ravel()


def _first_group(attributes: str) -> list[int]:
    """XLA writes groups as lists, as a reshaped count, or as axes of a mesh."""
    if found := re.search(r"(?:replica_groups|source_target_pairs)=\{\{([\d,]+)\}", attributes):
        return _numbers(found[1])
    if found := re.search(r"replica_groups=\[\d+,(\d+)\]<=(\S+)", attributes):
        return _counted(found[2])[: int(found[1])].tolist()
    if found := re.search(r"replica_groups=mesh\[([^]]*)\](?:, device_ids=\((\[\S+)\))? \{([^}:]*)\}", attributes):
        axes = {name: int(length) for name, length in re.findall(r"('\w+')=(\d+)", found[1])}
        ids = _counted(found[2] or str([*axes.values()])).reshape(*axes.values())
        return ids[tuple(slice(None) if name in found[3] else 0 for name in axes)].ravel().tolist()
    raise ValueError(f"Unknown form of device groups: {attributes[:200]}")


def transfers(program: str) -> list[Transfer]:
    """The collectives in `compiled.as_text()`. Those in a loop count once for each trip."""
    bodies = dict(re.findall(r"^(?:ENTRY )?(%\S+) \(.*\{\n((?: .*\n)*)\}", program, re.MULTILINE))

    def within(name: str, times: int) -> Iterator[Transfer]:
        operations = [found.groups() for found in map(_OPERATION.match, bodies[name].splitlines()) if found]
        shapes = {result: shape for result, shape, *_ in operations}
        for _, _, kind, operands, attributes in operations:
            if kind.removesuffix("-start") in _COLLECTIVES:
                size = sum(_bytes(shapes[operand]) for operand in re.findall(r"%[^\s,]+", operands))
                yield Transfer(kind.removesuffix("-start"), size * times, tuple(_first_group(attributes)))
            elif not kind.endswith("-done") and (
                called := re.search(r"(?:body|calls|to_apply)=(%[^\s,]+)", attributes)
            ):
                trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', attributes)
                yield from within(called[1], times * (int(trips[1]) if trips else 1))

    return list(within(re.findall(r"^ENTRY (%\S+)", program, re.MULTILINE)[0], 1))


def sent_bytes(program: str, per_host: int) -> tuple[float, float]:
    """What each device sends in groups that lie within a host, and in groups that span hosts."""
    sent = [0.0, 0.0]
    for transfer in transfers(program):
        sent[len({device // per_host for device in transfer.group}) > 1] += transfer.sent
    return sent[0], sent[1]
