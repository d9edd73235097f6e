"""A humanoid: an MJCF, and a joint map that says where the skeleton's 15 joints are on it."""

import dataclasses
import functools
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import configs, sim
from axis_jax.errors import AxisError, some, unknown_name
from axis_jax.interaction.motion.skeleton import ANKLES, JOINTS
from axis_jax.interaction.motion.text import read_text
from axis_jax.sim.frames import Array, Pose
from axis_jax.sim.tree import Tree
from axis_jax.storage import check_version, fields_of, reading

MAPS = Path(__file__).parent / "maps"
H1_MJCF = Path(sim.__file__).parent / "robots" / "h1.xml"
FORMAT, VERSION = "axis-joint-map", 1
Vector = tuple[float, float, float]


@configs.strict
@dataclass(frozen=True)
class Place:
    body: str
    offset: Vector = (0, 0, 0)


@configs.strict
@dataclass(frozen=True)
class JointMap:
    """
    Attributes:
        sole: The corners of a sole, from its ankle, as the robot stands at rest facing +x.
        rest: Angles of the standing pose, where they are not the MJCF's own.
        limits: Ranges to keep to, within the MJCF's.
    """

    name: str
    points: dict[str, Place]
    sole: tuple[Vector, ...]
    rest: dict[str, float] = field(default_factory=dict)
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Robot:
    """All that kinematics needs. Poses are MuJoCo's `qpos`: the root's position, its quaternion, and the hinges.

    Attributes:
        limits: `[hinge, low/high]`.
        rest: Standing on the floor at the origin, facing +x.
        carriers: `[marker]`, the link of each key point, then of each corner of the left sole and the right.
        offsets: `[marker, 3]` on those links.
        ups: `[foot, 3]`: the direction on each foot's link that is up when its sole is level.
    """

    name: str
    joint_names: tuple[str, ...]
    tree: Tree
    limits: np.ndarray
    rest: np.ndarray
    carriers: np.ndarray
    offsets: np.ndarray
    ups: np.ndarray

    @property
    def nq(self) -> int:
        return len(self.rest)

    def markers(self, links: Pose) -> tuple[Array, Array]:
        """The key points `[..., 15, 3]`, and the height of each sole's lowest corner `[..., foot]`."""
        markers = links.at(self.carriers).point(self.offsets)
        corners = markers[..., len(JOINTS) :, 2]
        return markers[..., : len(JOINTS), :], corners.reshape(*corners.shape[:-1], 2, -1).min(-1)

    def points(self, qpos: Array) -> Array:
        return self.markers(self.tree.links(qpos))[0]

    def soles(self, qpos: Array) -> Array:
        return self.markers(self.tree.links(qpos))[1]

    def record(self) -> dict[str, Any]:
        """As JSON values."""
        flat = configs.flatten(dataclasses.asdict(self))
        return {name: np.asarray(value).tolist() for name, value in flat.items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Robot:
        def array(name: str) -> np.ndarray:
            values = np.array(record[name], int if name.endswith(("parents", "carriers")) else np.float32)
            if not np.isfinite(values).all():
                raise AxisError(f"The stored robot is damaged: '{name}' is not all numbers.")
            return values

        tree = Tree(*(array(f"tree.{part.name}") for part in dataclasses.fields(Tree)))
        if (tree.parents >= np.arange(len(tree.parents))).any():
            raise AxisError("The stored robot is damaged: a link comes before its parent.")
        arrays = map(array, ("limits", "rest", "carriers", "offsets", "ups"))
        robot = cls(record["name"], tuple(record["joint_names"]), tree, *arrays)
        try:
            robot.points(robot.rest)
        except IndexError, ValueError:
            raise AxisError("The stored robot is damaged: its arrays do not fit together.") from None
        return robot


def load_robot(name: str | os.PathLike[str] = "h1", mjcf: str | os.PathLike[str] | None = None) -> Robot:
    """`name` is a built-in joint map or a `.toml` file. Only the H1 comes with an MJCF."""
    if name == "h1" and mjcf is None:
        return _h1()
    known = sorted(path.stem for path in MAPS.glob("*.toml"))
    if name not in known and Path(name).suffix.lower() != ".toml":
        raise unknown_name("robot", name, [*known, "a joint map's .toml file"])
    if mjcf is None:
        raise AxisError(f"The robot {name} needs its MJCF file: give --mjcf.")
    path = MAPS / f"{name}.toml" if name in known else Path(name)
    with reading(path):
        record = check_version(tomllib.loads(read_text(path, 1 << 20)), path, FORMAT, VERSION)
    return _build(configs.parse(JointMap, fields_of(record), path), Path(mjcf))


@functools.cache
def _h1() -> Robot:
    """One object, since programs are compiled for each."""
    return load_robot("h1", H1_MJCF)


def _build(plan: JointMap, mjcf: Path) -> Robot:
    import mujoco

    if set(plan.points) != set(JOINTS) or not plan.sole:
        raise AxisError(f"The joint map {plan.name} must give a sole, and exactly these points: {', '.join(JOINTS)}.")
    with reading(mjcf):
        model = mujoco.MjModel.from_xml_path(str(mjcf))
    tree = Tree.of(model)
    bodies = [model.body(body).name for body in range(1, model.nbody)]
    hinges = [model.joint(joint).name for joint in range(1, model.njnt)]
    places = [plan.points[joint] for joint in JOINTS]
    if absent := ({place.body for place in places} - set(bodies)) | ({*plan.rest, *plan.limits} - set(hinges)):
        raise AxisError(f"{mjcf} lacks bodies or joints that the joint map {plan.name} names: {some(sorted(absent))}.")

    limits = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], [-np.pi, np.pi])
    for hinge, (low, high) in plan.limits.items():
        own = limits[hinges.index(hinge)]
        own[:] = max(own[0], low), min(own[1], high)
    angles = np.array([plan.rest.get(hinge, zero) for hinge, zero in zip(hinges, model.qpos0[7:], strict=True)])
    if outside := [hinges[index] for index in np.flatnonzero((angles < limits[:, 0]) | (angles > limits[:, 1]))]:
        raise AxisError(f"The joint map {plan.name} rests outside the limits of {some(outside)}.")

    chosen = [bodies.index(place.body) for place in places]
    carriers = tree.carriers[chosen]
    offsets = Pose(tree.positions, tree.rotations).at(chosen).point(np.array([place.offset for place in places]))
    rest = np.array([0, 0, 0, 1, 0, 0, 0, *angles], np.float32)
    feet = tree.links(rest).at(carriers[ANKLES])
    corners = offsets[ANKLES, None] + (np.array(plan.sole) * [[[1, 1, 1]], [[1, -1, 1]]]) @ feet.rotation
    robot = Robot(
        name=plan.name,
        joint_names=tuple(hinges),
        tree=tree,
        limits=limits.astype(np.float32),
        rest=rest,
        carriers=np.concat([carriers, np.repeat(carriers[ANKLES], len(plan.sole))]),
        offsets=np.concat([offsets, *corners], dtype=np.float32),
        ups=feet.rotation[:, 2],
    )
    rest[2] = -robot.soles(rest).min()
    return robot
