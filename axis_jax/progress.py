"""The progress bar. Where output is not a terminal, it is a line every half minute."""

import logging
import math
import time
from types import TracebackType
from typing import Self

import rich.console
import rich.progress

log = logging.getLogger(__name__)

_LINE_SECONDS = 30


class Bar:
    def __init__(self, start: int, total: int, text: str) -> None:
        self.total = total
        console = rich.console.Console(stderr=True)
        columns = rich.progress.BarColumn(bar_width=None), rich.progress.TextColumn("{task.description}")
        shown = console.is_terminal and log.isEnabledFor(logging.INFO)
        self._bar = rich.progress.Progress(*columns, console=console, disable=not shown, expand=True)
        self._task = self._bar.add_task(text, total=total, completed=start)
        self._last_line = -math.inf

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, done: int, text: str) -> None:
        self._bar.update(self._task, completed=done, description=text)
        if self._bar.disable and (time.monotonic() > self._last_line + _LINE_SECONDS or done == self.total):
            log.info(text)
            self._last_line = time.monotonic()
