import numpy as np
import pytest
from builders import LENGTHS, actions, states
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from axis_jax.data.normalization import LIMIT, Scaling
from axis_jax.data.sources import DataSource, open_part
from axis_jax.data.statistics import compute_statistics, describe


def assert_describes(statistics, values):
    values = values.astype(np.float64)
    expected = {"mean": values.mean(0), "std": values.std(0), "min": values.min(0), "max": values.max(0)}
    expected |= {"q01": np.quantile(values, 0.01, axis=0), "q99": np.quantile(values, 0.99, axis=0)}
    for name, vector in expected.items():
        np.testing.assert_allclose(getattr(statistics, name), vector, rtol=1e-7, atol=1e-7, err_msg=name)


def statistics_of(values):
    return describe(
        lambda: ((dim, column, 1) for dim, column in enumerate(values.T.astype(np.float32, "C"))), values.shape[1]
    )


@given(st.integers(0, 999), st.integers(1, 3000), st.integers(1, 9), st.booleans(), st.sampled_from([0, 1, 6]))
def test_streamed_statistics_are_numpys(seed, count, blocks, weighted, decimals):
    random = np.random.default_rng(seed)
    values = (random.standard_cauchy((count, 2)).round(decimals) + np.array([0, 1e4])).astype(np.float32)
    repeats = random.integers(1, 60, count) if weighted else np.ones(count, int)
    parts = np.array_split(np.argsort(-values[:, 0]), min(blocks, count))
    stream = [(dim, values[rows, dim], repeats[rows] if weighted else 1) for rows in parts for dim in range(2)]
    assert_describes(describe(lambda: stream, 2), np.repeat(values, repeats, axis=0))


@pytest.mark.parametrize("delta", [None, "0,2"])
def test_statistics_are_of_the_chunks_that_are_trained_on(data, delta, monkeypatch):
    part = open_part(DataSource(str(data), delta=delta, holdout="1"))
    monkeypatch.delattr("av.open")
    of_states, of_actions = compute_statistics([(part.table, part.train)], horizon=10)
    seen, chunks = [], []
    for episode in (0, 2, 3, 4, 5):
        length = LENGTHS[episode]
        for frame, state in enumerate(states(episode, length)):
            seen.append(state)
            for ahead in range(10):
                chunks.append(
                    actions(episode, length)[min(frame + ahead, length - 1)]
                    - state * np.float32([1, 0, 1]) * bool(delta)
                )
    assert_describes(of_states, np.array(seen))
    assert_describes(of_actions, np.array(chunks))


@pytest.mark.parametrize("normalization", ["quantile", "mean_std"])
def test_ordinary_dimensions_keep_openpis_formula(normalization):
    values = np.random.default_rng(0).normal(3, 2, (5000, 2)).astype(np.float32).astype(float)
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    expected = {
        "quantile": (values - low) / (high - low + 1e-6) * 2 - 1,
        "mean_std": (values - values.mean(0)) / (values.std(0) + 1e-6),
    }
    scaling = Scaling.guarded(statistics_of(values), normalization)
    np.testing.assert_allclose(scaling.normalize(values), expected[normalization], atol=1e-9)


@given(
    arrays(np.float32, 3, elements=st.floats(-1e4, 1e4, width=32)),
    st.sampled_from([0, 1e-9, 1e-6, 1e-3, 1]),
    st.sampled_from([0, 1e-3, 1, 1e5]),
    st.sampled_from(["quantile", "mean_std"]),
)
def test_no_dimension_blows_up_or_loses_a_value(centre, noise, spike, normalization):
    values = centre + np.random.default_rng(0).normal(0, noise, (500, 3))
    values[7] += spike
    values = values.astype(np.float32)
    scaling = Scaling.guarded(statistics_of(values), normalization)
    normalised = scaling.normalize(values)
    assert np.mean(normalised**2) < 2
    np.testing.assert_allclose(scaling.unnormalize(normalised), values, rtol=1e-6, atol=1e-6)
    assert np.abs(scaling.normalize(values + 1e9)).max() == LIMIT
