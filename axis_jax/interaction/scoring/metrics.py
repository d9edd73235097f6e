"""The metrics of SymbioSim's section 5.2. Points are `[..., point, 3]` in metres, and the first is the root."""

import numpy as np
import scipy.spatial

from axis_jax.interaction.motion import skeleton
from axis_jax.sim.frames import length

TOUCHING = {"object": 0.10, "person": 0.20}
"""Metres from a wrist to an object's surface, as in OMOMO, or to a person's joints, which lie under their skin."""
WALKING = 0.01
"""Metres a frame. A root that is slower has no direction to get right."""


def mpjpe(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return length(predicted - truth).mean(-1)


def relative_mpjpe(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With the roots put together."""
    return mpjpe(predicted - predicted[..., :1, :], truth - truth[..., :1, :])


def pa_mpjpe(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """After the best shift, scale and rotation. A reflection is not allowed."""
    predicted, truth = (x - x.mean(-2, keepdims=True, dtype=np.float64) for x in (predicted, truth))
    left, values, right = np.linalg.svd(predicted.mT @ truth)
    signs = np.ones_like(values)
    signs[..., -1] = np.sign(np.linalg.det(left @ right))
    scale = (values * signs).sum(-1) / np.maximum((predicted**2).sum((-2, -1)), 1e-18)
    return mpjpe(scale[..., None, None] * predicted @ (left * signs[..., None, :]) @ right, truth)


def trajectory_error(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return length(predicted[..., 0, :] - truth[..., 0, :])


def orientation_error(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Degrees between the root's steps `[frame, 3]` along the floor, for the frames in which the true one is walking.

    A prediction that stands still scores 90, as a guess would.
    """
    walking = length(truth[:, :2]) > WALKING
    predicted, truth = predicted[walking, :2].astype(float), truth[walking, :2].astype(float)
    cosine = (predicted * truth).sum(-1) / np.maximum(length(predicted) * length(truth), 1e-18)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def touching(robot: np.ndarray, partner: np.ndarray, within: float) -> np.ndarray:
    """Whether either hand is that near to any of the partner's points."""
    return (length(robot[..., skeleton.HANDS, None, :] - partner[..., None, :, :]) < within).any((-2, -1))


def contact_scores(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Over frames. An empty denominator gives 0, as in OMOMO."""
    both, claimed, real = int((predicted & truth).sum()), int(predicted.sum()), int(truth.sum())
    return {
        "contact_precision": both / max(claimed, 1),
        "contact_recall": both / max(real, 1),
        "contact_accuracy": float((predicted == truth).mean()),
        "contact_f1": 2 * both / max(claimed + real, 1),
    }


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between Gaussians fitted to two sets of features `[sample, feature]`."""
    a, b = (np.atleast_2d(np.cov(x.astype(float), rowvar=False)) for x in (first, second))
    roots = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0))
    return max(float(((first.mean(0) - second.mean(0)) ** 2).sum() + np.trace(a + b) - 2 * roots.sum()), 0.0)


def retrieval_ranks(motions: np.ndarray, texts: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Where each motion's `own` text comes among all `texts`, from 1 for the nearest. A tie counts against it."""
    distances = scipy.spatial.distance.cdist(motions, texts)
    return (distances <= distances[np.arange(len(own)), own, None]).sum(-1)
