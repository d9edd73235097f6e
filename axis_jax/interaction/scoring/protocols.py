"""Held-out clips, scored in closed-loop rollouts and at fixed horizons."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from axis_jax.interaction.model.config import NetworkConfig
from axis_jax.interaction.model.phrases import Phrases, plain
from axis_jax.interaction.model.windows import Footage, Windows
from axis_jax.interaction.motion.dataset import Clip
from axis_jax.interaction.motion.skeleton import FPS
from axis_jax.interaction.scoring import metrics
from axis_jax.interaction.scoring.judge import FRAMES, Judge, stretches

Forecaster = Callable[[Windows, int], np.ndarray]
"""From histories and a seed to `[window, horizon, 15, 3]`."""

Marks = dict[str, np.ndarray]
"""Values for each frame or clip, which pool over clips and folds by being joined."""

HORIZONS = (2, 5, 10)
ROLLOUT, OTHER_COMMAND = "rollout", "other command"
_BATCH = 64
_TOP = 3
_ERRORS = {
    "mpjpe": metrics.mpjpe,
    "relative_mpjpe": metrics.relative_mpjpe,
    "pa_mpjpe": metrics.pa_mpjpe,
    "trajectory": metrics.trajectory_error,
}


def simple_baselines(horizon: int) -> dict[str, Forecaster]:
    ahead = np.arange(1, horizon + 1, dtype=np.float32)[:, None, None]
    return {
        "hold still": lambda past, _: np.repeat(past.robot[:, -1:], horizon, axis=1),
        "constant velocity": lambda past, _: past.robot[:, -1:] + ahead * (past.robot[:, -1:] - past.robot[:, -2:-1]),
    }


def _batches(count: int) -> Iterable[np.ndarray]:
    """All of one size, so that one program serves them. The last is filled with repeats."""
    return (np.arange(start, start + _BATCH).clip(max=count - 1) for start in range(0, count, _BATCH))


class Bench:
    """The test clips. Without a judge there is no FID or R-score."""

    def __init__(self, clips: Sequence[Clip], network: NetworkConfig, phrases: Phrases, judge: Judge | None) -> None:
        self.clips, self.judge, self._phrases = clips, judge, phrases
        self.footage = Footage(clips, phrases.embed([clip.command for clip in clips]), network)
        self._commands = [plain(clip.command) for clip in clips]

    def _past(self, now: np.ndarray) -> Windows:
        robot, partner, text, _ = self.footage.windows(now)
        history = self.footage.network.history
        return Windows(robot[:, :history], partner[:, :history], text, None)

    def forecasts(self, forecaster: Forecaster, seed: int = 0) -> np.ndarray:
        """`[frame, 1 + horizon, 15, 3]`: each recorded pose, and the forecast from the recorded history up to it."""
        recorded = self.footage.robot
        ahead = np.concat([forecaster(self._past(now), seed + now[0]) for now in _batches(len(recorded))])
        return np.concat([recorded[:, None], ahead[: len(recorded)]], axis=1)

    def rollouts(self, forecaster: Forecaster, seed: int = 0, commands: Sequence[str] = ()) -> np.ndarray:
        """`[frame, 15, 3]`. The robot has only its first pose and its own answers; the partner does as recorded."""
        footage, text = self.footage, self._phrases.embed(commands or self._commands)
        rolled, by_length = footage.robot.copy(), np.argsort(footage.last - footage.first)
        for clips in (by_length[batch] for batch in _batches(len(by_length))):
            first, last = footage.first[clips], footage.last[clips]
            queue = self._past(first).robot
            for frame in range((last - first).max()):
                now, running = np.minimum(first + frame, last), first + frame < last
                answer = forecaster(self._past(now)._replace(robot=queue, text=text[clips]), seed + frame)[:, :1]
                queue = np.where(running[:, None, None, None], np.concat([queue[:, 1:], answer], axis=1), queue)
                rolled[now[running] + 1] = answer[running, 0]
        return rolled

    def _touching(self, at: np.ndarray, robot: np.ndarray) -> np.ndarray:
        """Of poses that stand for the frames `at`, which are in order."""
        footage, found = self.footage, []
        within = metrics.TOUCHING["object" if footage.has_object else "person"]
        bounds = np.searchsorted(at, footage.first[1:])
        for clip, first, times, own in zip(
            self.clips, footage.first, np.split(at, bounds), np.split(robot, bounds), strict=True
        ):
            partner = clip.object_cloud() if clip.person is None else clip.person
            found.append(metrics.touching(own, partner[times - first], within))
        return np.concat(found)

    def _marks(self, at: np.ndarray, before: np.ndarray, predicted: np.ndarray) -> Marks:
        """`predicted` stands for the frames `at`, and `before` for those just before them."""
        truth, earlier = self.footage.robot[at], self.footage.robot[at - 1]
        marks = {name: error(predicted, truth) for name, error in _ERRORS.items()}
        marks["orientation"] = metrics.orientation_error((predicted - before)[:, 0], (truth - earlier)[:, 0])
        return marks | {"claimed": self._touching(at, predicted), "real": self._touching(at, truth)}

    def _ranks(self, starts: np.ndarray, features: np.ndarray, commands: Sequence[str]) -> np.ndarray:
        """Of each clip's command. One that the judge has not met cannot be ranked."""
        assert self.judge
        clips, first = np.unique(self.footage.clip[starts], return_index=True)
        means = np.add.reduceat(features, first) / np.diff([*first, len(features)])[:, None]
        known = [index for index, clip in enumerate(clips) if commands[clip] in self.judge.commands]
        own = np.array([self.judge.commands.index(commands[clips[index]]) for index in known], int)
        return metrics.retrieval_ranks(means[known], self.judge.texts, own)

    def _judged(self, starts: np.ndarray, ends: np.ndarray, motion: np.ndarray) -> Marks:
        if not self.judge or len(starts) < 2:
            return {}
        real, made = (self.judge.features(x) for x in (stretches(self.footage.robot, starts, ends), motion))
        marks = {"fid": np.array([metrics.frechet_distance(real, made)])}
        ranks, choices = self._ranks(starts, made, self._commands), len(self.judge.commands)
        return marks | {name: ranks <= top for name, top in (("r_score", _TOP), ("top_1", 1)) if choices > top}

    def marks(self, forecaster: Forecaster, seed: int = 0) -> dict[str, Marks]:
        """By protocol: `0.5 s` and the like, `rollout`, and `other command`."""
        footage, found = self.footage, {}
        moments, ends = footage.moments, footage.last[footage.clip[footage.moments]]
        forecasts = self.forecasts(forecaster, seed)
        for ahead in HORIZONS:
            if ahead <= footage.network.horizon and len(now := moments[moments + ahead <= ends]):
                motion = forecasts[now[:, None], np.arange(FRAMES).clip(max=ahead)]
                marks = self._marks(now + ahead, forecasts[now, ahead - 1], forecasts[now, ahead])
                found[f"{ahead / FPS:g} s"] = marks | self._judged(now, now + ahead, motion)
        rolled = self.rollouts(forecaster, seed)
        found[ROLLOUT] = self._marks(moments + 1, rolled[moments], rolled[moments + 1])
        found[ROLLOUT] |= self._judged(moments, ends, stretches(rolled, moments, ends))
        if self.judge and len(choices := self.judge.commands) > 1:
            rng = np.random.default_rng(seed)
            others = [str(rng.choice([other for other in choices if other != own])) for own in self._commands]
            features = self.judge.features(stretches(self.rollouts(forecaster, seed, others), moments, ends))
            told = {"looks_as_told": others, "looks_as_recorded": self._commands}
            found[OTHER_COMMAND] = {name: self._ranks(moments, features, own) == 1 for name, own in told.items()}
        return found


def pooled(parts: Sequence[Mapping[str, Marks]]) -> dict[str, dict[str, Any]]:
    """Each protocol's scores, over one bench's marks or several folds'. A score with nothing to go on is left out."""
    scores: dict[str, dict[str, Any]] = {}
    for protocol in dict.fromkeys(name for part in parts for name in part):
        each = [part[protocol] for part in parts if protocol in part]
        names = dict.fromkeys(name for marks in each for name in marks)
        joined = {name: np.concat([marks[name] for marks in each if name in marks]) for name in names}
        contact = {}
        if "real" in joined:
            contact = {"frames": len(joined["real"])} | metrics.contact_scores(
                joined.pop("claimed"), joined.pop("real")
            )
        scores[protocol] = {name: float(values.mean()) for name, values in joined.items() if len(values)} | contact
    return scores
