"""What the routes share."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import filelock
from fastapi import Depends
from starlette.requests import HTTPConnection

from axis_jax import storage
from axis_jax.data.store import Store, refuse_foreign
from axis_jax.errors import AxisError
from axis_jax.interaction.live.styles import VARIETY
from axis_jax.web.access import Access
from axis_jax.web.catalogue import Catalogue
from axis_jax.web.disk import Disk
from axis_jax.web.intake import Intake
from axis_jax.web.limits import Rate
from axis_jax.web.live.hub import Hub
from axis_jax.web.live.rounds import Rounds
from axis_jax.web.live.studio import Studio


@dataclass(frozen=True)
class Settings:
    """
    Attributes:
        guarded: Contributors need an invitation, and managers their own token.
        tasks: Those on offer, as `suite.select` takes them.
        report: An evaluation in simulation, or its folder.
        uploads: The most in a minute from one address.
        clips: A dataset whose people the live page can play.
        variety: Metres by which the live robot's hands vary between interactions.
        most: Bytes that the store may grow to.
        reserve: Bytes to leave free on the store's disk.
    """

    store: Path
    guarded: bool = False
    tasks: Sequence[str] = ("all",)
    report: Path | None = None
    uploads: int = 60
    clips: Path | None = None
    variety: float = VARIETY
    most: float = 50e9
    reserve: float = 1e9


class Site:
    """One for each store at a time."""

    def __init__(self, settings: Settings) -> None:
        self.settings, folder = settings, settings.store
        refuse_foreign(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise AxisError(f"Another `axis web` is using {folder}.") from None
        self.store = Store(folder)
        self.access = Access.guarded(folder) if settings.guarded else Access({})
        self.catalogue, self.intake = Catalogue(self.store, settings.tasks), Intake(self.store)
        if report := settings.report:
            report = report / "report.json" if report.is_dir() else report
            self.catalogue.rank(storage.read_json(report), report)
        self.uploads, self.sentences = Rate(settings.uploads, "uploads"), Rate(20, "sentences")
        self.requests, self.disk = Rate(12_000, "requests"), Disk(folder, settings.most, settings.reserve)
        self.judges, self.waiting = ThreadPoolExecutor(os.process_cpu_count()), 0
        self.live = Hub(Studio(self.store, self.disk, settings.clips, settings.variety), settings.uploads)
        self.rounds = Rounds(folder)

    def close(self) -> None:
        self.rounds.close()
        self.live.studio.writer.shutdown()
        self.judges.shutdown()
        self.store.close()
        self._lock.release()


async def _site(request: HTTPConnection) -> Site:
    site: Site = request.app.state.site
    site.requests.spend(request)
    return site


Here = Annotated[Site, Depends(_site)]
"""A route's parameter of this type is the site. Asking for it counts against the address's rate of requests."""
