"""`axis serve`: load, check, compile, and only then listen."""

import contextlib
import ipaddress
import logging
import secrets
import socket
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from axis_jax.errors import AxisError
from axis_jax.serving.formats.bundle import check_example
from axis_jax.serving.recording import Recorder
from axis_jax.serving.scheduler import Scheduler
from axis_jax.serving.server import PolicyServer
from axis_jax.vla.config import STATE_INPUTS
from axis_jax.vla.loading import open_source
from axis_jax.vla.policy import ModelPolicy

log = logging.getLogger(__name__)


def load_checked(path: str, overrides: Mapping[str, Any]) -> ModelPolicy:
    """A policy; for a bundle, one that has reproduced its recorded example."""
    source = open_source(path, overrides)
    weights = source.weights()
    policy, spec = source.policy(weights), source.config.describe()
    if source.checkpoint.kind == "bundle":
        difference = check_example(source, weights, policy)
        log.info(f"The bundle gives its example's actions, within {difference:.1e} of their range.")
    keys = ", ".join(spec["camera_keys"] + spec["state_keys"])
    log.info(f"It takes {keys} and prompt, and gives {spec['action_horizon']} actions of {spec['action_dim']} values.")
    log.info(STATE_INPUTS[source.config.model.state_input])
    return policy


def bind(host: str, port: int) -> socket.socket:
    """A socket that does not listen yet, so that a port in use is found before any compiling."""
    sock = None
    try:
        family, kind, number, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        sock = socket.socket(family, kind, number)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((address[0], port, *address[2:]))
    except (OSError, OverflowError, UnicodeError) as error:
        if sock:
            sock.close()
        raise AxisError(f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from None
    return sock


def key_for(address: str, api_key: str | None) -> str | None:
    """Beyond loopback there is always a key."""
    if api_key is not None and not (api_key and api_key.isascii() and api_key.isprintable() and " " not in api_key):
        raise AxisError("An API key must be printable ASCII, without spaces.")
    if api_key is None and not ipaddress.ip_address(address).is_loopback:
        api_key = secrets.token_urlsafe(24)
        log.info(f"Other machines can reach this address, so clients need this API key: {api_key}")
    return api_key


@contextlib.contextmanager
def serving(
    policy: ModelPolicy,
    sock: socket.socket,
    api_key: str | None = None,
    max_batch: int = 4,
    record: Path | None = None,
    warm: bool = True,
) -> Iterator[str]:
    """Serves in the background on a socket from `bind`, and yields its URL."""
    if not 1 <= max_batch <= 256:
        raise AxisError("--max-batch must be from 1 to 256.")
    host, port = sock.getsockname()[:2]
    with sock, contextlib.ExitStack() as stack:
        api_key, started = key_for(host, api_key), time.perf_counter()
        recorder = stack.enter_context(contextlib.closing(Recorder(record))) if record else None
        scheduler = stack.enter_context(contextlib.closing(Scheduler(policy, max_batch)))
        if warm:
            log.info("Compiling for every prompt length and batch size.")
            scheduler.warm_up()
        stack.enter_context(PolicyServer(scheduler, api_key, recorder).listening(sock))
        url = f"ws://{f'[{host}]' if ':' in host else host}:{port}"
        recording = f" Recording to {recorder.path}." if recorder else ""
        log.info(f"Listening on {url} after {time.perf_counter() - started:.1f} s.{recording}")
        yield url
