"""Named recipes for the baselines: the papers', and small ones that learn on a CPU."""

from dataclasses import dataclass, replace

from pydantic import NonNegativeFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.training.config import OptimizerConfig
from axis_jax.vla.augment import Augmentation
from axis_jax.vla.baselines.config import ActConfig, DiffusionConfig, ResNetConfig
from axis_jax.vla.recipe import PolicyRecipe

RESNET18 = "timm/resnet18.a1_in1k"
_UNCHANGED = Augmentation(crop=1.0, rotation=0.0, jitter=0.0)


@strict
@dataclass(frozen=True)
class BaselineRecipe(PolicyRecipe):
    """`backbone` names the ResNet's first weights, unless there is an `init`. None starts from random ones."""

    PLACES = (*PolicyRecipe.PLACES, "backbone")

    augmentation: Augmentation = _UNCHANGED
    backbone: str | None = None


@strict
@dataclass(frozen=True)
class ActRecipe(BaselineRecipe):
    model: ActConfig = ActConfig()
    kl_weight: NonNegativeFloat = 10.0


@strict
@dataclass(frozen=True)
class DiffusionRecipe(BaselineRecipe):
    """`noise_samples` is the noise draws per observation. They share its image features."""

    model: DiffusionConfig = DiffusionConfig()
    noise_samples: PositiveInt = 1


_SMALL_RESNET = ResNetConfig(image_size=96, widths=(32,), blocks=1, patch=8)
_QUICK = OptimizerConfig(learning_rate=2e-3, warmup_steps=100, final_fraction=0.05, weight_decay=0.01)

PRESETS: dict[str, BaselineRecipe] = {
    "act": ActRecipe(
        backbone=RESNET18,
        normalization="mean_std",
        optimizer=OptimizerConfig(1e-5, warmup_steps=0, final_fraction=1.0, b2=0.999, weight_decay=1e-4, clip_norm=10),
        steps=100_000,
        batch_size=8,
        ema=None,
    ),
    "diffusion": DiffusionRecipe(
        augmentation=replace(_UNCHANGED, crop=0.9),
        optimizer=OptimizerConfig(1e-4, 500, final_fraction=0.0, b1=0.95, b2=0.999, weight_decay=1e-6, clip_norm=10),
        steps=100_000,
        batch_size=64,
        ema=0.999,
    ),
    "act_small": ActRecipe(
        model=ActConfig(
            replace(_SMALL_RESNET, widths=(32, 48)),
            instruction_width=32,
            action_horizon=10,
            width=64,
            mlp_width=128,
            heads=2,
            encoder_depth=1,
            style_depth=1,
            style_dim=8,
            dropout=0.0,
            mark_places=True,
        ),
        optimizer=_QUICK,
        steps=2_000,
        save_every=500,
    ),
    "diffusion_small": DiffusionRecipe(
        model=DiffusionConfig(
            _SMALL_RESNET,
            instruction_width=32,
            action_horizon=10,
            keypoints=16,
            widths=(32, 64),
            blocks=1,
            kernel=3,
            level_width=32,
            prediction="actions",
        ),
        optimizer=_QUICK,
        steps=2_000,
        noise_samples=2,
        save_every=500,
    ),
}
