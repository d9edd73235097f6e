"""Objects from users' meshes: scaled, stood on the table, and split into convex parts, which a task file then holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.sim import frames, shapes
from axis_jax.sim.solids import Solid
from axis_jax.tabletop.items import Item, Part

MAX_BYTES = 256 << 20
MAX_HULLS, MAX_VERTICES = 16, 24
_DENSITY = 500
_Coordinate = Annotated[float, Field(ge=-0.5, le=0.5)]
_Vertex = Annotated[list[_Coordinate], Field(min_length=3, max_length=3)]
_Share = Annotated[float, Field(ge=0, le=1)]


@configs.strict
@dataclass(frozen=True)
class Hull:
    """Vertices in metres. A hull with no colour takes its object's."""

    vertices: Annotated[list[_Vertex], Field(min_length=4, max_length=256)]
    colour: tuple[_Share, _Share, _Share] | None = None


@configs.strict
@dataclass(frozen=True)
class Scan:
    hulls: Annotated[list[Hull], Field(min_length=1, max_length=MAX_HULLS)]

    def stood(self, rotation: np.ndarray) -> Scan:
        """Turned by `rotation`, then about z so that its narrowest way is y, with the origin under its middle."""
        points = np.concat([hull.vertices for hull in self.hulls])
        turns = frames.about(2, np.radians(np.arange(180))) @ rotation
        turn = turns[np.ptp(turns[:, 1] @ points.T, axis=1).round(4).argmin()]
        low, high = (points @ turn.T).min(0), (points @ turn.T).max(0)
        origin = np.append((low + high)[:2] / 2, low[2])
        return Scan([Hull((hull.vertices @ turn.T - origin).round(5).tolist(), hull.colour) for hull in self.hulls])

    def item(self, name: str) -> Item:
        """Where it can be gripped, filled or stood on is read from a map of its heights."""
        from scipy.spatial import ConvexHull, QhullError

        try:
            hulls = [ConvexHull(hull.vertices) for hull in self.hulls]
        except QhullError:
            raise AxisError(f"A part of the scan {name} has no volume.") from None
        parts: list[Part] = [Solid("mesh", hull.points) for hull in hulls]
        for hull, given in zip(hulls, self.hulls, strict=True):
            corners = hull.points[hull.simplices]
            areas = frames.length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
            parts += [shapes.triangle(face).painted(given.colour) for face in corners[areas > 1e-9]]
        half = abs(np.concat([hull.points for hull in hulls])).max(0)
        grid = np.stack(np.meshgrid(*(np.linspace(-side, side, 41) for side in half[:2]), indexing="ij"), axis=-1)
        heights = np.max([_height(hull.equations, grid) for hull in hulls], axis=0)
        middle, sections = heights[20, 20], (heights[:, 20], heights[20])
        rim = min(min(section[:20].max(), section[21:].max()) for section in sections)
        floor = [((section > 0) & (section < (middle + rim) / 2)).mean() for section in sections]
        cavity = (*(floor * half[:2]), middle, rim)
        level = max(half[2] - 0.026, min(half[2], max(middle, rim)) / 2, 0.012)
        waist = grid[18:23][heights[18:23] > 0]
        width = np.ptp(waist[:, 1]) if len(waist) else 1
        return Item(
            name,
            parts,
            mass=max(_DENSITY * sum(hull.volume for hull in hulls), 0.02),
            colours=("grey",),
            grip=(0, 0, level, width) if width < 0.072 else None,
            cavity=cavity if middle > 0 and rim - middle > 0.012 else None,
            top=middle if middle > 0 and np.ptp(heights[14:27, 14:27]) < 0.003 and rim - middle < 0.02 else None,
        )


def _height(planes: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The top of a convex hull over each point, or 0 beside it."""
    rise = np.where(abs(planes[:, 2]) < 1e-9, 1e-9, planes[:, 2])
    crossing = -(grid @ planes[:, :2].T + planes[:, 3]) / rise
    top = crossing[..., rise > 0].min(-1)
    return np.where(top >= crossing[..., rise < 0].max(-1), top, 0)


def _face_colours(mesh: Any) -> np.ndarray:
    """NaN if it has none."""
    if not mesh.visual.defined:
        return np.full((len(mesh.faces), 3), np.nan)
    visual = mesh.visual.to_color() if mesh.visual.kind == "texture" else mesh.visual
    return np.broadcast_to(visual.vertex_colors, (len(mesh.vertices), 4))[mesh.faces, :3].mean(1) / 255


def read_scan(path: Path, longest: float, widest: float = np.inf) -> Scan:
    """An OBJ, STL or GLB in any unit, scaled until it is `longest` metres long or `widest` across.

    As their makers do, it takes z as up in STL and y as up in the others.
    """
    import coacd
    import trimesh
    from scipy.spatial import ConvexHull

    if path.suffix.lower() not in (".obj", ".stl", ".glb"):
        raise AxisError(f"{path} is not an OBJ, STL or GLB file.")
    if path.stat().st_size > MAX_BYTES:
        raise AxisError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a mesh.")
    try:
        parts = [part for part in trimesh.load_scene(path, process=False).dump() if isinstance(part, trimesh.Trimesh)]
    except Exception as error:  # trimesh passes on whatever its parsers raise
        raise AxisError(f"{path} cannot be read as a mesh: {error}") from None
    corners = np.concat([np.empty((0, 3, 3)), *(part.triangles for part in parts)]).reshape(-1, 3)
    if solid := len(corners) and np.isfinite(corners).all() and np.ptp(corners, axis=0).any():
        corners = (corners - corners.mean(0)) * 0.2 / frames.length(np.ptp(corners, axis=0))
    if not solid or np.linalg.eigvalsh(np.cov(corners.T))[0] < 1e-8:
        raise AxisError(f"{path} holds no solid shape.")
    joined = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3))
    samples, faces = trimesh.sample.sample_surface(joined, 4000, seed=0)[:2]
    colours = np.concat([_face_colours(part) for part in parts])[faces]
    coacd.set_log_level("error")
    pieces = coacd.run_coacd(
        coacd.Mesh(joined.vertices, joined.faces),
        threshold=0.06,
        max_convex_hull=MAX_HULLS,
        mcts_nodes=10,
        mcts_iterations=40,
        mcts_max_depth=2,
        decimate=True,
        max_ch_vertex=MAX_VERTICES,
    )

    def colour_near(points: np.ndarray) -> tuple[float, float, float] | None:
        """The mean, by area, of the surface that is on or in a hull."""
        planes = ConvexHull(points).equations
        own = colours[(samples @ planes[:, :3].T + planes[:, 3]).max(1) < 0.002]
        return tuple(own.mean(0).round(3).tolist()) if len(own) and np.isfinite(own).all() else None

    up = np.eye(3) if path.suffix.lower() == ".stl" else frames.about(0, np.pi / 2)
    scan = Scan([Hull(points.tolist(), colour_near(points)) for points, _ in pieces]).stood(up)
    size = np.ptp(np.concat([hull.vertices for hull in scan.hulls]), axis=0)
    scale = min(longest / size.max(), widest / size[1])
    return Scan([Hull(np.multiply(hull.vertices, scale).round(5).tolist(), hull.colour) for hull in scan.hulls])
