"""Motion primitives for a hand, as waypoints at the control rate.

A waypoint is the grip's `x, y, z`, then `yaw, lean, closing`. The hand points down, leans by `lean` radians toward its
own +x, and is turned by `yaw` about the vertical. `closing` is the gripper's command.
"""

from dataclasses import dataclass

import numpy as np

from axis_jax.sim import fr3, frames

X, Y, Z, YAW, LEAN, CLOSING = range(6)


def pointing(yaw: frames.Array, lean: frames.Array) -> np.ndarray:
    """The hand's rotation."""
    return frames.about(2, np.asarray(yaw)) @ frames.about(1, -np.asarray(lean)) @ fr3.DOWN


def to_actions(waypoints: np.ndarray) -> np.ndarray:
    """End-effector actions."""
    grip = frames.Pose(waypoints[:, :3], pointing(waypoints[:, YAW], waypoints[:, LEAN]))
    return np.concat([fr3.to_numbers(grip), waypoints[:, CLOSING:]], axis=1, dtype=np.float32)


@dataclass
class Hand:
    """Makes stretches of waypoints, each starting where the last ended.

    Attributes:
        speed: Metres a second, and `turning` radians a second, averaged over a move.
    """

    at: np.ndarray
    rate: float
    speed: float = 0.3
    turning: float = 1.3

    def waypoint(
        self, position: frames.Array = None, yaw: float | None = None, lean: float | None = None
    ) -> np.ndarray:
        """Where it is, but for what is given."""
        given = [*([None] * 3 if position is None else position), yaw, lean, None]
        return np.array([old if new is None else new for old, new in zip(self.at, given, strict=True)])

    def move(self, *through: np.ndarray, pace: float = 1, ease: bool = True) -> np.ndarray:
        """Straight lines through waypoints. With `ease`, it starts and stops gently and rounds the corners."""
        points = np.stack([self.at, *through])
        legs = np.diff(points, axis=0)
        seconds = np.maximum(
            frames.length(legs[:, :3]) / self.speed, frames.length(legs[:, YAW:CLOSING]) / self.turning
        )
        knots = np.append(0, np.cumsum(seconds + 1e-6)) / pace
        share = np.linspace(0, 1, int(np.ceil(knots[-1] * self.rate)) + 1 + 2 * ease)[1:]
        if ease:
            share = (share + share * share * (3 - 2 * share) * 3) / 4
        window = np.linspace(-1, 1, 5) * ease * np.minimum(np.minimum(share, 1 - share)[:, None] * knots[-1], 0.08)
        self.at = points[-1]
        return np.stack(
            [np.interp(share[:, None] * knots[-1] + window, knots, column).mean(1) for column in points.T], 1
        )

    def wait(self, seconds: float) -> np.ndarray:
        return np.tile(self.at, (max(round(seconds * self.rate), 1), 1))

    def grip(self, closing: float, seconds: float = 0.3) -> np.ndarray:
        self.at = np.append(self.at[:CLOSING], np.float64(closing))
        return self.wait(seconds)

    def backed(self, distance: float, waypoint: np.ndarray | None = None) -> np.ndarray:
        """A waypoint, drawn back along the hand's own axis."""
        waypoint = self.at if waypoint is None else waypoint
        return waypoint - np.pad(distance * pointing(waypoint[YAW], waypoint[LEAN])[:, 2], (0, 3))

    def hop(self, goal: np.ndarray, height: float) -> list[np.ndarray]:
        """Waypoints that rise to `height`, cross to above `goal` and come down to it."""
        up, over = self.at.copy(), goal.copy()
        up[Z], over[Z] = max(up[Z], height), max(over[Z], height)
        return [up, over, goal]
