"""Named recipes for π0.5: a model, how it trains, and how its data is prepared."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, PositiveInt

from axis_jax.configs import strict
from axis_jax.training.config import OptimizerConfig
from axis_jax.vla.augment import OPENPI_AUGMENTATION
from axis_jax.vla.config import Execution, ExpertConfig, ModelConfig, VisionConfig
from axis_jax.vla.recipe import PolicyRecipe

PI05_BASE = "gs://openpi-assets/checkpoints/pi05_base"


@strict
@dataclass(frozen=True)
class Recipe(PolicyRecipe):
    """The whole config of a π0.5 run.

    Attributes:
        flow_samples: Noise draws per observation. They share its prefix, so each adds little work.
        pure_noise: The share of draws at flow time 1. Only there must the model read the images: at other times it can
            guess a smooth chunk from the noisy one, and from scratch it learns to do little else.
        all_embeddings: Trains every embedding row, and not only those that the prompts reach. The result is the same.
    """

    model: ModelConfig = ModelConfig()
    execution: Execution = Execution()
    flow_samples: PositiveInt = 1
    pure_noise: Annotated[float, Field(ge=0, lt=1)] = 0
    all_embeddings: bool = False


_FLAT_5E5 = OptimizerConfig(learning_rate=5e-5, warmup_steps=10_000, final_fraction=1.0)
_PI05 = Recipe(init=PI05_BASE, augmentation=OPENPI_AUGMENTATION, micro_batch=8)
_AXIS = Recipe(
    init=PI05_BASE,
    model=ModelConfig(action_horizon=10, state_input="continuous"),
    optimizer=_FLAT_5E5,
    ema=0.999,
    micro_batch=8,
)


def _from_scratch(vision: VisionConfig, language: ExpertConfig, action: ExpertConfig, **sizes: int) -> ModelConfig:
    widths = {"vocab_size": 512, "action_dim": 1, "state_dim": 1, "action_horizon": 10}
    return ModelConfig(vision, language, action, state_input="continuous", **widths, **sizes)


PRESETS = {
    "pi05": _PI05,
    "pi05_libero": replace(
        _PI05,
        model=ModelConfig(action_horizon=10, state_input="none"),
        robot="libero",
        batch_size=256,
        optimizer=_FLAT_5E5,
        ema=0.999,
    ),
    "pi05_lora": replace(
        _PI05,
        model=ModelConfig(language=ExpertConfig(2048, 16384, 16), action=ExpertConfig(1024, 4096, 32)),
        execution=Execution(recompute="everything"),
        micro_batch=2,
        ema=None,
    ),
    "axis_pretrain": replace(_AXIS, steps=100_000, batch_size=8),
    "axis_posttrain": replace(_AXIS, steps=30_000, batch_size=64, robot="libero"),
    "small": Recipe(
        model=_from_scratch(
            VisionConfig(width=64, mlp_width=128, depth=2, heads=2, patch=16, image_size=96),
            ExpertConfig(64, 128),
            ExpertConfig(128, 256),
            depth=3,
            heads=2,
            head_dim=32,
        ),
        execution=Execution(recompute="nothing"),
        optimizer=OptimizerConfig(learning_rate=2e-3, warmup_steps=100, final_fraction=0.05, weight_decay=0.01),
        steps=2_000,
        micro_batch=8,
        flow_samples=2,
        save_every=500,
    ),
    "debug": Recipe(
        model=_from_scratch(
            VisionConfig(width=16, mlp_width=32, depth=1, heads=2, patch=14, image_size=28),
            ExpertConfig(16, 32),
            ExpertConfig(32, 32),
            depth=2,
            heads=2,
            head_dim=8,
        ),
        execution=Execution(recompute="nothing"),
        optimizer=OptimizerConfig(learning_rate=3e-3, warmup_steps=2, final_fraction=1.0),
        steps=10,
        batch_size=8,
        log_every=1,
        validation_samples=16,
    ),
}

QUARTER = replace(
    PRESETS["pi05_libero"],
    model=replace(
        PRESETS["pi05_libero"].model,
        vision=VisionConfig(width=288, mlp_width=1076, depth=9, heads=4),
        language=ExpertConfig(512, 4096),
        action=ExpertConfig(256, 1024),
        depth=6,
        head_dim=64,
    ),
    execution=Execution(recompute="nothing"),
    batch_size=4,
    micro_batch=1,
)
"""π0.5 at a quarter of its width and a third of its depth, which is what the benchmarks run on a CPU."""
