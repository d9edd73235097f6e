"""The feature network behind FID and the R-score. It puts a motion near its command, and learns from training clips."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import optax
from etils import epath

from axis_jax import mesh
from axis_jax.interaction.model.phrases import Phrases, plain
from axis_jax.interaction.model.windows import placement
from axis_jax.interaction.motion.dataset import Clip
from axis_jax.interaction.seeded import Seeded
from axis_jax.sim.frames import Array, Pose
from axis_jax.training import loop
from axis_jax.training.checkpoints import served_weights
from axis_jax.training.config import OptimizerConfig, TrainConfig
from axis_jax.training.method import Method, Metrics, Objective, Params
from axis_jax.training.step import Trainer

log = logging.getLogger(__name__)

FRAMES = 11
"""Of a stretch of motion, which is one second."""
_HIDDEN, _FEATURES, _BAG = 64, 16, 4
_TRAINING = TrainConfig(600, 32, optimizer=OptimizerConfig(2e-3, 20, weight_decay=0.1), ema=None, log_every=600)


def stretches(points: np.ndarray, starts: np.ndarray, last: np.ndarray | int) -> np.ndarray:
    """`[start, FRAMES, 15, 3]` of `points [frame, 15, 3]`. A stretch holds still once it reaches the frame `last`."""
    wanted, limit = starts[..., None] + np.arange(FRAMES), np.asarray(last)[..., None]
    held = np.minimum(wanted, limit)
    return points[held]


def _inputs(motion: np.ndarray) -> np.ndarray:
    """The first pose in its own frame, and how far each point has come from there."""
    frame = placement(motion[..., 0, :, :])
    local = Pose(frame.position[..., None, None, :], frame.rotation[..., None, None, :, :]).local(motion)
    local[..., 1:, :, :] -= local[..., :1, :, :]
    return local.reshape(*motion.shape[:-3], -1).astype(np.float32)


def _encode(params: Params, inputs: Array) -> Array:
    return ((inputs @ params["first"] + params["bias"]).clip(0) @ params["second"]).clip(0) @ params["third"]


class Judge:
    """
    Attributes:
        commands: Those of the training clips, and `texts [command, feature]` their features.
    """

    def __init__(self, clips: Sequence[Clip], phrases: Phrases) -> None:
        self.commands = sorted({plain(clip.command) for clip in clips})
        embedded = phrases.embed(self.commands)
        embedded = (embedded - embedded.mean(0)) / (embedded.std(0).mean() + 1e-6)
        points, lengths = np.concat([clip.points for clip in clips]), np.array([len(clip) for clip in clips])
        lasts, labels = np.cumsum(lengths) - 1, np.array([self.commands.index(plain(clip.command)) for clip in clips])

        def draw(step: int, count: int = _TRAINING.batch_size) -> tuple[np.ndarray, np.ndarray]:
            """A few stretches from each of some clips. Half are cut short, as those of a short horizon are."""
            rng = np.random.default_rng(step)
            chosen = rng.integers(len(clips), size=(count, 1))
            starts = lasts[chosen] - rng.integers(1, lengths[chosen], (count, _BAG))
            ends = np.minimum(lasts[chosen], starts + rng.integers(1, 2 * FRAMES, (count, 1)))
            return _inputs(stretches(points, starts, ends)), labels[chosen[:, 0]]

        sample = draw(0, 256)[0]
        self._mean, self._spread = sample.mean((0, 1)), np.hypot(sample.std((0, 1)), 0.03)

        def loss(params: Params, batch: Any, keys: jax.Array) -> tuple[jax.Array, Metrics]:
            """Features must also rebuild the motion, or with one command they would learn nothing."""
            inputs = (batch[0] - params["mean"]) / params["spread"]
            features = _encode(params, inputs)
            nearness = -((features.mean(1)[:, None] - params["phrases"] @ params["text"]) ** 2).sum(-1) / 2
            rebuilt = ((features @ params["rebuild"] - inputs) ** 2).mean((1, 2))
            return optax.softmax_cross_entropy_with_integer_labels(nearness, batch[1]) + rebuilt, {}

        rng, size = np.random.default_rng(0), len(self._mean)
        shapes = {"first": (size, _HIDDEN), "second": (_HIDDEN, _HIDDEN), "third": (_HIDDEN, _FEATURES)}
        shapes |= {"rebuild": (_FEATURES, size), "text": (embedded.shape[1], _FEATURES)}
        fixed = {"mean": self._mean, "spread": self._spread, "phrases": embedded / np.sqrt(embedded.shape[1])}
        first: dict[str, np.ndarray] = {
            name: rng.standard_normal(shape) / np.sqrt(shape[0]) for name, shape in shapes.items()
        }
        first |= {"bias": np.zeros(_HIDDEN)} | fixed
        objective = Objective({name: value.shape for name, value in first.items()}, loss, frozen=frozenset(fixed))
        log.info("Training the feature network of FID and the R-score.")
        with tempfile.TemporaryDirectory() as folder:
            trainer = Trainer(objective, _TRAINING, mesh.make_mesh(devices=jax.local_devices()[:1]))
            loop.train(Method(lambda: first, Seeded(draw)), trainer, epath.Path(folder))
            self._params: Mapping[str, np.ndarray] = served_weights(epath.Path(folder)).read()
        self.texts = fixed["phrases"] @ self._params["text"]

    def features(self, motion: np.ndarray) -> np.ndarray:
        """Of stretches `[..., FRAMES, 15, 3]`. A clip's features are the mean of its stretches'."""
        return _encode(self._params, (_inputs(motion) - self._mean) / self._spread)
