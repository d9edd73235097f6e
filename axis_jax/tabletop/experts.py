"""Scripted experts. Each reads the task's goal, and works on the first part of it that does not hold, until all do.

They see the simulator's state, so they make demonstrations and show that a task can be done. They are not policies.
"""

import functools

import numpy as np

from axis_jax.sim import fr3, frames, motion
from axis_jax.sim.motion import YAW, Hand
from axis_jax.tabletop import layout, model, things
from axis_jax.tabletop.predicates import DIRECTIONS
from axis_jax.tabletop.skills import UP, Script, Skills, World, awkwardness, heading
from axis_jax.tabletop.task import FIXTURE, LEAVES, SLOTS, TABLE, Task
from axis_jax.tabletop.worlds import State

_RETRIES = 3
_GAP = 0.022
_OUTLINE = 0.8 * np.array([[0, 0, 0], *[[x, y, 0] for x in (-1, -0.4, 0.4, 1) for y in (-1, 1)]])


class Expert(Skills):
    """One world's."""

    @functools.cached_property
    def literals(self) -> list[tuple[str, int, int, bool, int]]:
        """Each one's predicate, its things, the truth that is wanted, and its place among the goal's atoms."""
        number, atoms = self.task.things, self.task.goal.atoms
        return [
            (a.predicate, number[a.arguments[0]], number[a.arguments[-1]], true, atoms.index(a))
            for a, true in self.task.goal.literals()
        ]

    def wants(self, predicate: str, true: bool) -> list[int]:
        return [a for name, a, _, wanted, _ in self.literals if (name, wanted) == (predicate, true)]

    def _leaf_of(self, thing: int) -> int | None:
        """The drawer or door that must be open to reach into a thing."""
        if thing == FIXTURE and self.task.fixture and self.task.fixture.has_door:
            return LEAVES[0]
        return thing if thing in LEAVES else None

    def _ensure_open(self, leaf: int | None) -> Script:
        if leaf is not None and self.look().leaves[leaf - LEAVES[0]] < 0.88 * self.things.travel[leaf - LEAVES[0]]:
            yield from self.articulate(leaf, 0.98)

    def _spots_on(self, predicate: str, a: int, b: int) -> tuple[np.ndarray, float | None]:
        """Places for `a`'s origin in or on `b`, and the yaw that it needs there, if any."""
        half, (middle, length, width, floor, _) = self.things.half[a], self.things.cavity[b]
        grid = np.pad(np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 2), axis=-1).reshape(-1, 2), ((0, 0), (0, 1)))
        if b == TABLE:
            return np.append(layout.WORKSPACE.mean(0), 0) + 0.12 * grid - (0, 0.14 * bool(self.task.fixture), 0), None
        sharing = sum(other[:3:2] == (predicate, b) for other in self.literals) > 1
        room = np.array([length, width]) if predicate == "inside" else self.things.half[b, :2] * 0.55 + half[:2]
        if b >= SLOTS and self.task.fixture:
            middle, room = self.task.fixture.spaces[0].spot, np.array([0, 0.07])
        if oval := self.things.round[b]:
            grid, half = grid[frames.length(grid) <= 1], np.full(2, self.task.items[a].radius)
        local = grid * sharing * np.pad(np.maximum(room - half[:2] - 0.01, 0), (0, 1))
        local += (middle, 0, floor if predicate == "inside" else self.things.top[b])
        snug = b >= SLOTS or (not oval and (sharing or min(room) < 2 * half[0]))
        return self.pose(b).point(local), self.yaw(b) if snug else None

    def _spots_beside(self, predicate: str, a: int, b: int) -> tuple[np.ndarray, float | None]:
        half = self.things.half[a]
        if predicate == "aligned":
            ways, yaw, own = heading(self.yaw(b) + np.pi / 2 * np.array([-1, 1])), self.yaw(b), half[1]
        elif predicate in DIRECTIONS:  # end on to a tall neighbour, which the palm would strike otherwise
            ways, end_on = np.array([[*DIRECTIONS[predicate], 0]]), self.things.half[:SLOTS, 2].max() > 0.022
            yaw, own = np.arctan2(ways[0, 1], ways[0, 0]) + np.pi / 2 * (not end_on), half[int(not end_on)]
        else:
            ways = heading(np.arange(8) * np.pi / 4)
            yaw, own = None, self.extent(a, ways)
        return self.pose(b).position * (1 - UP) + ways * (self.extent(b, ways) + own + _GAP)[:, None], yaw

    def _turns(self, predicate: str, a: int, yaw: float | None) -> np.ndarray:
        """By how much the held object may be turned on its way."""
        symmetry = self.task.items[a].symmetry
        if not symmetry or (yaw is None and predicate != "nextto"):
            return np.linspace(-np.pi / 2, np.pi / 2, 9)
        if yaw is None:
            return np.array([0, -np.pi, np.pi])
        return frames.wrap(yaw - self.yaw(a), symmetry) + symmetry * np.arange(-2, 3)

    def _put(self, predicate: str, a: int, b: int) -> Script:
        """It weighs every spot with every turn, for the room that the object and the hand would have."""
        leaf, onto = self._leaf_of(b) if predicate == "inside" else None, predicate in ("inside", "ontop")
        lean = self.task.fixture.spaces[0].lean if leaf and self.task.fixture else 0
        yield from self._ensure_open(leaf)
        yield from self.pick(a, lean, lambda yaws: abs(yaws - 1) * bool(lean))
        if self.held is None:
            return
        (spots, yaw), held_at = (self._spots_on if onto else self._spots_beside)(predicate, a, b), self.hand.at[YAW]
        turns = (
            self.yaw(FIXTURE) - held_at - np.pi * np.arange(1 + (not lean)) if leaf else self._turns(predicate, a, yaw)
        )
        spot, turn = np.repeat(spots, len(turns), axis=0), np.tile(turns, len(spots))
        rotation, outline = frames.about(2, turn), self.things.middle[a] + _OUTLINE * self.things.half[a]
        body = spot[:, None] + frames.rotate((rotation @ self.pose(a).rotation)[:, None], outline)
        grips = spot + frames.rotate(rotation, self.look().hand[:3] - self.pose(a).position)
        costs = 0.15 * abs(turn) + awkwardness(held_at + turn, spot) + 30 * self.crowding(body, 0.02, [a, b, FIXTURE])
        costs += 30 * self.hand_crowding(grips, held_at + turn, lean, [a, FIXTURE, *[b] * onto])
        costs += 20 * frames.length(spot[:, :2] - np.clip(spot[:, :2], *layout.WORKSPACE))
        if onto and b != TABLE:  # the first of several goes to one end, which leaves room for the rest
            costs -= 4 * frames.length(spot[:, :2] - spots[:, :2].mean(0))
        best, rim = costs.argmin(), 0
        if predicate == "inside":  # where there is no room left, it goes on top
            spot[best, 2] += min(self.crowding(body[best], 0.012, [a, b, FIXTURE]) * 4, 0.03)
            rim = (
                self.things.cavity[b, 3] + 0.04 * (not lean)
                if leaf
                else self.pose(b).position[2] + self.things.cavity[b, 4]
            )
        yield from self.place(a, spot[best], turn[best], rim, sideways=bool(lean))

    def _push(self, predicate: str, a: int, b: int) -> Script:
        def destination() -> np.ndarray:
            way = (self.middle(b) - self.middle(a)) * (1 - UP)
            way /= frames.length(way)
            return self.middle(b) - way * (self.extent(a, way) + self.extent(b, way) + 0.005) * (predicate != "ontop")

        tools = [slot for slot in self.wants("lifted", True) if self.task.items[slot].blade]
        tool = tools[0] if tools and a in self.wants("touched", False) else None
        if tool is not None and self.held != tool:
            way = destination() - self.middle(a)
            turns = np.arctan2(way[1], way[0]) - self.yaw(tool) + 2 * np.pi * np.arange(-1, 2)

            def strain(yaws: np.ndarray) -> np.ndarray:
                pushing = yaws[:, None] + turns
                return (awkwardness(pushing, self.middle(a)) + 0.3 * abs(pushing - 0.5)).min(1)

            yield from self.pick(tool, 0, strain)
        if self.held == tool:
            yield from self.push(a, destination, tool)

    def _achieve(self, predicate: str, a: int, b: int) -> Script:
        support = int(self.things.support[a])
        if predicate in ("open", "opened", "closed"):
            yield from self.articulate(a, -0.01 if predicate == "closed" else 0.98)
        elif a in self.wants("lifted", False) + self.wants("touched", False):
            yield from self._push(predicate, a, b)
        elif (
            predicate == "inside"
            and support in self.wants("lifted", True)
            and self.crowding(self.middle(a)[None], 0, [a, b])
        ):
            yield from self.pour(support, b)
        else:
            if self.middle(a)[1] > 0.2:
                yield from self._ensure_open(self._leaf_of(support))
            if a == b:
                yield from self.pick(a)
                yield from self.lift()
            else:
                yield from self._put(predicate, a, b)

    def script(self) -> Script:
        """A miss or a drop leaves its part of the goal false, so it is tried again."""
        for _ in range(_RETRIES + len(self.literals)):
            wanting = [literal for literal in self.literals if literal[3] and not self.look().truth[literal[4]]]
            if wanting:
                yield from self._achieve(*wanting[0][:3])
            yield self.hand.wait(0.1)


class Experts:
    """An expert for each world of an environment under end-effector control."""

    def __init__(self, task: Task, state: State, seeds: list[int] | np.ndarray) -> None:
        self._task, self._things = task, things.things_of(task)
        self._observe(state)
        self._scripts = [self._start(world, np.random.default_rng(seed)) for world, seed in enumerate(seeds)]
        self._stretches = [np.zeros((0, 7), np.float32)] * len(seeds)
        self._last = np.array(self._seen[2])
        self.gave_up = np.zeros(len(seeds), bool)

    def _observe(self, state: State) -> None:
        self._seen = [np.asarray(part) for part in (state.physics.qpos, state.fixture, state.hand, state.truth)]
        self._poses: frames.Pose | None = None

    def _look(self, world: int) -> World:
        qpos, fixture, hand, truth = self._seen
        self._poses = self._poses or things.poses(self._things, qpos, fixture)
        poses = frames.Pose(self._poses.position[world], self._poses.rotation[world])
        return World(poses, hand[world], qpos[world, fr3.POSITIONS : things.FIRST_OBJECT], truth[world])

    def _start(self, world: int, random: np.random.Generator) -> Script:
        look = functools.partial(self._look, world)
        pace, (*position, _, _, yaw, _) = random.uniform(0.8, 1.25), look().hand
        hand = Hand(np.array([*position, yaw, 0, 0], float), model.RATE, 0.32 * pace, 1.4 * pace)
        return Expert(self._task, self._things, hand, random, look).script()

    def act(self, state: State, active: np.ndarray) -> np.ndarray:
        """The next action of each world. One that is not active, or whose expert has given up, repeats its last."""
        self._observe(state)
        for world in np.flatnonzero(active & ~self.gave_up):
            if not len(self._stretches[world]):
                if (waypoints := next(self._scripts[world], None)) is None:
                    self.gave_up[world] = True
                    continue
                self._stretches[world] = motion.to_actions(waypoints)
            self._last[world], self._stretches[world] = self._stretches[world][0], self._stretches[world][1:]
        return self._last.copy()
