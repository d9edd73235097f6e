"""The point-cloud network. Each stage shares the points among the joints, pools each share, and corrects the joints."""

from dataclasses import dataclass
from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field, PositiveInt

from axis_jax.configs import strict
from axis_jax.interaction.motion.skeleton import JOINTS, STANDING
from axis_jax.sim.frames import Array

_POOLED = 12
_SCALE = 0.3
"""Metres to the network's unit."""
_AVERAGE = STANDING * np.array([0, 0, 1], np.float32)
"""A person who may face any way."""


@strict
@dataclass(frozen=True)
class NetworkConfig:
    """
    Attributes:
        points: How many of a scan's are used. They are chosen to lie far apart, so the density matters little.
        width: Of a point's features, and `hidden` of the whole body's.
    """

    points: Annotated[int, Field(ge=8, le=512)] = 96
    stages: PositiveInt = 3
    width: PositiveInt = 48
    hidden: PositiveInt = 160


def spread(points: Array, count: int) -> tuple[Array, Array]:
    """`count` points, each the farthest from those before, less their middle on the floor, and that middle."""
    x, y, z = points.T

    def take(gaps: Array, _: None) -> tuple[Array, Array]:
        point = points[jnp.argmax(gaps)]
        return jnp.minimum(gaps, (x - point[0]) ** 2 + (y - point[1]) ** 2 + (z - point[2]) ** 2), point

    chosen = jax.lax.scan(take, 1e3 + z, length=count)[1]
    middle = chosen.mean(0) * np.array([1, 1, 0])
    return chosen - middle, middle


def squared_gaps(points: Array, joints: Array) -> Array:
    """`[..., point, joint]`."""
    return sum((points[..., :, None, axis] - joints[..., None, :, axis]) ** 2 for axis in range(3))


class Network(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, points: Array) -> list[tuple[Array, Array]]:
        """For each stage, the joints `[batch, 15, 3]` and the log of each point's share in them `[batch, point, 15]`.

        The points `[batch, point, 3]` come from `spread`, and were seen by a sensor that looks along +x.
        """
        width, hidden, batch = self.config.width, self.config.hidden, len(points)
        place = (points - np.array([0, 0, 1])) / _SCALE
        features = nn.relu(nn.Dense(width)(place))
        whole = nn.relu(nn.Dense(hidden)(features.mean(1)))
        joints, stages = jnp.broadcast_to(_AVERAGE, (batch, len(JOINTS), 3)), []
        for _ in range(self.config.stages):
            joints = jax.lax.stop_gradient(joints)
            gaps = squared_gaps(points, joints) / _SCALE**2
            inputs = jnp.concat([features, place, 2 / (1 + 4 * gaps)], axis=-1)
            features = nn.relu(nn.Dense(width)(inputs) + nn.Dense(width)(whole)[:, None])
            features = nn.relu(nn.Dense(width)(features))
            logits, values = jnp.split(nn.Dense(len(JOINTS) + _POOLED)(features), [len(JOINTS)], -1)
            shares = nn.log_softmax(3 * logits - jnp.log1p(4 * gaps))
            weights = jnp.exp(shares)
            mass = weights.sum(1)[..., None] + 0.1
            pooled = jnp.einsum("bpj,bpf->bjf", weights, jnp.concat([points, values], axis=-1))
            centres = (pooled[..., :3] + 0.1 * joints) / mass
            parts = [(centres - _AVERAGE) / _SCALE, (joints - _AVERAGE) / _SCALE, pooled[..., 3:] / mass, jnp.log(mass)]
            whole += nn.Dense(hidden)(jnp.concat(parts, axis=-1).reshape(batch, -1))
            whole += nn.Dense(hidden)(nn.gelu(nn.Dense(hidden)(nn.LayerNorm()(whole))))
            whole = nn.LayerNorm()(whole)
            change = nn.Dense(3 * len(JOINTS), kernel_init=nn.initializers.zeros)(whole).reshape(joints.shape)
            joints = centres + 0.3 * _SCALE * change
            stages.append((joints, shares))
        return stages
