"""Names to presets, datasets and policies. Each is imported when it is asked for."""

import importlib
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from axis_jax.errors import unknown_name

if TYPE_CHECKING:
    from axis_jax.data.episodes import Dataset
    from axis_jax.tabletop.env import TabletopEnv
    from axis_jax.tabletop.task import Task
    from axis_jax.training.kinds import Kind
    from axis_jax.vla.recipe import PolicyRecipe


Episodes = str | int | Iterable[int] | None

KINDS = {
    "interaction": "axis_jax.interaction.kind",
    "tracker": "axis_jax.interaction.tracker.kind",
    "lidar": "axis_jax.interaction.lidar.kind",
    "skill": "axis_jax.kitchen.kind",
}
"""The modules of the models that are not image policies. A kind's presets begin with its name."""


def kind(name: str | None) -> Kind | None:
    """The kind of a preset, or of a stored model's `method`. Image policies have none."""
    module = KINDS.get(str(name).partition("_")[0])
    return importlib.import_module(module).KIND if module else None


def kind_at(path: str | os.PathLike[str]) -> Kind | None:
    """The kind of a stored model. To load it as well without a second look-up, pass what `stored.find` returns."""
    from axis_jax.training.stored import find

    return kind(find(path).record.get("method"))


def preset(name: str) -> PolicyRecipe:
    """A named training recipe."""
    from axis_jax.vla import presets as pi05
    from axis_jax.vla.baselines import presets as baselines

    presets: dict[str, PolicyRecipe] = {**pi05.PRESETS, **baselines.PRESETS}
    if name not in presets:
        raise unknown_name("preset", name, [*presets, *KINDS])
    return presets[name]


def open_dataset(
    path: str | os.PathLike[str], episodes: Episodes = None, exclude: Episodes = None, transform: str | None = None
) -> Dataset:
    """Opens a LeRobot, RLDS or LIBERO HDF5 dataset, in place or by its Hugging Face name, or a snapshot.

    Args:
        episodes: The ones to read, as numbers or as text such as `"0:50,60"`. Only those have to be present.
        exclude: The ones to leave out, written the same way.
        transform: A Python file that defines `episode(episode)`, `image(camera, pixels)` or both.
    """
    from axis_jax.data.ranges import format_ranges
    from axis_jax.data.sources import DataSource

    def as_text(chosen: Episodes) -> str | None:
        if chosen is None or isinstance(chosen, str):
            return chosen
        return format_ranges(chosen if isinstance(chosen, Iterable) else [chosen])

    return DataSource(os.fspath(path), as_text(episodes), as_text(exclude), transform=transform).open()


def make_env(name: str | os.PathLike[str] | Task, num_envs: int = 1, **options: Any) -> TabletopEnv:
    """Many worlds of one task: a built-in one by its name or instruction, a task file, or a `Task`.

    The options are those of `axis_jax.tabletop.env.TabletopEnv`: `control`, `randomization`, `engine`, `contacts` and
    `devices`.
    """
    from axis_jax.tabletop.env import TabletopEnv
    from axis_jax.tabletop.suite import load_task

    return TabletopEnv(load_task(name), num_envs, **options)


def load_policy(path: str | os.PathLike[str], **overrides: Any) -> Any:
    """Loads a run, a bundle, or an openpi or LeRobot checkpoint, from a folder, `gs://` or a Hugging Face name.

    An image policy's overrides are the fields of `axis_jax.vla.loading.Overrides`. One that changes the result is never
    guessed: if the checkpoint does not store it, the error names it.
    """
    from axis_jax.training.stored import find

    if other := kind_at(found := find(path)):
        return other.open(found, overrides)
    from axis_jax.vla.loading import load

    return load(found, overrides)
