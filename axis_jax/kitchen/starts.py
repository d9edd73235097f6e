"""The states that episodes start in: the activity's, and each skill's as the activity might reach it."""

from typing import NamedTuple

import numpy as np

from axis_jax.kitchen import layout, skills, stances
from axis_jax.kitchen.layout import BUCKET, CLOTH, CUPBOARD, DRAWER, FLOOR, HOMES, ITEMS, TRAVEL, Kitchen
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.worlds import Worlds
from axis_jax.sim import frames, tiago
from axis_jax.sim.frames import Pose

_NOTHING = -1


class Start(NamedTuple):
    """`items` are in the room, but for the one that is `held`, whose position is from the grip in the base's frame."""

    target: int
    stance: stances.Stance
    openings: np.ndarray
    items: Pose
    held: int
    dust: np.ndarray


def _at_home(kitchen: Kitchen, openings: np.ndarray) -> Pose:
    """An absent item lies beyond the wall."""
    home = kitchen.items.home
    items = kitchen.sites.at(HOMES).then(home._replace(position=home.position - np.outer(HOMES, [openings[1], 0, 0])))
    items.position[~kitchen.present] = home.position[~kitchen.present] + [5, 0, 0]
    return items


def _dust(*columns: int) -> np.ndarray:
    """With these columns wiped."""
    return np.repeat(~np.isin(np.arange(layout.DUST_GRID[1]), columns), layout.DUST_GRID[0])


def of_activity(kitchen: Kitchen, dice: Dice) -> Start:
    """Everything is shut away, and the robot is anywhere in the clear middle of the room."""
    base = dice.within([*kitchen.room - 1.5, np.pi])
    stance = stances.stance("open", DRAWER, kitchen.sites.at(DRAWER), dice)._replace(base=base)
    return Start(0, stance, np.zeros(2), _at_home(kitchen, np.zeros(2)), _NOTHING, _dust())


def _task(skill: str, kitchen: Kitchen, rng: np.random.Generator) -> tuple[int, int]:
    """A target, and where the robot stands for it."""
    if skill in ("open", "close", "wipe"):
        fixture = CUPBOARD if skill == "wipe" else int(rng.integers(2))
        return fixture, fixture
    item = int(rng.choice(np.flatnonzero(kitchen.present)))
    return item, BUCKET if skill == "place" else FLOOR if rng.random() < 0.12 else int(HOMES[item])


def of_skill(skill: str, kitchen: Kitchen, dice: Dice, survey: bool = False) -> Start:
    """A `survey` is a state that the skill's detector may be asked about on arrival. In half, the skill is done."""
    rng = dice.rng
    (target, place), done = _task(skill, kitchen, rng), survey and rng.random() < 0.5
    wide, openings = rng.uniform(skills.OPEN + np.array([0.12, 0.03]), TRAVEL), np.zeros(2)
    if place in (CUPBOARD, DRAWER):
        ajar = rng.uniform(2 * skills.CLOSED, 0.5 * skills.OPEN) * (rng.random() < 0.15)
        shut = {"open": not done, "close": done}.get(skill, False)
        openings[place] = (ajar * (skill == "open") if shut else wide)[place]
        if skill == "close" and not done and ajar.any():
            openings[place] = 2 * ajar[place]
    items, slots = _at_home(kitchen, openings), np.arange(len(ITEMS))
    lying = kitchen.items.home.position[:, 2]

    gone = kitchen.present & (rng.random(len(ITEMS)) < {"open": 0.2, "close": 0.9}.get(skill, 0.4))
    held = CLOTH if skill == "wipe" else target if skill == "place" or (skill == "grasp" and done) else _NOTHING
    if skill == "wipe":
        gone = HOMES == CUPBOARD
    elif skill in ("grasp", "place"):
        gone[target] = skill == "place" and done
    for slot, angle in zip(slots[gone], (rng.uniform(0, 7) + slots * np.pi / 2)[gone], strict=True):
        spot = [0.06 * np.cos(angle), 0.06 * np.sin(angle), lying[slot]]
        items.position[slot] = kitchen.sites.position[BUCKET] + spot
        items.rotation[slot] = frames.about(2, angle + np.pi / 2) @ kitchen.items.home.rotation[slot]

    site = kitchen.sites.at(place)
    if place == FLOOR:
        site = Pose(dice.within([*kitchen.room - 1.7, 0]), frames.about(2, dice.within(np.pi)))
        items.position[target] = site.point(np.array([0, 0, lying[target]]))
        items.rotation[target] = site.rotation @ kitchen.items.home.rotation[target]
    stance = stances.stance(skill, place, site, dice)
    if skill == "grasp" and survey and rng.random() < 0.6:
        # On reaching the bucket or the shelf, the robot asks whether it still has what it took.
        errand, place = ("wipe", CUPBOARD) if target == CLOTH and openings[CUPBOARD] else ("place", BUCKET)
        stance = stances.stance(errand, place, kitchen.sites.at(place), dice)._replace(closure=int(rng.integers(2)))
    if skill == "place" and done:
        held, stance = _NOTHING, stance._replace(closure=0)
    if held != _NOTHING:
        stance, tilt = stance._replace(closure=1), frames.about(1, dice.within(0.1))
        upright = kitchen.items.home.rotation[held, 2, 2] > 0.5
        items.position[held] = dice.within([0.015, 0, 0.006]) + np.array([-0.012, 0, min(lying[held] - 0.027, 0.005)])
        items.rotation[held] = tilt if upright else tilt @ frames.about(1, np.pi / 2)

    wiped = rng.integers(4, 7) if skill == "wipe" and done else rng.integers(3) * (rng.random() < 0.2)
    wiped = rng.integers(7) if skill in ("grasp", "close") and gone[1] else wiped
    return Start(target, stance, openings, items, held, _dust(*range(wiped)))


def arrange(worlds: Worlds, starts: list[Start]) -> None:
    start: Start = layout.stack(starts)
    stance, qpos, holding = start.stance, worlds.qpos, start.held != _NOTHING
    qpos[:, tiago.BASE], qpos[:, tiago.TORSO], qpos[:, tiago.HEAD] = stance.base, stance.torso, stance.head
    qpos[:, tiago.ARM["right"]] = tiago.chain("right").solve(Pose(stance.hand, tiago.SLANTED), 10)[0]
    width = worlds.kitchens.items.half[worlds.each, start.held, 1]
    qpos[:, tiago.FINGERS["right"]] = np.where(holding, width, (1 - stance.closure) * tiago.FINGER_TRAVEL)[:, None]
    worlds.control[:, -1], worlds.openings[:], worlds.dust[:] = stance.closure, start.openings, start.dust
    raised = Pose(np.column_stack([stance.base[:, :2], stance.torso]), frames.about(2, stance.base[:, 2]))
    grip = Pose(raised.point(tiago.grip(qpos, "right").position), raised.rotation)
    for slot in range(len(ITEMS)):
        worlds.put(slot, start.items.at(slot))
        worlds.put(slot, grip.then(start.items.at(slot)), start.held == slot)
    worlds.settle(12)
    worlds.aims["right"][:] = tiago.SLANTED
