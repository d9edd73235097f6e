"""Real-time chunking (arXiv 2506.07339) on the robot's side: the next chunk is computed while this one executes.

It imports no JAX.
"""

import collections
import copy
import itertools
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from axis_jax.errors import AxisError
from axis_jax.policy.client import Client, ServerError

Observe = Callable[[], Mapping[str, Any]]


class Chunker:
    """Decides, tick by tick, which action to take and when to ask for more. It knows nothing of time.

    Args:
        request: Sends an observation without waiting for the reply.
        start: The command that the robot is holding, from which the first step is limited.
        max_step: The most that each joint's command may change in a tick.
        replan: Actions to take from a chunk before asking for the next. It asks sooner if the delay would otherwise
            empty the chunk.
        guided: Whether the next chunk is asked to agree with this one.
        strength: How hard it is pulled to. None leaves that to the server.
    """

    def __init__(
        self,
        request: Callable[[Mapping[str, Any]], Future],
        start: ArrayLike,
        max_step: ArrayLike,
        replan: int = 1,
        guided: bool = True,
        strength: float | None = None,
    ) -> None:
        self._request, self._replan, self._guided = request, replan, guided
        self._options = {} if strength is None else {"strength": strength}
        if not replan >= 1:
            raise AxisError("replan must be at least 1.")
        self._last, self._max_step = np.array(start, np.float32), np.array(max_step, np.float32)
        if self._last.ndim != 1 or not np.isfinite(self._last).all():
            raise AxisError("start must be one finite number per joint.")
        if self._max_step.shape not in ((), self._last.shape) or not (self._max_step > 0).all():
            raise AxisError("max_step must be a positive number, or one per joint.")
        self._queue: collections.deque[np.ndarray] = collections.deque()
        self._delays: collections.deque[int] = collections.deque(maxlen=10)
        self._horizon = self._taken = self._waited = 0
        self.pending: Future | None = None
        self.chunks = 0

    def _accept(self, reply: Mapping[str, Any]) -> None:
        chunk = np.asarray(reply["actions"], np.float32)
        if chunk.ndim != 2 or chunk.shape[1:] != self._last.shape or not np.isfinite(chunk).all():
            raise ServerError(f"The chunk must be finite, with {len(self._last)} joints; its shape is {chunk.shape}.")
        self._horizon, self.chunks, command = len(chunk), self.chunks + 1, self._last
        self._delays.append(self._waited)
        self._queue.clear()
        for action in chunk[self._taken :]:  # the earlier ones were taken from the old chunk meanwhile
            command = np.clip(action, command - self._max_step, command + self._max_step)
            self._queue.append(command)

    def tick(self, observe: Observe) -> np.ndarray | None:
        """This tick's action, or None while there is none."""
        if self.pending is not None and self.pending.done():
            self._accept(self.pending.result())
            self.pending = None
        delay = max(self._delays, default=0)
        reserve = max(self._horizon - self._replan, delay + 1)
        if self.pending is None and len(self._queue) <= reserve:
            # A copy, since a camera driver may reuse its buffer while the request waits to be sent.
            if not isinstance(seen := observe(), Mapping):
                raise AxisError(f"observe() must return a dict, not {type(seen).__name__}.")
            observation = copy.deepcopy(dict(seen))
            if self._guided and self._queue:
                committed = {"actions": np.array(self._queue), "delay": min(delay, len(self._queue))}
                observation["rtc"] = committed | self._options
            self.pending, self._taken, self._waited = self._request(observation), 0, 0
        self._waited += 1
        if not self._queue:
            return None
        self._last, self._taken = self._queue.popleft(), self._taken + 1
        return self._last.copy()


def run_realtime(
    client: Client,
    observe: Observe,
    act: Callable[[np.ndarray], object],
    *,
    rate_hz: float,
    start: ArrayLike,
    max_step: ArrayLike,
    timeout_s: float = 1.0,
    ticks: int | None = None,
    replan: int = 1,
    strength: float | None = None,
) -> None:
    """Calls `act` with an action at `rate_hz`, for `ticks` or until an error.

    `act` is not called while no action is ready, and a late tick is not made up for. If a reply takes longer than
    `timeout_s`, or the server fails, it raises `ServerError` and commands nothing more. If `observe` or `act`
    stalls for as long, the actions in hand are stale, and it raises `AxisError`. See `Chunker` for the rest.
    """
    if not (0 < rate_hz < math.inf and timeout_s > 0 and (ticks is None or ticks >= 0)):
        raise AxisError("rate_hz, timeout_s and ticks must be positive.")
    asked = due = ticked = time.monotonic()
    with ThreadPoolExecutor(1) as sender:

        def request(observation: Mapping[str, Any]) -> Future:
            nonlocal asked
            asked = time.monotonic()
            return sender.submit(client.infer, observation)

        chunker = Chunker(request, start, max_step, replan, bool(client.metadata.get("rtc")), strength)
        try:
            for _ in itertools.count() if ticks is None else range(int(ticks)):
                time.sleep(max(due - time.monotonic(), 0))
                if chunker.pending and not chunker.pending.done() and time.monotonic() - asked > timeout_s:
                    raise ServerError(f"No actions came within {timeout_s:g} s, so the robot is no longer commanded.")
                action = chunker.tick(observe)
                previous, ticked = ticked, time.monotonic()
                if ticked - previous > timeout_s + 1 / rate_hz:
                    raise AxisError(
                        f"The control loop stalled for {ticked - previous:.1f} s, so its actions are stale."
                    )
                if action is not None:
                    act(action)
                due = max(due + 1 / rate_hz, time.monotonic())
            if chunker.pending and wait([chunker.pending], timeout_s).done:
                chunker.pending.result()  # raises the last request's error
        finally:
            if chunker.pending and not chunker.pending.done():
                client.close()
