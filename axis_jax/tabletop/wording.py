"""Other ways to say an instruction. Training data and the language axis share no synonym and no sentence."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Wording(NamedTuple):
    synonyms: Mapping[str, Sequence[str]]
    sentences: Sequence[str]

    def reword(self, instruction: str, random: np.random.Generator) -> str:
        known = rf"\b({'|'.join(self.synonyms)})\b"
        swapped = re.sub(known, lambda word: random.choice(self.synonyms[word[0]]), instruction)
        return str(random.choice(self.sentences)).format(swapped)


EVALUATION = Wording(
    {
        "pick up": ("lift", "grab", "get hold of", "raise"),
        "put": ("place", "set", "move"),
        "place": ("put", "position", "set"),
        "take": ("get", "remove", "fetch"),
        "stack": ("pile", "balance"),
        "sort": ("tidy", "separate"),
        "push": ("slide", "shove", "nudge"),
        "pour": ("tip", "empty"),
        "insert": ("fit", "slot", "stick"),
        "align": ("line up", "straighten"),
        "line up": ("arrange in a row", "make a row of"),
        "open": ("pull open",),
        "close": ("shut",),
        "next to": ("beside", "alongside"),
    },
    (
        "could you {} for me?",
        "please {}",
        "before we go on, {}",
        "I need you to {} now",
        "it has been a long day, so just {}",
        "your next job is to {}.",
    ),
)
_OPENINGS = (
    "",
    "robot, ",
    "go ahead and ",
    "let us ",
    "would it be possible to ",
    "my hands are full, ",
    "sorry to bother, but kindly ",
    "here is what matters: ",
    "the guests arrive very shortly, therefore ",
    "after thinking it over, my wish is that somebody should ",
    "good morning! today's exercise begins quite simply: ",
)
_CLOSINGS = ("", "!", ", thanks", " when ready", ", gently", " right away", " without bumping anything", ", okay?")
"""With the openings, they vary a prompt's length, which moves every token's position."""
TRAINING = Wording(
    {
        "pick up": ("grasp", "hold up", "hoist", "collect", "grip"),
        "put": ("transfer", "bring", "deposit"),
        "place": ("transfer", "bring", "deposit"),
        "take": ("retrieve", "extract"),
        "stack": ("heap", "layer"),
        "sort": ("organise", "distribute"),
        "push": ("scoot", "shift", "sweep"),
        "pour": ("decant", "dump"),
        "insert": ("plug", "seat"),
        "align": ("square up", "orient"),
        "line up": ("range", "form a line with"),
        "open": ("open up",),
        "close": ("close up",),
        "next to": ("near", "close by"),
    },
    [opening + "{}" + closing for opening in _OPENINGS for closing in _CLOSINGS],
)
