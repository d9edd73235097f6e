"""A client for `axis serve` and for openpi's server. It imports no JAX."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Self

import websockets.exceptions
import websockets.sync.client

from axis_jax.errors import AxisError
from axis_jax.policy import protocol


class ServerError(AxisError):
    """The server refused a request, did not answer in time, or could not be reached. The connection is closed."""


class Client:
    """One connection, for one request at a time.

    Attributes:
        metadata: What the server says about its policy.
    """

    def __init__(self, url: str, api_key: str | None = None, timeout_s: float = 60.0) -> None:
        self._url, self._timeout_s, self._open = url, timeout_s, contextlib.ExitStack()
        headers = {"Authorization": f"Api-Key {api_key}"} if api_key else None
        with self._talking():
            options: dict[str, Any] = {"compression": None, "proxy": None, "ping_interval": None, "close_timeout": 0.2}
            connection = websockets.sync.client.connect(url, additional_headers=headers, **options)
            self._socket = self._open.enter_context(connection)
            self.metadata = self._receive()

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, websockets.exceptions.WebSocketException) as error:
            self.close()  # a late reply must never be taken for the next request's
            hint = " It needs an API key (api_key, or --api-key)." if "HTTP 401" in str(error) else ""
            raise ServerError(f"{self._url}: {error}{hint}") from None

    def _receive(self) -> dict[str, Any]:
        reply = self._socket.recv(self._timeout_s)
        if isinstance(reply, str):
            raise AxisError(reply.strip().rpartition("\n")[2])  # openpi sends a whole traceback
        return protocol.unpack(reply)

    def infer(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        message = protocol.pack(dict(observation))
        with self._talking():
            self._socket.send(message)
            return self._receive()

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
