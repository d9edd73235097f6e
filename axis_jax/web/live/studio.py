"""What the rooms share: models, the tracker, clips and the disk. Its methods block, so call them in threads."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import mujoco
import numpy as np
from pydantic import Field

from axis_jax import registry
from axis_jax.configs import strict
from axis_jax.data.store import Store
from axis_jax.errors import AxisError, unknown_name
from axis_jax.interaction.live import minds, sources, styles
from axis_jax.interaction.live.compositing import Compositor
from axis_jax.interaction.live.session import Session
from axis_jax.interaction.model.phrases import plain
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.skeleton import PARENTS
from axis_jax.interaction.retargeting.robot import H1_MJCF, load_robot
from axis_jax.interaction.tracker import stream
from axis_jax.web import drawing
from axis_jax.web.disk import Disk
from axis_jax.web.intake import LONGEST_NAME, one_line
from axis_jax.workflows.feedback.ledger import Entry, Ledger, Mode
from axis_jax.workflows.feedback.versions import DEFAULTS, Versions

SCRIPTED, MOST_CLIPS = "scripted", 500


@strict
@dataclass(frozen=True, kw_only=True)
class Start:
    """Begins an interaction. With a `clip`, that plays the person's part."""

    type: Literal["start"] = "start"
    mode: Mode = "person"
    command: Annotated[str, Field(max_length=200)] = ""
    participant: str = ""
    clip: str | None = None


class Prepared(NamedTuple):
    entry: Entry
    mind: minds.Mind
    clip: np.ndarray | None


@functools.cache
def tracker() -> stream.Tracker:
    """Compiled."""
    Session(loaded := registry.load_policy(stream.SHIPPED)).tick(0)
    return loaded


@functools.cache
def compositor() -> Compositor:
    return Compositor()


def _people(path: Path) -> dict[str, np.ndarray]:
    """Each stands where they did from the clip's robot."""
    clips = [(clip, clip.person) for clip in dataset.read(path).clips if clip.person is not None]
    if not clips:
        raise AxisError(f"--clips {path} has no clip in which a person is the robot's partner.")
    return {clip.name: minds.stance(clip.points[0]).local(person) for clip, person in clips[:MOST_CLIPS]}


class Studio:
    def __init__(self, store: Store, disk: Disk, clips: Path | None, variety: float) -> None:
        self.ledger, self.versions, self.variety = Ledger(store), Versions(store), variety
        self.disk, self.clips = disk, _people(clips) if clips else {}
        self.writer, self._tower = ThreadPoolExecutor(1), threading.Lock()
        self._policy = functools.lru_cache(4)(lambda name: registry.load_policy(self.versions.path(name)))

    def description(self) -> dict[str, Any]:
        shapes = drawing.model_shapes(mujoco.MjModel.from_xml_path(str(H1_MJCF)), (2,))
        return {
            "shapes": drawing.shapes_record(shapes),
            "parents": PARENTS,
            "box": {"half": minds.BOX.tolist(), "start": minds.box_start().tolist()},
            "commands": {partner: self.versions.commands(partner) for partner in DEFAULTS},
            "clips": [SCRIPTED, *self.clips],
        }

    def _embed(self, policy: Any, command: str) -> None:
        """The text tower is large, so it reads one new phrase at a time."""
        if command not in policy.phrases.known:
            if not self._tower.acquire(blocking=False):
                raise AxisError("The server is reading another new command. Try again shortly, or pick a known one.")
            try:
                policy.phrases.embed([command])
            finally:
                self._tower.release()

    def prepare(self, start: Start) -> Prepared:
        """Loads, embeds and compiles whatever is new, so that the first frame is as quick as any."""
        random, participant = np.random.default_rng(), one_line(start.participant, LONGEST_NAME) or "anonymous"
        if start.clip not in (None, SCRIPTED, *self.clips):
            raise unknown_name("clip", one_line(str(start.clip), 100), [SCRIPTED, *self.clips][:10])
        entry = Entry(participant, start.mode, "imitate", None, ())
        build: Any = minds.Imitating
        if start.mode != "imitation":
            command, version = plain(one_line(start.command, 200)), self.versions.live(start.mode)["name"]
            style, kind = styles.draw(random, self.variety), minds.MINDS[start.mode]
            entry = Entry(participant, start.mode, command, version, tuple(style.tolist()))
            self._embed(policy := self._policy(version), command)
            build = functools.partial(kind, policy, command, style)
        (trial := build()).reset(load_robot().rest)
        trial.step(sources.Drag(place=(1, 0)).person())
        clip = sources.scripted_clip(entry.command, random) if start.clip == SCRIPTED else None
        return Prepared(entry, build(), self.clips.get(start.clip or "", clip))
