"""All that the robot does between skills. None of it is learned.

It uses the map, the base's place on it, joint angles, and to find a lost object, that object's mask.
"""

from collections.abc import Callable

import numpy as np

from axis_jax.kitchen import cameras, layout, scene
from axis_jax.kitchen.layout import BUCKET, FLOOR
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.stances import Stance, stance
from axis_jax.kitchen.worlds import BASE, GRIPPERS, HAND, HEAD, LIMITS, TORSO, Worlds
from axis_jax.sim import frames, tiago
from axis_jax.sim.frames import Pose

_CLEAR = {layout.CUPBOARD: 1.2, layout.DRAWER: 1.15, BUCKET: 0.9, FLOOR: 0.8}
"""How far from each place the base starts its straight run in, and may turn."""
_PATIENCE, _SEARCH_SIZE, _SEARCH_TILT = 40, 112, -0.7
_SHIFT = slice(HAND["right"].start, HAND["right"].start + 3)


class Driver:
    """Moves the robot of a single world through `step`, which takes a whole-body action."""

    def __init__(self, worlds: Worlds, dice: Dice, step: Callable[[np.ndarray], None]) -> None:
        self.worlds, self.dice, self.step = worlds, dice, step
        self.at: tuple[str, int] | None = None
        self._parked: Stance | None = None
        self._exit = self.base

    @property
    def base(self) -> np.ndarray:
        return self.worlds.control[0, BASE].copy()

    @property
    def hand(self) -> np.ndarray:
        return tiago.grip(self.worlds.qpos[0], "right").position

    def _move(self, goal: Stance) -> None:
        """Brings all parts to a goal at once. It gives up when the LiDAR stops the base."""
        for _ in range(_PATIENCE):
            control, change = self.worlds.control[0], np.zeros(len(LIMITS))
            change[BASE] = frames.unrotate(frames.about(2, control[2]), goal.base - control[BASE])
            change[2] = frames.wrap(change[2])
            change[TORSO], change[HEAD] = goal.torso - control[TORSO], goal.head - control[HEAD]
            change[_SHIFT], change[GRIPPERS.stop - 1] = goal.hand - self.hand, goal.closure - control[-1]
            action = change / LIMITS
            for part in (BASE, _SHIFT):
                action[part] /= max(abs(action[part]).max(), 1)
            if abs(action[_SHIFT]).max() < 0.1:
                action[_SHIFT] = 0
            if abs(action).max() < 1e-3:
                return
            self.step(action[None])
            if self.worlds.stopped[0]:
                return

    def _now(self) -> Stance:
        control = self.worlds.control[0].copy()
        return Stance(self.base, control[TORSO], control[HEAD], self.hand, control[-1])

    def withdraw(self, carrying: bool) -> None:
        """Lets go of all but what it carries, lifts the hand clear, and backs out."""
        if self.at is None or self._parked is None:
            return
        if not carrying and self.at[0] != "close":
            self._move(self._now()._replace(closure=0))
        if self.at[0] not in ("open", "close"):
            self._move(self._now()._replace(hand=np.array([*self.hand[:2], self._parked.hand[2]])))
        hand = self.hand if self.at[0] == "open" else np.minimum(self.hand, [0.55, np.inf, np.inf])
        self._move(self._now()._replace(base=self._exit, hand=hand))
        self.at = None

    def go(self, skill: str, place: int, site: Pose, carrying: bool, near: bool = False) -> None:
        """Takes up a skill's stance. If it is `near`, the way there is clear, and the robot does not back out first."""
        goal = stance(skill, place, site, self.dice)
        goal = goal._replace(closure=1) if carrying else goal
        heading = goal.base[2]
        ahead = np.array([np.cos(heading), np.sin(heading), 0])
        outside = goal.base - ahead * (_CLEAR[place] - (site.position - goal.base)[:2] @ ahead[:2])
        if not near:
            self.withdraw(carrying)
            self._move(goal._replace(base=outside))
        self._move(goal)
        self.at, self._parked, self._exit = (skill, place), goal, outside

    def _spot(self, item: int) -> np.ndarray | None:
        """Where the head's rays through an item's mask meet the floor, if it is in full view."""
        sight = self.worlds.sight()
        head = np.asarray(cameras.photograph(sight, np.ones(1, bool), _SEARCH_SIZE)[1])[0, 0]
        mask = head == scene.ITEM + item
        if not mask[1:-1, 1:-1].any():
            return None
        eye, spread = sight.cameras.pose.at(0), 2 * np.tan(sight.cameras.field_of_view[0, 0] / 2)
        down, across = ((np.argwhere(mask).mean(0) + 0.5) / _SEARCH_SIZE - 0.5) * spread
        origin, ray = eye.position[0], eye.rotation[0] @ [across, down, 1]
        return origin + ray * (0.025 - origin[2]) / min(ray[2], -1e-3)

    def _look_around(self, item: int) -> np.ndarray | None:
        """Turns about where it backs out to, and then further off, since its own base hides some of the floor."""
        self.withdraw(False)
        pose = self._now()._replace(head=np.array([0, _SEARCH_TILT]), hand=np.array([0.4, -0.5, 0.62]), closure=0)
        here = pose.base[:2]
        for vantage in (here, here - 0.7 * here / max(frames.length(here), 1e-6)):
            for turn in np.arange(7) * 2 * np.pi / 7:
                self._move(pose._replace(base=np.array([*vantage, pose.base[2] + turn])))
                if (point := self._spot(item)) is not None:
                    return point
        return None

    def find(self, item: int) -> tuple[int | None, np.ndarray]:
        """An item's place, which is `FLOOR`, `BUCKET` or if it is seen in neither, None, and its position."""
        point = self._spot(item) if self.at == ("place", BUCKET) else None
        if point is None and (point := self._look_around(item)) is None:
            return None, np.zeros(3)
        kitchens = self.worlds.kitchens
        if frames.length((point - kitchens.sites.position[0, BUCKET])[:2]) < kitchens.widths[0, BUCKET] / 2:
            return BUCKET, point
        return FLOOR if self._room(point[None])[0] > 0 else None, point

    def _room(self, points: np.ndarray) -> np.ndarray:
        """From each point to the nearest thing on the map."""
        points, (centres, halves) = points[:, :2], layout.obstacles(self.worlds.kitchens)
        furniture = (abs(points[:, None] - centres[0]) - halves[0]).max(-1).min(-1)
        return np.minimum(furniture, (self.worlds.kitchens.room[0] - abs(points)).min(-1))

    def approach(self, item: int, point: np.ndarray) -> None:
        """Parks by an item on the floor, with least turning where there is room, and corrects by a second look."""
        turns = np.linspace(-np.pi, np.pi, 24, endpoint=False)
        bearing = np.arctan2(*(point - self.base)[1::-1]) + 0.4
        rotations = frames.about(2, bearing + turns)
        room = np.minimum(self._room(point - frames.rotate(rotations, np.array([0.75, -0.3, 0]))), 0.8)
        rotation = rotations[np.argmax(room - 0.1 * abs(turns))]
        self.go("grasp", FLOOR, Pose(point * [1, 1, 0], rotation), False)
        if (closer := self._spot(item)) is not None:
            self.go("grasp", FLOOR, Pose(closer * [1, 1, 0], rotation), False, near=True)
