"""π0.5: images and a prompt make a prefix, on which an action expert predicts a flow's velocity."""

import functools
from typing import Any, NamedTuple

import chex
import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike

from axis_jax.training.method import Params
from axis_jax.vla.config import Execution, ModelConfig, OpenpiExecution
from axis_jax.vla.experts import ActionLayer, LanguageLayer, ModulationLayer, rms_norm
from axis_jax.vla.layers import Linear, Stack
from axis_jax.vla.vision import VisionTower

_FLOAT32_KERNELS = ("vision/patches/", "time_in/", "time_out/", "action_in/", "action_out/", "state_in/")


class Observation(NamedTuple):
    """A batch of model inputs. Absent cameras and unused text slots can be left out: nothing attends to them."""

    images: Any
    """[batch, camera, size, size, 3], RGB from 0 to 255."""
    tokens: Any
    """int32 [batch, slot], padded on the right."""
    token_count: Any
    """int32 [batch]: how many slots the prompt fills."""
    state: Any
    """float32 [batch, state_dim], normalised and zero-padded. None unless the state input is continuous."""
    image_mask: Any = None
    """bool [batch, camera]: which images are real. None means all."""


class Prefix(NamedTuple):
    """Each layer's keys and values, and how many tokens `[batch]` are real."""

    keys_values: Any
    length: jax.Array


class Modulation(NamedTuple):
    """What the adaptive norms take from the flow time, per layer and for the last norm."""

    layers: Any
    final: jax.Array


class Pi05(nn.Module):
    """`run` applies its methods to weights that are keyed by path, such as `language/0/qkv/kernel`."""

    config: ModelConfig
    execution: Execution = Execution()
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        config, how = self.config, self.execution
        self.vision = VisionTower(config.vision, config.language.width, how, self.dtype)
        rows = nn.initializers.normal(config.language.width**-0.5)
        self.embedding = self.param("embedding", rows, (config.vocab_size, config.language.width))
        self.language = Stack(LanguageLayer, (config, config.language, how), config.depth, how)
        # No action depends on the language expert's last norm; it is kept so that checkpoints convert whole.
        self.param("language_norm", nn.initializers.zeros, (config.language.width,))
        self.time_in = Linear(config.action.width)
        self.time_out = Linear(config.action.width)
        self.modulation = Stack(ModulationLayer, (), config.depth, how)
        self.final_modulation = Linear(3 * config.action.width, zero_init=True)
        self.action_in = Linear(config.action.width)
        self.state_in = Linear(config.action.width, use_bias=False)
        self.action = Stack(ActionLayer, (config, config.action, how), config.depth, how)
        self.action_out = Linear(config.action_dim)

    def encode(self, observation: Observation) -> Prefix:
        """Runs the vision tower and the language expert, once per observation."""
        size, width = self.config.vision.image_size, self.config.language.width
        chex.assert_shape(observation.images, (None, None, size, size, 3))
        batch, slots = observation.tokens.shape
        seen = self.vision(einops.rearrange(observation.images, "b camera h w rgb -> (b camera) h w rgb"))
        seen = seen.reshape(batch, -1, width)
        read = (jnp.asarray(self.embedding)[observation.tokens] * width**0.5).astype(self.dtype)
        x = jnp.concatenate([seen, read], axis=1)
        count = seen.shape[1] + observation.token_count
        if observation.image_mask is not None:  # real tokens move to the front, where they have their positions
            in_image = jnp.repeat(observation.image_mask, self.config.vision.tokens, axis=1)
            real = jnp.concatenate([in_image, jnp.arange(slots) < observation.token_count[:, None]], axis=1)
            x = jnp.take_along_axis(x, jnp.argsort(~real, axis=1, stable=True)[..., None], axis=1)
            count = real.sum(axis=1, dtype=jnp.int32)
        return Prefix(self.language(x, shared=count)[1], count)

    def modulate(self, time: jax.Array) -> Modulation:
        """The adaptive norms' inputs at flow `time [...]`, each shaped `[..., 1, width]`."""
        periods = 4e-3 * 1000 ** np.linspace(0, 1, self.config.action.width // 2)
        phase = time[..., None, None] * (2 * np.pi / periods).astype(np.float32)
        waves = jnp.concatenate([jnp.sin(phase), jnp.cos(phase)], axis=-1)
        condition = nn.silu(self.time_out(nn.silu(self.time_in(waves)))).astype(self.dtype)
        return Modulation(self.modulation(condition)[1], self.final_modulation(condition))

    def velocity(self, prefix: Prefix, state: jax.Array, noisy: jax.Array, modulation: Modulation) -> jax.Array:
        """The flow's velocity at `noisy [batch, chunk, step, action_dim]`, in float32 and of the same shape."""
        chex.assert_shape(noisy, (None, None, None, self.config.action_dim))
        x = self.action_in(noisy)
        if self.config.state_input == "continuous":
            x += self.state_in(state)[:, None, None]
        x, _ = self.action(x.astype(self.dtype), (prefix.keys_values, modulation.layers), prefix.length)
        scale, shift, _ = jnp.split(modulation.final, 3, axis=-1)
        return self.action_out(rms_norm(x, scale, shift).astype(jnp.float32))

    def __call__(self, observation: Observation, noisy: jax.Array, time: jax.Array) -> jax.Array:
        """The velocity at `noisy [batch, chunk, step, action_dim]` and `time [batch, chunk]`."""
        return self.velocity(self.encode(observation), observation.state, noisy, self.modulate(time))

    @nn.nowrap
    def run(self, params: Params, method: str, *arguments: Any) -> Any:
        return self.apply({"params": unflatten_dict(dict(params), sep="/")}, *arguments, method=method)


def initial_params(model: Pi05, key: jax.Array) -> Params:
    """Random float32 weights."""
    config, size = model.config, model.config.vision.image_size
    one = jnp.ones((1, 1), jnp.int32)
    observation = Observation(jnp.zeros((1, 1, size, size, 3)), one, one[0], jnp.zeros((1, config.state_dim)))
    variables = model.init(key, observation, jnp.zeros((1, 1, 1, config.action_dim)), jnp.ones((1, 1)))
    return flatten_dict(variables["params"], sep="/")


@functools.cache
def param_shapes(config: ModelConfig, stacked: bool = False) -> dict[str, tuple[int, ...]]:
    """The shape of each weight, without allocating any. `stacked` is the layout of `OpenpiExecution`."""
    model = Pi05(config, (OpenpiExecution if stacked else Execution)(recompute="nothing"))
    params = jax.eval_shape(lambda: initial_params(model, jax.random.key(0)))
    return {name: leaf.shape for name, leaf in params.items()}


def compute_dtype(name: str, dtype: DTypeLike) -> DTypeLike:
    """The type in which a model of `dtype` reads the weight `name`. Norms, tables and the edges stay float32."""
    in_product = name.endswith(("/kernel", "/lora_a", "/lora_b")) and not name.startswith(_FLOAT32_KERNELS)
    return dtype if in_product else jnp.float32
