"""The seven kinds of scene: how the room looks, and what lies about in it."""

from dataclasses import dataclass
from typing import NamedTuple

from axis_jax.sim.shapes import Colour


class Finish(NamedTuple):
    pattern: str
    period: float
    colour: Colour
    second: Colour


@dataclass(frozen=True)
class Category:
    table: Finish
    floor: Finish
    wall: Finish
    items: tuple[str, ...]


def _finish(text: str) -> Finish:
    pattern, period, *colours = text.split()
    first, second = ((red / 255, green / 255, blue / 255) for red, green, blue in map(bytes.fromhex, colours))
    return Finish(pattern, float(period), first, second)


def _category(table: str, floor: str, wall: str, items: str) -> Category:
    return Category(_finish(table), _finish(floor), _finish(wall), tuple(items.split(", ")))


CATEGORIES = {
    "kitchen": _category(
        "marble 0.9 c9c6c0 8f8d8c",
        "checks 1.2 d8d2c4 6b5f58",
        "tiles 0.3 dfe8e4 9aa39f",
        "tomato, onion, carrot, cucumber, egg, lemon, butter, knife, sponge, pot, pan, spatula, cutting board, toaster",
    ),
    "dining": _category(
        "cloth 0.4 cdbf9f a8987a",
        "planks 0.9 8a5f3c 4d3320",
        "stripes 0.6 b9c4b0 a5b29c",
        "mug, cup, bowl, plate, spoon, fork, salt shaker, bread, candle, coaster, tray, pear, peach, candlestick",
    ),
    "pantry": _category(
        "planks 0.7 d2b184 97744a",
        "tiles 0.7 b5704f 6e4a39",
        "bricks 0.5 a65a44 cfc4b4",
        "can, jar, bottle, milk carton, cereal box, tea box, apple, orange, banana, basket, box",
    ),
    "office": _category(
        "plain 1 b4bcc4 8e98a2",
        "granite 0.5 56607a 3a4258",
        "plain 1 e4e1d8 cfcabc",
        "book, notebook, phone, eraser, calculator, stapler, pen, ruler, mouse, marker, glue stick, pen holder",
    ),
    "workshop": _category(
        "wood 0.6 b39264 715435",
        "granite 1.5 8c8c88 62625f",
        "dots 0.2 b79b6d 40342a",
        "screwdriver, wrench, bolt, tape measure, battery, peg, dowel, hammer, brush, toolbox, socket, charger, bin",
    ),
    "playroom": _category(
        "dots 0.5 cfdcc0 dde7d2",
        "checks 1.4 7fb2d6 f0d679",
        "stripes 0.8 f2d9c2 bfdcec",
        "block, brick, die, domino, ball, toy car, truck, duck",
    ),
    "bathroom": _category(
        "tiles 0.25 b7d3d9 8aa5ab",
        "tiles 0.3 e3e6e8 8d979c",
        "tiles 0.4 7fb4c4 e8eef0",
        "soap, sponge, towel, toothbrush, toothpaste, comb, shampoo, lipstick, soap dish, squeegee",
    ),
}
