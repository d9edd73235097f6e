"""Many free-standing H1s, each following a clip of reference poses."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from pydantic import NonNegativeFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.interaction.tracker import body, network, reward
from axis_jax.interaction.tracker.body import TICKS, Moment
from axis_jax.mesh import BATCH, make_mesh
from axis_jax.sim.batch_stepper import BatchStepper, Host
from axis_jax.sim.frames import Array
from axis_jax.sim.physics import Dynamics, Engine, Fault, Physics, Stepper, choose_engine
from axis_jax.training.ppo import Outcome

_CONTACTS = 16
"""More than the robot has spheres."""
_FORESIGHT = (3, 7)


@strict
@dataclass(frozen=True)
class EnvConfig:
    """With both weights at zero, the reward is PHC's alone.

    Attributes:
        substeps: Physics steps in a control step.
        wrist_weight: Of a reward for the wrists' last centimetres, to which PHC's mean square is nearly blind.
        jitter_weight: Of a cost on the mean square change of the action.
        shove: The standard deviation of the speed that is added to a start, in metres a second.
    """

    engine: Engine | None = None
    substeps: PositiveInt = 2
    wrist_weight: NonNegativeFloat = 0.2
    jitter_weight: NonNegativeFloat = 0.1
    shove: NonNegativeFloat = 0.1


class State(NamedTuple):
    """
    Attributes:
        tick: Control steps from the start of the first clip, as if all were played in a row.
        now: The reference at this tick, and `soon` at the next.
    """

    physics: Physics
    tick: Array
    last_action: Array
    robot: Moment
    now: Moment
    soon: Moment


@functools.cache
def _host(substeps: int) -> Host:
    return Host(body.model(substeps), substeps)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TrackerEnv:
    """A `ppo.Environment`, whose methods are pure and are meant to be compiled.

    Attributes:
        poses: `[frame, nq]`, the clips end to end, and `last` `[frame]` the frame that each one's clip ends with.
        starts: The frames that have another after them.
    """

    poses: Array
    last: Array
    starts: Array
    stepper: Stepper
    worlds: int = field(metadata={"static": True})
    config: EnvConfig = field(metadata={"static": True})
    mesh: Mesh = field(metadata={"static": True})

    @classmethod
    def of(
        cls, clips: Sequence[np.ndarray], worlds: int, config: EnvConfig | None = None, mesh: Mesh | None = None
    ) -> TrackerEnv:
        """Each clip is `[frame, nq]`, at 10 frames a second."""
        config, mesh, lengths = config or EnvConfig(), mesh or make_mesh(), [len(clip) for clip in clips]
        if worlds < 1 or worlds % mesh.size:
            raise AxisError(f"worlds must be a positive multiple of the {mesh.size} device(s), not {worlds}.")
        if max(lengths, default=0) < 2:
            raise AxisError("There is no clip of two frames or more to follow.")
        stepper: Stepper
        if (engine := choose_engine(config.engine)) == "batch":
            stepper = BatchStepper(np.int32(_host(config.substeps).number))
        else:
            from axis_jax.sim.mjx_stepper import MjxStepper

            model = body.model(config.substeps)
            stepper = MjxStepper.of(model, engine, config.substeps, worlds // mesh.size, _CONTACTS)
        last = np.repeat(np.cumsum(lengths) - 1, lengths)
        starts = np.flatnonzero(np.arange(len(last)) < last)
        env = cls(np.concat(clips, dtype=np.float32), last, starts, stepper, worlds, config, mesh)
        return jax.device_put(env, jax.NamedSharding(mesh, jax.P()))

    def _ahead(self, frame: Array, frames: int) -> Array:
        return self.poses[jnp.minimum(frame + frames, self.last[frame])]

    def _reference(self, tick: Array) -> Moment:
        frame, part = divmod(tick, TICKS)
        return Moment.of(body.between(self.poses[frame], self._ahead(frame, 1), part / TICKS))

    def start(self, frame: Array, shove: Array = 0.0) -> State:
        """Each robot in the pose of its frame and moving as that does, with `shove` added to its `qvel`."""
        qpos, tick = body.grounded(self.poses[frame]), frame * TICKS
        qvel = body.velocity(self.poses[frame], self._ahead(frame, 1)) + shove
        physics = Physics(qpos, qvel, jnp.zeros_like(qvel), qpos[:, :0], qpos[:, :0])
        action = jnp.zeros_like(qpos[:, 7:])
        return State(physics, tick, action, Moment.of(qpos), self._reference(tick), self._reference(tick + 1))

    def reset(self, key: Array) -> State:
        """At any frame of any clip."""
        frame_key, shove_key = jax.random.split(key)
        shove = self.config.shove * jax.random.normal(shove_key, (self.worlds, 2))
        frame = jax.random.choice(frame_key, self.starts, (self.worlds,))
        return self.start(frame, jnp.pad(shove, [(0, 0), (0, 4 + body.JOINTS)]))

    def observe(self, state: State) -> tuple[network.Features, network.Features]:
        """What the actor sees, and what the critic sees besides."""
        shifts = [(self._ahead(state.tick // TICKS, frames) - state.now.qpos)[:, :3] for frames in _FORESIGHT]
        sensed = network.sense(state.robot, state.physics.qvel, state.last_action, state.now, state.soon)
        return sensed, network.foresee(state.robot, *shifts)

    def _simulate(self, physics: Physics, targets: Array) -> tuple[Physics, Array]:
        def shard(stepper: Stepper, physics: Physics, targets: Array) -> tuple[Physics, Array]:
            ones = jnp.ones((len(targets), body.model().nbody))
            return stepper(physics, targets, Dynamics(ones, ones), jnp.ones(len(targets), bool))

        spread = jax.shard_map(
            shard, mesh=self.mesh, in_specs=(jax.P(), BATCH, BATCH), out_specs=BATCH, check_vma=False
        )
        return spread(self.stepper, physics, targets)

    def step(self, state: State, action: Array) -> tuple[State, Outcome]:
        """A fiftieth of a second. A world whose episode is over must be replaced before the next step."""
        targets, tick = body.targets(state.now.qpos, state.soon.qpos, action), state.tick + 1
        physics, fault = self._simulate(state.physics, targets)
        robot = Moment.of(physics.qpos)
        power = abs(body.torques(targets, physics.qpos, physics.qvel) * physics.qvel[:, 6:]).sum(-1)
        imitation = reward.imitation((state.robot, robot), (state.now, state.soon), power)
        wrists = reward.wrist_errors(robot, state.soon)
        extra = self.config.wrist_weight * jnp.exp(-wrists / 0.06).mean(-1)
        extra -= self.config.jitter_weight * ((action - state.last_action) ** 2).mean(-1)
        fault = jnp.where(jnp.isfinite(action).all(-1), fault, Fault.BAD_ACTION)
        outcome = Outcome(
            reward=imitation + extra,
            ended=reward.failed(robot, state.soon) | (fault != Fault.NONE),
            cut=tick >= TICKS * self.last[state.tick // TICKS],
            fault=fault,
            metrics={"imitation": imitation, "wrist_error": wrists.mean(-1), "power": power},
        )
        return State(physics, tick, action, robot, state.soon, self._reference(tick + 1)), outcome
