"""From weights and histories to the frames to come, and the paper's losses on them.

Weights under `fixed/` do not train. They are the scales of the view and of the steps, the embedded phrases, and the
switches of the ablations, which as weights need no program of their own.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from axis_jax.interaction.model import baselines, view
from axis_jax.interaction.model.config import NetworkConfig
from axis_jax.interaction.model.network import Steps, SymbioSim
from axis_jax.interaction.model.windows import Windows
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.scoring.metrics import TOUCHING
from axis_jax.sim import frames
from axis_jax.sim.frames import Pose
from axis_jax.training.method import Metrics, Params

FIXED, GAIN = "fixed/", "gain"
LOSSES = ("position", "velocity", "interactive", "object")
_DESIGNS = {
    "symbiosim": SymbioSim,
    "mrt": baselines.MultiRange,
    "jrt": baselines.JointRelation,
    "diffusion": baselines.Denoiser,
}
_DENOISING_STEPS = 5


class Forecast(NamedTuple):
    """In the world.

    Attributes:
        robot: `[batch, horizon, 15, 3]`.
        object: `[batch, horizon, 3]`: how far it will have moved. None if the partner is a person.
    """

    robot: jax.Array
    object: jax.Array | None


def fixed_of(params: Params) -> dict[str, Any]:
    return {name.removeprefix(FIXED): value for name, value in params.items() if name.startswith(FIXED)}


def _distance(difference: jax.Array) -> jax.Array:
    """Its gradient is finite at zero."""
    return jnp.sqrt((difference**2).sum(-1) + 1e-8)


def _steps(track: jax.Array, start: jax.Array) -> jax.Array:
    return track - jnp.concat([start[:, None], track[:, :-1]], axis=1)


@dataclass(frozen=True)
class Predictor:
    config: NetworkConfig

    @property
    def _module(self) -> Any:
        return _DESIGNS[self.config.design](self.config)

    def _look(self, params: Params, windows: Windows) -> tuple[view.View, Pose]:
        history = self.config.history
        return view.look(fixed_of(params), windows.robot[:, :history], windows.partner[:, :history], windows.text)

    def _apply(self, params: Params, *inputs: Any) -> Steps:
        own = {name: value for name, value in params.items() if not name.startswith(FIXED) and name != GAIN}
        steps = self._module.apply({"params": unflatten_dict(own, "/")}, *inputs)
        return steps._replace(robot=steps.robot * params[GAIN])

    @functools.partial(jax.jit, static_argnums=0)
    def initial(self, fixed: Params, windows: Windows, key: jax.Array) -> dict[str, jax.Array]:
        """The weights that train."""
        noised = windows.robot[:, self.config.history :], jnp.zeros(len(windows.robot))
        inputs = self._look(fixed, windows)[0], *noised * (self.config.design == "diffusion")
        gain = jnp.ones((len(skeleton.JOINTS), 1))
        return {**flatten_dict(self._module.init(key, *inputs)["params"], sep="/"), GAIN: gain}

    def _denoise(self, params: Params, seen: view.View, key: jax.Array) -> Steps:
        """DDIM, along a cosine schedule."""
        count = len(seen.robot)
        noisy = jax.random.normal(key, (count, self.config.horizon, len(skeleton.JOINTS), 3))
        angles = np.linspace(np.pi / 2, 0, _DENOISING_STEPS + 1, dtype=np.float32)

        def step(noisy: jax.Array, at: tuple[Any, Any]) -> tuple[jax.Array, Steps]:
            now, then = at
            clean = self._apply(params, seen, noisy, jnp.full(count, now))
            noise = (noisy - jnp.cos(now) * clean.robot) / jnp.sin(now)
            return jnp.cos(then) * clean.robot + jnp.sin(then) * noise, clean

        return jax.tree.map(lambda x: x[-1], jax.lax.scan(step, noisy, (angles[:-1], angles[1:]))[1])

    def _accumulate(self, params: Params, steps: Steps, frame: Pose, now: jax.Array) -> Forecast:
        speeds = fixed_of(params)["speeds"]
        robot = now[:, None] + frames.rotate(frame.rotation[:, None, None], jnp.cumsum(steps.robot * speeds, axis=1))
        if steps.object is None:
            return Forecast(robot, None)
        moved = jnp.cumsum(steps.object * speeds[skeleton.HANDS, :].mean(), axis=1)
        return Forecast(robot, frames.rotate(frame.rotation[:, None], moved))

    def predict(self, params: Params, windows: Windows, key: jax.Array) -> Forecast:
        """Reads only the windows' histories. Only diffusion draws from `key`."""
        seen, frame = self._look(params, windows)
        steps = self._denoise(params, seen, key) if self.config.design == "diffusion" else self._apply(params, seen)
        return self._accumulate(params, steps, frame, windows.robot[:, self.config.history - 1])

    def loss(self, params: Params, windows: Windows, keys: jax.Array) -> tuple[jax.Array, Metrics]:
        history, fixed = self.config.history, fixed_of(params)
        seen, frame = self._look(params, windows)
        now = windows.robot[:, history - 1]
        noised: tuple[jax.Array, ...] = ()
        if self.config.design == "diffusion":
            clean = frames.unrotate(frame.rotation[:, None, None], _steps(windows.robot[:, history:], now))
            clean = (clean / fixed["speeds"]).clip(-10, 10)
            noised = jax.vmap(_noised)(clean, keys)
        forecast = self._accumulate(params, self._apply(params, seen, *noised), frame, now)
        terms = losses(forecast, windows._replace(valid=windows.valid * fixed["frames"]))
        weighted = [fixed["losses"][LOSSES.index(name)] * term for name, term in terms.items()]
        return jnp.stack(weighted).sum(0), terms


def _noised(clean: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    first, second = jax.random.split(key)
    angle = jax.random.uniform(first, maxval=np.pi / 2)
    return jnp.cos(angle) * clean + jnp.sin(angle) * jax.random.normal(second, clean.shape), angle


def losses(forecast: Forecast, windows: Windows) -> dict[str, jax.Array]:
    """Each is `[window]`: a mean distance in metres, to which frames after the clip's end add nothing."""
    history = windows.robot.shape[1] - windows.valid.shape[1]
    truth = windows.robot[:, history:]
    error = forecast.robot - truth
    terms = {
        "position": _distance(error).mean(-1),
        "velocity": _distance(_steps(error, jnp.zeros_like(error[:, 0]))).mean(-1),
    }
    if forecast.object is not None:
        clouds, centres = windows.partner[:, history:], windows.partner.mean(2)
        hands = jnp.concat([forecast.robot[:, :, skeleton.HANDS], truth[:, :, skeleton.HANDS]], axis=2)
        gaps, true_gaps = jnp.split(_distance(hands - view.nearest(hands, clouds)), 2, axis=-1)
        # A wrist cannot lie on the surface, so only the distance beyond the recorded one counts.
        terms["interactive"] = (jnp.maximum(gaps - true_gaps, 0) * (true_gaps < TOUCHING["object"])).mean(-1)
        terms["object"] = _distance(centres[:, history - 1, None] + forecast.object - centres[:, history:])
    return {name: (term * windows.valid).mean(-1) for name, term in terms.items()}
