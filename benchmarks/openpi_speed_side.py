"""The part of `openpi_speed.py` that runs in openpi's environment. It does not import axis_jax.

    python openpi_speed_side.py {train,infer} REQUEST.json RESULT.json

openpi's `src`, `scripts` and `packages/openpi-client/src` directories must be on `PYTHONPATH`.
"""

import functools
import json
import math
import platform
import statistics
import sys
import time
from pathlib import Path

import flax
import jax
import jax.numpy as jnp
import numpy as np
import train as openpi_train
from flax import nnx
from openpi.models import gemma, pi0_config, siglip
from openpi.models import model as openpi_model
from openpi.shared import array_typing, nnx_utils
from openpi.training import config as openpi_config
from openpi.training import optimizer, sharding

WARMUP_CALLS = 2
WEIGHT_RANGE = 0.06
PROMPT_VOCABULARY_SIZE = 256


class RandomWeightLoader:
    """An openpi `WeightLoader` of uniform random weights.

    openpi initialises some weights to zero, and a GPU multiplies zeros faster.
    """

    def load(self, params):
        generator = np.random.default_rng(0)

        def draw_weight(spec):
            weight = generator.random(spec.shape, np.float32)
            weight -= 0.5
            weight *= WEIGHT_RANGE
            return weight.astype(spec.dtype, copy=False)

        return jax.tree.map(draw_weight, params)


def register_variants(sizes):
    """Replaces openpi's Gemma and SigLIP size lookups with ones that return `sizes`, a dumped `ModelConfig`."""

    def get_gemma_config(variant):
        return gemma.Config(
            width=sizes[variant]["width"],
            depth=sizes["depth"],
            mlp_dim=sizes[variant]["mlp_width"],
            num_heads=sizes["heads"],
            num_kv_heads=1,
            head_dim=sizes["head_dim"],
        )

    def decode_siglip_variant(_variant):
        vision = sizes["vision"]
        return {
            "width": vision["width"],
            "depth": vision["depth"],
            "mlp_dim": vision["mlp_width"],
            "num_heads": vision["heads"],
            "patch_size": (vision["patch"], vision["patch"]),
        }

    gemma.get_config = get_gemma_config
    gemma.PALIGEMMA_VOCAB_SIZE = sizes["vocab_size"]
    siglip.decode_variant = decode_siglip_variant


def build_model_config(request):
    sizes = request["config"]["model"]
    return pi0_config.Pi0Config(
        pi05=True,
        dtype=request["dtype"],
        paligemma_variant="language",
        action_expert_variant="action",
        action_dim=sizes["action_dim"],
        action_horizon=request["shape_sizes"]["horizon"],
        max_token_len=sizes["max_prompt_tokens"],
    )


def build_train_config(request):
    recipe = request["config"]
    settings = recipe["optimizer"]
    decay_steps = settings["decay_steps"] or recipe["steps"]
    schedule = optimizer.CosineDecaySchedule(
        warmup_steps=settings["warmup_steps"],
        peak_lr=settings["learning_rate"],
        # Optax requires decay_steps > warmup_steps.
        decay_steps=max(decay_steps, settings["warmup_steps"] + 1),
        decay_lr=settings["learning_rate"] * settings["final_fraction"],
    )
    adamw = optimizer.AdamW(
        b1=settings["b1"],
        b2=settings["b2"],
        eps=settings["eps"],
        weight_decay=settings["weight_decay"],
        clip_gradient_norm=settings["clip_norm"],
    )
    return openpi_config.TrainConfig(
        name="benchmark",
        exp_name="benchmark",
        model=build_model_config(request),
        weight_loader=RandomWeightLoader(),
        lr_schedule=schedule,
        optimizer=adamw,
        ema_decay=recipe["ema"],
        batch_size=recipe["batch_size"],
        fsdp_devices=recipe["fsdp"],
    )


def build_observation(model_config, shape_sizes, batch_size):
    """Returns random inputs. Unused camera and text slots are zero and masked, as openpi's transforms leave them."""
    generator = np.random.default_rng(0)
    image_shape = (batch_size, *openpi_model.IMAGE_RESOLUTION, 3)
    images = {}
    image_masks = {}
    for index, key in enumerate(openpi_model.IMAGE_KEYS):
        is_present = index < shape_sizes["cameras"]
        if is_present:
            images[key] = generator.integers(0, 256, image_shape, np.uint8)
        else:
            images[key] = np.zeros(image_shape, np.uint8)
        image_masks[key] = np.full(batch_size, is_present)

    is_token = np.arange(model_config.max_token_len) < shape_sizes["tokens"]
    token_mask = np.tile(is_token, (batch_size, 1))
    vocabulary_size = min(PROMPT_VOCABULARY_SIZE, gemma.PALIGEMMA_VOCAB_SIZE)
    tokens = generator.integers(0, vocabulary_size, token_mask.shape, np.int32)
    inputs = {
        "image": images,
        "image_mask": image_masks,
        "state": generator.random((batch_size, model_config.action_dim), np.float32),
        "tokenized_prompt": tokens * token_mask,
        "tokenized_prompt_mask": token_mask,
    }
    return openpi_model.Observation.from_dict(inputs)


def count_parameters(params):
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params))


def check_finite(name, values):
    if not np.isfinite(values).all():
        raise FloatingPointError(f"openpi returned NaN or infinity in {name}, so its timing is not valid.")


def time_training(request):
    """Times `train_step`, with the shardings and the buffer donation of openpi's `main`."""
    config = build_train_config(request)
    train_key, init_key = jax.random.split(jax.random.key(config.seed))
    mesh = sharding.make_mesh(config.fsdp_devices)
    # openpi needs automatic axis types. `Mesh` defaults to them in every JAX version; `jax.make_mesh` does not.
    mesh = jax.sharding.Mesh(mesh.devices, mesh.axis_names)
    data_sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(sharding.DATA_AXIS))
    replicated_sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())

    observation = build_observation(config.model, request["shape_sizes"], config.batch_size)
    action_shape = (config.batch_size, config.model.action_horizon, config.model.action_dim)
    actions = np.random.default_rng(1).standard_normal(action_shape, np.float32)
    batch = jax.device_put((observation, actions), data_sharding)
    state, state_sharding = openpi_train.init_train_state(config, init_key, mesh, resume=False)
    jax.block_until_ready((state, batch))

    train_step = jax.jit(
        functools.partial(openpi_train.train_step, config),
        in_shardings=(replicated_sharding, state_sharding, data_sharding),
        out_shardings=(state_sharding, replicated_sharding),
        donate_argnums=(1,),
    )
    durations = []
    with sharding.set_mesh(mesh):
        start_time = time.perf_counter()
        train_step.lower(train_key, state, batch).compile()
        compile_s = time.perf_counter() - start_time
        for _ in range(WARMUP_CALLS + request["repeats"]):
            start_time = time.perf_counter()
            state, metrics = train_step(train_key, state, batch)
            jax.block_until_ready((state, metrics))
            durations.append(time.perf_counter() - start_time)
    check_finite("the loss", metrics["loss"])

    step_s = statistics.median(durations[WARMUP_CALLS:])
    return {
        "step_s": step_s,
        "samples_per_s": config.batch_size / step_s,
        "compile_s": compile_s,
        "parameter_count": count_parameters(state.params),
    }


def load_random_model(model_config, dtype):
    """Returns a model whose weights all have `dtype`, as openpi's `create_trained_policy` casts them."""
    abstract_model = nnx.eval_shape(model_config.create, jax.random.key(0))
    specs = nnx.state(abstract_model).to_pure_dict()
    host_weights = RandomWeightLoader().load(specs)
    weights = jax.tree.map(lambda weight: jnp.asarray(weight, dtype), host_weights)
    return model_config.load(weights)


def time_inference(request):
    """Times `sample_actions` at batch size 1, from inputs on the device to actions on the host."""
    model_config = build_model_config(request)
    model = load_random_model(model_config, request["dtype"])
    sample_actions = nnx_utils.module_jit(model.sample_actions)
    observation = jax.device_put(build_observation(model_config, request["shape_sizes"], batch_size=1))
    key = jax.random.key(0)
    jax.block_until_ready((nnx.state(model), observation))

    durations = []
    for _ in range(WARMUP_CALLS + request["repeats"]):
        start_time = time.perf_counter()
        # As in openpi's default Policy, num_steps is not passed, so its default of 10 is a compile-time constant.
        actions = np.asarray(sample_actions(key, observation))
        durations.append(time.perf_counter() - start_time)
    check_finite("the actions", actions)

    return {
        "latency_ms": 1000 * statistics.median(durations[WARMUP_CALLS:]),
        "first_call_s": durations[0],
    }


def describe_environment():
    return {
        "python_version": platform.python_version(),
        "jax_version": jax.__version__,
        "flax_version": flax.__version__,
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
    }


def main():
    benchmark, request_path, result_path = sys.argv[1:]
    request = json.loads(Path(request_path).read_text())
    environment = describe_environment()
    if environment["devices"] != request["devices"]:
        sys.exit(f"openpi's JAX has devices {environment['devices']!r}, but axis-jax ran on {request['devices']!r}.")

    register_variants(request["config"]["model"])
    time_benchmark = {"train": time_training, "infer": time_inference}[benchmark]
    # openpi's runtime type checks reject the placeholders that `jit.lower` puts in a TrainState. They only add time.
    with array_typing.disable_typechecking():
        result = environment | time_benchmark(request)
    Path(result_path).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
