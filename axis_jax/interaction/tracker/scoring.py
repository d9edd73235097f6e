"""Scores a tracker on whole clips, fed a pose at a time as in live use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from axis_jax.interaction.tracker import body, reward
from axis_jax.interaction.tracker.body import RATE, TICKS, Moment
from axis_jax.interaction.tracker.stream import Tracker
from axis_jax.sim import frames

WRIST_LIMIT, RELATIVE_LIMIT = 0.1, 0.05


class Score(NamedTuple):
    """Errors are means in metres, over the ticks up to the end or the first failure.

    Attributes:
        relative_error: Of the bodies, once each pelvis is moved to the origin.
        still_error: The wrists' error for a robot that is frozen in the clip's first pose.
        worst_wrist_error: The largest at any tick, of either wrist.
    """

    finished: bool
    seconds: float
    body_error: float
    relative_error: float
    wrist_error: float
    worst_wrist_error: float
    still_error: float

    @property
    def wrists_followed(self) -> bool:
        return self.finished and self.wrist_error < min(WRIST_LIMIT, self.still_error / 2)

    @property
    def body_followed(self) -> bool:
        return self.finished and self.relative_error < RELATIVE_LIMIT


def follow(tracker: Tracker, clip: np.ndarray) -> np.ndarray:
    """The robot's `qpos` after each tick. It starts in the first pose of `clip [frame, nq]`, moving as that does."""
    stream = tracker.stream(clip[0], body.velocity(clip[0], clip[1]))
    return np.concat([stream.step(pose) for pose in clip[1:]])


def score(clip: np.ndarray, followed: np.ndarray) -> Score:
    wanted = body.between(clip[:-1, None], clip[1:, None], np.arange(1, TICKS + 1, dtype=np.float32) / TICKS)
    robot, reference = Moment.of(followed), Moment.of(wanted.reshape(followed.shape))
    failed = reward.failed(robot, reference)
    ticks = int(failed.argmax()) + 1 if failed.any() else len(failed)
    errors, wrists = (robot.points - reference.points)[:ticks], reward.wrist_errors(robot, reference)[:ticks]
    return Score(
        finished=not failed.any(),
        seconds=ticks / RATE,
        body_error=float(frames.length(errors).mean()),
        relative_error=float(frames.length(errors - errors[:, :1]).mean()),
        wrist_error=float(wrists.mean()),
        worst_wrist_error=float(wrists.max()),
        still_error=float(reward.wrist_errors(Moment.of(clip[0]), reference)[:ticks].mean()),
    )


def summary(scores: Sequence[Score]) -> dict[str, Any]:
    """Shares of the clips, and means over them in millimetres."""
    shares = ("finished", "wrists_followed", "body_followed")
    means = {name: float(np.mean([getattr(one, name) for one in scores])) for name in (*shares, *Score._fields[2:])}
    return {name: means.pop(name) for name in shares} | {f"{name}_mm": 1000 * mean for name, mean in means.items()}
