"""Keeping to the present: what is late or has been overtaken is dropped, and nothing waits in a queue."""

import asyncio
import math

LATE = 0.2
"""Seconds, on the way here or waiting here."""
_FORGETTING = 0.02
"""Seconds a second. It lets a clock drift, and a route become slower for good."""


class Punctuality:
    """Judges one sender's stamps against its quickest recent frame, so the two clocks need not agree."""

    def __init__(self) -> None:
        self._quickest, self._stamp, self._arrived = math.inf, -math.inf, 0.0

    def admits(self, stamp: float | None, now: float) -> bool:
        if stamp is None:
            return True
        if stamp <= self._stamp:
            return False
        self._quickest = min(self._quickest + _FORGETTING * (now - self._arrived), now - stamp)
        self._stamp, self._arrived = stamp, now
        return now - stamp - self._quickest <= LATE


class Newest[T]:
    """A mailbox of one, for an event loop."""

    def __init__(self) -> None:
        self._item: T
        self._full = asyncio.Event()

    def put(self, item: T) -> bool:
        """Whether it took the place of another."""
        self._item, was_full = item, self._full.is_set()
        self._full.set()
        return was_full

    async def get(self) -> T:
        await self._full.wait()
        self._full.clear()
        return self._item
