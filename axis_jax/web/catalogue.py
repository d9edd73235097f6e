"""The tasks on offer. Each is written to the store when it is first used, so that no later release changes it."""

import functools
import json
from collections.abc import Sequence
from typing import Any

from fastapi import HTTPException

from axis_jax import storage
from axis_jax.data.store import Store
from axis_jax.errors import AxisError
from axis_jax.tabletop import robustness, suite
from axis_jax.tabletop.catalogue import ITEMS
from axis_jax.tabletop.instructions import OBJECTS_HINT
from axis_jax.tabletop.task import Task, parse_task
from axis_jax.tabletop.taskgen import new_task, slug
from axis_jax.web.scenes import Scene

MOST_MADE = 2000
_CARD = ("name", "instruction", "family", "scene", "difficulty", "held_out")
_REPORT = "axis-simulation-report", 1


def _card(task: Task) -> dict[str, Any]:
    return {name: getattr(task, name) for name in _CARD} | {"scene": task.scene.category}


class Catalogue:
    def __init__(self, store: Store, offered: Sequence[str]) -> None:
        """`offered` are groups, tasks, files and folders. Those made on the page are always on offer."""
        self.store, self._cards = store, dict[str, dict[str, Any]]()
        self.scene = functools.lru_cache(256)(self._scene)
        for name in offered:
            if (members := suite.group(name)) is not None:
                for member, entry in ((member, suite.entries()[member]) for member in members):
                    self._cards[member] = entry._asdict() | {"name": member, "family": entry.family}
                continue
            for task in suite.select([name]):
                if self._keep(task) != task and not (
                    task.name in suite.entries() and task is suite.built_in(task.name)
                ):
                    raise AxisError(f"{store.folder} has another task named {task.name}. Change the name in the file.")
                self._cards[task.name] = _card(task)

    def _stored(self, name: str) -> Task | None:
        rows = self.store.rows("SELECT record FROM tasks WHERE name = ?", name)
        return parse_task(json.loads(rows[0]["record"]), f"The store's {name}") if rows else None

    def _keep(self, task: Task, from_page: bool = False) -> Task:
        """The first task of a name stands."""
        with self.store.transaction():
            if not (stored := self._stored(task.name)):
                self.store.insert("tasks", **_card(task), from_page=from_page, record=json.dumps(task.record()))
        return stored or task

    def _scene(self, name: str) -> Scene:
        """Of a task that is or ever was on offer."""
        if not (task := self._stored(name)) and name not in self._cards:
            raise HTTPException(404, "There is no such task.")
        return Scene(task or self._keep(suite.built_in(name)))

    def make(self, instruction: str, difficulty: int) -> str:
        """The name of a sentence's task, which is made if it is new. A held-out one must be on offer already."""
        if (name := slug(instruction)) not in self._cards and not self._stored(name):
            if self.store.rows("SELECT count(*) AS made FROM tasks WHERE from_page")[0]["made"] >= MOST_MADE:
                raise AxisError(f"This store has its limit of {MOST_MADE:,} tasks made from sentences.")
            try:
                task = suite.built_in(name) if name in suite.entries() else new_task(instruction, difficulty)[0]
            except AxisError as error:  # a contributor has no terminal
                raise AxisError(str(error).replace(OBJECTS_HINT, f"There are: {', '.join(sorted(ITEMS))}.")) from None
            if task.held_out:
                raise AxisError("That task is held out for evaluation, and this server does not collect it.")
            self._keep(task, from_page=True)
        return name

    def rank(self, report: object, origin: object) -> int:
        """Takes each task's success from an evaluation's first policy, and says for how many tasks."""
        conditions = ("clean", *robustness.AXES)  # the others are controls, in which a policy is meant to fail
        with storage.reading(origin):
            try:
                policy, *_ = storage.check_version(report, origin, *_REPORT)["policies"].values()
                rates = {task: [own[c] for c in conditions if c in own] for task, own in policy["tasks"].items()}
            except AttributeError:
                raise AxisError(f"{origin} does not list policies and their tasks.") from None
            scores = {task: sum(own) / len(own) for task, own in rates.items() if own}
            if not scores or not all(0 <= score <= 1 for score in scores.values()):
                raise AxisError(f"{origin} has no success rates from 0 to 1.")
            with self.store.transaction():
                self.store.rows("DELETE FROM scores")
                for task, score in scores.items():
                    self.store.insert("scores", task=task, success=score)
        return len(scores)

    def listing(self) -> list[dict[str, Any]]:
        """Those that the policy fails, worst first; then those not evaluated; then those that it always does."""
        made = self.store.rows(f"SELECT {', '.join(_CARD)} FROM tasks WHERE from_page ORDER BY rowid DESC")
        cards = {card["name"]: card | {"offered": True} for card in (*made, *self._cards.values())}
        totals = {row["name"]: row for row in self.store.rows("SELECT * FROM totals WHERE kind = 'task'")}
        scores = {row["task"]: row["success"] for row in self.store.rows("SELECT * FROM scores")}
        for name in (*totals, *scores):
            cards.setdefault(name, {"name": name, "instruction": name, "difficulty": 5, "offered": False})
        for name, card in cards.items():
            card |= {key: totals.get(name, {}).get(key, 0) for key in ("accepted", "rejected")}
            card["success"] = scores.get(name)
        new = {card["name"] for card in made}

        def order(card: dict[str, Any]) -> tuple[float, bool, bool, int]:
            name = card["name"]
            return scores.get(name, 1), name in scores, name not in new, card["difficulty"]

        return sorted(cards.values(), key=order)
