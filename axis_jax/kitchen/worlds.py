"""Many kitchens with a TIAGo in each, stepped together at 3 Hz. Everything in them moves by contact alone."""

import os
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from axis_jax.errors import AxisError
from axis_jax.kitchen import cameras, layout, lidar, scene
from axis_jax.kitchen.layout import CLOTH, CUPBOARD, ITEMS, Kitchen
from axis_jax.sim import frames, physics, render, tiago
from axis_jax.sim.frames import Array, Pose

RATE = 3
BASE, TORSO, HEAD, GRIPPERS = tiago.BASE, tiago.TORSO, tiago.HEAD, slice(18, 20)
HAND = {"left": slice(6, 12), "right": slice(12, 18)}
"""Parts of an action. The base's and the hands' are in the base's frame; a hand's is a shift and a rotation vector."""
STRIDE = 0.08
LIMITS = np.array([0.15, 0.15, 0.3, 0.06, 0.4, 0.4, *[STRIDE] * 3, *[0.3] * 3, *[STRIDE] * 3, *[0.3] * 3, 2, 2])
"""The change that an action of 1 asks for, in metres, radians or closure."""

_RAMP = np.array([[0.28, 0.56, 0.84, 1, 1]] * len(tiago.SERVOS) + [[0, 0, 0.6, 1, 1]] * 2).T
"""How far each control has moved in each part of a period. The grippers wait for the arms."""
_SUBSTEPS = round(1 / (RATE * scene.TIMESTEP * len(_RAMP)))
_TOUCH = 0.004


def active_worlds(active: Array | None, count: int) -> np.ndarray:
    """bool `[world]`. By default, all."""
    active = np.asarray(True if active is None else active, bool)
    if active.shape not in ((), (count,)):
        raise AxisError(f"`active` must be {[count]}, not {list(active.shape)}.")
    return np.broadcast_to(active, count)


def checked_action(action: Array, active: np.ndarray, dimensions: int) -> np.ndarray:
    action = np.asarray(action, float)
    if action.shape != (len(active), dimensions):
        raise AxisError(f"The action must be {[len(active), dimensions]}, not {list(action.shape)}.")
    physics.check(physics.Fault.BAD_ACTION * (active & ~np.isfinite(action).all(1)))
    return action


class Worlds:
    """Arrays have a leading axis of worlds. By default the physics has a thread for each core.

    Attributes:
        qpos: MuJoCo's. After writing to it, call `settle`.
        dust: `[world, spot]`, true where it has not been wiped.
        aims: The rotation that each hand is told to keep, in the base's frame.
        stopped: Whether the LiDAR refused the last step's motion of the base.
    """

    def __init__(self, kitchens: Sequence[Kitchen], threads: int | None = None) -> None:
        scenes, self.count = [scene.build(kitchen) for kitchen in kitchens], len(kitchens)
        self.kitchens: Kitchen = layout.stack(list(kitchens))
        self._shapes = layout.stack([one.shapes for one in scenes])
        self._surfaces = layout.stack([one.surfaces for one in scenes])
        self.model = scenes[0].model
        threads = threads or min(os.process_cpu_count() or 1, self.count)
        self.batch = Batch(self.model, self.count, threads, persistent=True)
        self.batch.set_models([one.model for one in scenes])
        self.batch.reset()  # With sleep on, only a reset places each model's fixed bodies.
        self.qpos, self.control = self.batch.bind("qpos"), self.batch.bind("ctrl")
        self.bodies = Pose(self.batch.bind("xpos"), self.batch.bind("xmat").reshape(self.count, -1, 3, 3))
        self.spots = layout.dust_spots(self.kitchens.widths[:, CUPBOARD])
        self.dust, self.stopped = np.ones(self.spots.shape[:2], bool), np.zeros(self.count, bool)
        self.each = np.arange(self.count)
        self.aims: dict[str, np.ndarray] = {}
        for side in tiago.SIDES:
            self.qpos[:, tiago.ARM[side]], self.qpos[:, tiago.FINGERS[side]] = tiago.REST[side], tiago.FINGER_TRAVEL

    @property
    def openings(self) -> np.ndarray:
        """`[world, fixture]`: the door's angle and how far the drawer is out."""
        return self.qpos[:, scene.OPENINGS]

    @property
    def items(self) -> Pose:
        return self.bodies.at(slice(-len(ITEMS), None))

    def body(self, name: str) -> Pose:
        return self.bodies.at(self.model.body(name).id)

    def grip(self) -> np.ndarray:
        """The point between the right fingertips, in the room."""
        return self.body("hand_right").point(self.model.site("grip_right").pos)

    def undersides(self) -> np.ndarray:
        """`[world, item]`: the height of each item's lowest point."""
        reach = abs(self.items.rotation[..., 2, :]) * self.kitchens.items.half
        boxes = self.kitchens.items.category == layout.CATEGORIES.index("carton")
        sideways = np.where(boxes, reach[..., :2].sum(-1), frames.length(reach[..., :2]))
        return self.items.position[..., 2] - reach[..., 2] - sideways

    def put(self, slot: int, pose: Pose, where: Array = True) -> None:
        """Moves an item, as a start or a disturbance does."""
        numbers = self.qpos[:, scene.OPENINGS.stop + 7 * slot :][:, :7]
        placed = np.concat([pose.position, frames.quaternion_of(frames.to_vector(pose.rotation))], axis=-1)
        numbers[:] = np.where(np.asarray(where)[..., None], placed, numbers)

    def settle(self, substeps: int = 0) -> None:
        """Has the robot hold the pose that it is in, and brings all that follows from `qpos` up to date."""
        self.control[:, : len(tiago.SERVOS)] = self.qpos[:, tiago.SERVOS]
        self.aims = {side: tiago.grip(self.qpos, side).rotation for side in tiago.SIDES}
        if substeps:
            self.batch.step(None, substeps)
        self.batch.forward()

    def _goals(self, change: np.ndarray) -> np.ndarray:
        """The controls at the end of a period. Hands shift from where they are, so that they give way to contact."""
        goals, limits = self.control.copy(), self.model.jnt_range[TORSO : HEAD.stop].T
        self.stopped[:] = False
        if change[:, BASE].any():
            wanted = goals[:, BASE] + frames.rotate(frames.about(2, goals[:, 2]), change[:, BASE])
            self.stopped = lidar.stops(self.kitchens, goals[:, BASE], wanted)
            goals[:, BASE] = np.where(self.stopped[:, None], goals[:, BASE], wanted)
        goals[:, TORSO : HEAD.stop] = np.clip((goals[:, : HEAD.stop] + change[:, : HEAD.stop])[:, TORSO:], *limits)
        for side, servos in zip(tiago.SIDES, (slice(6, 13), slice(13, 20)), strict=True):
            if (moved := change[:, HAND[side]].any(1)).any():
                angles, (shift, turn) = self.qpos[:, tiago.ARM[side]], np.split(change[:, HAND[side]], 2, axis=1)
                self.aims[side] = frames.from_vector(turn) @ self.aims[side]
                target = Pose(tiago.grip(self.qpos, side).position + shift, self.aims[side])
                for _ in range(3):
                    angles = tiago.chain(side).toward(angles, target, 0.2)
                goals[moved, servos] = angles[moved]
        goals[:, -2:] = np.clip(goals[:, -2:] + change[:, GRIPPERS], 0, 1)
        return goals

    def _wipe(self, active: np.ndarray) -> None:
        """Dust goes from wherever the cloth lies over it and touches the shelf."""
        shelf, cloth = self.kitchens.sites.at(CUPBOARD), self.items.at(CLOTH)
        wiping = active & self.held()[:, CLOTH]
        if not wiping.any():
            return
        wiping &= abs(self.undersides()[:, CLOTH] - shelf.position[:, 2]) < _TOUCH
        spots = shelf.at(None).point(self.spots)
        spots[..., 2] = cloth.position[:, 2:]
        under = (abs(cloth.at(None).local(spots)) <= self.kitchens.items.half[:, CLOTH, None]).all(-1)
        self.dust &= ~(under & wiping[:, None])

    def held(self) -> np.ndarray:
        """`[world, item]`: whether the right gripper is shut on it."""
        hand, gap = self.body("hand_right"), 2 * self.qpos[:, tiago.FINGERS["right"]].mean(1)
        offset = frames.unrotate(hand.rotation[:, None], self.items.position - self.grip()[:, None])
        between = (abs(offset[..., 1]) < 0.025) & (frames.length(offset) < 0.075)
        return between & ((self.control[:, -1] > 0.7) & (gap > 0.015) & (gap < 0.105))[:, None]

    def step(self, action: Array, active: Array | None = None) -> None:
        """Carries out `action [world, 20]`, clipped to ±1, in the worlds that are `active`."""
        active = active_worlds(active, self.count)
        action = checked_action(action, active, len(LIMITS))
        start, ids = self.control.copy(), np.flatnonzero(active)
        goals = self._goals(np.where(active[:, None], np.clip(action, -1, 1), 0) * LIMITS)
        for share in _RAMP:
            self.control[:] = start + share * (goals - start)
            self.batch.step(ids, _SUBSTEPS, mujoco.mjtStage.mjSTAGE_VEL)
            if (self.control[:, -1] > 0.7).any() and self.dust.any():
                self._wipe(active)
        physics.check(physics.Fault.DIVERGED * (self.batch.warning[..., 1] > 0).any(1))

    def viewpoints(self) -> render.Camera:
        mounts = self.bodies.at([self.model.body(name).id for name in cameras.CAMERAS.values()])
        return self.kitchens.cameras._replace(pose=mounts.then(self.kitchens.cameras.pose))

    def sight(self) -> cameras.Sight:
        labels = self._shapes.label.copy()
        labels[:, -len(self.dust.T) :][~self.dust] = -1
        shapes = self._shapes._replace(label=labels)
        return cameras.Sight(shapes, self._surfaces, self.bodies, self.kitchens.lights, self.viewpoints())
