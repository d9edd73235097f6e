"""The interactive model's settings and presets."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.errors import AxisError
from axis_jax.training.config import OptimizerConfig, TrainConfig

Share = Annotated[float, Field(ge=0, le=1)]


@strict
@dataclass(frozen=True)
class NetworkConfig:
    """
    Attributes:
        design: The paper's network, or one of its baselines.
        history: The paper's n, the frames that are seen.
        horizon: Its k, the frames that are predicted.
        depth: Its L, the blocks of each encoder and of the decoder.
        interactions: Its M, the blocks in which the robot attends to its partner.
        basis: The basis points that encode an object.
        cloud: How many of an object's points are read.
    """

    design: Literal["symbiosim", "mrt", "jrt", "diffusion"] = "symbiosim"
    history: Annotated[int, Field(ge=2)] = 10
    horizon: PositiveInt = 10
    depth: PositiveInt = 3
    interactions: PositiveInt = 2
    width: PositiveInt = 256
    heads: PositiveInt = 4
    basis: PositiveInt = 1024
    cloud: PositiveInt = 1024

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise AxisError(f"width={self.width} must be a multiple of heads={self.heads}")


@strict
@dataclass(frozen=True)
class Losses:
    """The weights of L_pos, L_vel, L_interactive and L_obj. The last two apply only to objects.

    Attributes:
        discount: Each frame weighs this much of the one before. Below 1 it favours the frames that a stream uses.
    """

    position: NonNegativeFloat = 1.0
    velocity: NonNegativeFloat = 1.0
    interactive: NonNegativeFloat = 1.0
    object: NonNegativeFloat = 1.0
    discount: Share = 1.0


@strict
@dataclass(frozen=True)
class Augmentation:
    """
    Attributes:
        mirror: Swaps left and right in half of the samples, unless the command says left, right or clockwise.
        drift: The error put into the robot's history, in frames' worth of each point's usual motion.
        stray: The share of samples in which the robot has been doing something else.
        recovery: How much of such an error the target sheds with each frame.
        jitter: Noise on the partner's points, in metres.
        tempo: A sample runs faster or slower by up to this share.
    """

    mirror: bool = True
    drift: NonNegativeFloat = 0.3
    stray: Share = 0.0
    recovery: Share = 0.3
    jitter: NonNegativeFloat = 0.01
    tempo: Annotated[float, Field(ge=0, lt=1)] = 0.0


@strict
@dataclass(frozen=True)
class InteractionConfig(TrainConfig):
    """
    Attributes:
        tower: The frozen text tower: CLIP or SigLIP, by its Hugging Face name or folder.
        partner: False hides the person or the object from the network.
        fold: Holds out this fold and trains on the others. None follows the dataset's splits.
    """

    network: NetworkConfig = NetworkConfig()
    losses: Losses = Losses()
    augmentation: Augmentation = Augmentation()
    tower: str = "google/siglip-base-patch16-224"
    partner: bool = True
    fold: PositiveInt | None = None


_SMALL = InteractionConfig(
    steps=1000,
    batch_size=32,
    optimizer=OptimizerConfig(learning_rate=3e-3, warmup_steps=50, final_fraction=0.05, weight_decay=0.1),
    ema=0.99,
    log_every=50,
    save_every=5000,
    network=NetworkConfig(width=32, heads=1, basis=128, cloud=256),
    augmentation=Augmentation(tempo=0.2),
)
_GESTURES = replace(
    _SMALL,
    steps=5000,
    optimizer=replace(_SMALL.optimizer, final_fraction=0.01, weight_decay=0.01),
    network=replace(_SMALL.network, width=64, heads=2),
    losses=Losses(discount=0.7),
    augmentation=Augmentation(drift=1.5, stray=0.15, tempo=0.2),
)

PRESETS = {
    "interaction": InteractionConfig(
        steps=100_000, batch_size=256, optimizer=OptimizerConfig(learning_rate=5e-4, weight_decay=0.05), ema=0.999
    ),
    "interaction_small": _SMALL,
    "interaction_gestures": _GESTURES,
    "interaction_carrying": replace(
        _GESTURES,
        steps=3000,
        network=_SMALL.network,
        augmentation=Augmentation(drift=1.0, stray=0.05, jitter=0.002, tempo=0.2),
    ),
    "interaction_tune": replace(
        _GESTURES, steps=400, optimizer=replace(_GESTURES.optimizer, learning_rate=5e-4, warmup_steps=20), ema=None
    ),
    "interaction_debug": replace(
        _SMALL,
        steps=4,
        batch_size=8,
        log_every=1,
        network=NetworkConfig(depth=1, interactions=1, width=8, heads=1, basis=8, cloud=32),
    ),
}
