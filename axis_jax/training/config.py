"""Settings of the training loop."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.mesh import Precision

Decay = Annotated[float, Field(ge=0, lt=1)]
Steps = Annotated[int, Field(gt=0, le=10**9)]
"""The step is counted in 32 bits."""


@strict
@dataclass(frozen=True)
class OptimizerConfig:
    """AdamW with global-norm clipping. The rate rises linearly, follows a cosine, then stays at its final value.

    Attributes:
        final_fraction: The final rate as a share of `learning_rate`; 1 keeps it flat after the warm-up.
        decay_steps: The step at which the cosine ends. None takes the `steps` that the run was first started with.
    """

    learning_rate: PositiveFloat = 2.5e-5
    warmup_steps: Annotated[int, Field(ge=0, le=10**9)] = 1_000
    final_fraction: Annotated[float, Field(ge=0, le=1)] = 0.1
    decay_steps: Steps | None = None
    b1: Decay = 0.9
    b2: Decay = 0.95
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 1e-10
    clip_norm: PositiveFloat = 1.0


@strict
@dataclass(frozen=True)
class TrainConfig:
    """What every method's training has in common.

    Attributes:
        batch_size: Samples per step, over all devices.
        micro_batch: The most samples that a device takes at once; larger shares accumulate. None takes them all.
        fsdp: How many devices share one copy of the weights and optimiser state.
        memory_gb: The size of device to fit the step to. None asks the device.
        ema: The decay of the averaged weights, which are the ones served. None keeps no average.
        freeze: Shell patterns, such as `vision/*`, of weights that do not train.
        save_every: Steps between checkpoints, each of which is validated. The last step is always saved.
        keep_every: Checkpoints at multiples of this are kept, beside the best one and the latest two.
        profile: Traces a few steps, after the first two, into the run's `profile` folder.
        wandb: A Weights & Biases project, or `entity/project`, that also gets the logs.
    """

    steps: Steps = 30_000
    batch_size: Annotated[int, Field(gt=0, le=2**20)] = 32
    micro_batch: PositiveInt | None = None
    fsdp: PositiveInt = 1
    memory_gb: PositiveFloat | None = None
    dtype: Precision = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    optimizer: OptimizerConfig = OptimizerConfig()
    ema: Decay | None = 0.99
    freeze: tuple[str, ...] = ()
    log_every: PositiveInt = 10
    save_every: PositiveInt = 1_000
    keep_every: PositiveInt | None = 10_000
    profile: bool = False
    wandb: str | None = None


MAY_CHANGE = ("steps", "micro_batch", "fsdp", "memory_gb", "log_every", "save_every", "keep_every", "profile", "wandb")
"""Settings that can differ when a run resumes, because no loss depends on them."""


def with_decay_pinned[C: TrainConfig](config: C, before: TrainConfig | None) -> C:
    """Ends the cosine where the run's first command put it, so that more steps change no earlier rate."""
    decay_steps = config.optimizer.decay_steps or (before.optimizer.decay_steps if before else config.steps)
    return replace(config, optimizer=replace(config.optimizer, decay_steps=decay_steps))
