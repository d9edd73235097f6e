"""The third-person view: the robot, drawn into a calibrated RGB-D camera's picture wherever it is the nearer."""

import io
from dataclasses import dataclass
from typing import Annotated, Literal

import mujoco
import numpy as np
from PIL import Image
from pydantic import Field

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.interaction.drawing import Stage
from axis_jax.interaction.live.minds import BOX
from axis_jax.interaction.live.sources import Point, from_base64
from axis_jax.interaction.retargeting.robot import H1_MJCF, load_robot
from axis_jax.sim.frames import Pose
from axis_jax.sim.render import Camera

MOST_PIXELS = 1920 * 1080
_FARTHEST = 30
Focal = Annotated[float, Field(ge=1, le=1e5)]
Centre = Annotated[float, Field(ge=0, le=1e4)]


@strict
@dataclass(frozen=True)
class Calibration:
    """A pinhole as OpenCV has it: x right, y down, z ahead, and the first pixel's centre at (0, 0).

    Attributes:
        position: The camera's, in the world.
        rotation: From the camera to the world, row by row.
    """

    fx: Focal
    fy: Focal
    cx: Centre
    cy: Centre
    position: Point
    rotation: tuple[Point, Point, Point]

    def __post_init__(self) -> None:
        rotation = np.array(self.rotation)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
            raise AxisError("the rotation is not a rotation matrix")


def _opened(text: str, name: str, formats: list[str]) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(from_base64(text, name)), formats=formats)
        if picture.width * picture.height > MOST_PIXELS:
            raise AxisError(f"'{name}' is over the limit of {MOST_PIXELS:,} pixels.")
        picture.load()
    except AxisError:
        raise
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        raise AxisError(f"'{name}' is not a whole {' or '.join(formats)} of up to {MOST_PIXELS:,} pixels.") from None
    return picture


@strict
@dataclass(frozen=True, kw_only=True)
class Rgbd:
    """Base64 of a JPEG or a PNG, and of a 16-bit PNG that is aligned with it, in millimetres along the axis."""

    type: Literal["rgbd"] = "rgbd"
    time: float | None = None
    colour: str
    depth: str
    camera: Calibration

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """`[height, width, 3]` in uint8, and `[height, width]` in metres."""
        colour, depth = _opened(self.colour, "colour", ["JPEG", "PNG"]), _opened(self.depth, "depth", ["PNG"])
        if depth.mode != "I;16" or depth.size != colour.size:
            raise AxisError("'depth' must be a 16-bit grey PNG of the same size as 'colour'.")
        return np.asarray(colour.convert("RGB")), np.asarray(depth) / np.float32(1000)


class Compositor:
    """The robot is drawn at one `size` whatever the camera, so one program serves all, and then sampled."""

    def __init__(self, size: tuple[int, int] = (480, 640)) -> None:
        self._stage = Stage(load_robot(), mujoco.MjModel.from_xml_path(str(H1_MJCF)), size, floor=False)

    def blend(
        self, colour: np.ndarray, depth: np.ndarray, camera: Calibration, qpos: np.ndarray, box: np.ndarray | None
    ) -> np.ndarray:
        """A depth of zero means that the sensor saw nothing, so it hides nothing."""
        size = np.array(self._stage.size)
        slopes = [
            (np.arange(length) - centre) / focal
            for length, centre, focal in zip(depth.shape, (camera.cy, camera.cx), (camera.fy, camera.fx), strict=True)
        ]
        pitch = max(2 * abs(slope).max() / (length - 1) for slope, length in zip(slopes, size, strict=True)) or 1
        pose = Pose(np.array(camera.position, np.float32), np.array(camera.rotation, np.float32))
        wide = Camera(pose, np.float32(2 * np.atan(pitch * np.sqrt(size.prod()) / 2)))
        drawn = self._stage.draw(wide, qpos, None, None if box is None else (box, BOX))
        at = np.ix_(*((slope / pitch + length / 2).astype(int) for slope, length in zip(slopes, size, strict=True)))
        nearer = (drawn.segmentation[at] >= 0) & (drawn.depth[at] < np.where(depth > 0, depth, _FARTHEST))
        return np.where(nearer[..., None], drawn.rgb[at], colour)
