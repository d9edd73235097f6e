"""Pictures of a robot with a person or a box, by the ray caster."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.typing import ArrayLike

from axis_jax.errors import AxisError
from axis_jax.interaction.motion import skeleton
from axis_jax.interaction.retargeting.robot import Robot
from axis_jax.sim import frames, render, shapes, textures
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.render import Camera, Image

FLOOR, ROBOT, PERSON, BOX = range(4)
"""What `Image.segmentation` holds."""

_SKIN, _METAL, _CARDBOARD = (0.95, 0.55, 0.2), (0.85, 0.87, 0.9), (0.72, 0.55, 0.35)
_BONES = np.array([(parent, joint) for joint, parent in enumerate(skeleton.PARENTS) if parent >= 0])
_THICKNESS = {skeleton.NECK: 0.115, **dict.fromkeys(skeleton.HIPS + skeleton.KNEES, 0.065)}
_NOWHERE = np.array([0, 0, -50], np.float32)
_LIGHTS = render.Lights(
    ambient=np.full(3, 0.4, np.float32),
    sun=frames.from_vector(np.array([0.45, 0.3, 0], np.float32)),
    sun_colour=np.full(3, 0.5, np.float32),
    lamp=np.array([2, -3, 3], np.float32),
    lamp_colour=np.full(3, 0.2, np.float32),
)


def side_view(robot: np.ndarray, partner: np.ndarray) -> Camera:
    """A camera that keeps both in sight. Each is points `[..., 3]`, of one frame or of many."""
    points = [part.reshape(-1, 3) for part in (robot, partner)]
    everything, along = (
        np.concat(points),
        skeleton.unit((points[1].mean(0) - points[0].mean(0)) * [1, 1, 0] + [1e-6, 0, 0]),
    )
    low, high = everything.min(0), everything.max(0)
    centre, back = (low + high) / 2, max(2.9, 1.2 * float(frames.length((high - low)[:2])))
    position = centre + back * (np.cross(along, [0, 0, 0.94]) + 0.3 * along + [0, 0, 0.2])
    return Camera(render.look_at(position.astype(np.float32), centre.astype(np.float32)), np.float32(0.85))


def _figure(points: Array) -> tuple[Pose, Array]:
    """The frames of a figure's joints and then its bones, and how far each is stretched along its z."""
    start, end = points[_BONES[:, 0]], points[_BONES[:, 1]]
    length = jnp.maximum(frames.length(end - start), 1e-4)
    z = (end - start + np.array([0, 0, 1e-6], np.float32)) / length[:, None]
    x = jnp.cross(z, jnp.where(abs(z[:, :1]) < 0.8, np.array([1, 0, 0], np.float32), np.array([0, 1, 0], np.float32)))
    x /= frames.length(x)[:, None]
    joints = Pose(points, jnp.broadcast_to(jnp.eye(3), (len(points), 3, 3)))
    bones = Pose((start + end) / 2, jnp.stack([x, jnp.cross(z, x), z], axis=-1))
    return frames.join(joints, bones), jnp.ones((len(points) + len(_BONES), 3)).at[len(points) :, 2].set(length)


def _figure_shapes(colour: shapes.Colour) -> list[shapes.Shape]:
    radii = [_THICKNESS.get(joint, 0.045) for joint in range(len(skeleton.JOINTS))]
    balls = [0.1 if joint in (skeleton.HEAD, skeleton.PELVIS) else min(r, 0.065) for joint, r in enumerate(radii)]
    parts = [shapes.ellipsoid([radius] * 3) for radius in balls]
    return [part.painted(colour) for part in parts + [shapes.lathe([radii[j]] * 2, 0.5) for j in _BONES[:, 1]]]


class Stage:
    """Draws a robot by the primitive shapes of its MuJoCo `model`, or without one, as a figure on its key points."""

    def __init__(
        self, robot: Robot, model: mujoco.MjModel | None = None, size: tuple[int, int] = (360, 480), floor: bool = True
    ) -> None:
        """`size` is the height and the width. Without the floor, what is not a body has the depth `raycast.FAR`."""
        self.robot, self.size, self._solid = robot, size, model is not None
        ground = shapes.box([40, 40, 0.5]).moved([0, 0, -0.5] if floor else 10 * _NOWHERE).painted((0.5, 0.55, 0.6))
        rows = [(ground, 0, FLOOR), (shapes.box([1, 1, 1]).painted(_CARDBOARD), 1, BOX)]
        rows += [(shape, 2 + index, PERSON) for index, shape in enumerate(_figure_shapes(_SKIN))]
        first = len(rows)
        if model is None:
            rows += [(shape, first + index, ROBOT) for index, shape in enumerate(_figure_shapes(_METAL))]
        else:
            if not (drawn := np.flatnonzero((model.geom_group == 2) & (model.geom_bodyid > 0)).tolist()):
                raise AxisError("The robot's model has no geom in group 2, which is the one that is drawn.")
            for geom in drawn:
                rows += [(shape, first + model.geom_bodyid[geom] - 1, ROBOT) for shape in shapes.of_geom(model, geom)]
        self._shapes = shapes.pack(rows)
        colour, pattern = self._shapes.colour, (self._shapes.label == FLOOR) * textures.NAMES.index("checks")
        self._surfaces = render.Surfaces(colour, 0.88 * colour, pattern.astype(np.float32), np.full(len(rows), 2.0))
        self._draw = jax.jit(self._drawn)

    def _drawn(self, qpos: Array, person: Array, box: Array, half: Array, camera: Camera) -> Image:
        fixed = Pose(jnp.stack([jnp.zeros(3), box[:3]]), jnp.stack([jnp.eye(3), frames.from_quaternion(box[3:])]))
        parts = [(fixed, jnp.stack([jnp.ones(3), half])), _figure(person)]
        if self._solid:
            bodies = self.robot.tree.bodies(qpos)
            parts.append((bodies, jnp.ones_like(bodies.position)))
        else:
            parts.append(_figure(self.robot.points(qpos)))
        poses, stretches = zip(*parts, strict=True)
        own, stretch = jax.tree.map(jnp.asarray, self._shapes), jnp.concat(stretches)[self._shapes.body]
        own = own._replace(axes=own.axes * stretch[:, :, None], inverse=own.inverse / stretch[:, None])
        image = render.render(own, self._surfaces, frames.join(*poses), _LIGHTS, camera, self.size)
        return image._replace(
            rgb=jnp.where(image.segmentation[..., None] < 0, np.array([215, 225, 235], np.uint8), image.rgb)
        )

    def draw(
        self,
        camera: Camera,
        qpos: ArrayLike,
        person: ArrayLike | None = None,
        box: tuple[ArrayLike, Sequence[float] | np.ndarray] | None = None,
    ) -> Image:
        """`person` is joints `[15, 3]`. `box` is a position and quaternion `[7]`, and half edges `[3]`."""
        person = skeleton.STANDING + _NOWHERE if person is None else person
        parts = qpos, person, *(box or (np.append(_NOWHERE, [1, 0, 0, 0]), np.ones(3)))
        return jax.device_get(self._draw(*(np.asarray(part, np.float32) for part in parts), camera))
