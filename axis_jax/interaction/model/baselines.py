"""Compact versions of the networks that SymbioSim is compared with. Each also reads the command, as it has them do."""

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft

from axis_jax.interaction.model.network import QUIET, Network, Steps, flat
from axis_jax.interaction.model.view import View
from axis_jax.nn.blocks import Attention, Dense, FeedForward, norm, stack

_RELATION_WIDTH = 4
_FREQUENCIES = np.array([1, 2, 4, 8], np.float32)


def _dct(frames: int) -> np.ndarray:
    """`[frequency, frame]`, orthonormal."""
    return scipy.fft.dct(np.eye(frames, dtype=np.float32), axis=0, norm="ortho")


class MultiRange(Network):
    """MRT (Wang et al. 2021). A local encoder reads the DCT of the robot's own motion, and a global one both bodies'
    frames. The newest pose is the decoder's one query, and it gives the DCT of all the steps to come."""

    @nn.compact
    def __call__(self, view: View) -> Steps:
        config = self.config
        depth, heads, joints = config.depth, config.heads, view.robot.shape[2]
        local = stack("local", depth, heads, self.placed("local", _dct(config.history) @ flat(view.robot[..., 3:])))
        bodies = [self.placed("robot", flat(view.robot)), self.placed("partner", flat(view.partner))]
        everyone = stack("global", depth, heads, jnp.concat([bodies[0], bodies[1] + self.geometry(view)], axis=1))
        apart = view.points[:, :, [0, joints]] - view.points[:, -1:, :1]
        everyone += einops.rearrange(jnp.exp(-(apart**2).sum(-1)), "b t body -> b (body t) 1")
        memory = jnp.concat([norm(local), norm(everyone), self.command(view)], axis=1)
        query = stack("decoder", depth, heads, self.placed("query", flat(view.robot[:, -1:, :, :3])), memory)
        spectrum = Dense(config.horizon * config.width, name="spread")(query[:, 0])
        return self.steps(view, _dct(config.horizon).T @ spectrum.reshape(len(query), config.horizon, -1))


class _Fusion(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, state: tuple[jax.Array, jax.Array], text: jax.Array) -> tuple[tuple[jax.Array, jax.Array], None]:
        """The state is `joints [batch, joint, width]` and `relations [batch, feature, joint, joint]`."""
        joints, relations = state
        mix = self.param("mix", nn.initializers.normal(0.3), (self.heads + _RELATION_WIDTH, _RELATION_WIDTH))
        mixed = jnp.einsum("of,bfij->boij", mix, relations)
        joints = Attention(self.heads, name="own")(joints, bias=mixed[:, : self.heads])
        joints = FeedForward(name="feed")(Attention(self.heads, name="cross")(joints, text))
        source, target = jnp.split(Dense(2 * _RELATION_WIDTH, name="ends")(norm(joints)).mT, 2, axis=1)
        return (joints, relations + nn.relu(mixed[:, self.heads :] + source[..., None] + target[:, :, None])), None


class JointRelation(Network):
    """JRT (Xu et al. 2023). Each joint of both bodies is a token, and features of each pair, which begin as their
    distances over time, bias the attention and are updated by it. There is no loss on future relations."""

    @nn.compact
    def __call__(self, view: View) -> Steps:
        config, own = self.config, view.robot.shape[2]
        tracks = einops.rearrange(jnp.concat([view.robot, view.partner], axis=2), "b t joint x -> b joint (t x)")
        joints = self.placed("joint", tracks) + self.geometry(view)
        squares = sum((axis[..., None] - axis[:, :, None]) ** 2 for axis in jnp.moveaxis(view.points, -1, 0))
        start, count = nn.initializers.normal(0.3), joints.shape[1]
        over_time = self.param("over_time", start, (_RELATION_WIDTH, config.history))
        relations = jnp.einsum("ft,btij->bfij", over_time, jnp.exp(-jnp.sqrt(squares)))
        relations += self.param("pairs", start, (_RELATION_WIDTH, count, count))
        layers = nn.scan(
            _Fusion, {"params": 0}, split_rngs={"params": True}, in_axes=nn.broadcast, length=2 * config.depth
        )
        (joints, _), _ = layers(config.heads, name="fusion")((joints, relations), self.command(view))
        steps = Dense(3 * config.horizon, QUIET, name="head")(joints)
        steps = einops.rearrange(steps, "b joint (t x) -> b t joint x", x=3)
        return Steps(steps[:, :, :own], None if view.shape is None else steps[:, :, own])


class Denoiser(Network):
    """A conditional motion diffusion model, in place of ReGenNet, SAST and InterDiff. It estimates the clean steps."""

    @nn.compact
    def __call__(self, view: View, noisy: jax.Array, angle: jax.Array) -> Steps:
        """`noisy` is `cos(angle) * steps + sin(angle) * noise`, with one angle for each sample."""
        config = self.config
        bodies = [self.placed("robot", flat(view.robot)), self.placed("partner", flat(view.partner))]
        past = jnp.concat([bodies[0], bodies[1] + self.geometry(view), self.command(view)], axis=1)
        past = stack("encoder", config.depth, config.heads, past)
        phases = angle[:, None, None] * _FREQUENCIES
        level = Dense(config.width, name="level")(jnp.concat([jnp.sin(phases), jnp.cos(phases)], axis=-1))
        x = self.placed("noisy", flat(noisy)) + level + past[:, config.history - 1, None]
        return self.steps(view, stack("decoder", config.depth + config.interactions, config.heads, x, norm(past)))
