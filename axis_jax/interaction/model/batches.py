"""Windows for training: mirrored, at other speeds, and with the errors that a rollout makes."""

import numpy as np

from axis_jax.interaction.model.config import InteractionConfig
from axis_jax.interaction.model.windows import Footage, Windows
from axis_jax.interaction.motion import skeleton
from axis_jax.sim import frames

_BEGUN = 0.015
"""Metres from its first pose, beyond which a robot has begun."""


class Batches:
    def __init__(self, footage: Footage, config: InteractionConfig) -> None:
        self._footage, self._config = footage, config
        self._speeds, self._moments = footage.speeds(), footage.moments
        if footage.has_object:
            # Nothing tells a robot beside a resting object when to begin. If it learnt to wait, it would never stop.
            start = footage.robot[footage.first[footage.clip[footage.moments]]]
            begun = frames.length(footage.robot[footage.moments + 1] - start).max(-1) > _BEGUN
            self._moments = footage.moments[begun | ~begun.any()]

    def _draw(self, rng: np.random.Generator, count: int) -> Windows:
        footage, settings = self._footage, self._config.augmentation
        tempo = 1 + settings.tempo * rng.uniform(-1, 1, (count, 1))
        now = rng.choice(self._moments, count)
        windows = footage.windows(now, tempo)
        mirrored = np.flatnonzero((rng.random(count) < settings.mirror / 2) & ~footage.sided[footage.clip[now]])
        for points, jointed in ((windows.robot, True), (windows.partner, not footage.has_object)):
            points[mirrored, :, :, 1] *= -1
            if jointed:
                points[mirrored] = points[mirrored][:, :, skeleton.MIRROR]
        return windows

    def batch(self, step: int) -> Windows:
        """A rollout feeds on its own errors, so the histories have some, and the futures lead back from them."""
        config, rng = self._config, np.random.default_rng([self._config.seed, step])
        settings, history, count = config.augmentation, config.network.history, config.batch_size
        windows = self._draw(rng, count)
        robot, partner = windows.robot, windows.partner

        def noise(times: int, points: int) -> np.ndarray:
            """Its size differs between samples, from none to twice the usual."""
            return rng.standard_normal((count, times, points, 3), np.float32) * rng.uniform(0, 2, (count, 1, 1, 1))

        error = np.zeros_like(robot)
        error[:, :history] += settings.drift * self._speeds * noise(history, robot.shape[2]) / 3
        error[:, history:] += error[:, history - 1 : history]
        error += settings.drift * self._speeds * noise(1, robot.shape[2])
        if strays := int(rng.binomial(count, settings.stray)):
            own, other = robot[:strays], self._draw(rng, strays).robot
            here, there = (skeleton.stance(points[:, history - 1]) for points in (own, other))
            moved = (other - there.position[:, None, None]) @ (there.rotation @ here.rotation.mT)[:, None]
            error[:strays] += moved + here.position[:, None, None] - own
        ahead = np.arange(1 - history, config.network.horizon + 1).clip(0)
        robot += error * (1 - settings.recovery) ** ahead[:, None, None]
        partner[:, :history] += settings.jitter * noise(history, 1 if self._footage.has_object else partner.shape[2])
        return windows
