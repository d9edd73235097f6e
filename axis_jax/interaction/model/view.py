"""What a network sees: the scene from the robot's newest pose, so that moving or turning the scene changes nothing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from axis_jax.interaction.model.windows import Footage, placement
from axis_jax.interaction.motion import skeleton
from axis_jax.sim import frames
from axis_jax.sim.frames import Array, Pose

_FINEST = {"robot": 0.02, "partner": 0.02, "shape": 0.05}
"""Metres. A feature that varies less than this in training is not magnified further."""
_STEP_GAIN = 2
_CLIP = 8
_SAMPLES = 1024


class View(NamedTuple):
    """
    Attributes:
        robot: `[batch, history, 15, 6]`: each point's place and step.
        partner: The same of a person's joints, placed from their pelvis, or of an object's centre.
        shape: `[batch, basis * 3]`: from each basis point to the object's nearest. None for a person.
        text: `[batch, width]`.
        points: `[batch, history, point, 3]`, of the robot and then of the partner, in metres.
    """

    robot: Array
    partner: Array
    shape: Array | None
    text: Array
    points: Array


def basis_points(count: int) -> np.ndarray:
    """Uniform in a ball of radius 1 m."""
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((count, 3))
    return (directions * (rng.random(count) ** (1 / 3) / frames.length(directions))[:, None]).astype(np.float32)


def nearest(points: Array, cloud: Array) -> Array:
    """The member of `cloud [..., m, 3]` that is nearest to each of `points [..., n, 3]`."""
    squares = sum((points[..., :, None, axis] - cloud[..., None, :, axis]) ** 2 for axis in range(3))
    xp = frames.namespace(points, cloud)
    return xp.take_along_axis(cloud, xp.argmin(squares, axis=-1)[..., None], axis=-2)


def _features(points: Array, rooted: bool) -> Array:
    xp = frames.namespace(points)
    steps = points - xp.concat([points[:, :1], points[:, :-1]], axis=1)
    others = np.arange(points.shape[2])[:, None] != skeleton.PELVIS
    places = points - others * points[:, :, skeleton.PELVIS, None] if rooted else points
    return xp.concat([places, _STEP_GAIN * steps], axis=-1)


def _raw(robot: Array, partner: Array, text: Array, basis: Array | None) -> tuple[View, Pose]:
    frame, shape = placement(robot[:, -1]), None
    each = Pose(frame.position[:, None, None], frame.rotation[:, None, None])
    if basis is not None:
        cloud, partner = partner[:, -1:], partner.mean(2, keepdims=True)
        cloud = frames.unrotate(each.rotation, cloud - partner[:, -1:])[:, 0]
        shape = (nearest(basis, cloud) - basis).reshape(len(cloud), -1)
    robot, partner = each.local(robot), each.local(partner)
    points = frames.namespace(robot).concat([robot, partner], axis=2)
    return View(_features(robot, False), _features(partner, True), shape, text, points), frame


def look(fixed: Mapping[str, Array], robot: Array, partner: Array, text: Array) -> tuple[View, Pose]:
    """The scaled view of histories in the world, and the frame that it is in. `fixed` is what `measure` gave."""
    raw, frame = _raw(robot, partner, text, fixed.get("basis"))
    scaled = {
        name: ((value - fixed[f"{name}_mean"]) / fixed[f"{name}_spread"]).clip(-_CLIP, _CLIP)
        for name, value in raw._asdict().items()
        if value is not None and name != "points"
    }
    scaled |= {name: scaled[name] * fixed["sees"] for name in ("partner", "shape") if name in scaled}
    own = np.arange(raw.points.shape[2])[:, None] < robot.shape[2]
    return raw._replace(**scaled, points=raw.points * (own | (fixed["sees"] > 0))), frame


def measure(footage: Footage, mirror: bool) -> dict[str, np.ndarray]:
    """The constants that scale a view, from the training clips."""
    history = footage.network.history
    fixed = {"basis": basis_points(footage.network.basis)} if footage.has_object else {}
    views = []
    for now in np.random.default_rng(0).choice(footage.moments, (_SAMPLES // 8, 8)):
        robot, partner, text, _ = footage.windows(now)
        if mirror:
            robot[::2] = robot[::2][:, :, skeleton.MIRROR] * [1, -1, 1]
            partner[::2] = partner[::2][:, :, slice(None) if fixed else skeleton.MIRROR] * [1, -1, 1]
        views.append(_raw(robot[:, :history], partner[:, :history], text, fixed.get("basis"))[0])
    for name in ("robot", "partner", "shape")[: 2 + footage.has_object]:
        values = np.concat([getattr(view, name) for view in views])
        axes = 0 if name == "shape" else (0, 1)
        fixed |= {f"{name}_mean": values.mean(axes), f"{name}_spread": np.hypot(values.std(axes), _FINEST[name])}
    # A tower's embeddings of short phrases lie close together, and only their differences matter.
    phrases = np.unique(footage.text, axis=0)
    spread = max(np.sqrt(phrases.var(0).mean()), 0.25 / np.sqrt(phrases.shape[1]))
    fixed |= {"text_mean": phrases.mean(0), "text_spread": np.full(1, spread)}
    return {name: value.astype(np.float32) for name, value in fixed.items()}
