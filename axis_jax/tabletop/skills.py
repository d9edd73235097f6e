"""What a scripted expert can do in one world: pick, place, work a drawer or door, push, and pour.

A skill is a generator. It yields a stretch of waypoints, and resumes when they have been carried out, so it can look
at the world again between them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from axis_jax.sim import fr3, frames
from axis_jax.sim.frames import Pose
from axis_jax.sim.motion import YAW, Hand, Z, pointing
from axis_jax.tabletop.fixtures import leaf_pose
from axis_jax.tabletop.predicates import RAISED, extent
from axis_jax.tabletop.task import FIXTURE, LEAVES, SLOTS, TABLE, THINGS, Task
from axis_jax.tabletop.things import Things

Script = Iterator[np.ndarray]
UP = np.array([0, 0, 1.0])
_POUR_LEANS = (-0.75, 1.35)


@dataclass
class World:
    """What an expert sees, which is the simulator's own state."""

    poses: Pose
    hand: np.ndarray
    leaves: np.ndarray
    truth: np.ndarray


def heading(yaw: frames.Array) -> np.ndarray:
    return frames.about(2, np.asarray(yaw, float))[..., 0]


def awkwardness(yaw: np.ndarray, position: np.ndarray) -> np.ndarray:
    """0 while the wrist can turn the hand to `yaw` there, and rising steeply beyond."""
    x, y = position[..., 0], position[..., 1]
    relative = yaw - np.arctan2(y, x)
    beyond = np.maximum(relative - 3.4, abs(yaw) - 3)
    return 20 * (np.maximum(-2 - relative, 0) + np.maximum(beyond, 0))


class Skills:
    def __init__(
        self, task: Task, things: Things, hand: Hand, random: np.random.Generator, look: Callable[[], World]
    ) -> None:
        self.task, self.things, self.hand, self.random, self.look = task, things, hand, random, look
        self.margin = random.uniform(0.03, 0.07)
        self.held: int | None = None

    def pose(self, thing: int) -> Pose:
        return self.look().poses.at(thing)

    def middle(self, thing: int) -> np.ndarray:
        return self.pose(thing).point(self.things.middle[thing])

    def yaw(self, thing: int) -> float:
        return float(frames.yaw_of(self.pose(thing).rotation))

    def extent(self, thing: int, direction: np.ndarray) -> np.ndarray:
        return extent(self.things, thing, self.pose(thing), direction)

    def crowding(self, points: np.ndarray, room: float, ignore: Sequence[int]) -> np.ndarray:
        """How far other things intrude within `room` metres of `points [..., point, 3]`, summed."""
        outside = abs(self.look().poses.local(points[..., None, :]) - self.things.middle) - self.things.half
        counts = ~np.isin(np.arange(THINGS), [*ignore, TABLE, *LEAVES]) & ~self.things.painted
        distance = frames.length(np.maximum(outside, 0)) + np.minimum(outside.max(-1), 0)
        return (np.maximum(room - distance, 0) * counts).sum((-2, -1))

    def hand_crowding(self, grips: np.ndarray, yaws: np.ndarray, lean: float, ignore: Sequence[int]) -> np.ndarray:
        outline = np.array(
            [[0, side * y, -z] for side in (-1, 1) for y, z in ((0.045, 0), (0.05, 0.055), (0.09, 0.055))]
        )
        points = Pose(grips[..., None, :], pointing(yaws, lean)[..., None, :, :]).point(outline)
        return self.crowding(points, 0.025, ignore)

    def travel(self, goal: np.ndarray, pace: float = 1) -> np.ndarray:
        """Over everything on the table, with whatever the hand holds."""
        poses = self.look().poses
        tops = poses.point(self.things.middle)[:, 2] + extent(self.things, slice(None), poses, UP)
        hanging = 0.012
        if self.held is not None:
            hanging, tops[self.held] = self.look().hand[2] - self.middle(self.held)[2] + self.extent(self.held, UP), 0
        if max(goal[1], self.hand.at[1]) < -0.06:
            tops[FIXTURE:] = 0
        carried = frames.length(poses.position[:, :2] - self.look().hand[:2]) < 0.02 if self.held is not None else False
        return self.hand.move(*self.hand.hop(goal, np.where(carried, 0, tops).max() + hanging + self.margin), pace=pace)

    def _grips(self, slot: int, lean: float) -> tuple[np.ndarray, np.ndarray]:
        """The points and yaws at which an object can be taken."""
        item, pose = self.task.items[slot], self.pose(slot)
        if pose.rotation[2, 2] < 0.9:
            longest = pose.rotation[:, (frames.length(pose.rotation[:2].T) * item.half).argmax()]
            yaws = np.arctan2(longest[1], longest[0]) + np.pi * np.arange(-2, 3)
            return np.tile(np.maximum(self.middle(slot), (-1, -1, 0.012)), (len(yaws), 1)), yaws
        period = item.symmetry or np.pi / 8
        yaws = frames.wrap(self.yaw(slot) * bool(item.symmetry), period) + period * np.arange(
            -round(np.pi / period), round(np.pi / period) + 1
        )
        x, y, z, _ = item.grip if item.grip is not None else (0, 0, item.half[2], 0)
        if lean:  # the palm must clear the object's upper edge
            z = max(z, item.height - (fr3.PALM - 0.004 - min(item.half[0], 0.035) * np.sin(abs(lean))) / np.cos(lean))
            z = min(z, max(item.height - 0.008, 0.014))
        turns = frames.about(2, yaws) if item.symmetry == 0 else np.broadcast_to(pose.rotation, (len(yaws), 3, 3))
        return pose.position + frames.rotate(turns, np.array([x, y, z])), yaws

    def holding(self, slot: int) -> bool:
        world = self.look()
        beyond = abs(self.pose(slot).local(world.hand[:3]) - self.things.middle[slot]) - self.things.half[slot]
        return beyond.max() < 0.01 and world.hand[-1] < 0.97

    def pick(self, slot: int, lean: float = 0, cost: Callable[[np.ndarray], np.ndarray] = np.zeros_like) -> Script:
        """Leaves `held` set if it worked. `cost` of each yaw says what the next skill would like."""
        hand, support = self.hand, int(self.things.support[slot])
        furniture = support in (FIXTURE, *LEAVES) and self.middle(slot)[1] > 0
        if furniture and self.task.fixture:
            lean, cost = self.task.fixture.spaces[0].lean, lambda yaws: 5 * abs(yaws - self.yaw(FIXTURE))
        points, yaws = self._grips(slot, lean)
        costs = (
            abs(yaws - hand.at[YAW]) * 0.3
            + awkwardness(yaws, points)
            + cost(yaws)
            + self.random.uniform(0, 0.1, len(yaws))
        )
        if lean:
            costs += 200 * fr3.chain().solve(Pose(points, pointing(yaws, lean)), steps=12)[1]
        best = (costs + 60 * self.hand_crowding(points, yaws, lean, [slot, support])).argmin()
        item, hemmed_in = self.task.items[slot], support < SLOTS and self.things.cavity[support].any()
        opening = fr3.closure_for(item.grip[3] + 0.02) if hemmed_in and item.grip is not None else 0
        if hand.at[-1] != opening:
            yield hand.grip(opening, 0.05)
        goal = hand.waypoint(points[best], yaws[best], lean)
        clear = 0.2 if furniture and lean else self.random.uniform(0.06, 0.1)
        # It aims roughly at first, as a person does, and corrects on the way in.
        yield self.travel(hand.backed(clear, goal) + np.pad(self.random.normal(0, 0.008, 2), (0, 4)))
        yield hand.move(hand.backed(0.045, goal), goal, pace=0.7)
        yield hand.wait(0.1)
        yield hand.grip(1, 0.35)
        self.held = slot
        out = [hand.waypoint(hand.at[:3] + 0.015 * UP - along * heading(goal[YAW])) for along in (0, 0.17)]
        yield hand.move(*out) if furniture and lean else hand.move(hand.waypoint(hand.at[:3] + 0.05 * UP), ease=False)
        if not self.holding(slot):
            yield from self.let_go()

    def let_go(self, width: float = 0.08, back: float = 0.07) -> Script:
        yield self.hand.grip(fr3.closure_for(width), 0.25)
        self.held = None
        yield self.hand.move(self.hand.backed(back))

    def lift(self) -> Script:
        yield self.hand.move(self.hand.waypoint(self.hand.at[:3] + (RAISED + 0.02) * UP))
        yield self.hand.wait(0.2)

    def carrying_to(self, position: np.ndarray, turn: float) -> np.ndarray:
        """The waypoint that puts the held object's origin at `position`, turned by `turn` about the vertical."""
        offset = self.look().hand[:3] - self.pose(int(self.held or 0)).position
        return self.hand.waypoint(
            position + frames.rotate(frames.about(2, np.float64(turn)), offset), self.hand.at[YAW] + turn
        )

    def place(self, slot: int, position: np.ndarray, turn: float, rim: float = 0, sideways: bool = False) -> Script:
        """Sets the held object down. `rim` is a height that the palm must stay above."""
        hand, goal = self.hand, self.carrying_to(position, turn)
        drop = max(rim + 0.006 - fr3.PALM - goal[Z], 0.002)
        above = max(rim - position[2], 0) + 0.02
        yield self.travel(goal + np.pad(above * UP - 0.19 * sideways * heading(goal[YAW]), (0, 3)))
        yield hand.wait(0.15)
        if not self.holding(slot):
            yield from self.let_go()
            return
        goal = self.carrying_to(position + drop * UP, 0)
        yield hand.move(goal + np.pad((above - drop) * UP, (0, 3)), goal, pace=0.6)
        yield hand.wait(0.1)
        yield from self.let_go(0.08 * (1 - self.look().hand[-1]) + 0.016, 0.04 if sideways else 0.07)
        if sideways:
            yield hand.move(hand.waypoint(hand.at[:3] - 0.17 * heading(goal[YAW])))

    def articulate(self, thing: int, share: float) -> Script:
        """Takes a drawer's or a door's handle, and moves it to `share` of its travel."""
        assert self.task.fixture
        hand, n = self.hand, thing - LEAVES[0]
        leaf = self.task.fixture.leaves[n]
        joints = np.linspace(self.look().leaves[n], share * leaf.travel, 12)
        poses = self.pose(FIXTURE).then(
            leaf_pose(self.things.slide[n], self.things.swing[n], self.things.hinge[n], joints)
        )
        yield hand.grip(fr3.closure_for(0.06), 0.05)
        path = [
            hand.waypoint(at, yaw, leaf.lean)
            for at, yaw in zip(poses.point(np.array(leaf.handle)), frames.yaw_of(poses.rotation), strict=True)
        ]
        yield self.travel(hand.backed(0.07, path[0]))
        yield hand.move(path[0], pace=0.6)
        yield hand.wait(0.15)
        yield hand.grip(1)
        yield hand.move(*(hand.waypoint(at[:3], at[YAW]) for at in path), pace=0.55)
        yield hand.wait(0.15)
        yield from self.let_go(0.06)

    def push(self, slot: int, destination: Callable[[], np.ndarray], tool: int | None = None) -> Script:
        """With shut fingertips or a held tool's head. It steers as it goes, and starts again when it slips off."""
        hand, item = self.hand, self.task.items[slot]
        if tool is None:
            ahead, level, period, turned = 0.01, max(min(item.half[2], 0.02), item.height - 0.03, 0.012), np.pi, 0.0
            yield hand.grip(1, 0.05)
        else:
            offset = self.pose(tool).local(self.look().hand[:3])
            ahead, level, period = float(self.task.items[tool].blade or 0) - offset[0], offset[2] + 0.003, 2 * np.pi
            turned = hand.at[YAW] - self.yaw(tool)
        for _ in range(60):
            at = self.middle(slot) * (1 - UP)
            if (distance := frames.length(way := destination() * (1 - UP) - at)) < 0.015:
                break
            way, hand_at = way / distance, hand.at[:3] * (1 - UP) - at
            yaws = frames.wrap(np.arctan2(way[1], way[0]) + turned, period) + period * np.arange(-1, 2)
            yaw = yaws[(abs(yaws - hand.at[YAW]) + awkwardness(yaws, at)).argmin()]
            behind = -hand_at @ way
            if hand.at[Z] > level + 0.005 or abs(yaw - hand.at[YAW]) > 0.6 or behind < 0:
                if hand.at[Z] < level + 0.005:
                    yield hand.move(hand.waypoint(hand.at[:3] + 0.015 * hand_at / frames.length(hand_at)))
                yield self.travel(
                    hand.waypoint(at - way * (self.extent(slot, way) + ahead + 0.018) + level * UP, yaw, 0)
                )
                continue
            # The pusher swings round behind the object as the way to the destination turns.
            stride = min(0.025, distance)
            yield hand.move(hand.waypoint(at - way * (behind - stride) + level * UP, yaw), pace=0.5, ease=False)
            yield hand.wait(0.05)
        yield hand.wait(0.3)

    def pour(self, cup: int, into: int) -> Script:
        """Takes the cup with the hand leaning one way, and swings it to lean the other."""
        hand, home = self.hand, self.pose(cup).position * (1 - UP)

        def sideways(yaws: np.ndarray, at: np.ndarray = home) -> np.ndarray:
            return abs(abs(yaws - np.arctan2(at[1], at[0])) - 1.2)

        yield from self.pick(cup, _POUR_LEANS[0], sideways)
        if self.held is None:
            return
        taken, over = hand.at[YAW], self.pose(into).position + (self.task.items[into].height + 0.062) * UP
        yaws = np.arctan2(over[1], over[0]) + np.array([-1.0, 1.0])
        yaw = yaws[abs(yaws - taken).argmin()]
        yield self.travel(hand.waypoint(over + 0.015 * heading(yaw), yaw))
        yield hand.move(hand.waypoint(lean=_POUR_LEANS[1]), pace=0.8)
        yield hand.wait(0.6)
        yield hand.move(hand.waypoint(lean=_POUR_LEANS[0]))
        yield from self.place(cup, home, taken - hand.at[YAW])
