"""Samples into a model's batch, with no more camera or text slots than they need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axis_jax.data.robot import Slot
from axis_jax.data.sample import Sample
from axis_jax.errors import AxisError
from axis_jax.vla.config import AnyModel
from axis_jax.vla.model import Observation
from axis_jax.vla.tokenizer import Tokenizer

PROMPT_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 160)
"""A batch's prompts are padded to one of these or to the model's limit, so that few programs are compiled."""
_MOST_CHARACTERS_PER_TOKEN = 64


def prompt_slots(config: AnyModel, tokens: int) -> int:
    """The text slots in a batch whose longest prompt has this many tokens."""
    return min([config.max_prompt_tokens, *(length for length in PROMPT_LENGTHS if length >= tokens)])


def _padded(values: np.ndarray, width: int) -> np.ndarray:
    out = np.zeros((*values.shape[:-1], width), np.float32)
    out[..., : values.shape[-1]] = values
    return out


@dataclass(frozen=True)
class Batcher:
    """Tokenises, pads and stacks samples, for training and serving alike.

    Attributes:
        slots: The cameras that the batch has room for.
        masked: Whether some samples lack some of them.
        vocabulary: The sorted token ids that the model has rows for, if not all.
        pad_state: Whether the state is zero-padded before it is written into the prompt, as by LeRobot up to 0.4.4.
        text_slots: A fixed number of them, in place of the fewest that fit.
    """

    config: AnyModel
    tokenizer: Tokenizer
    slots: tuple[Slot, ...]
    masked: bool = False
    vocabulary: np.ndarray | None = None
    pad_state: bool = False
    text_slots: int | None = None

    def tokens(self, sample: Sample) -> list[int]:
        """A sample's token ids. A prompt that does not fit is refused: cutting it would cut the state out."""
        limit, state = self.config.max_prompt_tokens, None
        if self.config.state_input == "prompt":
            state = _padded(sample.state, self.config.state_dim) if self.pad_state else sample.state
        if len(sample.prompt) <= limit * _MOST_CHARACTERS_PER_TOKEN:
            tokens = self.tokenizer.encode(sample.prompt, state)
            if len(tokens) <= limit:
                return tokens
        raise AxisError(
            f"'prompt' is too long: {'it' if state is None else 'with the state it'} is over {limit} tokens."
        )

    def observation(self, samples: Sequence[Sample], prompts: Sequence[list[int]]) -> Observation:
        """`prompts` are the samples' tokens."""
        config, size = self.config, self.config.vision.image_size
        counts = np.array([len(prompt) for prompt in prompts], np.int32)
        length = self.text_slots or prompt_slots(config, int(counts.max()))
        tokens = np.zeros((len(samples), length), np.int32)
        tokens[np.arange(length) < counts[:, None]] = np.concatenate(prompts)
        if self.vocabulary is not None:
            if not np.isin(tokens, self.vocabulary).all():
                raise AxisError("A prompt has a token without a row. Pass --config.all_embeddings=true to a new run.")
            tokens = self.vocabulary.searchsorted(tokens).astype(np.int32)

        black = np.zeros((size, size, 3), np.uint8)
        images = np.array([[sample.images.get(slot, black) for slot in self.slots] for sample in samples])
        mask = np.array([[slot in sample.images for slot in self.slots] for sample in samples]) if self.masked else None
        continuous = config.state_input == "continuous"
        state = np.stack([_padded(sample.state, config.state_dim) for sample in samples]) if continuous else None
        return Observation(images, tokens, counts, state, mask)

    def __call__(self, samples: Sequence[Sample]) -> tuple[Observation, np.ndarray]:
        """A training batch: the observation, and zero-padded actions `[batch, step, action_dim]`."""
        actions = [_padded(np.asarray(sample.actions), self.config.action_dim) for sample in samples]
        return self.observation(samples, [self.tokens(sample) for sample in samples]), np.stack(actions)
