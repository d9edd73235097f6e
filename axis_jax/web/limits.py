"""How much, and how often."""

import asyncio
import collections
import json
import math
import time
from collections.abc import AsyncIterator

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect, HTTPConnection

from axis_jax import configs, storage

_ADDRESSES, _SILENCE = 10_000, 30


class Rate:
    """A token bucket for each address, which holds a minute's worth. Use it from the event loop."""

    def __init__(self, per_minute: int, what: str) -> None:
        self.per_minute, self.what = per_minute, what
        self._buckets = collections.OrderedDict[str, tuple[float, float]]()

    def spend(self, request: HTTPConnection, cost: float = 1) -> None:
        address, now = request.client.host if request.client else "", time.monotonic()
        left, then = self._buckets.pop(address, (self.per_minute, now))
        left = min(left + (now - then) * self.per_minute / 60, self.per_minute)
        self._buckets[address] = left - cost * (left >= cost), now
        if len(self._buckets) > _ADDRESSES:
            self._buckets.popitem(last=False)
        if left < cost:
            wait = math.ceil((cost - left) * 60 / self.per_minute)
            text = f"One address may send {self.per_minute:,} {self.what} a minute. Try again in {wait} s."
            raise HTTPException(429, text, {"Retry-After": str(wait)})


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """A body of up to `limit` bytes, whatever length it declares. A sender that falls silent is dropped."""
    too_large = HTTPException(413, f"This request is over its limit of {limit >> 10:,} KiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    stream, size = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), _SILENCE):
            if (size := size + len(chunk)) > limit:
                raise too_large
            yield chunk
    except ClientDisconnect, TimeoutError:
        raise HTTPException(408, "The request did not arrive whole.") from None


async def body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit)])


async def parsed[T](request: Request, kind: type[T], limit: int = 16 << 10) -> T:
    """A JSON body as a checked dataclass. FastAPI's own body parameters would read one of any size."""
    content = await body(request, limit)
    with storage.reading("The request"):
        return configs.parse(kind, json.loads(content), "The request")
