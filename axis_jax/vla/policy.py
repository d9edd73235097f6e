"""A model of any family as a policy: from a robot's observations to its actions."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from axis_jax.data.images import fit_square
from axis_jax.data.sample import Sample
from axis_jax.errors import AxisError
from axis_jax.policy.observations import Committed, read_committed, read_noise, read_observation
from axis_jax.vla import flow
from axis_jax.vla.config import PolicyConfig
from axis_jax.vla.families import PI05, family_of
from axis_jax.vla.inputs import Batcher
from axis_jax.vla.sampler import Sampler
from axis_jax.vla.tokenizer import Tokenizer


class Request(NamedTuple):
    """An observation that has been checked, resized, normalised and tokenised. `state` is not normalised."""

    sample: Sample
    tokens: list[int]
    state: np.ndarray
    noise: np.ndarray
    committed: Committed | None


class ModelPolicy:
    """Use `axis_jax.load_policy` to make one. Its config has exactly one embodiment."""

    def __init__(self, config: PolicyConfig, tokenizer: Tokenizer, sampler: Sampler, seed: int = 0) -> None:
        self.config, self.tokenizer, self.sampler = config, tokenizer, sampler
        self.family, (self.embodiment,) = family_of(config.model), config.embodiments
        robot = self.embodiment.robot
        self.batcher = Batcher(
            config.model, tokenizer, robot.slots, bool(robot.optional_slots), pad_state=config.pad_state
        )
        self._random = np.random.default_rng(seed)

    @property
    def action_horizon(self) -> int:
        return self.config.model.action_horizon

    @property
    def metadata(self) -> dict[str, Any]:
        return self.config.describe()

    def reset(self) -> None:
        """For loops written against openpi's policies. Nothing is remembered between calls."""

    def prepare(self, observation: Mapping[str, Any], noise: object = None) -> Request:
        """Everything that can go wrong with one observation goes wrong here. It is safe to call from any thread."""
        model, embodiment = self.config.model, self.embodiment
        images, state, prompt = read_observation(observation, embodiment, self.config.prompt)
        images = {slot: fit_square(rgb, model.vision.image_size, self.config.antialias) for slot, rgb in images.items()}
        sample, shape = (
            Sample(images, embodiment.state.normalize(state), prompt),
            (self.action_horizon, model.action_dim),
        )
        start = self._random.standard_normal(shape, np.float32) if noise is None else read_noise(noise, shape)
        committed = read_committed(observation.get("rtc"), self.action_horizon, embodiment.action_dim)
        if committed is not None and not self.family.guided:
            raise AxisError(f"{self.family.title} cannot be guided by the chunk being executed. Leave 'rtc' out.")
        return Request(sample, self.batcher.tokens(sample), state, start, committed)

    def _guidance(self, requests: Sequence[Request]) -> flow.Guidance | None:
        if all(request.committed is None for request in requests):
            return None
        target, weights = np.zeros((2, len(requests), *requests[0].noise.shape), np.float32)
        for index, request in enumerate(requests):
            if request.committed is not None:
                actions, delay, _ = request.committed
                inside = index, slice(len(actions)), slice(self.embodiment.action_dim)
                target[inside] = self.embodiment.encode_actions(
                    self.embodiment.robot.actions_to_model(actions), request.state
                )
                weights[inside] = flow.soft_mask(len(actions), delay)[:, None]
        strengths = [request.committed.strength if request.committed else 0 for request in requests]
        return flow.Guidance(target, weights, np.array(strengths, np.float32))

    def run(self, requests: Sequence[Request], text_slots: int | None = None) -> np.ndarray:
        """Actions for prepared requests. A program is compiled per batch size, text slots, and use of guidance."""
        batcher = replace(self.batcher, text_slots=text_slots) if text_slots else self.batcher
        observation = batcher.observation([r.sample for r in requests], [r.tokens for r in requests])
        predicted = self.sampler(observation, np.stack([r.noise for r in requests]), self._guidance(requests))
        actions = self.embodiment.decode_actions(predicted, np.stack([r.state for r in requests]))
        for chunk, request in zip(actions, requests, strict=True):
            if request.committed is not None:  # these will have been executed by the time that the chunk arrives
                chunk[: request.committed.delay] = request.committed.actions[: request.committed.delay]
        return actions

    def draw(self, observation: Mapping[str, Any], noise: np.ndarray) -> np.ndarray:
        """One observation's chunk for each of `noise [chunk, step, action_dim]`. π0.5 reads the images only once."""
        request = self.prepare(observation)._replace(committed=None)
        if self.family is not PI05:
            return self.run([request._replace(noise=one) for one in noise])
        inputs = self.batcher.observation([request.sample], [request.tokens])
        return self.embodiment.decode_actions(self.sampler(inputs, noise[None], None)[0], request.state)

    def infer_batch(self, observations: Sequence[Mapping[str, Any]], noise: np.ndarray | None = None) -> np.ndarray:
        """float32 `[observation, step, action_dim]`, in the robot's own units.

        Args:
            noise: Where sampling starts, `[observation, step, the model's action_dim]`. It is drawn if not given.
        """
        if not observations or (noise is not None and len(noise) != len(observations)):
            raise AxisError("There must be at least one observation, and noise for each or for none.")
        return self.run([self.prepare(one, None if noise is None else noise[i]) for i, one in enumerate(observations)])

    def infer(self, observation: Mapping[str, Any], noise: np.ndarray | None = None) -> dict[str, Any]:
        """`{"actions": [step, action_dim], "policy_timing": {"infer_ms": ...}}`, as from openpi's `Policy.infer`."""
        started = time.perf_counter()
        (actions,) = self.run([self.prepare(observation, noise)])
        return {"actions": actions, "policy_timing": {"infer_ms": 1000 * (time.perf_counter() - started)}}
