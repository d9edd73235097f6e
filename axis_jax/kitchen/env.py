"""One skill's episodes in many kitchens at once."""

import jax
import numpy as np

from axis_jax.errors import AxisError, unknown_name
from axis_jax.kitchen import cameras, layout, starts
from axis_jax.kitchen.randomization import Dice
from axis_jax.kitchen.skills import SKILLS
from axis_jax.kitchen.worlds import GRIPPERS, HAND, LIMITS, Worlds, active_worlds, checked_action
from axis_jax.sim import tiago
from axis_jax.sim.frames import Array

Observation = dict[str, np.ndarray]
_USED = np.r_[HAND["right"].start : HAND["right"].start + 3, GRIPPERS.stop - 1]


def whole_body(action: np.ndarray) -> np.ndarray:
    """A skill's action as the robot's, in which all else is still."""
    whole = np.zeros((len(action), len(LIMITS)))
    whole[:, _USED[: action.shape[1]]] = action
    return whole


def pictures(
    sight: cameras.Sight, skill: str, target: Array, active: Array, size: int, plain: bool
) -> dict[str, Array]:
    """The part of an observation that is drawn. It is on JAX's device, which may still be at work on it."""
    images, labels = cameras.photograph(sight, active, size, plain)
    return {"images": images, "masks": cameras.masks(labels, *SKILLS[skill].masked(target))}


def posture(worlds: Worlds) -> Observation:
    """The part of an observation that follows from the joints."""
    hand = np.column_stack([tiago.grip(worlds.qpos, "right").position, tiago.closure(worlds.qpos, "right")])
    return {"joints": tiago.joints(worlds.qpos).astype(np.float32), "hand": hand.astype(np.float32)}


def observe(
    worlds: Worlds, skill: str, target: np.ndarray, size: int, plain: bool = False, active: Array | None = None
) -> Observation:
    """All that a learned skill or detector is given. Each has a leading axis of worlds.

    Returns:
        images: uint8 `[camera, size, size, 3]`, from the head and the right wrist.
        masks: uint8 `[camera, size, size]`: 1 on the target, 2 on what goes with it (`Skill.masked`), and else 0.
        joints: `[19]`, as `tiago.joints` gives them.
        hand: `[4]`: the right grip in the frame of `tiago.chain` and its closure, which follow from the joints.
    """
    drawn = pictures(worlds.sight(), skill, target, active_worlds(active, worlds.count), size, plain)
    return jax.device_get(drawn | posture(worlds))


class SkillEnv:
    """Episodes run side by side, and a reset depends on its seed alone.

    Args:
        size: Of each picture, in pixels.
        randomization: Scales every range, from 0 to 1.
        plain: Draws without textures, shadows or lighting.
    """

    target: np.ndarray
    _worlds: Worlds | None = None

    def __init__(
        self,
        skill: str,
        worlds: int = 32,
        split: layout.Split = "train",
        size: int = 112,
        randomization: float = 1.0,
        plain: bool = False,
    ) -> None:
        if skill not in SKILLS:
            raise unknown_name("skill", skill, SKILLS)
        if worlds < 1 or size < 1:
            raise AxisError(f"There must be at least one world and one pixel, not {worlds} and {size}.")
        self.skill, self.count, self.split, self.size = skill, worlds, split, size
        self.randomization, self.plain = randomization, plain
        self.dimensions, self.horizon = SKILLS[skill].dimensions, SKILLS[skill].horizon

    def resized(self, worlds: int) -> SkillEnv:
        """A new one with the same settings."""
        return SkillEnv(self.skill, worlds, self.split, self.size, self.randomization, self.plain)

    @property
    def worlds(self) -> Worlds:
        if self._worlds is None:
            raise AxisError("No episode has begun. Call reset first.")
        return self._worlds

    def start(self, seed: int, survey: bool = False, first: int = 0, threads: int | None = None) -> None:
        """`reset` without the pictures. The worlds are the seed's from number `first` on."""
        numbers = range(first, first + self.count)
        kitchens = [layout.generate(self.split, seed, number, self.randomization) for number in numbers]
        drawn = [
            starts.of_skill(self.skill, kitchen, Dice(self.randomization, 4, seed, number), survey)
            for number, kitchen in zip(numbers, kitchens, strict=True)
        ]
        self._worlds, self.target = Worlds(kitchens, threads), np.array([start.target for start in drawn])
        starts.arrange(self.worlds, drawn)

    def advance(self, action: Array, active: Array | None = None) -> None:
        """`step` without the pictures."""
        active = active_worlds(active, self.count)
        self.worlds.step(whole_body(checked_action(action, active, self.dimensions)), active)

    def observe(self, active: Array | None = None) -> Observation:
        return observe(self.worlds, self.skill, self.target, self.size, self.plain, active)

    def reset(self, seed: int, survey: bool = False) -> Observation:
        """New kitchens and starts. A `survey` has the states that a detector is asked about on arrival, half done."""
        self.start(seed, survey)
        return self.observe()

    def step(self, action: Array, active: Array | None = None) -> Observation:
        """Worlds that are not `active` are neither stepped nor drawn."""
        self.advance(action, active)
        return self.observe(active)

    def scripted(self) -> np.ndarray:
        return SKILLS[self.skill].script(self.worlds, self.target)

    def success(self) -> np.ndarray:
        """By the true state."""
        return SKILLS[self.skill].success(self.worlds, self.target)

    def close(self) -> None:
        self._worlds = None
