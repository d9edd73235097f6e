"""The rooms, and a client's conversation with one. WebSockets and TCP have the same messages and limits."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pydantic
from fastapi import HTTPException
from starlette.requests import HTTPConnection

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.interaction.live.compositing import Rgbd
from axis_jax.interaction.live.pacing import Newest, Punctuality
from axis_jax.interaction.live.session import Arrival
from axis_jax.interaction.live.sources import Drag, Frame, Headset, Joints, Scan, Smpl
from axis_jax.web.limits import Rate
from axis_jax.web.live import studio
from axis_jax.web.live.room import Room, encoded
from axis_jax.web.live.studio import Start, Studio

ROOM = r"^[A-Za-z0-9_-]{1,40}$"
MOST_ROOMS, MOST_MEMBERS, MOST_MESSAGE_BYTES, SILENCE = 8, 16, 1 << 20, 30
_BYTES_A_MESSAGE = 1 << 16

Send = Callable[[str], Awaitable[None]]


@configs.strict
@dataclass(frozen=True)
class Stop:
    type: Literal["stop"]


Message = Joints | Smpl | Drag | Headset | Scan | Rgbd | Start | Stop
_MESSAGES = pydantic.TypeAdapter[Message](Annotated[Message, pydantic.Field(discriminator="type")])


def refusal(error: AxisError | HTTPException) -> str:
    detail = error.detail if isinstance(error, HTTPException) else str(error)
    return encoded(type="error", detail=detail[:1000].encode(errors="replace").decode())


async def _pass_on(mailbox: Newest[Any], handle: Callable[[Any], Awaitable[None]]) -> None:
    while True:
        await handle(await mailbox.get())


async def _until_one_ends(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.gather(*(await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0])
    finally:
        for task in tasks:
            task.cancel()


class Hub:
    def __init__(self, shared: Studio, starts: int) -> None:
        self.studio, self.rooms = shared, dict[str, Room]()
        self._messages, self._starts = Rate(12_000, "live messages"), Rate(starts, "starts")

    @contextlib.asynccontextmanager
    async def _joined(self, name: str) -> AsyncIterator[Room]:
        """A room lasts while anyone is in it. When the last one leaves, what was going on is recorded."""
        await asyncio.to_thread(studio.tracker)
        if name not in self.rooms and len(self.rooms) >= MOST_ROOMS:
            raise AxisError(f"The server has its limit of {MOST_ROOMS} rooms open. Try again later.")
        room = self.rooms[name] = self.rooms.get(name) or Room(self.studio)
        if room.members >= MOST_MEMBERS:
            raise AxisError(f"This room has its limit of {MOST_MEMBERS} connections.")
        room.members += 1
        try:
            yield room
        finally:
            room.members -= 1
            if not room.members:
                self.rooms.pop(name).close()

    async def converse(
        self, client: HTTPConnection, name: str, watch: Iterable[str], heard: AsyncIterator[str | bytes], send: Send
    ) -> None:
        """Until `heard` ends. It raises at a message that is bad or over a limit."""
        async with self._joined(name) as room:
            frames, pictures = Newest[tuple[Frame, float]](), Newest[Rgbd]()

            async def estimate(newest: tuple[Frame, float]) -> None:
                frame, arrived = newest
                person = await asyncio.to_thread(frame.person) if isinstance(frame, Scan) else frame.person()
                if person is not None:
                    room.offer(Arrival(person, arrived, frame.time), frame.type)

            async def listen() -> None:
                motion, camera = Punctuality(), Punctuality()
                async for text in heard:
                    now = time.monotonic()
                    self._messages.spend(client, 1 + len(text) // _BYTES_A_MESSAGE)
                    if text.isspace():
                        continue
                    match message := configs.parse_json(_MESSAGES, text, "A message"):
                        case Start():
                            self._starts.spend(client)
                            room.start(message)
                        case Stop():
                            room.stop()
                        case _ if not (camera if isinstance(message, Rgbd) else motion).admits(message.time, now):
                            room.session.dropped += 1
                        case Rgbd():
                            pictures.put(message)
                        case _:
                            room.session.dropped += frames.put((message, now))

            mailboxes = {kind: Newest[str]() for kind in watch}
            with contextlib.ExitStack() as stack:
                for kind, mailbox in mailboxes.items():
                    room.watchers[kind].add(mailbox)
                    stack.callback(room.watchers[kind].remove, mailbox)
                await send(encoded(type="ready", room=name))
                jobs = [_pass_on(mailbox, send) for mailbox in mailboxes.values()]
                await _until_one_ends([listen(), _pass_on(frames, estimate), _pass_on(pictures, room.film), *jobs])
