"""What bodies collide with: boxes, upright capsules and convex hulls, which every stepper handles well."""

from dataclasses import dataclass, field, replace
from typing import Literal

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from axis_jax.sim import frames

JAX_CONTACTS = "max_contact_points"
"""The numeric with which MJX's JAX implementation bounds its contacts. A model for `MjxStepper` must have it."""


@dataclass(frozen=True, eq=False)
class Solid:
    """In its body's frame, in metres.

    Attributes:
        size: A box's half edges, a capsule's radius and half length, or a hull's vertices.
        turn: A rotation vector.
    """

    kind: Literal["box", "capsule", "mesh"]
    size: np.ndarray
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    turn: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def moved(self, offset: ArrayLike) -> Solid:
        return replace(self, centre=self.centre + offset)

    def extremes(self) -> np.ndarray:
        """Points whose bounding box is the solid's."""
        if self.kind == "mesh":
            return self.size + self.centre
        half = self.size if self.kind == "box" else self.size[0] + np.array([0, 0, self.size[1]])
        corners = (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1) * half
        return frames.rotate(frames.from_vector(self.turn), corners) + self.centre

    def add_to(self, spec: mujoco.MjSpec, body: mujoco.MjsBody, friction: float) -> mujoco.MjsGeom:
        geom = body.add_geom(pos=self.centre, quat=frames.quaternion_of(self.turn), group=3)
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{self.kind.upper()}")
        geom.friction[0], geom.solref[0], geom.solimp[:2] = friction, 0.01, (0.95, 0.99)
        if self.kind == "mesh":
            geom.meshname = spec.add_mesh(name=f"hull{len(spec.meshes)}", uservert=self.size.ravel()).name
        else:
            geom.size[: len(self.size)] = self.size
        return geom
