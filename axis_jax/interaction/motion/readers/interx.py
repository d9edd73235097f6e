"""Inter-X as it is downloaded, with `motions.zip` unpacked: two people's SMPL-X parameters for each clip."""

import dataclasses
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from axis_jax.errors import AxisError
from axis_jax.interaction.motion import smpl
from axis_jax.interaction.motion.dataset import SPLITS
from axis_jax.interaction.motion.readers import amass, pickles
from axis_jax.interaction.motion.recording import Hints, Recording, together
from axis_jax.interaction.motion.text import read_text

log = logging.getLogger(__name__)

ACTIONS = (
    *("hug", "handshake", "wave", "grab", "hit", "kick", "posing", "push", "pull", "sit on leg", "slap", "pat on back"),
    *("point finger at", "walk towards", "knock over", "step on foot", "high five", "chase", "whisper in ear"),
    *("support with hand", "rock-paper-scissors", "dance", "link arms", "shoulder to shoulder", "bend"),
    *("carry on back", "massaging shoulder", "massaging leg", "hand wrestling", "chat", "pat on cheek", "thumb up"),
    *("touch head", "imitate", "kiss on cheek", "help up", "cover mouth", "look back", "block", "fly kiss"),
)
CLIPS = "motions/G*/P1.npz"


def read(root: Path, hints: Hints) -> Iterator[Recording]:
    """The robot takes the part of the person who reacts."""
    hints = dataclasses.replace(hints, up="y", fps=hints.fps or 120)
    splits = {name: split for split in SPLITS for name in read_text(root / f"splits/{split}.txt", 16 << 20).split()}
    actors = pickles.load(order := root / "annots" / "interaction_order.pkl")
    for folder in sorted(path.parent for path in root.glob(CLIPS)):
        action = re.fullmatch(r"G\d+T\d+A0([0-3]\d)R\d+", folder.name)
        if not action or folder.name not in splits:
            raise AxisError(f"{folder} is not a clip that the files in {root / 'splits'} list.")
        if not isinstance(actors, dict) or actors.get(folder.name) not in (0, 1):
            raise AxisError(f"{order} does not say who acts in {folder.name}.")
        with smpl.archive(folder / "P1.npz") as arrays:
            if len(arrays["trans"]) <= hints.skip:
                log.warning("%s has no frames, and is left out.", folder)
                continue
        people = together([amass.read_person(folder / f"P{person}.npz", hints) for person in (1, 2)], folder)
        reactor = 1 - int(actors[folder.name])
        yield Recording(folder.name, ACTIONS[int(action[1])], people, splits[folder.name], reactor=reactor)
