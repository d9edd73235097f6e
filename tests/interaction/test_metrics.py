import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from axis_jax.interaction.motion.skeleton import HANDS, STANDING
from axis_jax.interaction.scoring import metrics

seeds = st.integers(0, 2**31)


def test_a_shift_counts_in_the_world_and_not_from_the_root():
    moved = STANDING + np.array([0.3, 0.4, 0])
    assert metrics.mpjpe(moved, STANDING) == pytest.approx(0.5)
    assert metrics.trajectory_error(moved, STANDING) == pytest.approx(0.5)
    assert metrics.relative_mpjpe(moved, STANDING) == pytest.approx(0, abs=1e-6)


def test_one_wrong_hand_is_a_fifteenth_of_the_error():
    wrong = STANDING.copy()
    wrong[HANDS[0], 2] += 0.3
    assert [error(wrong, STANDING) for error in (metrics.mpjpe, metrics.relative_mpjpe)] == pytest.approx([0.02] * 2)
    assert metrics.trajectory_error(wrong, STANDING) == 0


@given(seeds, st.booleans())
def test_procrustes_agrees_with_scipy_and_never_reflects(seed, reflected):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(15, 3))
    turned = rng.uniform(0.3, 3) * Rotation.random(rng=rng).apply(truth) + rng.normal(size=3)
    assert metrics.pa_mpjpe(turned, truth) < 1e-9
    predicted = turned * [1, 1, -1 if reflected else 1] + rng.normal(0, 0.1, (15, 3))
    a, b = truth - truth.mean(0), predicted - predicted.mean(0)
    b = Rotation.align_vectors(a, b)[0].apply(b)
    expected = np.linalg.norm(b * (a * b).sum() / (b * b).sum() - a, axis=1).mean()
    assert metrics.pa_mpjpe(predicted[None], truth[None]) == pytest.approx([expected])


def test_orientation_is_the_angle_between_steps_along_the_floor():
    truth = np.array([[0.1, 0, 0]] * 4 + [[0.001, 0, 0.2]])
    predicted = np.array([[0.5, 0, 0.3], [0.1, 0.1, 0], [-0.1, 0, 0], [0, 0, 0], [-1, 0, 0]])
    assert metrics.orientation_error(predicted, truth) == pytest.approx([0, 45, 180, 90])


def test_only_hands_touch():
    points = np.stack([STANDING[HANDS[1]] + [0.09, 0, 0], STANDING[HANDS[0]] + [0.11, 0, 0], STANDING[8]])[:, None]
    assert metrics.touching(STANDING[None], points, 0.1).tolist() == [True, False, False]


def test_contact_scores_of_a_known_table():
    predicted, truth = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [3, 1, 2, 4], axis=0).T.astype(bool)
    assert list(metrics.contact_scores(predicted, truth).values()) == pytest.approx([3 / 4, 3 / 5, 7 / 10, 2 / 3])
    assert list(metrics.contact_scores(truth & False, truth & False).values()) == [0, 0, 1, 0]


@given(seeds)
def test_frechet_distance_agrees_with_a_matrix_root(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)) + rng.normal(size=4) for _ in range(2))
    a, b = np.cov(first.T), np.cov(second.T)
    expected = ((first.mean(0) - second.mean(0)) ** 2).sum() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)
    assert metrics.frechet_distance(first, second) == pytest.approx(expected, rel=1e-5)
    assert metrics.frechet_distance(first, first + np.array([3, 4, 0, 0])) == pytest.approx(25, rel=1e-4)


def test_retrieval_ranks_by_distance_and_ties_count_against():
    texts, motions = np.arange(5.0)[:, None], np.array([[0.1], [0.1], [3.9], [1.5]])
    assert metrics.retrieval_ranks(motions, texts, np.array([0, 3, 2, 1])).tolist() == [1, 4, 3, 2]
