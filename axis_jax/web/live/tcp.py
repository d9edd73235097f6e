"""The TCP port, for motion capture, cameras and native headsets: one JSON object on each line, after a greeting."""

import asyncio
import codecs
import collections
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
from fastapi import HTTPException
from starlette.requests import HTTPConnection

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.web.access import Role
from axis_jax.web.live.hub import MOST_MESSAGE_BYTES, ROOM, SILENCE, refusal
from axis_jax.web.site import Site

GREETING, MOST_CONNECTIONS, MOST_FROM_ONE = 10, 256, 32
_SEND_BUFFER = 8192
"""Small, so that the kernel holds few poses for a client that has stopped reading."""


@configs.strict
@dataclass(frozen=True)
class Hello:
    version: Literal[1]
    room: Annotated[str, pydantic.Field(pattern=ROOM)]
    token: str = ""
    watch: tuple[Literal["state", "view"], ...] = ()


_HELLO = pydantic.TypeAdapter(Hello)


async def _lines(reader: asyncio.StreamReader, patience: float | None) -> AsyncIterator[bytes]:
    while True:
        try:
            async with asyncio.timeout(patience):
                line = await reader.readline()
        except ValueError:
            raise AxisError(f"A line is over the limit of {MOST_MESSAGE_BYTES >> 20} MiB.") from None
        except TimeoutError:
            raise AxisError(f"No whole line has come for {patience} s.") from None
        if not line.endswith(b"\n"):
            return
        yield line.removeprefix(codecs.BOM_UTF8)


class _Port:
    def __init__(self, site: Site) -> None:
        self.site, self.tasks, self.open = site, set[asyncio.Task[None]](), collections.Counter[str]()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self.tasks.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("peername") or ("", 0)
        client, own = HTTPConnection({"type": "http", "client": peer[:2]}), collections.Counter([peer[0]])

        async def send(text: str) -> None:
            if writer.is_closing():  # uvloop would raise a RuntimeError
                raise ConnectionResetError
            writer.write(text.encode() + b"\n")
            async with asyncio.timeout(SILENCE):
                await writer.drain()

        self.open += own
        try:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
            writer.transport.set_write_buffer_limits(1)
            self.site.requests.spend(client)
            if self.open[peer[0]] > MOST_FROM_ONE or len(self.tasks) > MOST_CONNECTIONS:
                raise AxisError(f"The port takes {MOST_CONNECTIONS} connections, and {MOST_FROM_ONE} from one address.")
            async with asyncio.timeout(GREETING):
                hello = configs.parse_json(_HELLO, await anext(_lines(reader, None), b""), "The greeting")
            if self.site.access.role_of([hello.token]) < Role.CONTRIBUTOR:
                raise AxisError("The greeting needs the invitation's token. Whoever runs this server has it.")
            heard = _lines(reader, None if hello.watch else SILENCE)
            await self.site.live.converse(client, hello.room, hello.watch, heard, send)
        except (AxisError, HTTPException) as error:
            with contextlib.suppress(OSError):
                await send(refusal(error))
        except OSError:  # it has gone, or has timed out
            pass
        finally:
            self.open -= own
            writer.transport.abort()


@contextlib.asynccontextmanager
async def listening(site: Site, sock: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    port = _Port(site)
    server = await asyncio.start_server(
        port.accept, sock=sock, limit=MOST_MESSAGE_BYTES, ssl=tls, ssl_handshake_timeout=GREETING if tls else None
    )
    try:
        yield
    finally:
        server.close()
        for task in port.tasks:
            task.cancel()
        await asyncio.gather(*port.tasks, return_exceptions=True)
