"""The store's models. Each version is a bundle that never changes, and one for each kind of partner is live."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from axis_jax import storage
from axis_jax.data.store import Store
from axis_jax.errors import AxisError, unknown_name
from axis_jax.interaction.kind import KIND, SHIPPED
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.training import bundles, kinds
from axis_jax.workflows.feedback.ledger import now

DEFAULTS = {"person": SHIPPED["gestures"], "object": SHIPPED["carrying"]}


class Versions:
    """Several processes may use one store's at once."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def path(self, name: str) -> Path:
        return self.store.folder / "models" / name

    def listing(self) -> list[dict[str, Any]]:
        """Oldest first."""
        rows = self.store.rows("SELECT *, name IN (SELECT version FROM live) AS live FROM versions ORDER BY number")
        return [row | {"live": bool(row["live"]), "report": json.loads(row["report"])} for row in rows]

    def current(self, partner: str) -> dict[str, Any] | None:
        query = "SELECT * FROM versions WHERE name = (SELECT version FROM live WHERE partner = ?)"
        return next(iter(self.store.rows(query, partner)), None)

    def live(self, partner: str) -> dict[str, Any]:
        """The shipped model becomes the first version, unless another has been added."""
        if not self.current(partner):
            self.add(str(DEFAULTS[partner]), origin="shipped")
        return self.current(partner) or {}

    def commands(self, partner: str) -> list[str]:
        folder = self.path(row["name"]) if (row := self.current(partner)) else DEFAULTS[partner]
        return bundles.read_record(folder)["model"]["commands"]

    def restore(self, name: str) -> None:
        """Interactions that have begun keep their model."""
        if not (rows := self.store.rows("SELECT partner FROM versions WHERE name = ?", name)):
            raise unknown_name("version", name, [row["name"] for row in self.listing()])
        kinds.read_model(KIND, self.path(name))
        self.store.rows("INSERT OR REPLACE INTO live VALUES (?, ?)", rows[0]["partner"], name)

    def keep(self, model: kinds.Model, origin: str, data: str | None, report: Mapping[str, Any] | None) -> str:
        """Stores a version, which is not yet live. Call it in a transaction."""
        partner = model.record["partner"]
        count = self.store.rows("SELECT count(*) AS n FROM versions WHERE partner = ?", partner)[0]["n"]
        folder = self.path(name := f"{partner}-{count + 1}")
        folder.parent.mkdir(exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)  # left by a kill, before its row
        folder.mkdir()
        model.write(folder)
        storage.sync([*folder.iterdir(), folder, *folder.parents[:2]])
        row = {
            "name": name,
            "partner": partner,
            "origin": origin,
            "data": data,
            "digest": kinds.digest_of(model.params),
        }
        self.store.insert("versions", **row, made=now(), report=json.dumps(report))
        return name

    def add(self, path: str, data: str | None = None, origin: str | None = None) -> str:
        """Copies in a run or a bundle, and makes it live. One that the store has already stays as it is.

        Args:
            data: The dataset that it was trained on, which a round of fine-tuning rehearses and tests on.
        """
        model = kinds.read_model(KIND, path)
        if tuple(model.record["robot"]["joint_names"]) != load_robot().joint_names:
            raise AxisError(f"{path} drives the robot {model.record['robot_name']}, and the live page only the H1.")
        if data:
            dataset.read(data := storage.canonical(data))
        with self.store.transaction():
            for row in self.store.rows("SELECT name FROM versions WHERE digest = ?", kinds.digest_of(model.params)):
                self.store.rows("UPDATE versions SET data = coalesce(?, data) WHERE name = ?", data, row["name"])
                return row["name"]
            self.restore(name := self.keep(model, origin or storage.canonical(path), data, None))
        return name
