"""SymbioSim's network (its section 4), and what it shares with the baselines."""

from typing import NamedTuple

import flax.linen as nn
import jax

from axis_jax.interaction.model.config import NetworkConfig
from axis_jax.interaction.model.view import View
from axis_jax.nn.blocks import Dense, norm, stack

_TEXT_TOKENS = 4
QUIET = 0.1
"""The gain of a last layer, so that training starts near holding still."""


class Steps(NamedTuple):
    """Displacements from frame to frame, in the robot's frame and in units of their usual size.

    Attributes:
        robot: `[batch, horizon, 15, 3]`.
        object: `[batch, horizon, 3]`, of its centre. None if the partner is a person.
    """

    robot: jax.Array
    object: jax.Array | None


def flat(features: jax.Array) -> jax.Array:
    """One token for each frame."""
    return features.reshape(*features.shape[:2], -1)


class Network(nn.Module):
    config: NetworkConfig

    def placed(self, name: str, x: jax.Array) -> jax.Array:
        """Projects tokens, and tells each where it is in their order."""
        places = self.param(f"{name}_places", nn.initializers.normal(0.5), (x.shape[1], self.config.width))
        return Dense(self.config.width, name=f"{name}_in")(x) + places

    def command(self, view: View) -> jax.Array:
        """Several tokens, since attention to a single one would not depend on the motion."""
        width = self.config.width
        tokens = Dense(_TEXT_TOKENS * width, name="text_tokens")(Dense(width, 0.5, name="text_in")(view.text))
        return norm(tokens.reshape(-1, _TEXT_TOKENS, width))

    def geometry(self, view: View) -> jax.Array | float:
        """The three-layer MLP over an object's basis points: `[batch, 1, width]`."""
        if (x := view.shape) is None:
            return 0.0
        for index in range(2):
            x = nn.relu(Dense(self.config.width, name=f"shape_{index}")(x))
        return Dense(self.config.width, name="shape_2")(x)[:, None]

    def future(self, name: str, x: jax.Array) -> jax.Array:
        """Tokens for the frames to come: the newest one, and a learned mix of them all."""
        return self.placed(f"{name}_future", x[:, -1:] + Dense(self.config.horizon, 0.5, name=f"{name}_mix")(x.mT).mT)

    def steps(self, view: View, x: jax.Array, branch: jax.Array | None = None) -> Steps:
        """From one token for each frame to come. An object's steps are read from `branch`, if there is one."""
        joints = view.robot.shape[2]
        robot = Dense(3 * joints, QUIET, name="head")(x).reshape(*x.shape[:2], joints, 3)
        if view.shape is None:
            return Steps(robot, None)
        return Steps(robot, Dense(3, QUIET, name="object_head")(x if branch is None else branch))


class SymbioSim(Network):
    @nn.compact
    def __call__(self, view: View) -> Steps:
        config, text = self.config, self.command(view)

        def hybrid(name: str, x: jax.Array) -> jax.Array:
            return stack(name, config.depth, config.heads, x, text, reach=1)

        robot = hybrid("robot_encoder", self.placed("robot", flat(view.robot)))
        partner = hybrid("partner_encoder", self.placed("partner", flat(view.partner)) + self.geometry(view))
        x = self.future("robot", robot) + self.future("partner", partner)
        x = stack("interaction", config.interactions, config.heads, x, norm(partner))
        branch = None
        if view.shape is not None:
            branch = stack("object_decoder", 1, config.heads, self.future("object", norm(partner)), norm(x), reach=1)
        return self.steps(view, hybrid("decoder", x), branch)
