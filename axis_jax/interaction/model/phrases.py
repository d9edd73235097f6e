"""Commands to embeddings. The text tower is fetched only for a phrase that no model at hand has met."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from axis_jax.errors import AxisError, some
from axis_jax.nn import text
from axis_jax.training.kinds import Model

log = logging.getLogger(__name__)

TABLE = "fixed/phrases"
"""The weight that holds the embeddings of a record's `commands`."""
LONGEST = 1000


def plain(command: object) -> str:
    """One spelling, so that "High-five" is "high five"."""
    if not isinstance(command, str) or len(command) > LONGEST:
        raise AxisError(f"A command must be text of up to {LONGEST:,} characters.")
    if not (words := command.lower().replace("-", " ").replace("_", " ").split()):
        raise AxisError("The command is empty.")
    return " ".join(words)


def stored(model: Model) -> dict[str, np.ndarray]:
    return dict(zip(model.record["commands"], model.params[TABLE], strict=True))


class Phrases:
    def __init__(self, tower: str, models: Iterable[Model] = ()) -> None:
        self.tower = tower
        self.known: dict[str, np.ndarray] = {}
        for model in models:
            self.known |= stored(model) if model.config.tower == tower else {}

    def embed(self, commands: Sequence[str]) -> np.ndarray:
        """`[command, width]`."""
        phrases = [plain(command) for command in commands]
        if new := sorted(set(phrases) - set(self.known)):
            log.info(f"Embedding {some(map(repr, new))} with {self.tower}.")
            try:
                self.known |= zip(new, text.embed(self.tower, new), strict=True)
            except AxisError as error:
                known = f" These commands need no tower: {some(self.known, limit=20)}." * bool(self.known)
                raise AxisError(f"Cannot embed {some(map(repr, new))}: {error}{known}") from None
        return np.stack([self.known[phrase] for phrase in phrases])
