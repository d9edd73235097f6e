"""π0.5's prompts: the instruction, and optionally the state as text, through SentencePiece."""

import io
import os
from collections.abc import Sequence
from typing import Self

import numpy as np
import sentencepiece

from axis_jax.errors import AxisError
from axis_jax.storage import fetch, is_remote, reading

PALIGEMMA_TOKENIZER = "gs://big_vision/paligemma_tokenizer.model"
FILE = "tokenizer.model"
_BIN_EDGES = np.linspace(-1, 1, 257)[:-1]
_EVERY_BIN = np.append(-2, _BIN_EDGES)  # a value below -1 is written as -1


def _cleaned(prompt: str) -> str:
    return prompt.strip().replace("_", " ").replace("\n", " ")


def _with_state(prompt: str, state: np.ndarray) -> str:
    bins = " ".join(map(str, (np.digitize(state, _BIN_EDGES) - 1).tolist()))
    return f"Task: {_cleaned(prompt)}, State: {bins};\nAction: "


class Tokenizer:
    def __init__(self, model: bytes, origin: object = FILE) -> None:
        self.model = model
        try:
            self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model or b"?")
        except RuntimeError:
            raise AxisError(f"{origin} is not a SentencePiece model.") from None

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """From a file, a `gs://` address, or a folder or Hugging Face repository that has `tokenizer.model`."""
        path = fetch(source, "model", only=[FILE])
        path = path / FILE if path.is_dir() else path
        with reading(path):
            return cls(path.read_bytes(), source if is_remote(source) else path)

    @classmethod
    def build(cls, prompts: Sequence[str], size: int) -> Self:
        """Learns about `size` pieces from `prompts`. Any other text is spelled in bytes, so nothing is unknown."""
        texts = sorted({_cleaned(prompt) for prompt in prompts} | {"Task: , State: -1 0123456789; Action: "})
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, 300 + len(set().union(*texts))),
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=1.0,
            split_digits=True,
            normalization_rule_name="identity",
            pad_id=0,
            eos_id=1,
            bos_id=2,
            unk_id=3,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @property
    def size(self) -> int:
        return self._pieces.get_piece_size()

    def encode(self, prompt: str, state: np.ndarray | None = None) -> list[int]:
        """Token ids, with the normalised and unpadded `state` written into them if it is given."""
        if state is None:
            return self._pieces.encode(_cleaned(prompt), add_bos=True) + self._pieces.encode("\n")
        return self._pieces.encode(_with_state(prompt, state), add_bos=True)

    def reach(self, prompts: Sequence[str], state_dim: int | None) -> tuple[list[int], int]:
        """Every id that these prompts can produce, with any state of `state_dim` values, and their greatest length."""
        states = [None] if state_dim is None else [np.full(state_dim, value) for value in _EVERY_BIN]
        by_state = [self.encode("", state) for state in states]
        longest_state = states[int(np.argmax([len(tokens) for tokens in by_state]))]
        ids, longest = {0}.union(*by_state), 0
        for prompt in prompts:
            tokens = self.encode(prompt, longest_state)
            ids.update(tokens)
            longest = max(longest, len(tokens))
        return sorted(ids), longest
