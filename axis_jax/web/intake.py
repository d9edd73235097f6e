"""From an uploaded file to a verdict that is on the disk."""

import datetime
import hashlib
import shutil
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from axis_jax import storage
from axis_jax.data.attempts import Attempt, attempt_path, read_attempt
from axis_jax.data.outcomes import Flaw
from axis_jax.data.store import Store
from axis_jax.errors import AxisError
from axis_jax.tabletop.playback import verify_live
from axis_jax.web.scenes import Scene

ID = r"^[0-9]{1,10}-[0-9a-z]{1,32}$"
"""The seed of an attempt's start, and then anything that makes it unique."""
LONGEST_NAME = 60
_UNDRAWABLE = ("structural", "numerical")


def one_line(text: str, length: int) -> str:
    """One line that any terminal or database can hold."""
    return "".join(letter for letter in " ".join(text[:length].split()) if letter.isprintable())


def _flaw(scene: Scene, identifier: str, attempt: Attempt) -> Flaw | None:
    if attempt.header.id != identifier:
        return Flaw("structural", "its header has another id")
    if attempt.header.task != scene.record:
        return Flaw("structural", f"its task is not this server's {scene.task.name}")
    if flaw := verify_live(attempt, scene.physics, scene.check):
        return flaw
    if not scene.began_at(attempt, int(identifier.partition("-")[0])):
        return Flaw("physical", "it does not begin in the world that the server dealt")
    return None


class Intake:
    def __init__(self, store: Store) -> None:
        self.store, self.incoming = store, store.folder / ".incoming"
        shutil.rmtree(self.incoming, ignore_errors=True)  # nothing there was acknowledged
        self.incoming.mkdir()

    def _earlier(self, identifier: str, digest: str) -> dict[str, Any] | None:
        for row in self.store.rows("SELECT id, verdict, reason, digest FROM attempts WHERE id = ?", identifier):
            if row.pop("digest") != digest:
                raise HTTPException(409, "A different attempt with this id has been judged.")
            return row
        return None

    def _file(self, upload: Path, task: str, identifier: str, flaw: Flaw | None) -> str | None:
        """A rejected attempt is kept for the dashboard to replay, under a name that nothing takes for data."""
        if flaw and flaw.check in _UNDRAWABLE:
            return None
        path = attempt_path(self.store.folder / ("rejected" if flaw else "attempts"), task, identifier)
        path = path.with_suffix(".rejected") if flaw else path
        is_new = not path.parent.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        upload.replace(path)
        storage.sync(path.parents[: 3 if is_new else 1])
        return path.relative_to(self.store.folder).as_posix()

    def judge(self, scene: Scene, identifier: str, upload: Path) -> dict[str, Any]:
        """The same file under the same id gets its first verdict again, and is stored once."""
        digest = hashlib.sha256(upload.read_bytes()).hexdigest()
        if earlier := self._earlier(identifier, digest):
            return earlier
        contributor, seconds, motion = "", 0.0, None
        try:
            attempt = read_attempt(upload)
        except AxisError as error:
            flaw: Flaw | None = Flaw("structural", str(error).replace(str(upload), "it"))
        else:
            contributor, flaw = (
                one_line(attempt.header.contributor or "", LONGEST_NAME),
                _flaw(scene, identifier, attempt),
            )
            seconds = 0 if flaw and flaw.check in _UNDRAWABLE else attempt.seconds
            motion = None if flaw else hashlib.sha256(attempt.series["qpos"].astype("<f4").tobytes()).hexdigest()[:32]
        storage.sync([upload])
        with self.store.transaction():
            if earlier := self._earlier(identifier, digest):
                return earlier
            for twin in self.store.rows("SELECT id FROM attempts WHERE motion = ?", motion):
                flaw, motion = Flaw("duplicate", f"it is a copy of {twin['id']}"), None
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            verdict = {"id": identifier, "verdict": flaw.check if flaw else "accepted"}
            reason = one_line(flaw.reason, 400) if flaw else None
            self.store.insert(
                "attempts",
                **verdict,
                reason=reason,
                task=scene.task.name,
                contributor=contributor or "anonymous",
                received=now,
                day=now[:10],
                seconds=seconds,
                file=self._file(upload, scene.task.name, identifier, flaw),
                digest=digest,
                motion=motion,
            )
        return verdict | {"reason": reason}
