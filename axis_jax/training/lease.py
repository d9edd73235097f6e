"""A lock for buckets, which have none: an object that its holder keeps rewriting. It needs no agreement of clocks."""

import contextlib
import itertools
import threading
import time
import uuid
from collections.abc import Iterator

from etils import epath

BEAT_SECONDS = 3.0
"""A bucket takes one write a second to an object."""
_BEATS_TO_LAPSE = 5


class HeldError(Exception):
    """Someone else has the lease."""


@contextlib.contextmanager
def lease(path: epath.Path) -> Iterator[None]:
    """One that a killed holder left is taken over once it has stood still for five beats."""

    def read() -> str | None:
        return path.read_text() if path.exists() else None

    found = read()
    for _ in range(_BEATS_TO_LAPSE if found else 0):
        time.sleep(BEAT_SECONDS)
        if read() not in (found, None):
            raise HeldError
    path.write_text(own := uuid.uuid4().hex)
    time.sleep(BEAT_SECONDS / 2)  # of two that start together, the later writer wins
    if read() != own:
        raise HeldError
    ended = threading.Event()

    def beat() -> None:
        for count in itertools.takewhile(lambda _: not ended.wait(BEAT_SECONDS), itertools.count()):
            with contextlib.suppress(Exception):  # a missed beat must not end the beating
                path.write_text(f"{own} {count}")

    (beating := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        beating.join()
        path.unlink(missing_ok=True)
