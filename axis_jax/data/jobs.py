"""A long job in numbered pieces, spread over processes and hosts."""

import concurrent.futures
import contextlib
import datetime
import multiprocessing
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any

from axis_jax.errors import AxisError
from axis_jax.progress import Bar

Shard = tuple[int, int]
"""`(i, n)`: of `n` commands that share a job, the one that takes pieces `i`, `i + n` and so on."""

_work: Callable[[int], object]


def parse_shard(text: str) -> Shard:
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text, re.ASCII)):
        raise AxisError(f"--shard must be I/N, as in 0/4, not '{text[:100]}'.")
    return int(match[1]), int(match[2])


def pieces_of(shard: Shard, pieces: int) -> range:
    if not 0 <= shard[0] < shard[1]:
        raise AxisError(f"There is no shard {shard[0]}/{shard[1]}. They count from 0, as in 0/2 and 1/2.")
    return range(shard[0], pieces, shard[1])


def stretch_of(shard: Shard, count: int) -> slice:
    """A shard's part of `count` items, for a job whose pieces are sized to each host's devices."""
    pieces_of(shard, count)
    return slice(count * shard[0] // shard[1], count * (shard[0] + 1) // shard[1])


def _start_worker(work: Callable[[int], object], stop: Any) -> None:
    """A worker ends as soon as the parent's end of `stop` closes, which it also does when the parent is killed."""
    global _work
    _work = work

    def watch() -> None:
        stop.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_in_worker(piece: int) -> None:
    _work(piece)


def _finishing(work: Callable[[int], object], pieces: Sequence[int], processes: int) -> Generator[object]:
    """Yields each time a piece is done."""
    if min(processes, len(pieces)) <= 1:
        yield from map(work, pieces)
        return
    context = multiprocessing.get_context("spawn")  # JAX and the codecs do not survive a fork
    stop, alive = context.Pipe(duplex=False)
    pool = concurrent.futures.ProcessPoolExecutor(min(processes, len(pieces)), context, _start_worker, (work, stop))
    with stop, alive:
        try:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # workers inherit it, and so miss Ctrl-C
            try:
                futures = [pool.submit(_run_in_worker, piece) for piece in pieces]
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for future in concurrent.futures.as_completed(futures):
                yield future.result()
        except concurrent.futures.BrokenExecutor:
            raise AxisError(
                "A worker process died, perhaps for lack of memory. The same command resumes, with any --processes."
            ) from None
        except BaseException:
            alive.close()
            raise
        finally:
            pool.shutdown()


def run_pieces(work: Callable[[int], object], pieces: Sequence[int], processes: int = 1, done: int = 0) -> None:
    """Calls `work` on each piece and shows progress, counting on from `done`. The first failure stops them all.

    With several processes, `work` is pickled once for each, so it can keep what is slow to build between pieces.
    """
    total, started = done + len(pieces), time.monotonic()
    with Bar(done, total, "starting") as bar, contextlib.closing(_finishing(work, pieces, processes)) as finishing:
        for count, _ in enumerate(finishing, 1):
            left = datetime.timedelta(seconds=round((time.monotonic() - started) / count * (len(pieces) - count)))
            bar.update(done + count, f"piece {done + count:,}/{total:,}  {left} left")
