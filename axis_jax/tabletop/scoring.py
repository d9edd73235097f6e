"""Rolls a policy out on a task under one condition. A start depends only on the task, the seed and its number."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.stats import binomtest

from axis_jax import configs
from axis_jax.errors import AxisError
from axis_jax.tabletop import filming, model, robustness, rollouts
from axis_jax.tabletop.cameras import Sight
from axis_jax.tabletop.env import ACTION_SIZES, TabletopEnv, batch_size
from axis_jax.tabletop.task import Task
from axis_jax.tabletop.worlds import Control, State


@configs.strict
@dataclass(frozen=True)
class Protocol:
    """
    Attributes:
        rollouts: For each task and condition.
        replan: How many of a chunk's actions are carried out before the policy is asked again.
        seconds: The budget of a rollout, if not the task's own.
        size: Of the images, if not the policy's own.
    """

    rollouts: PositiveInt = 20
    seed: NonNegativeInt = 0
    replan: PositiveInt = 5
    seconds: PositiveFloat | None = None
    size: PositiveInt | None = None
    shadows: bool = True


class Candidate(NamedTuple):
    """A policy as the simulator needs it.

    Attributes:
        infer: From observations, and a generator for each one's sampling noise, to chunks `[world, step, action]`. It
            is also told the most observations that it will be given at once.
        cameras: The key of each camera that it takes.
        state: The state's key, if it takes one.
    """

    infer: Callable[[list[dict[str, Any]], list[np.random.Generator], int], np.ndarray]
    control: Control
    cameras: dict[str, str]
    state: str | None
    size: int


class Rollout(NamedTuple):
    """`sight` is the world's, with a row of `qpos` for each step."""

    world: int
    success: bool
    prompt: str
    severity: float
    sight: Sight
    env: TabletopEnv

    @property
    def seconds(self) -> float:
        return (len(self.sight.qpos) - 1) / model.RATE


class _Batch:
    """One batch of worlds, with what each is told and how badly it sees."""

    def __init__(
        self, env: TabletopEnv, start: State, candidate: Candidate, protocol: Protocol, condition: str
    ) -> None:
        self.env, self.start, self.candidate, self.protocol, self.condition = env, start, candidate, protocol, condition
        self.sight = jax.device_get(start.sight)
        self.random = [np.random.default_rng(key) for key in np.asarray(jax.random.key_data(start.key))]
        self.severity = [random.uniform() for random in self.random]

    def _observations(self, state: State, worlds: np.ndarray, prompts: Sequence[str]) -> Iterator[dict[str, Any]]:
        policy, size = self.candidate, self.protocol.size or self.candidate.size
        sights = jax.tree.map(lambda x: x[worlds], self.sight._replace(qpos=np.asarray(state.physics.qpos)))
        views = filming.film(self.env, sights, size, cameras=tuple(policy.cameras), shadows=self.protocol.shadows)
        numbers = np.asarray(state.hand if policy.control == "end_effector" else state.joints)
        for world, seen in zip(worlds, views, strict=True):
            sensing = self.condition, self.severity[world], self.random[world]
            images = {key: robustness.sensed(seen[name]["rgb"], name, *sensing) for name, key in policy.cameras.items()}
            yield images | {"prompt": prompts[world]} | ({policy.state: numbers[world]} if policy.state else {})

    def _ask(self, state: State, worlds: np.ndarray, prompts: Sequence[str]) -> list[np.ndarray]:
        """Every world's action at each step until the policy is asked again."""
        env, observations = self.env, list(self._observations(state, worlds, prompts))
        chunks = self.candidate.infer(observations, [self.random[world] for world in worlds], env.num_envs)
        if chunks.ndim != 3 or not chunks.shape[1] or chunks.shape[2] != env.action_size:
            raise AxisError(f"The policy gave actions of shape {chunks.shape[1:]}, not [steps, {env.action_size}].")
        actions = np.zeros((chunks.shape[1], env.num_envs, env.action_size), np.float32)
        actions[:, worlds] = chunks.swapaxes(0, 1)
        return list(actions[: self.protocol.replan])

    def play(self, first: int, prompts: Sequence[str]) -> Iterator[Rollout]:
        """A rollout for each prompt, numbered from `first`. Any other worlds only fill the batch."""
        env, state, seconds = self.env, self.start, self.protocol.seconds
        running, lengths = np.arange(env.num_envs) < len(prompts), np.ones(env.num_envs, int)
        path, actions = [self.sight.qpos], list[np.ndarray]()
        for _ in range(round(seconds * model.RATE) if seconds else env.max_steps):
            if not (running := running & ~np.asarray(state.success)).any():
                break
            actions = actions or self._ask(state, np.flatnonzero(running), prompts)
            state = env.step(state, actions.pop(0), running)
            path.append(np.asarray(state.physics.qpos))
            lengths += running
        qpos, success = np.stack(path, axis=1), np.asarray(state.success).tolist()
        for world, prompt in enumerate(prompts):
            sight = jax.tree.map(operator.itemgetter(world), self.sight)._replace(qpos=qpos[world, : lengths[world]])
            yield Rollout(first + world, success[world], prompt, self.severity[world], sight, env)


def rate(outcomes: Iterable[bool]) -> dict[str, Any]:
    """With Wilson's 95% interval."""
    successes, count = sum(outcomes := list(outcomes)), len(outcomes)
    low, high = binomtest(successes, count).proportion_ci(method="wilson")
    return {"successes": successes, "rollouts": count, "rate": successes / count, "interval": [float(low), float(high)]}


def control_of(action_dim: int) -> Control:
    for control, size in ACTION_SIZES.items():
        if size == action_dim:
            return control
    raise AxisError(
        f"The FR3 takes 7 numbers (hand pose, gripper) or 8 (joints, gripper). The policy gives {action_dim}."
    )


def score(
    candidate: Candidate, task: Task, condition: str, protocol: Protocol, suite: Sequence[Task]
) -> Iterator[Rollout]:
    scene, strengths = robustness.scene_for(task, condition)
    batch, devices = batch_size(protocol.rollouts), jax.local_device_count()
    env = TabletopEnv(scene, batch, candidate.control, strengths, devices=devices)
    for first in range(0, protocol.rollouts, batch):
        start = env.reset(rollouts.world_keys("evaluation", task.name, protocol.seed, range(first, first + batch)))
        worlds = _Batch(env, start, candidate, protocol, condition)
        randoms = [random.spawn(1)[0] for random in worlds.random[: protocol.rollouts - first]]
        yield from worlds.play(first, [robustness.prompt_for(task, condition, suite, random) for random in randoms])
