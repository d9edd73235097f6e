"""A JAX-first robot-learning stack. Importing the package imports neither JAX nor any reader."""

from axis_jax.errors import AxisError
from axis_jax.registry import load_policy, make_env, open_dataset

__all__ = ["AxisError", "load_policy", "make_env", "open_dataset"]
