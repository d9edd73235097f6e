"""What differs from world to world. Each function draws for one world."""

from dataclasses import dataclass, fields
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from axis_jax import configs
from axis_jax.sim import fr3, frames, render, textures
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.physics import Dynamics
from axis_jax.tabletop import layout, model
from axis_jax.tabletop.scenes import CATEGORIES
from axis_jax.tabletop.task import SLOTS
from axis_jax.tabletop.things import FIXTURE_PLACE, Things

THIRD_VIEW = render.look_at(np.array([1.21, 0, 0.885]), np.array([0.3, 0, 0]))
_FORWARD_X_TO_Z = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
WRIST_VIEW = Pose(
    np.array([0.16, 0, 0.01]), frames.from_quaternion(np.array([0, -0.38268343, 0, -0.92387953])) @ _FORWARD_X_TO_Z
)
"""In the hand's frame."""
Strength = Annotated[float, Field(ge=0, le=5)]
_SWEEPS, _TRIES = 3, 16


@configs.strict
@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Randomization:
    """How strongly each thing varies: 0 keeps it as the task has it, and 1 gives the full, documented ranges."""

    cameras: Strength = 1
    lights: Strength = 1
    textures: Strength = 1
    table_height: Strength = 1
    poses: Strength = 1
    clutter: Strength = 1
    mass: Strength = 1
    friction: Strength = 1
    robot: Strength = 1

    @classmethod
    def only(cls, **strengths: float) -> Randomization:
        return cls(**{field.name: 0.0 for field in fields(cls)} | strengths)


class Look(NamedTuple):
    """All that only the cameras notice.

    Attributes:
        wrist: In the hand's frame.
        room: One row for each of `model.SURFACES`.
        tint: `[slot + 1, 3]`: factors on each object's colours, and on those of everything else.
    """

    third: Pose
    wrist: Pose
    lights: render.Lights
    room: render.Surfaces
    tint: Array


class Draws:
    """Uniform numbers from one key. Each call to the generator costs more to compile than all the rest of a reset."""

    def __init__(self, key: Array, count: int) -> None:
        self._numbers, self._used = jax.random.uniform(key, (count,)), 0

    def unit(self, *shape: int) -> Array:
        start, self._used = self._used, self._used + int(np.prod(shape))
        return self._numbers[start : self._used].reshape(shape)

    def within(self, limits: Array) -> Array:
        return (2 * self.unit(*np.shape(limits)) - 1) * jnp.asarray(limits)

    def about(self, usual: float, low: float, high: float, strength: Array, *shape: int) -> Array:
        return usual + strength * (low + self.unit(*shape) * (high - low) - usual)


def room_of(category: str) -> render.Surfaces:
    finishes = [getattr(CATEGORIES[category], surface) for surface in model.SURFACES]
    rows = [(finish.colour, finish.second, textures.NAMES.index(finish.pattern), finish.period) for finish in finishes]
    return render.Surfaces(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def _turn(draws: Draws, degrees: tuple[float, float, float], strength: Array) -> Array:
    """Roll, pitch and yaw of a camera."""
    roll, pitch, yaw = strength * draws.within(np.radians(degrees))
    return frames.product(frames.product(frames.about(1, yaw), frames.about(0, pitch)), frames.about(2, roll))


def _lights(draws: Draws, strength: Array) -> render.Lights:
    sun_power, lamp_power = draws.about(23.5, 12, 35, strength) / 42, draws.about(10, 5, 15, strength) / 50
    sun_colour = render.kelvin_to_rgb(draws.about(5000, 2800, 6500, strength))
    lamp_colour = render.kelvin_to_rgb(draws.about(5000, 2500, 6000, strength))
    tilt = np.array([-0.35, 0.3, 0]) + strength * draws.within(np.radians([15, 15, 0]))
    lamp = np.array([1.1, -0.5, 1.0]) + strength * draws.within([0.5, 0.5, 0.3])
    ambient = draws.about(0.36, 0.24, 0.44, strength) * (1 + sun_colour) / 2
    return render.Lights(ambient, frames.from_vector(tilt), sun_power * sun_colour, lamp, lamp_power * lamp_colour)


def _room(draws: Draws, usual: render.Surfaces, strength: Array) -> render.Surfaces:
    """At full strength, three surfaces in four get a random pattern in muted random colours."""
    count = len(model.SURFACES)
    colour = 0.3 + 0.5 * draws.unit(count, 1) + 0.16 * draws.within(np.ones((count, 3)))
    second = jnp.clip(colour * (0.55 + 0.7 * draws.unit(count, 1)) + 0.05 * draws.within(np.ones((count, 3))), 0, 1)
    other = render.Surfaces(
        colour, second, jnp.floor(draws.unit(count) * len(textures.NAMES)), 0.25 + 0.75 * draws.unit(count)
    )
    swap = draws.unit(count) < 0.75 * strength
    return jax.tree.map(lambda new, old: jnp.where(swap, new.T, old.T).T, other, usual)


def draw_look(key: Array, room: render.Surfaces, strength: Randomization) -> Look:
    draws, cameras = Draws(key, 128), strength.cameras
    third = render.look_at(THIRD_VIEW.position + cameras * draws.within([0.1] * 3), np.array([0.3, 0, 0]))
    third = Pose(third.position, frames.product(third.rotation, _turn(draws, (8, 8, 8), cameras)))
    wrist = WRIST_VIEW.then(Pose(cameras * draws.within([0.015, 0.005, 0.02]), _turn(draws, (8, 4, 4), cameras)))
    tint = 1 + strength.textures * (
        draws.within(np.full((SLOTS + 1, 1), 0.08)) + draws.within(np.full((SLOTS + 1, 3), 0.03))
    )
    return Look(third, wrist, _lights(draws, strength.lights), _room(draws, room, strength.textures), tint)


class Start(NamedTuple):
    """As `things.start_qpos` takes it, with the world's table height and dynamics."""

    places: Array
    fixture: Array
    present: Array
    joints: Array
    table_height: Array
    dynamics: Dynamics


def draw_start(key: Array, things: Things, rules: layout.Rules, roles: Array, strength: Randomization) -> Start:
    """`roles` has 0 for an unused slot, 1 for clutter and 2 for any other object."""
    draws = Draws(key, 2 * _SWEEPS * SLOTS * _TRIES + 64)
    usual, spread = things.start[:SLOTS], jnp.minimum(strength.poses, 1)
    tries = draws.unit(_SWEEPS * SLOTS, _TRIES, 2)

    def sweep(turn: Array, places: Array) -> Array:
        return layout.relocate(rules, places, turn % SLOTS, tries[turn], spread)

    places = jax.lax.fori_loop(0, len(tries), sweep, usual[:, :2])
    yaw = usual[:, 3] + spread * rules.on_table * draws.within(np.full(SLOTS, np.pi))

    def factors(low: float, high: float, power: Array) -> Array:
        return jnp.concat(
            [jnp.ones(model.FIRST_OBJECT_BODY), jnp.exp(draws.about(0, np.log(low), np.log(high), power, SLOTS))]
        )

    return Start(
        places=jnp.concat([places, usual[:, 2:3], yaw[:, None]], axis=1),
        fixture=FIXTURE_PLACE + spread * draws.within([0.02, 0.02, 0.1]),
        present=(roles == 2) | ((roles == 1) & (draws.unit(SLOTS) >= 0.25 * strength.clutter)),
        joints=fr3.HOME + strength.robot * draws.within(np.full(fr3.JOINTS, 0.05)),
        table_height=draws.about(0.75, 0.6, 0.9, strength.table_height),
        dynamics=Dynamics(factors(0.5, 2, strength.mass), factors(0.6, 1.4, strength.friction)),
    )
