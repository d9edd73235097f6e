"""A world's third view and wrist view."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from axis_jax.sim import fr3, frames, render
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.shapes import Shapes
from axis_jax.tabletop import model
from axis_jax.tabletop.randomization import Look
from axis_jax.tabletop.task import SLOTS, TABLE
from axis_jax.tabletop.things import Things, poses

FIELD_OF_VIEW = {"third": np.radians(55.4), "wrist": np.radians(71.9)}
"""A 16:9 image then spans 70° by 43°, and 88° by 57°."""
CAMERAS = tuple(FIELD_OF_VIEW)


class Sight(NamedTuple):
    """All that a world's pictures depend on."""

    qpos: Array
    fixture: Array
    table_height: Array
    look: Look


class Shot(NamedTuple):
    """What to draw. `parts` are fields of `render.Image`."""

    size: tuple[int, int]
    cameras: Sequence[str] = CAMERAS
    parts: Sequence[str] = ("rgb",)
    shadows: bool = True


def _surfaces(shapes: Shapes, look: Look) -> render.Surfaces:
    colour = shapes.colour * look.tint[jnp.clip(shapes.label, 0, SLOTS)]
    plain = render.Surfaces(colour, 0.7 * colour, jnp.zeros(len(colour)), jnp.full(len(colour), 0.1))
    return jax.tree.map(
        lambda rest, room: rest.at[: len(model.ROOM_SHAPES)].set(room[model.ROOM_SHAPES]), plain, look.room
    )


def photograph(shot: Shot, shapes: Shapes, things: Things, sight: Sight) -> dict[str, dict[str, Array]]:
    """One world's pictures, by camera and part."""
    robot, look = fr3.body_poses(sight.qpos), sight.look
    floor = Pose(sight.table_height * np.array([[0, 0, -1.0]]), np.eye(3)[None])
    bodies, surfaces = frames.join(poses(things, sight.qpos, sight.fixture), robot, floor), _surfaces(shapes, look)
    viewpoints = {"third": look.third, "wrist": robot.at(fr3.BODIES.index("hand")).then(look.wrist)}
    casts = (shapes.label != model.ROOM) & (shapes.label != TABLE) if shot.shadows else None

    def take(camera: render.Camera) -> dict[str, Array]:
        image = render.render(shapes, surfaces, bodies, look.lights, camera, shot.size, casts)
        return {part: getattr(image, part) for part in shot.parts}

    cameras = [render.Camera(viewpoints[name], FIELD_OF_VIEW[name]) for name in shot.cameras]
    images = jax.lax.map(take, jax.tree.map(lambda *leaves: jnp.stack(leaves), *cameras))
    return {name: {part: image[index] for part, image in images.items()} for index, name in enumerate(shot.cameras)}
