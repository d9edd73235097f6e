"""A trained tracker, and one simulated robot that follows poses as they arrive."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import mujoco
import numpy as np

from axis_jax.errors import AxisError
from axis_jax.interaction import checks
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.interaction.tracker import body, reward
from axis_jax.interaction.tracker.body import JOINTS, TICKS, Moment
from axis_jax.interaction.tracker.network import Network, sense
from axis_jax.sim.frames import Array
from axis_jax.training.method import Params

SHIPPED = Path(__file__).parents[1] / "shipped" / "tracker"
_NQ = 7 + JOINTS
_SHAPES = {"qpos": (_NQ,), "qvel": (_NQ - 1,), "last_action": (JOINTS,), "reference": (2, _NQ)}


@functools.partial(jax.jit, static_argnums=0)
def _act(network: Network, params: Params, packed: Array) -> Array:
    """The action and the servos' targets. Each array that enters or leaves costs as much as the network does."""
    poses, qvel, last_action = jax.numpy.split(packed, [3 * _NQ, 4 * _NQ - 1])
    moments = Moment.of(poses.reshape(3, _NQ))
    robot, now, soon = (Moment(*(part[index] for part in moments)) for index in range(3))
    action = network.guess(params, (sense(robot, qvel, last_action, now, soon), None)).mean
    return jax.numpy.stack([action, body.targets(now.qpos, soon.qpos, action)])


class Tracker:
    """The policy alone. It has no state, so any number of streams can share it."""

    def __init__(self, network: Network, params: Params) -> None:
        self._network = network
        self._params = jax.device_put(dict(params), jax.local_devices(backend="cpu")[0])

    def act(self, qpos: Array, qvel: Array, last_action: Array, reference: Array) -> np.ndarray:
        packed = np.concat([qpos, *reference, qvel, last_action], dtype=np.float32)
        return np.asarray(_act(self._network, self._params, packed))

    def infer(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """One control step, for a simulator of your own.

        It takes MuJoCo's `qpos` and `qvel`, the `reference` pose at this tick and the next, and the `last_action`
        (zeros at first). It gives the servos' `targets` in radians, and the `actions` to pass back.
        """
        if missing := [name for name in _SHAPES if name not in observation]:
            raise AxisError(f"The observation lacks {', '.join(missing)}.")
        given = (
            (checks.poses if shape[-1] == _NQ else checks.numbers)(name, observation[name], shape)
            for name, shape in _SHAPES.items()
        )
        action, targets = self.act(*given)
        return {"actions": action, "targets": targets}

    def example(self) -> dict[str, np.ndarray]:
        rest = load_robot().rest
        blank = {name: np.zeros(shape, np.float32) for name, shape in _SHAPES.items()}
        return blank | {"qpos": rest, "reference": np.stack([rest, rest])}

    def stream(self, qpos: Array | None = None, qvel: Array | None = None) -> Stream:
        return Stream(self, qpos, qvel)


class Stream:
    """One robot in C MuJoCo at 200 Hz. It does not get up from a fall: `reset` it.

    Attributes:
        data: Its `MjData`.
        reference: The pose that it should be in now.
    """

    def __init__(self, tracker: Tracker, qpos: Array | None = None, qvel: Array | None = None) -> None:
        self._tracker, self.model = tracker, body.model()
        self.data = mujoco.MjData(self.model)
        self.reset(qpos, qvel)

    def reset(self, qpos: Array | None = None, qvel: Array | None = None) -> None:
        """Stands the robot on the floor in a pose: by default at rest at the origin, facing +x."""
        start = checks.poses("qpos", load_robot().rest if qpos is None else qpos, (_NQ,))
        speeds = 0 if qvel is None else checks.numbers("qvel", qvel, _SHAPES["qvel"])
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.data.qvel = body.grounded(start), speeds
        self.reference, self._action = start, np.zeros(JOINTS)

    def tick(self, pose: np.ndarray) -> np.ndarray:
        """Simulates the fiftieth of a second that should end in `pose`, which is not checked. Gives `qpos`."""
        data, before, self.reference = self.data, self.reference, pose
        self._action, data.ctrl = self._tracker.act(data.qpos, data.qvel, self._action, (before, pose))
        mujoco.mj_step(self.model, data, round(1 / (body.RATE * self.model.opt.timestep)))
        return data.qpos.astype(np.float32)

    def step(self, pose: Array) -> np.ndarray:
        """Simulates the tenth of a second that should end in `pose`. Gives `qpos` at 50 Hz, `[5, nq]`."""
        between = body.between(self.reference, checks.poses("pose", pose, (_NQ,)), np.arange(1, TICKS + 1) / TICKS)
        return np.stack([self.tick(each) for each in between])

    @property
    def fallen(self) -> bool:
        return bool(reward.fallen(Moment.of(self.data.qpos), Moment.of(self.reference)))

    @property
    def failed(self) -> bool:
        """It has fallen, or is more than half a metre from its reference."""
        return bool(reward.failed(Moment.of(self.data.qpos), Moment.of(self.reference)))
