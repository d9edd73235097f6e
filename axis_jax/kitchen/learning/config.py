"""A skill's settings, and the presets."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from axis_jax.configs import strict
from axis_jax.training.config import Decay, OptimizerConfig, TrainConfig

SkillName = Literal["grasp", "place", "open", "close", "wipe"]
Control = Literal["q", "ember", "bee", "proposal"]
Share = Annotated[float, Field(ge=0, le=1)]


@strict
@dataclass(frozen=True)
class NetworkConfig:
    """
    Attributes:
        size: The side of the cameras' images, in pixels.
        shrink: The VAE sees them this many times smaller, and replay keeps them so.
        patches: The stride of each of the encoder's image layers, whose kernels do not overlap.
        cells: The last layer's features are averaged down to this many cells a side.
        drawn: The side of the images that the decoder draws.
        outlines: Whether the encoder also gets the masks' own shapes and moments, and the hand's position.
        tints: Whether those include the moments of where the target differs in hue. They tell dust from a pattern.
    """

    size: PositiveInt = 48
    shrink: PositiveInt = 2
    patches: tuple[PositiveInt, ...] = (4,)
    channels: tuple[PositiveInt, ...] = (8,)
    cells: PositiveInt = 2
    drawn: PositiveInt = 6
    outlines: bool = True
    width: PositiveInt = 192
    latent: PositiveInt = 48
    head_width: PositiveInt = 96
    q_width: PositiveInt = 32
    tints: bool = False

    def __post_init__(self) -> None:
        if len(self.patches) != len(self.channels):
            raise ValueError("patches and channels must be equally long")
        if self.tints and not self.outlines:
            raise ValueError("tints needs outlines")
        for unit in (self.shrink * math.prod(self.patches) * self.cells, self.shrink * self.drawn, 2 * self.shrink):
            if self.size % unit:
                raise ValueError(f"size must be a multiple of {unit}, to fit shrink, patches, cells and drawn")


@strict
@dataclass(frozen=True)
class LossConfig:
    """The weights of the losses, beside 1 for Q and for the dynamics, and the Q target's settings.

    Attributes:
        imitation: Of the proposal's distance from the scripted action.
        margin: Of the demand that Q rank the scripted action above others.
        shaping: Whether the detector and the proposal also train the encoder.
        dropout: The share of samples whose colour features are hidden from the encoder.
        target_samples: The uniform actions over which the target takes its maximum.
    """

    reconstruction: NonNegativeFloat = 0.3
    kl: NonNegativeFloat = 1e-4
    detector: NonNegativeFloat = 0.3
    imitation: NonNegativeFloat = 1.0
    margin: NonNegativeFloat = 1.0
    shaping: bool = True
    dropout: Decay = 0.5
    discount: Decay = 0.85
    target_samples: PositiveInt = 200


@strict
@dataclass(frozen=True)
class ControlConfig:
    """How actions are chosen.

    Attributes:
        method: `q` is M-EMBER's CEM over Q. `ember` and `bee` search sequences through the latent dynamics, scored by
            Q and by the detector. `proposal` does not search.
        guided: Whether the search starts around the proposal, or over all actions.
        spread: The first standard deviation of a guided search.
        trust: What a guided search charges for the squared distance from the proposal.
        horizon: The length of `ember`'s and `bee`'s sequences.
    """

    method: Control = "q"
    guided: bool = True
    samples: PositiveInt = 64
    elites: PositiveInt = 8
    rounds: PositiveInt = 3
    spread: PositiveFloat = 0.2
    trust: NonNegativeFloat = 0.5
    horizon: PositiveInt = 5

    def __post_init__(self) -> None:
        if self.elites > self.samples:
            raise ValueError("elites cannot be more than samples")


@strict
@dataclass(frozen=True)
class CollectionConfig:
    """A round is one episode in each of `worlds`.

    Attributes:
        processes: That simulate them, as a `SkillPool`. With 0, the trainer's own does. The episodes are the same.
        every: Training steps between rounds.
        first_rounds: Rounds before training starts.
        script: The chance that a step of the first rounds is scripted. Their other steps are random.
        script_rounds: After this many more rounds, the chance has fallen to nothing and the skill acts alone.
        noise: The largest standard deviation of an episode's action noise.
        random: The chance of a uniformly random action.
        survey_every: Rounds between views of fixtures as the executor asks about them, for the detector.
        surveys: How many such views each world then gives, every one of a new kitchen.
        capacity: Frames in replay.
        randomization: Scales the range of everything that differs between training kitchens.
        plain: Trains without textures or lighting.
    """

    worlds: PositiveInt = 32
    processes: NonNegativeInt = 0
    every: PositiveInt = 100
    first_rounds: PositiveInt = 12
    script: Share = 1.0
    script_rounds: PositiveInt = 20
    noise: NonNegativeFloat = 0.3
    random: Share = 0.04
    survey_every: PositiveInt = 2
    surveys: PositiveInt = 1
    capacity: Annotated[int, Field(ge=2)] = 40_000
    randomization: Share = 1.0
    plain: bool = False


@strict
@dataclass(frozen=True)
class SkillConfig(TrainConfig):
    """
    Attributes:
        trials: Episodes in the validation kitchen at each checkpoint.
    """

    skill: SkillName = "grasp"
    network: NetworkConfig = NetworkConfig()
    losses: LossConfig = LossConfig()
    control: ControlConfig = ControlConfig()
    collection: CollectionConfig = CollectionConfig()
    trials: NonNegativeInt = 64

    def __post_init__(self) -> None:
        if not self.losses.imitation and (self.control.guided or self.control.method == "proposal"):
            raise ValueError("with losses.imitation=0 no proposal is learned, so set control.guided=false")


_SMALL = SkillConfig(
    steps=5_000,
    batch_size=64,
    optimizer=OptimizerConfig(2e-3, warmup_steps=100, final_fraction=0.03, b2=0.99, weight_decay=0.05),
    ema=None,
    log_every=100,
    save_every=2_500,
)

PRESETS = {
    **{f"skill_{name}": replace(_SMALL, skill=name) for name in get_args(SkillName)},
    "skill_wipe": replace(
        _SMALL, skill="wipe", network=NetworkConfig(tints=True), collection=CollectionConfig(survey_every=1, surveys=3)
    ),
    # The paper gives no layer sizes, discount or CEM settings. These follow BEE's and MBOLD's code.
    "skill_paper": SkillConfig(
        steps=500_000,
        optimizer=OptimizerConfig(3e-4, final_fraction=1, b2=0.999),
        ema=None,
        log_every=100,
        save_every=20_000,
        keep_every=None,
        network=NetworkConfig(
            112, 1, (4, 2, 2), (64, 128, 256), 7, 112, outlines=False, width=512, latent=256, q_width=128
        ),
        losses=LossConfig(1.0, 1e-3, 1.0, imitation=0, margin=0, shaping=False, dropout=0, discount=0.8),
        control=ControlConfig(guided=False, samples=200, elites=10, rounds=2, horizon=10),
        collection=CollectionConfig(worlds=64, every=500, script=0, noise=0, random=0.1, capacity=20_000),
    ),
    "skill_debug": replace(
        _SMALL,
        steps=8,
        batch_size=8,
        save_every=4,
        log_every=1,
        trials=2,
        network=NetworkConfig(16, 2, (4,), (4,), 1, 2, width=16, latent=8, head_width=16, q_width=8),
        collection=CollectionConfig(worlds=2, every=3, first_rounds=1, capacity=256),
    ),
}
