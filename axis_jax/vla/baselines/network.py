"""A baseline's config as a network, over weights that are keyed by path."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike

from axis_jax.training.method import Params
from axis_jax.vla.baselines.act import Act
from axis_jax.vla.baselines.config import ActConfig, DiffusionConfig
from axis_jax.vla.baselines.unet import Denoiser
from axis_jax.vla.model import Observation
from axis_jax.vla.recipe import wrists

Config = ActConfig | DiffusionConfig


def _network(config: Config, dtype: DTypeLike) -> nn.Module:
    return Act(config, dtype) if isinstance(config, ActConfig) else Denoiser(config, dtype)


def run(config: Config, dtype: DTypeLike, params: Params, *arguments: Any, **options: Any) -> Any:
    """Applies the network. `options` are Flax's, such as `method` and `rngs`."""
    return _network(config, dtype).apply({"params": unflatten_dict(dict(params), sep="/")}, *arguments, **options)


def initial_params(config: Config, key: jax.Array) -> dict[str, jax.Array]:
    """Random float32 weights."""
    size, one = config.vision.image_size, jnp.ones((1, 1), jnp.int32)
    state = jnp.zeros((1, config.state_dim)) if config.state_input == "continuous" else None
    observation = Observation(jnp.zeros((1, len(config.cameras), size, size, 3)), one, one[0], state)
    actions = jnp.zeros((1, config.action_horizon, config.action_dim))
    return flatten_dict(_network(config, jnp.float32).init(key, observation, actions)["params"], sep="/")


@functools.cache
def param_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    params = jax.eval_shape(lambda: initial_params(config, jax.random.key(0)))
    return {name: leaf.shape for name, leaf in params.items()}


def with_every_camera(config: Config, slots: tuple[str, ...], observation: Observation) -> Observation:
    """A batch of cameras `slots`, laid out as the model's are. Those that it lacks are masked."""
    if slots == config.cameras:
        return observation
    taken = [slots.index(slot) if slot in slots else 0 for slot in config.cameras]
    mask = jnp.tile(jnp.array([slot in slots for slot in config.cameras]), (len(observation.images), 1))
    if observation.image_mask is not None:
        mask &= observation.image_mask[:, taken]
    return observation._replace(images=observation.images[:, taken], image_mask=mask)


def centre_cropped(config: Config, observation: Observation) -> Observation:
    """The middle one of the crops that training drew."""
    size = config.vision.image_size
    if (kept := int(size * config.centre_crop)) == size:
        return observation
    images, zoom = observation.images.astype(jnp.float32), jnp.full(2, size / kept)
    cropped = jax.image.scale_and_translate(images, images.shape, (2, 3), zoom, size * (1 - zoom) / 2, "linear")
    return observation._replace(
        images=jnp.where(jnp.array(wrists(config.cameras))[:, None, None, None], images, cropped)
    )
