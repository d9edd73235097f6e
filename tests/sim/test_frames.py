import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from axis_jax.sim import frames

vectors = st.tuples(*[st.floats(-4, 4)] * 3).map(np.array)


@given(vectors)
@example(np.array([np.pi, 0, 0]))
@example(np.array([0, 1e-9, 0]))
def test_rotation_vectors_agree_with_scipy(vector):
    rotation = Rotation.from_rotvec(vector)
    np.testing.assert_allclose(frames.from_vector(vector), rotation.as_matrix(), atol=1e-12)
    back = frames.to_vector(rotation.as_matrix())
    assert np.linalg.norm(back) <= np.pi + 1e-9
    assert (Rotation.from_rotvec(back) * rotation.inv()).magnitude() < 1e-7


@pytest.mark.parametrize("axis", range(3))
def test_turns_about_an_axis_agree_with_scipy_in_numpy_and_jax(axis):
    angles = np.linspace(-3, 3, 7)
    expected = Rotation.from_euler("xyz"[axis], angles[:, None]).as_matrix()
    np.testing.assert_allclose(frames.about(axis, angles), expected, atol=1e-12)
    np.testing.assert_allclose(frames.about(axis, jnp.asarray(angles)), expected, atol=1e-6)


@given(vectors, vectors, vectors)
def test_a_pose_takes_points_out_and_back(position, turn, point):
    pose = frames.Pose(position, frames.from_vector(turn))
    np.testing.assert_allclose(pose.point(point), position + Rotation.from_rotvec(turn).apply(point), atol=1e-12)
    np.testing.assert_allclose(pose.local(pose.point(point)), point, atol=1e-12)
    np.testing.assert_allclose(pose.then(pose).point(point), pose.point(pose.point(point)), atol=1e-11)
