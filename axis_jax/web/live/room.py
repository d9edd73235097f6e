"""A room: one session at 50 Hz on the event loop, and everyone who is connected to it."""

import asyncio
import base64
import io
import logging
import sqlite3
import time
from concurrent.futures import Future
from typing import Any

import mujoco
import numpy as np
import pydantic_core
from PIL import Image

from axis_jax.errors import AxisError
from axis_jax.interaction.live.compositing import Rgbd
from axis_jax.interaction.live.pacing import Newest
from axis_jax.interaction.live.session import Arrival, Sample, Session
from axis_jax.interaction.motion.skeleton import FPS
from axis_jax.interaction.tracker import body
from axis_jax.web import drawing
from axis_jax.web.live import studio
from axis_jax.web.live.studio import Start, Studio
from axis_jax.workflows.feedback.ledger import Entry

log = logging.getLogger(__name__)

PERIOD = 1 / body.RATE
CARRY, ABANDONED = 10, 30
"""Seconds that the robot has with the box, and that it waits for a person who is lost."""
_CATCH_UP = 0.1


def encoded(**message: Any) -> str:
    return pydantic_core.to_json(message).decode()


def _rounded(values: np.ndarray | None) -> Any:
    return None if values is None else values.astype(float).round(4).tolist()


class Room:
    """
    Attributes:
        watchers: The mailboxes of those who want each kind of message.
        recorded: The id of the last interaction that has ended and is on the disk.
    """

    def __init__(self, shared: Studio) -> None:
        self._studio, self.session, self.members = shared, Session(studio.tracker()), 0
        self.watchers: dict[str, set[Newest[str]]] = {"state": set(), "view": set()}
        self.recorded: str | None = None
        self._entry: Entry | None = None
        self._source, self._trouble, self._kept = "none", "", ""
        self._saving: Future[None] | None = None
        self._wake, self._scratch = asyncio.Event(), mujoco.MjData(body.model())
        self._interaction: asyncio.Task[None] | None = None
        self._clock = asyncio.create_task(self._run())
        self._is_playing = self._was_tracked = False

    def close(self) -> None:
        self.stop()
        self._clock.cancel()

    def offer(self, arrival: Arrival, source: str) -> None:
        """A clip that is playing shuts out the other sources, and any of those shuts out dragging.

        That lasts to the interaction's end, so that a page's idle figure never stands in for a person who is lost.
        """
        is_tracked = self._was_tracked or (self.session.person is not None and self._source != "drag")
        if (self._is_playing and source != "clip") or (is_tracked and source == "drag"):
            return
        self._source = source
        self._was_tracked |= source != "drag" and self._interaction is not None
        self.session.offer(arrival)
        if self.session.ready:
            self._wake.set()

    def start(self, start: Start) -> None:
        self.stop()
        self._trouble, self._interaction = "", asyncio.create_task(self._interact(start))

    def stop(self, trouble: str = "") -> None:
        if self._interaction:
            self._interaction.cancel()
        self.session.end()
        if self._entry:
            self._saving = self._studio.writer.submit(self._acknowledge, self._entry.id)
        self._interaction, self._entry, self._is_playing, self._was_tracked = None, None, False, False
        self._trouble = trouble or self._trouble

    def _acknowledge(self, identifier: str) -> None:
        """The one writer gets to this after the interaction's last piece."""
        if self._kept == identifier:
            self.recorded = identifier

    def _write(self, entry: Entry, samples: list[Sample], source: str, falls: int) -> None:
        try:
            self._studio.ledger.keep(entry, samples, source, falls)
            self._kept = entry.id
        except (OSError, sqlite3.Error, AxisError) as error:
            log.error(f"Interaction {entry.id} could not be recorded: {error}")
            self._trouble = "The server could not record this interaction."

    async def _interact(self, start: Start) -> None:
        """One that could go on for ever ends, and is kept, when the store has no more room."""
        if trouble := self._studio.disk.trouble():
            return self.stop(trouble)
        try:
            entry, mind, clip = await asyncio.to_thread(self._studio.prepare, start)
        except (AxisError, OSError, sqlite3.Error) as error:
            return self.stop(str(error))
        session, writer = self.session, self._studio.writer

        def keep(samples: list[Sample]) -> None:
            writer.submit(self._write, entry, samples, self._source if mind.box is None else "none", session.falls)

        session.begin(mind, keep)
        self._entry, self._is_playing, began = entry, clip is not None, time.monotonic()
        if mind.box is not None:
            await asyncio.sleep(CARRY)
        elif clip is not None:
            for frame, person in enumerate(clip, 1):
                self.offer(Arrival(person, time.monotonic()), "clip")
                await asyncio.sleep(began + frame / FPS - time.monotonic())
        else:
            while (left := ABANDONED - session.unseen) > 0 and not (trouble := self._studio.disk.trouble()):
                await asyncio.sleep(left)
        return self.stop(trouble)

    def _status(self) -> str:
        if mind := self.session.mind:
            return "waiting" if self.session.person is None and mind.box is None else "running"
        return "preparing" if self._interaction else "saving" if self._saving and not self._saving.done() else "idle"

    def _state(self) -> str:
        session, entry = self.session, self._entry
        return encoded(
            type="state",
            tick=session.ticks,
            answered=session.stamp,
            status=self._status(),
            interaction=entry and {name: getattr(entry, name) for name in ("id", "mode", "command", "version")},
            recorded=self.recorded,
            trouble=self._trouble,
            dropped=session.dropped,
            falls=session.falls,
            qpos=_rounded(session.qpos),
            bodies=_rounded(drawing.body_poses(body.model(), self._scratch, session.qpos)),
            person=_rounded(session.person),
            box=_rounded(session.mind.box) if session.mind else None,
        )

    def _publish(self, kind: str, message: str) -> None:
        for mailbox in self.watchers[kind]:
            mailbox.put(message)

    async def _run(self) -> None:
        """A frame brings the next tick forward, and the ticks after it keep their times. A long stall is skipped."""
        due = time.monotonic()
        while True:
            self._wake.clear()
            try:
                self.session.tick(time.monotonic())
            except AxisError as error:
                self.stop(str(error))
            self._publish("state", self._state())
            due = max(due + PERIOD, time.monotonic() - _CATCH_UP)
            timer = asyncio.get_running_loop().call_later(due - time.monotonic(), self._wake.set)
            await self._wake.wait()
            timer.cancel()

    async def film(self, frame: Rgbd) -> None:
        if self.watchers["view"]:
            qpos, box = self.session.qpos.copy(), self.session.mind.box if self.session.mind else None
            self._publish("view", await asyncio.to_thread(_view, frame, qpos, box))


def _view(frame: Rgbd, qpos: np.ndarray, box: np.ndarray | None) -> str:
    file = io.BytesIO()
    Image.fromarray(studio.compositor().blend(*frame.arrays(), frame.camera, qpos, box)).save(file, "JPEG", quality=85)
    return encoded(type="view", time=frame.time, jpeg=base64.b64encode(file.getvalue()).decode())
