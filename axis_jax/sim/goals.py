"""Goals as arrays, so that one compiled program checks them all. Works on NumPy and JAX arrays alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from axis_jax.errors import AxisError
from axis_jax.sim.bddl import Atom, Literal, Problem
from axis_jax.sim.frames import Array
from axis_jax.sim.gates import Gate, ground
from axis_jax.sim.satisfy import satisfy
from axis_jax.sim.sexpr import Place


class Circuit(NamedTuple):
    """Counting gates, of which the first is the goal. A gate is true when `low <= its inputs' weighted sum <= high`.

    An input weighs 1. A negated one weighs -1 and lowers both bounds by 1, so `not` needs no gate.
    """

    from_atoms: Array  # int32 [atoms, gates]
    from_gates: Array  # int32 [gates, gates]
    low: Array  # int32 [gates]
    high: Array  # int32 [gates]
    layers: Array  # bool [depth, gates]: the round in which each gate's inputs are ready


class Size(NamedTuple):
    atoms: int
    gates: int
    depth: int


def holds(circuit: Circuit, truth: Array) -> Array:
    """Whether the goal holds: bool [...], from each atom's truth, bool [..., atoms].

    A stack of circuits broadcasts against the leading axes of `truth`.
    """
    xp = truth.__array_namespace__()
    if truth.shape[-1:] != (atoms := circuit.from_atoms.shape[-2],):
        raise AxisError(f"The circuit takes the truth of {atoms} atoms, but the array has shape {truth.shape}.")

    def count(values: Array, weights: Array) -> Array:
        return (values.astype(xp.int32)[..., None, :] @ weights)[..., 0, :]

    def fire(total: Array, layer: int) -> Array:
        return (total >= circuit.low) & (total <= circuit.high) & circuit.layers[..., layer, :]

    from_atoms = count(truth.astype(xp.bool), circuit.from_atoms)
    gates = fire(from_atoms, 0)
    for layer in range(1, circuit.layers.shape[-2]):
        gates = gates | fire(from_atoms + count(gates, circuit.from_gates), layer)
    return gates[..., 0]


@dataclass(frozen=True)
class Goal:
    atoms: tuple[Atom, ...]  # in order of first appearance
    gates: tuple[Gate, ...] = field(repr=False)
    circuit: Circuit = field(repr=False, compare=False)
    at: Place = field(compare=False)

    def __call__(self, truth: Array) -> Array:
        return holds(self.circuit, truth)

    @property
    def size(self) -> Size:
        """The least that `padded` accepts."""
        return Size(len(self.atoms), len(self.gates), len(self.circuit.layers))

    def padded(self, atoms: int, gates: int, depth: int) -> Circuit:
        """The circuit in fixed shapes. The truth of the added atoms, which come last, is ignored."""
        room = Size(atoms, gates, depth)
        for name, needed, given in zip(Size._fields, self.size, room, strict=True):
            if needed > given:
                raise self.at.error(f"The goal does not fit: it needs {name}={needed}, and there is room for {given}.")
        a, g, d = ((0, given - needed) for needed, given in zip(self.size, room, strict=True))
        return Circuit(*map(np.pad, self.circuit, [(a, g), (g, g), (g,), (g,), (d, g)], strict=True))

    def literals(self) -> tuple[Literal, ...]:
        """Literals, in the order of `atoms`, that satisfy the goal whatever the other atoms are."""
        chosen = satisfy(self.atoms, self.gates, self.at)
        return tuple(Literal(atom, chosen[atom]) for atom in self.atoms if atom in chosen)


def compile_goal(problem: Problem, predicates: Mapping[str, int] | None = None) -> Goal:
    """Grounds a problem's goal over its objects.

    Args:
        predicates: The predicates that the goal may use, and how many arguments each takes. By default, any.
    """
    atoms, gates = ground(problem, predicates)
    return Goal(atoms, gates, _circuit(atoms, gates), problem.goal.at)


def _circuit(atoms: tuple[Atom, ...], gates: tuple[Gate, ...]) -> Circuit:
    rows = {source: row for row, source in enumerate([*atoms, *reversed(range(len(gates)))])}
    weights = np.zeros((len(rows), len(gates)), np.int32)
    low, high = np.zeros((2, len(gates)), np.int32)
    levels = np.zeros(len(gates), int)
    for number, gate in enumerate(gates):
        column = -1 - number
        for source, positive in gate.inputs:
            weights[rows[source], column] += 1 if positive else -1
        negated = sum(not wire.positive for wire in gate.inputs)
        low[column], high[column] = gate.low - negated, gate.high - negated
        below = [levels[-1 - source] for source, _ in gate.inputs if isinstance(source, int)]
        levels[column] = 1 + max(below, default=-1)
    layers = np.arange(levels.max() + 1)[:, None] == levels
    return Circuit(weights[: len(atoms)], weights[len(atoms) :], low, high, layers)
