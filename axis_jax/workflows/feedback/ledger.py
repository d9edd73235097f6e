"""Interactions and ratings in the store. A piece of a recording reaches the disk before the row that counts it."""

import datetime
import json
import secrets
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from axis_jax import storage
from axis_jax.configs import strict
from axis_jax.data.store import Store
from axis_jax.errors import AxisError
from axis_jax.interaction.live.minds import box_surface
from axis_jax.interaction.live.session import Sample
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.dataset import Clip
from axis_jax.interaction.motion.skeleton import FPS
from axis_jax.interaction.retargeting.robot import load_robot

Mode = Literal["person", "object", "imitation"]
Score = Annotated[int, Field(ge=1, le=5, strict=True)]
QUESTIONS = ("legibility", "satisfaction", "ease")
WELL_RATED = 4
"""The least mean of the three scores."""
_LIKED = f"mode = ? AND falls = 0 AND legibility + satisfaction + ease >= {3 * WELL_RATED}"
_MEANS = "count(*) AS count, " + ", ".join(f"avg({name}) AS {name}" for name in QUESTIONS)
_HELD_OUT, _LAST_PIECES = 4, 4


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


@strict
@dataclass(frozen=True)
class Rating:
    legibility: Score
    satisfaction: Score
    ease: Score
    comment: Annotated[str, Field(max_length=2000)] = ""


@dataclass(frozen=True)
class Entry:
    """What is known when an interaction begins. Only those who took part learn its `id`, which lets them rate it."""

    participant: str
    mode: Mode
    command: str
    version: str | None
    style: tuple[float, ...]
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    began: str = field(default_factory=now)


def _clip(entry: Entry, name: str, qpos: np.ndarray, partner: np.ndarray) -> Clip:
    clip = Clip(f"{entry.id}-{name}", entry.command, "train", qpos, load_robot().points(qpos))
    if entry.mode == "object":
        return replace(clip, object_pose=partner, object_points=box_surface())
    return replace(clip, person=partner)


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    def _folder(self, identifier: str, piece: int) -> Path:
        return self.store.folder / "interactions" / identifier / f"{piece:05}"

    def keep(self, entry: Entry, samples: list[Sample], source: str, falls: int) -> None:
        """Adds a piece: a dataset of two clips, the poses that were asked for and those that physics reached."""
        done = self.store.rows("SELECT pieces FROM interactions WHERE id = ?", entry.id)
        folder = self._folder(entry.id, done[0]["pieces"] if done else 0)
        asked, reached, partner = (np.array(column, np.float32) for column in zip(*samples, strict=True))
        clips = _clip(entry, "asked", asked, partner), _clip(entry, "reached", reached, partner)
        dataset.write(folder, dataset.Interactions(load_robot(), "live", clips))
        storage.sync([*folder.iterdir(), folder, *folder.parents[:3]])
        with self.store.transaction():
            if not done:
                query = "SELECT count(*) + 1 AS round FROM interactions WHERE participant = ? AND command = ?"
                row = asdict(entry) | self.store.rows(query, entry.participant, entry.command)[0]
                self.store.insert("interactions", **row | {"style": json.dumps(entry.style), "source": source})
            change = "UPDATE interactions SET pieces = pieces + 1, seconds = seconds + ?, falls = ? WHERE id = ?"
            self.store.rows(change, len(samples) / FPS, falls, entry.id)

    def rate(self, identifier: str, rating: Rating) -> None:
        """The same rating again changes nothing. Every fourth of the well-rated, from the second, is held out."""
        with self.store.transaction():
            if not (rows := self.store.rows("SELECT * FROM interactions WHERE id = ?", identifier)):
                raise AxisError("There is no such interaction to rate.")
            if rows[0]["ease"] is not None:
                if asdict(rating).items() <= rows[0].items():
                    return
                raise AxisError("This interaction has been rated already.")
            count = self.store.rows(f"SELECT count(*) AS n FROM interactions WHERE {_LIKED}", rows[0]["mode"])[0]["n"]
            change = "legibility = ?, satisfaction = ?, ease = ?, comment = ?, held_out = ?"
            values = *asdict(rating).values(), count % _HELD_OUT == 1, identifier
            self.store.rows(f"UPDATE interactions SET {change} WHERE id = ?", *values)

    def liked(self, mode: str, held_out: bool, most: int) -> list[list[Clip]]:
        """The asked-for clips of the newest well-rated interactions. Of a long one, only its end counts."""
        query = f"SELECT id, pieces FROM interactions WHERE {_LIKED} AND held_out = ? ORDER BY number DESC LIMIT ?"
        return [
            [dataset.read(self._folder(row["id"], piece)).clips[0] for piece in range(row["pieces"])[-_LAST_PIECES:]]
            for row in self.store.rows(query, mode, held_out, most)
        ]

    def summary(self) -> dict[str, Any]:
        """Mean ratings by version, and by round for the latest 50 people. Round n is a command's n-th try."""
        rated = "FROM interactions WHERE ease IS NOT NULL"
        latest = f"SELECT participant {rated} GROUP BY participant ORDER BY max(number) DESC LIMIT 50"
        shown = f"participant, command, version, source, seconds, falls, began, {', '.join(QUESTIONS)}, comment"
        queries = {
            "by_version": f"SELECT version, {_MEANS} {rated} AND version IS NOT NULL GROUP BY version",
            "by_round": f"SELECT participant, round, {_MEANS} {rated} AND round <= 100 AND participant IN ({latest}) "
            "GROUP BY participant, round",
            "latest": f"SELECT {shown} FROM interactions ORDER BY number DESC LIMIT 50",
        }
        totals = self.store.rows("SELECT count(*) AS recorded, count(ease) AS rated FROM interactions")[0]
        return totals | {name: self.store.rows(query) for name, query in queries.items()}
