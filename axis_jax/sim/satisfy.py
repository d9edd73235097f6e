"""Chooses literals that satisfy a goal: greedily, and with an exact solver where that meets a contradiction."""

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence

from axis_jax.sim.formulas import Atom
from axis_jax.sim.gates import Gate, Wire
from axis_jax.sim.sexpr import Place

MAX_SECONDS = 10
LAST_RESORT = 1 << 24  # a price above any sum of ordinary ones
IMPOSSIBLE = 1 << 50  # a cost above any sum of real ones

Values = Mapping[Atom | int, bool]
Price = Callable[[Atom, bool], int]


def satisfy(atoms: Sequence[Atom], gates: Sequence[Gate], at: Place, price: Price | None = None) -> Values:
    """Values for just enough atoms and gates to make the last gate true.

    Args:
        price: What it costs to give an atom a value. One at `LAST_RESORT` is used only if the goal needs one.
    """
    with contextlib.suppress(_Contradiction):
        values = _Chooser(gates, {}, price).choose()
        if price is None or all(price(atom, values[atom]) < LAST_RESORT for atom in atoms if atom in values):
            return values
        if _Chooser(gates, {}, price).costs()(Wire(len(gates) - 1)) >= LAST_RESORT:  # every way has one
            return values
    return _Chooser(gates, _solve(atoms, gates, at, price), price).choose()


class _Contradiction(Exception):
    pass


class _Chooser:
    """Works down from the goal and never goes back. Given a whole solution to keep within, it cannot fail."""

    def __init__(self, gates: Sequence[Gate], solution: Values, price: Price | None) -> None:
        self.gates, self.solution, self.price = gates, solution, price
        self.values: dict[Atom | int, bool] = {}
        self.relations: collections.Counter[str] = collections.Counter()  # true ones, by their first argument

    def choose(self) -> Values:
        self.settle([Wire(len(self.gates) - 1)])
        return self.values

    def settle(self, wires: Sequence[Wire]) -> None:
        """Makes wires true: first all that they force, then each choice that they leave."""
        choices: list[Wire] = []
        for wire in wires:
            self.force(wire, choices)
        for choice in choices:
            self.settle(self.cheapest(choice, self.costs())[1])

    def force(self, wire: Wire, choices: list[Wire]) -> None:
        source, value = wire
        if source in self.values:
            if self.values[source] != value:
                raise _Contradiction
            return
        self.values[source] = value
        if isinstance(source, Atom):
            if value and len(source.arguments) > 1:
                self.relations[source.arguments[0]] += 1
            return
        inputs, ways = self.gates[source].inputs, self.ways(wire)
        if not ways:
            raise _Contradiction
        if ways not in ([(len(inputs), 0)], [(0, len(inputs))]):
            choices.append(wire)
            return
        for inner in inputs:
            self.force(inner if ways[0][0] else ~inner, choices)

    def ways(self, wire: Wire) -> list[tuple[int, int]]:
        """How many inputs must be true, and how many false, in each way of making a gate's wire true."""
        assert isinstance(wire.source, int)
        inputs, low, high = self.gates[wire.source]
        count = len(inputs)
        if low > high:
            return [] if wire.positive else [(0, 0)]
        if wire.positive:
            return [(low, count - high)]
        return [way for way in [(0, count - low + 1), (high + 1, 0)] if sum(way) <= count]

    def cheapest(self, wire: Wire, cost: Callable[[Wire], int]) -> tuple[int, list[Wire]]:
        """The inputs, or their opposites, that make a gate's wire true at the least cost. Earlier ones win ties."""
        assert isinstance(wire.source, int)
        inputs = self.gates[wire.source].inputs
        options = []
        for true, false in self.ways(wire):
            if true and false:  # an exact count, which fixes every input
                ranked = sorted(inputs, key=lambda inner: cost(inner) - cost(~inner))
                picked = ranked[:true] + [~inner for inner in ranked[true:]]
            else:
                picked = sorted(inputs if true else [~inner for inner in inputs], key=cost)[: true + false]
            options.append((min(sum(map(cost, picked)), IMPOSSIBLE), picked))
        return min(options, key=lambda option: option[0], default=(IMPOSSIBLE, []))

    def costs(self) -> Callable[[Wire], int]:
        """Counts the new literals that a wire needs now. Placing an object that already has a place costs more."""

        @functools.cache
        def cost(wire: Wire) -> int:
            source, value = wire
            if self.values.get(source, self.solution.get(source, value)) != value:
                return IMPOSSIBLE
            if source in self.values:
                return 0
            if isinstance(source, Atom):
                relates = value and len(source.arguments) > 1
                if self.price:
                    return self.price(source, value) + 2 * relates * self.relations[source.arguments[0]]
                return _effort(source) + self.relations[source.arguments[0]] if relates else 1
            return self.cheapest(wire, cost)[0]

        return cost


def _effort(atom: Atom) -> int:
    """Relating an object to itself is a last resort: goals allow it by accident, and no robot can do it."""
    return 1 if len(set(atom.arguments)) == len(atom.arguments) else 10_000


def _solve(atoms: Sequence[Atom], gates: Sequence[Gate], at: Place, price: Price | None) -> Values:
    """A value for every atom and gate, at the least price or else with few true atoms, from an integer program.

    Each gate's count is in its range, under it or over it. Those are three 0-or-1 unknowns, the first its value.
    """
    from scipy import optimize, sparse  # slow to import, and seldom needed

    sources: list[Atom | int] = [*atoms, *range(len(gates))]
    columns = {source: column for column, source in enumerate(sources)}
    matrix = sparse.dok_array((3 * len(gates) + 1, len(sources) + 2 * len(gates)))
    bounds: list[tuple[float, float]] = []
    for number, (inputs, low, high) in enumerate(gates):
        low = min(low, high + 1)
        row, cases = 3 * number, [columns[number], len(sources) + 2 * number, len(sources) + 2 * number + 1]
        for source, positive in inputs:
            for side in (row, row + 1):
                matrix[side, columns[source]] += 1 if positive else -1
        for case, least, most in zip(cases, (low, 0, high + 1), (high, low - 1, len(inputs)), strict=True):
            matrix[row, case], matrix[row + 1, case], matrix[row + 2, case] = -least, -most, 1
        negated = sum(not wire.positive for wire in inputs)
        bounds += [(-negated, math.inf), (-math.inf, -negated), (1, 1)]
    matrix[-1, len(sources) - 1] = 1
    efforts = [price(atom, True) - price(atom, False) if price else _effort(atom) for atom in atoms]
    result = optimize.milp(
        [*efforts, *[0] * 3 * len(gates)],
        integrality=1,
        bounds=(0, 1),
        constraints=optimize.LinearConstraint(matrix.tocsr(), *zip(*bounds, (1, 1), strict=True)),
        options={"time_limit": MAX_SECONDS},
    )
    if result.status == 2:
        raise at.error("The goal contradicts itself, or asks for more objects than there are: no state satisfies it.")
    if result.x is None:
        raise at.error(f"No way to satisfy the goal was found within the limit of {MAX_SECONDS} seconds.")
    return {source: bool(result.x[column] > 0.5) for source, column in columns.items()}
