"""Runs, bundles, checkpoints and servers, as the simulator needs them."""

import concurrent.futures
import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from axis_jax import registry
from axis_jax.data.robot import read_specs
from axis_jax.errors import AxisError
from axis_jax.mesh import make_mesh
from axis_jax.policy.client import Client
from axis_jax.tabletop import filming
from axis_jax.tabletop.scoring import Candidate, control_of
from axis_jax.vla.loading import open_source
from axis_jax.vla.policy import ModelPolicy
from axis_jax.vla.sampler import spread

_SERVERS = ("ws://", "wss://")
_CONNECTIONS, _OPENPI_SIZE = 16, 224
_LARGEST_BATCH = 64
"""On each device."""


def described_as(infer: Any, described: Mapping[str, Any]) -> Candidate:
    """Of a policy that describes itself as `axis serve` does."""
    cameras, state, control = described["camera_keys"], described["state_keys"], control_of(described["action_dim"])
    if (
        len(cameras) > 2
        or len(state) > 1
        or described.get("robot")
        or described["state_dim"] not in (0, described["action_dim"])
    ):
        raise AxisError(
            "The policy is for another robot: it does not take the FR3's two cameras and state. Score it with --data."
        )
    wrist_only = cameras == [filming.CAMERA_KEYS["wrist"]]
    keys = dict(zip(list(filming.CAMERA_KEYS)[wrist_only:], cameras, strict=False))
    return Candidate(infer, control, keys, state[0] if state else None, described["image_size"])


def local(policy: ModelPolicy) -> Candidate:
    """Batches are spread over this host's devices, and padded to few sizes, so that little is compiled."""
    mesh, model = make_mesh(devices=jax.local_devices()), policy.config.model
    policy.sampler = spread(policy.sampler, mesh)

    def infer(observations: list[dict[str, Any]], randoms: list[np.random.Generator], most: int) -> np.ndarray:
        noise = [random.standard_normal((model.action_horizon, model.action_dim), np.float32) for random in randoms]
        requests = list(map(policy.prepare, observations, noise, strict=True))
        size = min(most, mesh.size * (8 if jax.default_backend() == "cpu" else _LARGEST_BATCH))
        padded = requests + requests[-1:] * (-len(requests) % size)
        return np.concat([policy.run(padded[n : n + size]) for n in range(0, len(padded), size)])[: len(requests)]

    return described_as(infer, policy.metadata)


@contextlib.contextmanager
def _served(url: str, api_key: str | None, overrides: Mapping[str, Any]) -> Iterator[Candidate]:
    """Several connections ask at once, so that a server can batch them."""
    own = threading.local()
    with contextlib.ExitStack() as clients, concurrent.futures.ThreadPoolExecutor(_CONNECTIONS) as pool:

        def ask(observation: dict[str, Any]) -> np.ndarray:
            if not hasattr(own, "client"):
                own.client = clients.enter_context(Client(url, api_key))
            if (actions := own.client.infer(observation).get("actions")) is None:
                raise AxisError(f"{url} replied without 'actions'.")
            return np.asarray(actions, np.float32)

        described = clients.enter_context(Client(url, api_key)).metadata
        if "camera_keys" not in described:
            if "action_dim" not in overrides:
                raise AxisError(f"{url} does not describe its policy. Pass --action-dim 7 (hand pose) or 8 (joints).")
            width = int(overrides["action_dim"])
            robot = read_specs(overrides["robot"])[0] if "robot" in overrides else filming.robot_spec(control_of(width))
            described = {"camera_keys": [robot.cameras[slot] for slot in robot.slots], "state_keys": robot.state}
            described |= {"state_dim": width, "action_dim": width, "image_size": _OPENPI_SIZE}
        yield described_as(lambda observations, *_: np.stack(list(pool.map(ask, observations))), described)


def check(source: str, overrides: Mapping[str, Any], api_key: str | None) -> None:
    """Finds a wrong path or another robot's policy without reading any weights."""
    if source.startswith(_SERVERS):
        with _served(source, api_key, overrides):
            return
    described_as(None, open_source(source, overrides).config.describe())


def opened(
    source: str, overrides: Mapping[str, Any], api_key: str | None
) -> contextlib.AbstractContextManager[Candidate]:
    if source.startswith(_SERVERS):
        return _served(source, api_key, overrides)
    return contextlib.nullcontext(local(registry.load_policy(source, **overrides)))
