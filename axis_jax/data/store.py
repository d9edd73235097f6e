"""The store that `axis web` fills: an SQLite index, and a file for each attempt.

An attempt is in the store once its row is. Its file reaches the disk first, so a kill leaves no row without a file.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from axis_jax.errors import AxisError, some

INDEX = "store.sqlite"
_APPLICATION = int.from_bytes(b"AXIS")

_COLLECTION = """
CREATE TABLE tasks (
    name TEXT PRIMARY KEY, instruction TEXT NOT NULL, family TEXT NOT NULL, scene TEXT NOT NULL,
    difficulty INTEGER NOT NULL, held_out INTEGER NOT NULL, from_page INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE TABLE attempts (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, task TEXT NOT NULL, contributor TEXT NOT NULL,
    received TEXT NOT NULL, day TEXT NOT NULL, seconds REAL NOT NULL, verdict TEXT NOT NULL, reason TEXT,
    file TEXT, digest TEXT NOT NULL, motion TEXT UNIQUE
);
CREATE INDEX attempts_by_task ON attempts (task);
CREATE INDEX attempts_by_contributor ON attempts (contributor);
CREATE INDEX attempts_by_day ON attempts (day);
CREATE INDEX attempts_by_verdict ON attempts (verdict);
CREATE TABLE totals (
    kind TEXT, name TEXT, accepted INTEGER NOT NULL, rejected INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
CREATE TRIGGER count_attempt AFTER INSERT ON attempts BEGIN
    INSERT INTO totals
    SELECT kind, name, new.verdict = 'accepted', new.verdict != 'accepted', new.seconds * (new.verdict = 'accepted')
    FROM (
        SELECT 'task' AS kind, new.task AS name UNION ALL SELECT 'contributor', new.contributor
        UNION ALL SELECT 'day', new.day UNION ALL SELECT 'verdict', new.verdict
    )
    WHERE true ON CONFLICT (kind, name) DO UPDATE SET
        accepted = accepted + excluded.accepted, rejected = rejected + excluded.rejected,
        seconds = seconds + excluded.seconds;
END;
CREATE TABLE scores (task TEXT PRIMARY KEY, success REAL NOT NULL);
"""

_FEEDBACK = """
CREATE TABLE versions (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, partner TEXT NOT NULL, origin TEXT NOT NULL, data TEXT,
    digest TEXT NOT NULL, made TEXT NOT NULL, report TEXT NOT NULL
);
CREATE TABLE live (partner TEXT PRIMARY KEY, version TEXT NOT NULL);
CREATE TABLE interactions (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, participant TEXT NOT NULL, round INTEGER NOT NULL,
    mode TEXT NOT NULL, command TEXT NOT NULL, version TEXT, style TEXT NOT NULL, source TEXT NOT NULL,
    began TEXT NOT NULL, pieces INTEGER NOT NULL DEFAULT 0, seconds REAL NOT NULL DEFAULT 0,
    falls INTEGER NOT NULL DEFAULT 0, legibility INTEGER, satisfaction INTEGER, ease INTEGER, comment TEXT,
    held_out INTEGER
);
CREATE INDEX interactions_by_participant ON interactions (participant, command);
"""

MIGRATIONS = (_COLLECTION, _FEEDBACK)
"""Each takes the schema from one version to the next. Add to the end, and never change one."""


def is_store(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def refuse_foreign(folder: Path) -> None:
    """Only a new or empty folder may become a store."""
    if folder.is_file():
        raise AxisError(f"--store {folder} is a file. A store is a folder.")
    others = sorted(path.name for path in folder.glob("*") if path.name not in (".lock", "lost+found"))
    if others and not is_store(folder):
        raise AxisError(f"--store {folder} is not a store, and is not empty ({some(others)}). Choose a new folder.")


@contextlib.contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise AxisError(f"{path} cannot be opened as a store: {error}.") from None


def _version(index: sqlite3.Connection, path: Path) -> int:
    (application,), (version,) = (index.execute(f"PRAGMA {x}").fetchone() for x in ("application_id", "user_version"))
    if application != _APPLICATION and index.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise AxisError(f"{path} is another program's database.")
    if version > len(MIGRATIONS):
        raise AxisError(f"{path} has schema version {version}; this release reads up to {len(MIGRATIONS)}. Upgrade.")
    return version


def accepted_files(folder: Path) -> list[Path]:
    """The attempts that the server has accepted. It may be running."""
    path = folder.resolve() / INDEX
    with _opening(path), contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as index:
        query = "SELECT file FROM attempts WHERE verdict = 'accepted'"
        files = sorted(folder / file for (file,) in index.execute(query)) if _version(index, path) else []
    if lost := [file for file in files if not file.is_file()]:
        raise AxisError(f"{path} lists {len(lost):,} missing file(s), such as {lost[0]}.")
    return files


class Store:
    """Open for writing, from any thread. A new folder becomes a store, and an older schema is brought up to date."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock, path = folder, threading.RLock(), folder / INDEX
        folder.mkdir(parents=True, exist_ok=True)
        with _opening(path):
            self._index = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            version = _version(self._index, path)
            self._index.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                stamp = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {number}"
                self._index.executescript(f"BEGIN IMMEDIATE; {script}; {stamp}; COMMIT")
        self._index.row_factory = sqlite3.Row

    def rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        """Runs one statement. Outside `transaction`, a change is on the disk when this returns."""
        with self._lock:
            return [dict(row) for row in self._index.execute(query, values)]

    def insert(self, table: str, **row: object) -> None:
        self.rows(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with other threads kept out."""
        with self._lock, self._index:
            self._index.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._index.close()
