"""What a π0.5 model is (`ModelConfig`), and how it is run (`Execution`); and what makes any model a policy."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from axis_jax.configs import none_is_a_choice, strict
from axis_jax.data.normalization import Embodiment
from axis_jax.errors import AxisError
from axis_jax.vla.baselines.config import BaselineConfig

StateInput = Literal["prompt", "none", "continuous"]

STATE_INPUTS: dict[StateInput, str] = {
    "prompt": "State reaches the model in the prompt, as numbers from 256 bins.",
    "none": "State does not reach the model: it acts on images and the instruction alone.",
    "continuous": "State reaches the model as a continuous input.",
}


@strict
@dataclass(frozen=True)
class VisionConfig:
    """The SigLIP tower. The defaults are So400m/14.

    Attributes:
        hues: Also tells each token where in the image each of this many hues is strongest. SigLIP has no such input,
            but a tower that trains from scratch takes far longer to find small objects without it.
    """

    width: PositiveInt = 1152
    mlp_width: PositiveInt = 4304
    depth: PositiveInt = 27
    heads: PositiveInt = 16
    patch: PositiveInt = 14
    image_size: PositiveInt = 224
    hues: NonNegativeInt = 0

    def __post_init__(self) -> None:
        if self.width % self.heads or self.image_size % self.patch:
            raise AxisError("width must be a multiple of heads, and image_size a multiple of patch")

    @property
    def tokens(self) -> int:
        """Tokens per image."""
        return (self.image_size // self.patch) ** 2


@strict
@dataclass(frozen=True)
class ExpertConfig:
    """What differs between the two Gemma experts. A `lora_rank` of 0 means no adapters."""

    width: PositiveInt
    mlp_width: PositiveInt
    lora_rank: NonNegativeInt = 0


@strict
@dataclass(frozen=True)
class ModelConfig:
    """The defaults are openpi's π0.5. Both experts have `depth` layers, `heads` query heads and one key-value head.

    `action_dim` and `state_dim` are widths after zero-padding; they grow to fit the data when training from scratch.
    """

    vision: VisionConfig = VisionConfig()
    language: ExpertConfig = ExpertConfig(2048, 16384)
    action: ExpertConfig = ExpertConfig(1024, 4096)
    depth: PositiveInt = 18
    heads: PositiveInt = 8
    head_dim: PositiveInt = 256
    vocab_size: PositiveInt = 257_152
    action_dim: PositiveInt = 32
    state_dim: PositiveInt = 32
    action_horizon: PositiveInt = 50
    max_prompt_tokens: PositiveInt = 200
    state_input: Annotated[StateInput, none_is_a_choice] = "prompt"

    def __post_init__(self) -> None:
        if self.head_dim % 2 or self.action.width % 2:
            raise AxisError("head_dim and action.width must be even")


@strict
@dataclass(frozen=True)
class Execution:
    """How the model runs. Only `fp8` changes more than rounding.

    Attributes:
        recompute: What the backward pass redoes: `nothing`, the `cheap` norms and activations, or `everything`.
        attention: `auto` is cuDNN's fused kernel where the device has one, and `plain` elsewhere.
        fp8: Runs the language expert's MLPs, which are most of the FLOPs, in 8-bit floats.
    """

    recompute: Literal["nothing", "cheap", "everything"] = "cheap"
    attention: Literal["auto", "plain"] = "auto"
    fp8: bool = False


@dataclass(frozen=True)
class OpenpiExecution(Execution):
    """openpi's way, which the benchmarks compare against: it also scans over weights stacked by layer."""

    recompute: Literal["nothing", "cheap", "everything"] = "everything"
    attention: Literal["auto", "plain"] = "plain"


AnyModel = ModelConfig | BaselineConfig


@strict
@dataclass(frozen=True)
class PolicyConfig[M: AnyModel]:
    """Everything but the weights and the tokenizer that turns an observation into actions.

    Attributes:
        flow_steps: The steps from noise to actions, if the model takes any.
        antialias: Whether images are resized as by openpi, or, if not, as by LeRobot.
        pad_state: Whether the state is zero-padded before it is written into the prompt, as by LeRobot up to 0.4.4.
        prompt: Stands in when an observation has none.
    """

    model: M
    embodiments: tuple[Embodiment, ...]
    flow_steps: PositiveInt = 10
    antialias: bool = True
    pad_state: bool = False
    prompt: str | None = None

    def describe(self) -> dict[str, Any]:
        """What a policy takes and gives."""
        (embodiment,), model = self.embodiments, self.model
        robot = embodiment.robot
        return {
            "robot": robot.name,
            "camera_keys": [robot.cameras[slot] for slot in robot.slots],
            "image_size": model.vision.image_size,
            "state_keys": list(robot.state),
            "state_dim": embodiment.state_dim,
            "state_input": model.state_input,
            "max_prompt_tokens": model.max_prompt_tokens,
            "action_horizon": model.action_horizon,
            "action_dim": embodiment.action_dim,
        }
