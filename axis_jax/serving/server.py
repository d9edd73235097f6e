"""The policy server, which speaks openpi's WebSocket protocol."""

import asyncio
import contextlib
import hmac
import itertools
import logging
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets import CloseCode, ConnectionClosed, Request, Response, State
from websockets.asyncio.server import Server, ServerConnection, serve

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.policy import protocol
from axis_jax.serving.recording import Recorder
from axis_jax.serving.scheduler import Scheduler
from axis_jax.vla import policy as vla

log = logging.getLogger(__name__)

MESSAGE_LIMIT = 32 << 20
READ_LIMIT = 4 * MESSAGE_LIMIT
"""A message up to this size is read, so that the error can name its largest field. A larger one is not."""
_QUICK_BYTES = 512 << 10
"""Three 224 px images fit. Preparing so little takes less time than handing it to a thread."""
_LOOPBACK_HOSTS = ("127.0.0.1:", "localhost:", "[::1]:")
_TOO_LARGE = f"The message is over the limit of {MESSAGE_LIMIT >> 20} MiB"


class _Connection(ServerConnection):
    """Says why before it hangs up on a message that is too large to read."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        wire, fail = self.protocol, self.protocol.fail

        def explain_and_fail(code: int, reason: str = "") -> None:
            if code == CloseCode.MESSAGE_TOO_BIG and wire.state is State.OPEN:
                wire.send_text(f"{_TOO_LARGE}. Send smaller images.".encode())
            fail(code, reason)

        wire.fail = explain_and_fail  # type: ignore[method-assign]


def _size(value: object) -> int:
    return value.nbytes if isinstance(value, np.ndarray) else len(value) if isinstance(value, str | bytes | list) else 0


class PolicyServer:
    """Large requests are prepared in a thread pool, and all are run by the scheduler's thread."""

    def __init__(self, scheduler: Scheduler, api_key: str | None = None, recorder: Recorder | None = None) -> None:
        self._scheduler, self._api_key, self._recorder = scheduler, api_key, recorder
        self._metadata = protocol.pack(scheduler.policy.metadata | {"rtc": scheduler.policy.family.guided})
        self._clients = itertools.count()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._api_key is None:
            # Any page in a browser can reach loopback, and only a browser says which page it speaks for.
            own = {f"http://{host}" for host in request.headers.get_all("Host") if host.startswith(_LOOPBACK_HOSTS)}
            foreign = set(request.headers.get_all("Origin")) - own
            return connection.respond(HTTPStatus.FORBIDDEN, "Web pages cannot connect.\n") if foreign else None
        offered = [value.removeprefix("Api-Key ") for value in request.headers.get_all("Authorization")]
        offered += request.headers.get_all("Api-Key")
        if any(hmac.compare_digest(key.encode(errors="replace"), self._api_key.encode()) for key in offered):
            return None
        return connection.respond(HTTPStatus.UNAUTHORIZED, "The API key is missing or wrong.\n")

    def _start(self, message: bytes | str) -> tuple[vla.Request, Future]:
        observation = protocol.unpack(message)
        if len(message) > MESSAGE_LIMIT:
            fields = configs.flatten(observation, "/")
            name = max(fields, key=lambda name: _size(fields[name]))
            raise AxisError(f"{_TOO_LARGE}: '{name:.100}' takes {_size(fields[name]) >> 20} MiB.")
        request = self._scheduler.policy.prepare(observation, observation.get("noise"))
        return request, self._scheduler.submit(request)

    async def _converse(self, connection: ServerConnection) -> None:
        client, timing = next(self._clients), dict[str, float]()
        await connection.send(self._metadata)
        async for message in connection:
            started = time.perf_counter()
            quick = len(message) <= _QUICK_BYTES
            request, future = self._start(message) if quick else await asyncio.to_thread(self._start, message)
            actions, infer_ms, batch_size = await asyncio.wrap_future(future)
            if not np.isfinite(actions).all():
                raise AxisError("'actions' came out NaN or infinite, so they were not sent.")
            timing |= {"infer_ms": 1000 * (time.perf_counter() - started), "batch_size": batch_size}
            reply = protocol.pack(
                {"actions": actions, "policy_timing": {"infer_ms": infer_ms}, "server_timing": timing}
            )
            await connection.send(reply)
            timing["prev_total_ms"] = 1000 * (time.perf_counter() - started)
            if self._recorder and isinstance(message, bytes):
                await asyncio.to_thread(self._recorder.write, client, message, request.noise, reply)

    async def _handle(self, connection: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            try:
                await self._converse(connection)
                return
            except ConnectionClosed:
                raise
            except AxisError as error:
                reason = str(error)[:1000]
                log.info(f"Refused a request from {connection.remote_address[0]}: {reason!r}")
            except Exception as error:
                reason = "The server failed on this request; its log says why."
                log.error(f"Failed on a request from {connection.remote_address[0]}: {error!r}")
            await connection.send(reason)
            await connection.close(CloseCode.INTERNAL_ERROR, "See the previous message.")

    @contextlib.contextmanager
    def listening(self, sock: socket.socket) -> Iterator[None]:
        """Serves on a bound socket from a thread of its own. On exit, clients are told that it is going away."""
        loop, quiet = asyncio.new_event_loop(), logging.Logger("websockets", logging.CRITICAL)
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()

        async def start() -> Server:
            options: dict[str, Any] = {"compression": None, "max_size": READ_LIMIT, "max_queue": 1, "close_timeout": 2}
            return await serve(
                self._handle,
                sock=sock,
                process_request=self._admit,
                create_connection=_Connection,
                logger=quiet,
                **options,
            )

        async def stop(server: Server) -> None:
            server.close()
            await server.wait_closed()
            await loop.shutdown_default_executor()

        server = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(stop(server), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
