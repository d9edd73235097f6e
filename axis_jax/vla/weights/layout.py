"""Converts weights between our layout and a foreign one, in both directions, from one table of rules."""

import collections
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import einops
import numpy as np

from axis_jax.errors import AxisError, some
from axis_jax.vla.config import ModelConfig

Shapes = Mapping[str, tuple[int, ...]]


class Rule(NamedTuple):
    """A foreign array and the weight of ours that it becomes, by an einops `pattern`.

    `{}` stands for a layer's number; if only our name has it, the foreign array is stacked by layer. Rules with the
    same name of ours are joined along its last axis, in order.
    """

    ours: str
    theirs: str
    pattern: str


def same(axes: str) -> str:
    return f"{axes} -> {axes}"


def axis_sizes(config: ModelConfig) -> dict[str, int]:
    """What the axis names in patterns stand for."""
    vision = config.vision
    sizes = {
        "y": vision.patch,
        "x": vision.patch,
        "rgb": 3,
        "patches": vision.tokens,
        "two": 2,
        "vocab": config.vocab_size,
    }
    sizes |= {"vision": vision.width, "vision_mlp": vision.mlp_width}
    sizes |= {"vision_head": vision.heads, "vision_dim": vision.width // vision.heads}
    sizes |= {"head": config.heads, "dim": config.head_dim, "heads": config.heads * config.head_dim}
    for name, expert in (("language", config.language), ("action", config.action)):
        sizes |= {name: expert.width, f"{name}_mlp": expert.mlp_width, f"{name}_rank": expert.lora_rank}
    return sizes | {"time": config.action.width, "modulation": 3 * config.action.width, "joints": config.action_dim}


class _Piece(NamedTuple):
    ours: str
    columns: slice
    layer: int | None
    pattern: str


class Layout:
    """A table of rules, worked out for one size of model.

    Attributes:
        shapes: Each foreign array's shape.
    """

    def __init__(self, rules: Iterable[Rule], config: ModelConfig) -> None:
        self._sizes = axis_sizes(config)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._our_shapes: dict[str, tuple[int, ...]] = {}
        self._pieces: dict[str, list[_Piece]] = {}
        for rule in rules:
            their_shape, (*rows, width) = map(self._shape, rule.pattern.split("->"))
            depth = config.vision.depth if rule.ours.startswith("vision") else config.depth
            stacked = "{}" in rule.ours and "{}" not in rule.theirs
            for layer in range(depth if "{}" in rule.ours else 1):
                ours, theirs = rule.ours.format(layer), rule.theirs.format(layer)
                start = self._our_shapes.get(ours, (0,))[-1]
                self._our_shapes[ours] = (*rows, start + width)
                self.shapes[theirs] = (depth, *their_shape) if stacked else their_shape
                piece = _Piece(ours, slice(start, start + width), layer if stacked else None, rule.pattern)
                self._pieces.setdefault(theirs, []).append(piece)

    def _shape(self, axes: str) -> tuple[int, ...]:
        groups = re.findall(r"\(.*?\)|\w+", axes)
        return tuple(
            math.prod((self._sizes | {"1": 1})[name] for name in re.findall(r"\w+", group)) for group in groups
        )

    def _rearrange(self, array: np.ndarray, pattern: str) -> np.ndarray:
        return einops.rearrange(array, pattern, **{n: self._sizes[n] for n in re.findall(r"[a-z_]+", pattern)})

    def to_ours(self, read: Callable[[str], np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
        """Reads one foreign array at a time, largest first, and yields the float32 weights that it completes."""
        params = {name: np.empty(shape, np.float32) for name, shape in self._our_shapes.items()}
        lacking = collections.Counter(piece.ours for pieces in self._pieces.values() for piece in pieces)
        for theirs in sorted(self.shapes, key=lambda name: -math.prod(self.shapes[name])):
            array, pieces = read(theirs), self._pieces[theirs]
            for ours, columns, layer, pattern in pieces:
                params[ours][..., columns] = self._rearrange(array if layer is None else array[layer], pattern)
                lacking[ours] -= 1
            del array
            yield {piece.ours: params.pop(piece.ours) for piece in pieces if not lacking[piece.ours]}

    def to_theirs(self, params: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        """Each foreign array in turn. A weight is removed from `params` once it has been used up."""
        for theirs, pieces in self._pieces.items():
            array = np.empty(self.shapes[theirs], params[pieces[0].ours].dtype)
            for ours, columns, layer, pattern in pieces:
                backwards = "->".join(reversed(pattern.split("->")))
                array[... if layer is None else layer] = self._rearrange(params[ours][..., columns], backwards)
                if columns.stop == self._our_shapes[ours][-1]:
                    del params[ours]
            yield theirs, array


def check_shapes(origin: object, found: Shapes, expected: Shapes, model: str = "π0.5") -> None:
    """Refuses weights that are missing, left over or of the wrong shape."""
    wrong = [f"{n} is {found[n]}, not {expected[n]}" for n in expected if n in found and found[n] != expected[n]]
    faults = {
        "missing": expected.keys() - found.keys(),
        "left over": found.keys() - expected.keys(),
        "wrong shape": wrong,
    }
    if lines := [f"\n  {kind}: {some(sorted(names))}" for kind, names in faults.items() if names]:
        raise AxisError(f"The weights in {origin} do not fit {model}:{''.join(lines)}")


def shape_of(origin: object, shapes: Shapes, name: str, rank: int) -> tuple[int, ...]:
    """The shape of a weight from which the model's sizes are read."""
    if len(shapes.get(name, ())) != rank:
        fault = f"wrong shape: {name} is {shapes[name]}" if name in shapes else f"missing: {name}"
        raise AxisError(f"The weights in {origin} do not fit π0.5:\n  {fault}")
    return shapes[name]
