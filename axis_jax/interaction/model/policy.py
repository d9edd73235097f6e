"""A trained interactive model: forecasts from histories, and the streaming step that ends in IK."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from axis_jax.errors import AxisError
from axis_jax.interaction import checks
from axis_jax.interaction.model.objective import Forecast, Predictor
from axis_jax.interaction.model.phrases import Phrases
from axis_jax.interaction.model.windows import Windows, thinned
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.interaction.scoring.metrics import TOUCHING
from axis_jax.sim import frames
from axis_jax.training.kinds import Model

_JOINTS = len(skeleton.JOINTS)
_LEASH = 0.04
"""Metres along an axis that a queued point may be from the robot's. Left free, one can wander off and not return."""


class Answer(NamedTuple):
    """What the robot does a tenth of a second from now, in the world.

    Attributes:
        qpos: `[nq]`, from IK: the root's position, its quaternion `w, x, y, z`, and the joints' angles.
        points: `[horizon, 15, 3]`, the predicted key points. The first is kept near those of `qpos`.
        shift: `[3]`: how far the object is expected to move in that time. Zero unless a key point is touching it.
    """

    qpos: np.ndarray
    points: np.ndarray
    shift: np.ndarray


@functools.partial(jax.jit, static_argnums=0)
def _forecast(predictor: Predictor, params: Any, windows: Windows, seed: jax.Array) -> Forecast:
    return predictor.predict(params, windows, jax.random.key(seed))


class Responder:
    """
    Attributes:
        partner: `person` or `object`.
        commands: Those that it was trained on. Any other is embedded by the text tower, which is then downloaded.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.network = model, model.config.network
        self.robot = Robot.from_record(model.record["robot"])
        self.partner: str = model.record["partner"]
        self.commands = tuple(model.record["commands"])
        self.phrases = Phrases(model.config.tower, [model])
        self._predictor, self._params = Predictor(self.network), jax.device_put(model.params)
        self._advance = jax.jit(self._advanced)

    def forecast(self, windows: Windows, seed: int = 0) -> Forecast:
        """Of a batch, from its histories."""
        history = self.network.history
        past = Windows(windows.robot[:, :history], windows.partner[:, :history], windows.text, None)
        return jax.device_get(_forecast(self._predictor, self._params, past, np.uint32(seed)))

    def poses(self, windows: Windows, seed: int = 0) -> np.ndarray:
        return np.asarray(self.forecast(windows, seed).robot)

    def seen(self, partner: ArrayLike, *axes: str) -> np.ndarray:
        """A partner's points, checked, and as many as the network reads."""
        if self.partner == "person":
            return checks.numbers("person", partner, (*axes, _JOINTS, 3))
        return thinned(checks.numbers("object", partner, (*axes, "points", 3)), self.network.cloud)

    def infer(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """`robot [frames, 15, 3]`, `person [frames, 15, 3]` or `object [frames, points, 3]`, and a `prompt`, to
        `actions [horizon, 15, 3]`. With an object, `object [horizon, 3]` is how far it will have moved.

        The newest frame is last. A short history is padded with its first frame.
        """
        if missing := [name for name in ("robot", self.partner, "prompt") if name not in observation]:
            raise AxisError(f"The observation has no '{missing[0]}'. It needs robot, {self.partner} and prompt.")
        robot = checks.numbers("robot", observation["robot"], ("frames", _JOINTS, 3))
        partner = self.seen(observation[self.partner], "frames")
        robot, partner = (x[None, np.arange(len(x) - self.network.history, len(x)).clip(0)] for x in (robot, partner))
        forecast: Any = self.forecast(Windows(robot, partner, self.phrases.embed([observation["prompt"]]), None))
        return {"actions": forecast.robot[0]} | ({} if forecast.object is None else {"object": forecast.object[0]})

    def example(self) -> dict[str, Any]:
        facing = (skeleton.STANDING * [-1, -1, 1] + [1, 0, 0]).astype(np.float32)
        robot = np.asarray(self.robot.points(self.robot.rest), np.float32)
        return {"robot": robot[None], self.partner: facing[None], "prompt": self.commands[0]}

    def stream(self, qpos: ArrayLike | None = None) -> Stream:
        """A new interaction, with the robot at `qpos`: by default at rest, at the origin and facing +x."""
        return Stream(self, checks.poses("qpos", self.robot.rest if qpos is None else qpos, (self.robot.nq,)))

    def _advanced(self, params: Any, windows: Windows, qpos: jax.Array, frame: jax.Array) -> tuple[jax.Array, ...]:
        forecast = self._predictor.predict(params, windows, jax.random.key(frame))
        shift = jnp.zeros(3)
        if forecast.object is not None:
            gaps = frames.length(windows.robot[0, -1, :, None] - windows.partner[0, -1])
            shift = forecast.object[0, 0] * (gaps.min() < TOUCHING["object"])
        points = forecast.robot[0]
        qpos = ik.follow(self.robot, qpos, points[0])
        reached = self.robot.points(qpos)
        return qpos, points.at[0].set(points[0].clip(reached - _LEASH, reached + _LEASH)), shift

    def advance(self, windows: Windows, qpos: np.ndarray, frame: int) -> Answer:
        """The compiled part of a stream's step, for one window's history."""
        return Answer(*map(np.asarray, self._advance(self._params, windows, qpos, np.uint32(frame))))


class Stream:
    """One interaction's rollout queue. Streams of one model share its compiled step, and nothing else."""

    def __init__(self, responder: Responder, qpos: np.ndarray) -> None:
        self._responder, self.qpos, self._frame = responder, qpos, 0
        points = np.asarray(responder.robot.points(qpos), np.float32)
        self._robot = np.repeat(points[None], responder.network.history, axis=0)
        self._partner: np.ndarray | None = None

    def step(self, partner: ArrayLike, command: str) -> Answer:
        """Call it ten times a second, with a person's joints `[15, 3]` or an object's points `[points, 3]`.

        A call that is refused leaves the stream as it was.
        """
        seen, text = self._responder.seen(partner)[None], self._responder.phrases.embed([command])
        earlier = np.repeat(seen, len(self._robot), axis=0) if self._partner is None else self._partner
        self._partner = np.concat([earlier[1:], seen])
        answer = self._responder.advance(
            Windows(self._robot[None], self._partner[None], text, None), self.qpos, self._frame
        )
        self._robot = np.concat([self._robot[1:], answer.points[:1]])
        self.qpos, self._frame = answer.qpos, self._frame + 1
        return answer
