"""A task as the browser gets it: the backend's compiled model, its shapes, the arm's chain, and starts."""

import functools
from typing import Any

import jax
import mujoco
import numpy as np

from axis_jax.data.attempts import Attempt
from axis_jax.sim import fr3
from axis_jax.sim.frames import Pose
from axis_jax.tabletop import cameras, model, playback, predicates, rollouts, things
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.randomization import WRIST_VIEW, room_of
from axis_jax.tabletop.task import LEAVES, SLOTS, Task, symbol
from axis_jax.web import drawing

LONGEST = 600
"""Seconds that a person gets."""
GRASPS = {"power": -fr3.FINGER_OVERSHOOT, "precision": 0.008, "wide": 0.02}
"""Equation 1's templates: where each finger aims when the hand is fully closed, in metres from the middle."""


def _pose(pose: Pose) -> dict[str, list[float]]:
    return {name: np.ravel(part).tolist() for name, part in pose._asdict().items()}


def robot_record() -> dict[str, Any]:
    chain = fr3.chain()
    return {
        "links": [_pose(chain.links.at(joint)) for joint in range(fr3.JOINTS)],
        "tip": _pose(chain.tip),
        **{name: getattr(chain, name).tolist() for name in ("limits", "rest", "pull")},
        "speeds": fr3.SPEEDS.tolist(),
        "travel": fr3.FINGER_TRAVEL,
        "overshoot": fr3.FINGER_OVERSHOOT,
        "grasps": {name: [finger] * 2 for name, finger in GRASPS.items()},
    }


class Scene:
    def __init__(self, task: Task) -> None:
        self.task, self.record = task, task.record()
        self.physics, self.check = model.physics_model(task), predicates.check_of(task)

    @functools.cached_property
    def env(self) -> TabletopEnv:
        """Only a start needs it, and most scenes are only a picture in the gallery."""
        return TabletopEnv(self.task, engine="batch", devices=1)

    def start(self, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The `qpos` and the world of one of the environment's own resets."""
        state = self.env.reset(rollouts.world_keys("collection", self.task.name, seed, [0]))
        world = {name: getattr(state, name) for name in rollouts.WORLD} | state.dynamics._asdict()
        return jax.tree.map(lambda values: np.asarray(values)[0], (state.physics.qpos, world))

    def began_at(self, attempt: Attempt, seed: int) -> bool:
        qpos, world = self.start(seed)
        given = attempt.world | {name: attempt.series[name][0] for name in ("qpos", "qvel")}
        return all(
            np.allclose(given[name], own, atol=1e-4)
            for name, own in (world | {"qpos": qpos, "qvel": np.zeros(things.NV)}).items()
        )

    def start_record(self, seed: int) -> dict[str, Any]:
        qpos, world = self.start(seed)
        data = playback.data_in(self.physics, world)
        return {
            "seed": seed,
            "qpos": qpos.tolist(),
            "world": {name: np.ravel(values).astype(float).tolist() for name, values in world.items()},
            "model": {name: own.ravel().tolist() for name, own in playback.world_fields(self.physics, world).items()},
            "data": {name: getattr(data, name).ravel().tolist() for name in ("mocap_pos", "mocap_quat")},
        }

    def poses(self, world: dict[str, np.ndarray], qpos: np.ndarray) -> np.ndarray:
        """`[sample, body, 7]`."""
        data = playback.data_in(self.physics, world)
        return np.stack([drawing.body_poses(self.physics, data, row) for row in qpos])

    @functools.cached_property
    def binary(self) -> bytes:
        buffer = np.empty(mujoco.mj_sizeModel(self.physics), np.uint8)
        mujoco.mj_saveModel(self.physics, None, buffer)
        return buffer.tobytes()

    def _shapes(self) -> list[dict[str, Any]]:
        """Carried by MuJoCo's bodies. The walls are left out, since the camera may be anywhere."""
        shapes, body = model.scene_shapes(self.task), self.physics.body
        named = ["fixture", *(f"leaf{n}" for n in range(len(LEAVES))), "world", *fr3.BODIES, "floor"]
        bodies = np.array([*range(model.FIRST_OBJECT_BODY, model.BODIES), *(body(name).id for name in named)])
        room = slice(len(model.ROOM_SHAPES))
        shapes.colour[room] = room_of(self.task.scene.category).colour[model.ROOM_SHAPES]
        shapes.label[room][model.SURFACES.index("wall") == model.ROOM_SHAPES] = -1
        return drawing.shapes_record(shapes._replace(body=bodies[shapes.body]))

    @functools.cached_property
    def picture(self) -> dict[str, Any]:
        """Its shapes, the poses of the task's own layout, and the first body that is neither robot nor room."""
        scene, present = self.check.things, np.arange(SLOTS) < len(self.task.objects)
        qpos = things.start_qpos(scene, scene.start[:SLOTS], things.FIXTURE_PLACE, present, fr3.HOME)
        poses = self.poses({"fixture": things.FIXTURE_PLACE, "table_height": np.array(0.75)}, qpos[None])
        rounded, first = poses.astype(float).round(5).ravel().tolist(), self.physics.body("fixture").id
        return {"shapes": self._shapes(), "poses": rounded, "first_thing": first}

    @functools.cached_property
    def description(self) -> dict[str, Any]:
        hand, wrist = self.physics.body("hand").id, np.degrees(cameras.FIELD_OF_VIEW["wrist"])
        names = {symbol(name): f"{spec.colour} {spec.item}" for name, spec in self.task.objects.items()}
        goal = [{"words": [atom.predicate, *atom.arguments], "wanted": true} for atom, true in self.literals]
        return self.picture | {
            "task": self.record,
            "goal": goal,
            "names": names,
            "robot": robot_record(),
            "wrist": _pose(WRIST_VIEW) | {"body": hand, "degrees": float(wrist)},
            "rate": model.RATE,
            "substeps": model.SUBSTEPS,
            "longest": LONGEST,
            "parked": things.PARKED.ravel().tolist(),
            "simulator": f"MuJoCo {mujoco.mj_versionString()} (wasm)",
        }

    @functools.cached_property
    def literals(self) -> list[Any]:
        return list(self.task.goal.literals())
