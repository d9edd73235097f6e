"""What an ACT or a Diffusion Policy model is. The defaults are the papers'."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from axis_jax.configs import none_is_a_choice, strict
from axis_jax.data.robot import Slot
from axis_jax.errors import AxisError

Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
CHANNELS_PER_GROUP, UNET_GROUPS = 16, 8


@strict
@dataclass(frozen=True)
class ResNetConfig:
    """The defaults are ResNet-18. Each stage after the first halves the feature map.

    Attributes:
        blocks: Residual blocks in each stage.
        patch: The side of the patches that a much cheaper stem embeds. None is ResNet's convolution and pooling.
        norm: `frozen` is batch norm with fixed statistics, scales and biases, for pretrained weights.
    """

    image_size: PositiveInt = 224
    widths: Widths = (64, 128, 256, 512)
    blocks: PositiveInt = 2
    patch: PositiveInt | None = None
    norm: Literal["frozen", "group"] = "group"

    def __post_init__(self) -> None:
        if self.image_size % (self.patch or 1) or any(width % CHANNELS_PER_GROUP for width in self.widths):
            raise AxisError(f"image_size must be a multiple of patch, and widths multiples of {CHANNELS_PER_GROUP}")


@strict
@dataclass(frozen=True)
class BaselineConfig:
    """What both models have. The data sets `cameras` and `vocab_size`, and widens `action_dim` and `state_dim`.

    Attributes:
        instruction_width: The width of the instruction's embedding. With 0 the prompt is ignored, as in the papers.
        centre_crop: Outside training, the share of an image's side that is kept. A run takes `augmentation.crop`.
    """

    vision: ResNetConfig = ResNetConfig()
    cameras: tuple[Slot, ...] = ("base",)
    centre_crop: Annotated[float, Field(gt=0, le=1)] = 1.0
    instruction_width: NonNegativeInt = 128
    vocab_size: PositiveInt = 512
    action_dim: PositiveInt = 1
    state_dim: PositiveInt = 1
    action_horizon: PositiveInt = 16
    max_prompt_tokens: PositiveInt = 200
    state_input: Annotated[Literal["none", "continuous"], none_is_a_choice] = "continuous"


@strict
@dataclass(frozen=True)
class ActConfig(BaselineConfig):
    """The paper lists seven decoder layers. This has one, as LeRobot does: the authors' code reads only the first.

    Attributes:
        style_depth: The layers of the CVAE's encoder, whose latent variable has `style_dim` values.
        mark_places: Adds its camera and position to each image token. A shallow ResNet's features do not show them.
    """

    vision: ResNetConfig = ResNetConfig(norm="frozen")
    action_horizon: PositiveInt = 100
    width: PositiveInt = 512
    mlp_width: PositiveInt = 3200
    heads: PositiveInt = 8
    encoder_depth: PositiveInt = 4
    decoder_depth: PositiveInt = 1
    style_depth: PositiveInt = 4
    style_dim: PositiveInt = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    mark_places: bool = False

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 4:
            raise AxisError("width must be a multiple of heads and of 4")


@strict
@dataclass(frozen=True)
class DiffusionConfig(BaselineConfig):
    """The convolutional Diffusion Policy.

    Attributes:
        keypoints: How many points the spatial softmax finds in each camera's features.
        widths: The U-Net's levels, of `blocks` residual blocks. Each after the first halves the chunk's length.
        noise_levels: The steps of the diffusion that it trains on. Sampling visits `flow_steps` of them.
        prediction: What the U-Net gives: the `noise` that was added, or the clean `actions`.
    """

    keypoints: PositiveInt = 32
    widths: Widths = (512, 1024, 2048)
    blocks: PositiveInt = 2
    kernel: PositiveInt = 5
    level_width: PositiveInt = 128
    noise_levels: Annotated[int, Field(ge=10, le=10_000)] = 100
    prediction: Literal["noise", "actions"] = "noise"

    def __post_init__(self) -> None:
        if self.action_horizon % (multiple := 2 ** (len(self.widths) - 1)):
            raise AxisError(f"action_horizon must be a multiple of {multiple}, since the U-Net halves it")
        if self.level_width % 2 or any(width % UNET_GROUPS for width in self.widths):
            raise AxisError(f"level_width must be even, and widths multiples of {UNET_GROUPS}")
