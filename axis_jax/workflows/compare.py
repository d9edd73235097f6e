"""`axis compare`: whether a policy's actions agree with another server's, or with a recording.

openpi's server draws its own noise, so the two sides are compared as distributions, by a permutation test.
"""

import itertools
import logging
import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from axis_jax import registry
from axis_jax.errors import AxisError
from axis_jax.policy.agreement import ROUNDING, SIGNIFICANCE, differences
from axis_jax.policy.client import Client
from axis_jax.policy.examples import example_observation
from axis_jax.serving.recording import Exchange, read_recording
from axis_jax.vla.families import PI05
from axis_jax.vla.policy import ModelPolicy

log = logging.getLogger(__name__)

DOUBT, ROUNDS = 0.02, 3
"""While a p-value is below `DOUBT` and not decisive, the samples are doubled, for up to `ROUNDS` in all."""
ENOUGH = 512
"""With fewer chunks from each side, finding no difference is inconclusive."""
REPLAY_TOLERANCE = 0.025
TOGETHER = 16
"""How many of our chunks one call draws."""


def _ranges(policy: ModelPolicy) -> np.ndarray:
    return np.maximum(np.abs(policy.embodiment.actions.span), 1e-3)


def _draw(policy: ModelPolicy, observation: Mapping[str, Any], count: int, random: np.random.Generator) -> np.ndarray:
    shape = math.ceil(count / TOGETHER), TOGETHER, policy.action_horizon, policy.config.model.action_dim
    return np.concat([policy.draw(observation, noise) for noise in random.standard_normal(shape, np.float32)])[:count]


def _other_style(policy: ModelPolicy, observations: Sequence[Mapping[str, Any]]) -> np.ndarray | None:
    """The mean change in our chunks, with equal noise, if the state is put into the prompt or taken out of it."""
    model = policy.config.model
    if policy.family is not PI05 or model.state_input == "continuous":
        return None
    flipped = replace(model, state_input="none" if model.state_input == "prompt" else "prompt", max_prompt_tokens=1024)
    other = ModelPolicy(replace(policy.config, model=flipped), policy.tokenizer, policy.sampler)
    changed, plain = (
        [_draw(side, one, TOGETHER, np.random.default_rng(seed)).mean(axis=0) for seed, one in enumerate(observations)]
        for side in (other, policy)
    )
    return np.subtract(changed, plain) / _ranges(policy)


def compare_with_server(
    policy: ModelPolicy, client: Client, recorded: Iterable[Mapping[str, Any]], samples: int, seed: int
) -> dict[str, Any]:
    observations = [{key: value for key, value in one.items() if key not in ("noise", "rtc")} for one in recorded]
    if not observations:
        raise AxisError("There is no observation to send.")
    shape = policy.action_horizon, policy.embodiment.action_dim
    if (theirs := np.shape(client.infer(observations[0])["actions"])) != shape:
        return {"agree": False, "reason": f"Our chunks are {list(shape)} and the server's are {list(theirs)}."}
    suspect, chunks = _other_style(policy, observations), np.empty((2, len(observations), 0, *shape))
    random = np.random.default_rng([seed, 1])
    for _ in range(ROUNDS):
        more = max(samples, chunks.shape[2])
        log.info(f"Drawing {more} chunks from each side for each of {len(observations)} observations.")
        drawn = [
            [_draw(policy, one, more, random) for one in observations],
            [[client.infer(one)["actions"] for _ in range(more)] for one in observations],
        ]
        chunks = np.concatenate([chunks, drawn / _ranges(policy)], axis=2)
        if not np.isfinite(chunks).all():
            return {"agree": False, "reason": "One side gave NaN or infinite actions."}
        found = differences(chunks[0], chunks[1], suspect)
        chances = {name: one["p"] for name, one in found.items() if one["largest"] > ROUNDING}
        failed = [name for name, chance in chances.items() if chance <= SIGNIFICANCE]
        if failed or min(chances.values(), default=1) >= DOUBT:
            break
    drawn_in_all = len(observations) * chunks.shape[2]
    agree: bool | None = True
    reason = "The actions agree within sampling noise."
    if failed:
        checks = "weights, statistics (--asset-id, --normalization), prompt style (--state-in-prompt) and robot"
        agree, reason = (
            False,
            f"The actions differ by more than sampling noise. Check that both sides have the same {checks}.",
        )
    elif drawn_in_all < ENOUGH:
        agree, reason = None, f"No difference shows in {drawn_in_all} chunks, but it takes {ENOUGH} to rely on that."
    return {
        "agree": agree,
        "reason": reason,
        "observations": len(observations),
        "samples": chunks.shape[2],
        "tests": found,
    }


def compare_with_recording(policy: ModelPolicy, exchanges: Iterable[Exchange]) -> dict[str, Any]:
    """Replays each request with the noise that it had, which makes the comparison exact."""
    largest, count = 0.0, 0
    for count, exchange in enumerate(exchanges, 1):
        actions = policy.infer(exchange.observation, exchange.noise)["actions"]
        if actions.shape != exchange.actions.shape or not np.isfinite(actions).all():
            return {"agree": False, "reason": f"Request {count} gives actions of another shape, or NaN."}
        largest = max(largest, float((np.abs(actions - exchange.actions) / _ranges(policy)).max()))
    if not count:
        raise AxisError("The recording has no requests.")
    reason = f"Over {count:,} replayed requests, the actions differ by at most {largest:.2%} of their range."
    return {
        "agree": largest <= REPLAY_TOLERANCE,
        "reason": reason,
        "observations": count,
        "largest_difference": largest,
    }


def compare(
    path: str,
    overrides: Mapping[str, Any],
    against: str,
    recording: str | None = None,
    observations: int = 8,
    samples: int = 64,
    api_key: str | None = None,
) -> dict[str, Any]:
    """`against` is a server's URL, or a recording. The result has `reason`, and `agree`, which is None if unsure."""
    if kind := registry.kind_at(path):
        raise AxisError(f"Only image policies can be compared, and {path} is of the {kind.name} kind.")
    # Noise that both sides drew from one seed would make them look closer than they are.
    overrides = {"seed": secrets.randbits(63), **overrides}
    if "://" not in against:
        if recording is not None:
            raise AxisError("--recording gives observations for a server. To replay one, name it with --against alone.")
        if not Path(against).exists():
            raise AxisError(f"--against {against} is neither a ws:// URL nor a recording.")
        return compare_with_recording(registry.load_policy(path, **overrides), read_recording(against))
    with Client(against, api_key, timeout_s=600) as client:
        policy = registry.load_policy(path, **overrides)
        if recording is None:
            chosen = (example_observation(policy.embodiment, 224, seed) for seed in range(observations))
        else:
            stride = max(math.ceil(sum(1 for _ in read_recording(recording)) / observations), 1)
            chosen = (one.observation for one in itertools.islice(read_recording(recording), 0, None, stride))
        return compare_with_server(policy, client, chosen, samples, overrides["seed"])
