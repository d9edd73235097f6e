"""Algorithm 1 on valid attempts. Each is replayed in physics, and gets the most smoothing that still succeeds."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from axis_jax.data import refine
from axis_jax.data.attempts import Attempt
from axis_jax.data.outcomes import Flaw, Outcome
from axis_jax.data.refine import Refinement, Timeline, roughness
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import model, things
from axis_jax.tabletop.env import TabletopEnv
from axis_jax.tabletop.replay import actions_of, recorded_commands, replay
from axis_jax.tabletop.validation import task_of

Replays = Literal["none", "final", "all"]
_ARM = slice(fr3.JOINTS)
_GRIP, _JOINTS, _TARGETS = slice(7), slice(7, 14), slice(14, 21)


@dataclass
class _Recording:
    """A window of None leaves it as it was recorded, pauses and all."""

    attempt: Attempt
    how: Refinement

    def __post_init__(self) -> None:
        series = self.series = self.attempt.series
        self.time, action = series["time"] - series["time"][0].astype(float), series["action"]
        watched = np.concat([series["joints"], series["targets"], series["qpos"][:, fr3.POSITIONS :]], axis=1)
        self.line = Timeline.of(self.time, watched, action[:, -1:], self.how.static)
        self.ticks = refine.ticks_over(self.line.clock[-1], model.RATE)
        turns = refine.continuous(frames.quaternion_of(action[:, 3:6]))
        motion = np.concat([action[:, :3], turns, series["joints"][:, _ARM], series["targets"][:, _ARM]], axis=1)
        self.smooth = functools.cache(functools.partial(self.line.smooth, motion, order=self.how.order))

    def _closing(self) -> np.ndarray:
        return self.series["action"][self.line.held(self.ticks), -1]

    def commands(self, window: int | None) -> np.ndarray:
        if window is None:
            return recorded_commands(self.attempt)
        return actions_of(refine.cubic(self.ticks, self.line.even, self.smooth(window)[:, _GRIP]), self._closing())

    def coarse_commands(self) -> np.ndarray:
        """Smoothed, but held from sample to sample as they were recorded."""
        grips = self.smooth(self.how.window)[refine.in_force(self.line.even, self.ticks), _GRIP]
        return actions_of(grips, self._closing())

    def interpolated(self) -> Attempt:
        """The paper's own last step: the robot is smoothed, and everything else is only interpolated."""
        line, ticks, first = self.line, self.ticks, things.FIRST_OBJECT
        motion, closing = refine.cubic(ticks, line.even, self.smooth(self.how.window)), self._closing()
        recorded = self.series["qpos"][line.kept]
        objects = things.object_states(recorded).copy()
        objects[..., 3:] = refine.continuous(objects[..., 3:])
        objects = refine.cubic(ticks, line.clock, objects)
        objects[..., 3:] = refine.unit(objects[..., 3:])
        stops = refine.linear(ticks, line.clock, recorded[:, fr3.JOINTS : first])  # a spline would overshoot them
        qpos = np.concat([motion[:, _JOINTS], stops, objects.reshape(len(ticks), -1)], axis=1)
        qvel = refine.linear(ticks, line.clock, self.series["qvel"][line.kept])
        qvel[1:, _ARM] = np.gradient(motion[:, _JOINTS], ticks, axis=0)[1:]
        series = {
            "qpos": qpos,
            "qvel": qvel,
            "joints": np.concat([qpos[:, _ARM], fr3.closure(qpos)], axis=1),
            "hand": np.concat([fr3.to_numbers(fr3.grip_pose(qpos)), fr3.closure(qpos)], axis=1),
            "action": actions_of(motion[:, _GRIP], closing),
            "targets": np.column_stack([motion[:, _TARGETS], closing]),
        }
        markers = self.attempt.header.markers
        markers = {
            name: float(np.interp(at, self.series["time"][line.kept], line.clock)) for name, at in markers.items()
        }
        return Attempt(
            replace(self.attempt.header, success=True, failure=None, markers=markers),
            {"time": ticks} | {name: values.astype(np.float32) for name, values in series.items()},
            self.attempt.world,
        )

    def finish(self, result: Attempt, window: int | None, replays: dict[str, bool]) -> tuple[Attempt | None, Outcome]:
        outcome = Outcome(task_of(self.attempt).name, self.attempt.header.id, replays=replays)
        if not result.header.success:
            reason = f"even unsmoothed, its commands fail in physics ({result.header.failure})"
            return None, replace(outcome, flaw=Flaw("replay", reason))
        time, joints = result.series["time"], result.series["joints"][:, _ARM]
        kept, clock = (np.arange(len(self.time)), self.time) if window is None else self.line[:2]
        apart = refine.linear(clock, time, result.series["hand"][:, :3]) - self.series["hand"][kept, :3]
        history = [
            f"removed {len(self.time) - len(kept)} static samples of {len(self.time)}",
            *[f"smoothed by Savitzky-Golay {window}/{self.how.order}"] * bool(window),
            f"resampled to {model.RATE} Hz by {'holding each command' if window is None else 'cubic spline'}",
            "states recorded from a replay in physics" if replays else "states interpolated, and not replayed",
        ]
        return replace(result, header=replace(result.header, history=(*result.header.history, *history))), replace(
            outcome,
            stages={
                "raw": roughness(self.time, self.series["joints"][:, _ARM]),
                "smoothed": roughness(self.line.even, self.smooth(self.how.window)[:, _JOINTS]),
                "final": roughness(time, joints),
            },
            smoothing="as recorded" if window is None else f"window {window}" if window else "resampled only",
            deviation=float(frames.length(apart).mean()),
            removed=1 - len(kept) / len(self.time),
        )


def clean_attempts(
    attempts: Sequence[Attempt], how: Refinement, env: TabletopEnv | None, every_stage: bool = False
) -> list[tuple[Attempt | None, Outcome]]:
    """Each valid attempt at one task at 20 Hz, or None if it fails in physics however little it is smoothed.

    Args:
        env: Of that task. Without one, nothing is replayed.
        every_stage: Also replays the raw and the smoothed commands, which only the report needs.
    """
    recordings = [_Recording(attempt, how) for attempt in attempts]
    if env is None:
        return [one.finish(one.interpolated(), how.window, {}) for one in recordings]
    results: dict[int, tuple[Attempt, int | None]] = {}
    left = list(range(len(attempts)))
    for window in (*how.windows, None):
        played = replay(env, [attempts[n] for n in left], [recordings[n].commands(window) for n in left])
        results |= {n: (result, window) for n, result in zip(left, played, strict=True)}
        left = [n for n in left if not results[n][0].header.success]
    stages = {"final": [results[n][0] for n in range(len(attempts))]}
    if every_stage:
        stages["raw"] = replay(env, attempts, [one.commands(None) for one in recordings])
        stages["smoothed"] = replay(env, attempts, [one.coarse_commands() for one in recordings])
    return [
        one.finish(*results[n], {stage: played[n].header.success for stage, played in stages.items()})
        for n, one in enumerate(recordings)
    ]
