"""Kinds of model other than the image policies, and what each gives to `train`, `eval`, `export` and `load_policy`."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors
import safetensors.numpy
from etils import epath
from pydantic import NonNegativeInt, PositiveInt

from axis_jax import configs, mesh
from axis_jax.errors import AxisError, unknown_name
from axis_jax.storage import locate, reading
from axis_jax.training import bundles, hosts, loop, run
from axis_jax.training.arrays import StoredArrays
from axis_jax.training.checkpoints import StepChoice, served_weights
from axis_jax.training.config import MAY_CHANGE, TrainConfig, with_decay_pinned
from axis_jax.training.method import Method, Objective
from axis_jax.training.step import Trainer
from axis_jax.training.stored import find


@dataclass(frozen=True)
class Job:
    """One run's work.

    Attributes:
        record: JSON that loading needs beside the config, and a digest of the data. A resumed run must give the same.
    """

    objective: Objective
    method: Method
    record: Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    """What a run or a bundle holds. `record` is its `Job`'s, and `params` are the weights that are served."""

    kind: str
    config: Any
    record: Mapping[str, Any]
    params: dict[str, np.ndarray]

    def stored(self) -> dict[str, Any]:
        return {"method": self.kind, "config": configs.dump(self.config), "model": self.record}

    def write(self, folder: Path) -> None:
        """As a bundle, with a digest of its weights."""
        params = {name: np.asarray(weight, order="C") for name, weight in self.params.items()}
        bundles.write(folder, self.stored() | {"sha256": digest_of(params)}, params)


def digest_of(params: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(params):
        digest.update(name.encode() + params[name].tobytes())
    return digest.hexdigest()


class Runnable(Protocol):
    def infer(self, observation: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
        """The same observation always gives the same arrays, of which one is `actions`."""

    def example(self) -> Mapping[str, Any]:
        """An observation, of arrays and text."""


@dataclass(frozen=True)
class Trial:
    """What `axis eval` was asked for. None leaves the choice to the kind."""

    out: Path
    data: str | None = None
    suite: Sequence[str] = ()
    rollouts: PositiveInt | None = None
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class Kind:
    """
    Attributes:
        config: The dataclass of its presets, which extends `TrainConfig`.
        job: `(config, data paths, the run's folder, the model that --init names)`.
        load: `(model, **overrides)`.
        evaluate: Gives a JSON report, whose `lines` are what the terminal shows.
        may_change: Its own settings that can differ when a run resumes.
    """

    name: str
    config: type[TrainConfig]
    presets: Mapping[str, TrainConfig]
    job: Callable[[Any, Sequence[str], epath.Path, Model | None], Job]
    load: Callable[..., Runnable]
    evaluate: Callable[[Any, Trial], dict[str, Any]]
    may_change: Sequence[str] = ()

    def preset(self, name: str, overrides: Mapping[str, Any]) -> Any:
        if name not in self.presets:
            raise unknown_name("preset", name, self.presets)
        return configs.override(self.presets[name], overrides)

    def open(self, path: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Any:
        """The overrides are `step`, and whatever `load` takes by name."""
        known = ["step", *list(inspect.signature(self.load).parameters)[1:]]
        if unknown := sorted(set(overrides) - set(known)):
            raise unknown_name(f"override for {self.name} models", unknown[0], known)
        own = dict(overrides)
        model = read_model(self, path, own.pop("step", None))
        with reading(f"The record in {path}"):
            return self.load(model, **own)


def _bundled_weights(file: epath.Path, digest: str | None) -> dict[str, np.ndarray]:
    try:
        params = safetensors.numpy.load_file(os.fspath(file))
    except (safetensors.SafetensorError, OSError) as error:
        raise AxisError(f"{file} cannot be read: {error}") from None
    if digest not in (None, digest_of(params)):
        raise AxisError(f"{file} is damaged, or belongs to another bundle.")
    return params


def read_model(kind: Kind, path: str | os.PathLike[str], step: StepChoice | None = None) -> Model:
    mesh.use_compile_cache()
    found = find(path)
    folder, record = found.path, found.record
    if (method := record.get("method")) != kind.name:
        found_kind = f": its method is {method!r}" if record else ""
        raise AxisError(f"{path} is not a run or a bundle of the {kind.name} kind{found_kind}.")
    if found.is_run:
        choice: Any = StepChoice
        params = served_weights(folder, configs.parse(choice, found.step or step or "latest", "Bad step")).read()
        params |= StoredArrays(folder / run.FROZEN).read() if record.get("has_frozen") else {}
    elif step is None:
        params = _bundled_weights(folder / bundles.WEIGHTS, record.get("sha256"))
    else:
        raise AxisError(f"{path} is not a run, so it has no step to choose.")
    with reading(f"The record in {path}"):
        return Model(kind.name, configs.parse(kind.config, record["config"], folder), record["model"], params)


@hosts.joined()
def train(
    kind: Kind, config: TrainConfig, data: Sequence[str], out: str | os.PathLike[str], init: str | None = None
) -> None:
    """Starts a run in `out`, or resumes the one that is there."""
    folder = locate(out)
    mesh.use_compile_cache()
    stored = run.stored_record(folder)
    before = run.stored_config(folder, stored, kind.name, kind.config) if stored else None
    config = with_decay_pinned(config, before)
    if before:
        run.refuse_changes(folder, configs.dump(before), configs.dump(config), (*MAY_CHANGE, *kind.may_change))
    first = read_model(kind, init) if init else None
    with run.claimed(folder):
        job = kind.job(config, data, folder, first)
        trainer = Trainer(job.objective, config, mesh.make_mesh(config.fsdp))
        if stored:
            with reading(folder / run.RECORD):
                run.refuse_changes(folder, dict(stored["model"]), job.record, ())
        record = Model(kind.name, config, job.record, {}).stored()
        run.write_record(folder, record | {"has_frozen": bool(trainer.abstract_frozen)})
        loop.train(job.method, trainer, folder)
