"""The built-in objects. Sizes are millimetres and masses grams; `items` explains the parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axis_jax.tabletop.fixtures import FIXTURES
from axis_jax.tabletop.items import Item, Part, Point, blob, block, column, globe, rod, slab, solid, tub, turned, vessel

BRIGHT = "red blue green yellow purple orange pink"
GROUPS = ("fruit", "vegetable", "food", "toy", "tool", "utensil")
"""Tags that an instruction can name, as in "put the fruit in the bowl"."""
ITEMS: dict[str, Item] = {}
ALIASES: dict[str, str] = {}


def _add(names: str, grams: float, colours: str, tags: str, parts: Sequence[Part], **traits: Any) -> None:
    """Unless `traits` says otherwise, fingers take an object across its middle, as deep as the palm allows."""
    name, *others = names.split(", ")
    item = Item(name, parts, grams / 1000, colours.split(), frozenset(tags.split()))
    traits = {key: value / 1000 if key in ("top", "blade") else value for key, value in traits.items()}
    traits |= {key: np.divide(traits[key], 1000) for key in ("grip", "cavity") if traits.get(key) is not None}
    depth = max(item.height / 2, item.height - 0.026, 0.012)
    usual: dict[str, Any] = {"grip": (0, 0, depth, 2 * item.half[1]) if item.half[1] < 0.036 else None}
    usual["symmetry"] = 0 if "round" in item.tags else np.pi / 2 if np.isclose(*item.half[:2]) else np.pi
    usual["top"] = item.height if "flat" in item.tags else None
    ITEMS[name] = replace(item, **usual | traits)
    ALIASES.update(dict.fromkeys(others, name))


def _fruit(names: str, grams: float, colours: str, tags: str, width: float, *details: Part) -> None:
    _add(names, grams, colours, f"round food {tags}", [*globe(width), blob([width] * 3), *details])


def _packet(names: str, grams: float, colours: str, tags: str, size: Point, *details: Part) -> None:
    _add(names, grams, colours, f"flat {tags}", [*block(size), *details])


def _stick(names: str, grams: float, colours: str, tags: str, size: Point, *looks: Part) -> None:
    _add(names, grams, colours, tags, [solid(size), *looks])


def _upright(names: str, grams: float, colours: str, tags: str, size: Point, *looks: Part) -> None:
    _add(names, grams, colours, f"round {tags}", [*column(*size), *looks])


def _vessel(
    names: str, grams: float, colours: str, widths: Point, height: float, *details: Part, **traits: Any
) -> None:
    inner, tags = widths[0] / 2 - 6, "round " * (not details) + "pourable" * (widths[-1] < 72)
    _add(names, grams, colours, tags, [*vessel(widths, height), *details], cavity=(inner, inner, 5, height), **traits)


def _tub(names: str, grams: float, colours: str, size: Point, *details: Part, wall: float = 5, **traits: Any) -> None:
    cavity = (size[0] / 2 - wall, size[1] / 2 - wall, 5, size[2])
    _add(names, grams, colours, "", [*tub(size, wall), *details], cavity=cavity, grip=None, **traits)


def _tool(names: str, grams: float, colours: str, head: Point, *looks: Part) -> None:
    """A handle 150 long, with a head across its far end."""
    parts = [solid((150, 20, 22), (-head[0] / 2, 0, 0)), solid(head, (75, 0, 0)), *looks]
    _add(names, grams, colours, "tool", parts, grip=(-10, 0, 12, 20), blade=75 + head[0] / 2)


def _bead(names: str, colours: str, tags: str) -> None:
    _add(names, 6, colours, f"round loose {tags}", [column(14, 14)[1].moved((0, 0, -0.0011)), blob([14] * 3)])


def _wheels() -> list[Part]:
    return [rod((18, 18), 40, (x, 0, 0), "black", yaw=90) for x in (-24, 24)]


def uses() -> dict[str, list[str]]:
    """What an instruction can do with each object."""
    traits = {"grip": "is picked up", "cavity": "holds things", "top": "is stood on", "blade": "pushes things"}
    tags = {"pourable": "is poured from", "loose": "is poured", "peg": "is inserted"} | {g: f"is a {g}" for g in GROUPS}
    found = {
        name: [use for trait, use in traits.items() if getattr(item, trait) is not None]
        + [use for tag, use in tags.items() if tag in item.tags and (tag != "pourable" or item.grip is not None)]
        for name, item in ITEMS.items()
    }
    return found | {name: [f"has a {leaf.name}" for leaf in fixture.leaves] for name, fixture in FIXTURES.items()}


# fmt: off
_fruit("apple", 140, "red green", "fruit", 62, turned((4, 5), 14, (0, 0, 58), "brown"),
       blob((24, 12, 3), (13, 0, 64), "green"))
_fruit("orange", 140, "orange", "fruit", 64, blob((9, 9, 4), (0, 0, 62), "green"))
_fruit("tomato", 90, "red", "vegetable", 54, blob((30, 7, 4), (0, 0, 51), "green"),
       blob((7, 30, 4), (0, 0, 51), "green"))
_fruit("peach", 110, "pink", "fruit", 56, blob((28, 12, 3), (12, 0, 53), "green"))
_fruit("onion", 110, "purple white", "vegetable", 56, turned((26, 3), 16, (0, 0, 50)))
_add("pear", 150, "green yellow", "round food fruit", [*globe(56), blob([56] * 3), blob((34, 34, 50), (0, 0, 26)),
     turned((3, 4), 12, (0, 0, 74), "brown")])
_stick("lemon", 80, "yellow", "food fruit", (58, 42, 42), blob((64, 46, 44)), blob((78, 16, 16), (0, 0, 14)))
_stick("banana", 110, "yellow", "food fruit", (130, 30, 28), blob((84, 32, 30), (0, 4, 0)),
       *(blob((64, 26, 26), (42 * s, -6, 0), turn=(0, 0, -24 * s)) for s in (-1, 1)),
       blob((12, 9, 9), (70, -18, 8), "brown"))
_stick("carrot", 70, "orange", "food vegetable", (120, 24, 24), rod((27, 6), 110, (8, 0, 0)),
       rod((20, 8), 28, (-58, 0, 3), "green"))
_stick("cucumber", 120, "green", "food vegetable", (125, 30, 30), rod((20, 32, 20), 112),
       *(blob([21] * 3, (55 * s, 0, 5)) for s in (-1, 1)))
_stick("egg", 55, "white brown", "food", (48, 36, 38), blob((56, 40, 40)))
_stick("bread, loaf, roll", 90, "brown", "food", (96, 48, 38), blob((108, 52, 42)),
       *(blob((8, 36, 10), (x, 0, 33 - abs(x) / 6), "yellow") for x in (-24, 0, 24)))
_packet("butter", 120, "yellow", "food", (78, 38, 30), slab((30, 39, 30.6), colour="white"))
_packet("cereal box, cereal", 150, "orange blue", "food", (78, 36, 105), slab((56, 37, 44), (0, 0, 24), "white"),
        rod((28, 28), 38, (0, 0, 32), "red", yaw=90))
_packet("tea box, tea", 70, "green red", "food", (66, 46, 46), slab((36, 47, 46.6), colour="yellow"))
_add("milk carton, milk, carton", 220, "blue", "food", [solid((46, 46, 100)), slab((46, 46, 84), colour="white"),
     slab((47, 47, 34), (0, 0, 22)), slab((45, 32, 32), (0, 0, 68), turn=(45, 0, 0))])
_upright("can, tin", 180, "red green blue", "flat food", (54, 72), turned((53, 53), 72, colour="grey"),
         turned((54, 54), 58, (0, 0, 7)), turned((55, 55), 16, (0, 0, 28), "white"))
_upright("jar", 170, "orange purple", "flat food", (54, 66), turned((54, 54), 52),
         turned((55, 55), 20, (0, 0, 14), "white"), turned((49, 49), 14, (0, 0, 52), "yellow"))
_upright("bottle", 160, "green blue", "", (42, 112), turned((42, 42), 74), turned((42, 18), 22, (0, 0, 74)),
         turned((20, 20), 16, (0, 0, 96), "white"), turned((43, 43), 28, (0, 0, 24), "white"))
_upright("salt shaker, salt, shaker", 60, "white", "", (34, 66), turned((36, 28), 54),
         blob((29, 29, 24), (0, 0, 43), "grey"))
_upright("candle", 40, "white red yellow", "peg", (24, 95), turned((24, 24), 92),
         blob((8, 8, 18), (0, 0, 91), "orange"))

_vessel("mug, coffee mug, coffee cup", 160, BRIGHT, (62, 62), 68, *(slab((20, 10, 7), (40, 0, z)) for z in (14, 49)),
        slab((7, 10, 42), (51, 0, 14)), solid((22, 10, 42), (43, 0, 14)))
_vessel("cup, beaker", 70, BRIGHT, (52, 62), 66)
_vessel("bowl", 220, "white blue green red yellow", (104, 138, 154), 52, grip=(0, 68, 38, 10))
_vessel("pot, saucepan", 600, "grey red", (170, 170), 62,
        *(slab((22, 44, 7), (94 * s, 0, 50), "black") for s in (-1, 1)))
_vessel("pan, frying pan", 500, "black", (140, 164), 32, slab((70, 20, 9), (112, 0, 24), "brown"))
_vessel("basket", 300, "brown", (150, 184), 56,
        *(turned((w, w + 3), 5, (0, 0, z), "yellow", shell=True) for w, z in ((163, 18), (182, 51))))
_vessel("pen holder", 260, "black blue", (52, 52), 50, turned((53, 53), 8, (0, 0, 42), "grey", shell=True), grip=None)
_tub("bin, crate", 450, BRIGHT, (190, 140, 48))
_tub("box", 300, "brown", (170, 150, 44), *(slab((60, 1, 22), (0, 75.2 * s, 12), "white") for s in (-1, 1)))
_tub("toolbox", 700, "red blue", (210, 130, 46),
     *(slab((26, 6, 16), (50 * x, 66 * y, 26), "grey") for x in (-1, 1) for y in (-1, 1)))
_tub("tray", 350, "grey brown green", (220, 160, 16), top=5)
_tub("soap dish", 160, "white blue", (120, 104, 16), top=5)
_tub("socket, hole", 700, "brown", (78, 78, 36), wall=23)
_tub("candlestick, candle holder", 600, "yellow grey", (56, 56, 38), turned((92, 70), 4), wall=12)
_tub("charger", 600, "black", (64, 64, 28), slab((8, 8, 2), (24, 24, 28), "green"), wall=16)
_add("toaster", 1200, "grey red", "", [*block((130, 84, 14)),
     *block((130, 29, 38), (0, 27.5, 14)), *block((130, 29, 38), (0, -27.5, 14)),
     *block((22, 26, 38), (54, 0, 14)), *block((22, 26, 38), (-54, 0, 14)),
     slab((14, 24, 7), (70, 0, 34), "black")], cavity=(43, 13, 14, 52), grip=None)
_add("toast", 35, "brown", "food peg", [*block((72, 18, 76)), slab((60, 19, 64), (0, 0, 6), "yellow")])
_add("plate, dish", 300, "white blue yellow", "round flat", [solid((150, 100, 8)), solid((100, 150, 8)),
     turned((160, 160), 8, colour="white"), turned((150, 176), 9, (0, 0, 7.9), shell=True)])
_add("coaster, saucer", 90, "brown black", "round flat", [solid((88, 60, 8)), solid((60, 88, 8)), turned((100, 100), 8),
     turned((80, 80), 8.4, colour="yellow")])
_packet("cutting board, board", 400, "brown", "", (190, 130, 12), slab((34, 40, 12), (110, 0, 0)),
        turned((14, 14), 12.5, (114, 0, 0), "black"))
_add("mat, placemat", 30, "green blue red", "", [solid((150, 150, 1)), slab((150, 150, 0.8)),
     slab((130, 130, 1.1), colour="white"), slab((122, 122, 1.4))], top=0, painted=True)
_add("target, mark", 30, "red", "round", [solid((140, 140, 1)),
     *(turned((w, w), 1.6 - w / 150, colour=c) for w, c in ((140, None), (96, "white"), (52, None)))], top=0,
     painted=True)

_stick("spoon", 35, "grey", "utensil", (130, 18, 12), slab((96, 13, 10), (-18, 0, 0)), blob((48, 34, 12), (44, 0, 0)))
_stick("fork", 35, "grey", "utensil", (130, 18, 12), slab((90, 13, 10), (-22, 0, 0)), slab((14, 28, 8), (26, 0, 0)),
       *(slab((36, 5, 6), (50, y, 0)) for y in (-11.5, 0, 11.5)))
_stick("knife", 45, "black", "utensil", (140, 18, 14), slab((66, 17, 14), (-37, 0, 0)),
       slab((50, 22, 4), (20, 2, 3), "grey"), blob((56, 22, 4), (44, 2, 3), "grey"))
_tool("spatula", 70, "black red", (36, 76, 18), slab((130, 18, 20), (-26, 0, 0)),
      slab((56, 76, 14), (65, 0, 0), "grey"), *(slab((34, 6, 14.6), (66, y, 0), "black") for y in (-20, 0, 20)))
_tool("brush", 70, "blue brown", (26, 84, 24), rod((21, 21), 140, (-16, 0, 0)), slab((16, 84, 24), (58, 0, 0)),
      slab((24, 80, 20), (76, 0, 1), "yellow"))
_tool("hammer", 180, "brown", (28, 80, 26), rod((21, 18), 150, (-14, 0, 0)), slab((28, 56, 26), (75, -12, 0), "grey"),
      rod((26, 6), 30, (75, 29, 0), "grey", yaw=90))
_tool("squeegee, scraper", 70, "yellow green", (14, 96, 24), rod((21, 21), 150, (-7, 0, 0)),
      slab((10, 96, 24), (72, 0, 0), "grey"), slab((6, 96, 20), (79, 0, 0), "black"))
_stick("screwdriver", 60, "yellow red", "tool", (140, 22, 22), rod((22, 24, 18), 80, (-30, 0, 0)),
       rod((7, 5), 64, (40, 0, 8), "grey"))
_stick("wrench, spanner", 110, "grey", "tool", (130, 20, 12), slab((100, 17, 11)), turned((32, 32), 12, (-52, 0, 0)),
       turned((15, 15), 12.5, (-52, 0, 0), "black"), slab((12, 36, 12), (46, 0, 0)),
       *(slab((22, 10, 12), (58, 13 * s, 0)) for s in (-1, 1)))
_stick("bolt", 60, "grey", "", (66, 22, 22), rod((15, 15), 56, (5, 0, 4)), rod((26, 26), 13, (-27, 0, 0), "black"))
_packet("tape measure", 130, "yellow", "tool", (58, 54, 30), turned((36, 36), 30.6, colour="black"),
        slab((22, 14, 3), (38, -18, 12), "white"))
_upright("battery", 70, "black green", "peg", (26, 64), turned((26, 26), 44),
         turned((26, 26), 17, (0, 0, 44), "orange"), turned((10, 10), 4, (0, 0, 61), "grey"))
_add("peg", 40, BRIGHT, "peg", block((25, 25, 85)))
_upright("dowel", 35, "brown", "peg", (26, 88), turned((26, 26), 88))

_packet("book", 200, BRIGHT, "", (108, 68, 22), slab((109, 65, 16), (0, 2, 3), "white"),
        slab((16, 44, 22.6), (26, 0, 0), "white"))
_packet("notebook, notepad", 110, "yellow blue", "", (100, 66, 14),
        *(slab((6, 12, 15.5), (x, -29, 0), "black") for x in (-36, -12, 12, 36)))
_packet("phone", 150, "black white", "", (116, 58, 12), slab((100, 50, 12.6), colour="blue"))
_packet("eraser", 30, "pink", "", (56, 26, 16), slab((24, 27, 16.6), (16.5, 0, 0), "blue"))
_packet("calculator", 90, "grey", "", (96, 60, 16), slab((20, 48, 16.8), (32, 0, 0), "green"),
        *(slab((52, 11, 17.4), (-14, y, 0), "black") for y in (-18, 0, 18)))
_stick("stapler", 130, "red black", "", (104, 28, 36), slab((104, 28, 8), colour="grey"),
       slab((100, 26, 14), (0, 0, 18), turn=(0, -8, 0)), slab((18, 26, 20), (-42, 0, 4), "black"))
_stick("pen, pencil", 20, "blue red black", "", (125, 14, 14), rod((14, 14), 104, (-10, 0, 0)),
       rod((14, 2), 22, (53, 0, 0), "white"), slab((30, 4, 3), (-44, 0, 13), "grey"))
_stick("ruler", 30, "yellow", "", (150, 28, 10), slab((150, 28, 10)),
       *(slab((3, 13, 10.6), (x, 8, 0), "black") for x in (-60, -30, 0, 30, 60)))
_stick("mouse", 80, "black white", "", (76, 46, 28), blob((90, 52, 32)), blob((14, 6, 10), (20, 0, 24), "grey"))
_upright("marker", 25, "blue red green", "peg", (22, 100), turned((20, 20), 68, colour="white"),
         turned((22, 22), 32, (0, 0, 68)))
_upright("glue stick, glue", 35, "yellow", "peg", (26, 80), turned((25, 25), 14, colour="black"),
         turned((26, 26), 44, (0, 0, 14), "white"), turned((26, 26), 22, (0, 0, 58)))

_packet("block, cube", 50, BRIGHT, "toy", (44, 44, 44))
_packet("brick", 50, BRIGHT, "toy", (72, 38, 26),
        *(turned((13, 13), 29, (x, y, 0)) for x in (-24, 0, 24) for y in (-9, 9)))
_packet("die, dice", 35, "white", "toy", (38, 38, 38),
        *(turned((8, 8), 38.6, (x, x, 0), "black") for x in (-11, 0, 11)), rod((10, 10), 38.6, (0, 0, 14), "black"),
        *(rod((8, 8), 38.6, (x, 0, 15 + x), "black", yaw=90) for x in (-9, 9)))
_packet("domino", 25, "black", "toy", (68, 34, 14), slab((2, 30, 14.6), colour="white"),
        *(turned((8, 8), 14.6, (x, y, 0), "white") for x, y in ((-17, 0), (10, -8), (24, 8))))
_add("ball", 60, BRIGHT, "round toy", [*globe(56), blob([56] * 3), turned((55, 57, 55), 12, (0, 0, 22), "white")])
_stick("toy car, car", 70, "red blue yellow", "toy", (80, 38, 36), slab((80, 34, 16), (0, 0, 7)),
       slab((40, 30, 10), (-6, 0, 23), "white"), slab((38, 31, 3), (-6, 0, 33)), *_wheels())
_stick("truck, toy truck", 90, "green orange", "toy", (88, 40, 44), slab((58, 38, 34), (-15, 0, 10)),
       slab((28, 36, 26), (30, 0, 8), "white"), slab((16, 37, 10), (37, 0, 21), "blue"), *_wheels())
_stick("duck, rubber duck", 40, "yellow", "toy", (58, 40, 46), blob((64, 44, 36)), blob([30] * 3, (17, 0, 26)),
       blob((20, 16, 7), (34, 0, 35), "orange"), rod((5, 5), 27, (23, 0, 44), "black", yaw=90),
       blob((22, 16, 14), (-28, 0, 22)))
_bead("marble", "blue green", "")
_bead("candy, sweet", "pink red", "")
_bead("bean", "brown", "")
_bead("bead", "purple yellow", "")

_packet("sponge", 25, "yellow", "", (82, 52, 30), slab((82.6, 52.6, 9), (0, 0, 21.4), "green"))
_packet("towel", 90, "blue pink", "", (110, 66, 26), *(slab((8, 66.6, 26.6), (x, 0, 0), "white") for x in (-40, 40)))
_add("soap", 90, "pink green white", "flat", [solid((68, 42, 24)), slab((44, 44, 24)),
     *(turned((40, 44, 40), 24, (15 * s, 0, 0)) for s in (-1, 1)), blob((36, 20, 2), (0, 0, 23.4), "white")])
_stick("toothbrush", 20, "blue green pink", "", (135, 16, 12), slab((135, 13, 9)),
       slab((28, 13, 12), (53, 0, 9), "white"))
_stick("toothpaste", 80, "blue red", "", (112, 28, 24), rod((26, 26), 80, (0, 0, 0), "white"), rod((27, 27), 36),
       slab((18, 38, 6), (-47, 0, 9)), rod((17, 17), 16, (48, 0, 5)))
_stick("comb", 20, "black brown", "", (110, 28, 10), slab((110, 10, 10), (0, -9, 0)),
       *(slab((7, 20, 8), (x, 4, 0)) for x in range(-51, 52, 17)))
_upright("shampoo, lotion", 170, "purple pink", "", (44, 104), turned((42, 46, 36), 84),
         turned((47, 47), 26, (0, 0, 24), "white"), turned((24, 24), 20, (0, 0, 84), "white"))
_upright("lipstick", 25, "red pink", "peg", (22, 72), turned((22, 22), 36, colour="black"),
         turned((20, 20), 16, (0, 0, 36), "yellow"), turned((16, 11), 20, (0, 0, 52)))
# fmt: on
