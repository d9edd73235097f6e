"""Which task an episode shows, and whether that task is held out."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from axis_jax import configs
from axis_jax.data.episodes import Dataset
from axis_jax.errors import AxisError, some


@functools.lru_cache(1 << 16)
def task_key(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation mean the same task."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


class Label(NamedTuple):
    """What an episode says of itself. `task` is its extra metadata's if it is `named`, or else its first prompt."""

    task: str
    named: bool
    prompts: tuple[str, ...]
    marked_held_out: bool

    @property
    def keys(self) -> set[str]:
        return set(map(task_key, (self.task, *self.prompts)))


def label_of(dataset: Dataset, episode: int) -> Label:
    extra, prompts = dataset.extra(episode), tuple(dict.fromkeys(dataset.read(episode, []).prompts))
    name, split = extra.get("task"), extra.get("split", "train")
    if split not in ("train", "held_out"):
        raise AxisError(f"Episode {episode} of {dataset.path} has split '{split}', and not train or held_out.")
    first = next(filter(task_key, prompts), "")
    return Label(first if name is None else str(name), name is not None, prompts, split == "held_out")


@configs.strict
@dataclass(frozen=True)
class HeldOut:
    """What training snapshots leave out.

    Attributes:
        tasks: No episode with one of these as its task, or among its prompts, is trained on.
        prompts: What those tasks' episodes are told. They give a held-out task away in data that names no tasks.
    """

    tasks: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()

    def covers(self, labels: Sequence[Label]) -> list[bool]:
        tasks, prompts = set(map(task_key, self.tasks)), set(map(task_key, self.prompts))
        return [bool((keys := label.keys) & tasks or (not label.named and keys & prompts)) for label in labels]


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each, the first to come."""
    return tuple(sorted({task_key(text): text for text in reversed(list(texts))}.values()))


def hold_out(labels: Sequence[Label], earlier: Sequence[HeldOut], typed: Sequence[str]) -> HeldOut:
    """All that was ever held out, the tasks that the user typed, and any task that has a held-out episode."""
    tasks = [task for before in earlier for task in before.tasks]
    known = set(map(task_key, tasks)).union(*(label.keys for label in labels))
    for text in typed:
        if task_key(text) not in known:
            names = some(map(repr, _distinct(label.task for label in labels)), limit=50)
            raise AxisError(f"No episode has the task or instruction '{text}'. The tasks are: {names}.")
    tasks += [*(label.task for label in labels if label.marked_held_out), *typed]
    while True:  # a task's name may be another task's instruction
        covered = HeldOut(tuple(tasks)).covers(labels)
        named = [label for label, held in zip(labels, covered, strict=True) if held and label.named]
        if {task_key(label.task) for label in named} <= set(map(task_key, tasks)):
            break
        tasks += _distinct(label.task for label in named)
    prompts = [prompt for before in earlier for prompt in before.prompts]
    prompts += [next(filter(task_key, label.prompts), "") for label in named]
    return HeldOut(_distinct(tasks), _distinct(filter(task_key, prompts)))
