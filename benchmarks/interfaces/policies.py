"""Requests to a policy, in this process or through its server: `policies.py python|socket RUN WIDTH WORDS CLIENTS`."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from stopwatch import timed

import axis_jax
from axis_jax.policy.client import Client

REQUESTS, CAMERAS = 50, [f"observation.images.{name}" for name in "abc"]
_WORDS = ("put", "the", "red", "blue", "cup", "bowl", "in", "on", "drawer", "plate", "and", "then", "open", "left")


def sentence(words: int, seed: int) -> str:
    return " ".join(np.random.default_rng(seed).choice(_WORDS, words))


def request(width: int, words: int, seed: int = 0) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    images = {name: random.integers(0, 256, (width * 3 // 4, width, 3), "u1") for name in CAMERAS}
    return images | {"observation.state": random.uniform(-1, 1, 7), "prompt": sentence(words, seed)}


@contextlib.contextmanager
def serving(*words: object) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """`axis serve` on a free port of loopback, and its address."""
    line = [sys.executable, "-m", "axis_jax", "serve", "--port=0", *map(str, words)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (url := re.search(r"ws://[\d.]+:\d+", said)):
                said += (more := server.stderr.readline())
                if not more:
                    raise RuntimeError(said)
            yield server, url[0]
        finally:
            server.terminate()


def python(run: str, asked: dict[str, Any], clients: int) -> None:
    with timed("python: load_policy", own=True):
        policy = axis_jax.load_policy(run)
        policy.infer(asked)
    with timed("python: infer", own=True):
        for _ in range(REQUESTS):
            policy.infer(asked)


def socket(run: str, asked: dict[str, Any], clients: int) -> None:
    def converse(url: str) -> None:
        with Client(url) as client:
            for _ in range(REQUESTS):
                client.infer(asked)

    with contextlib.ExitStack() as stack:
        with timed("axis serve"):
            _, url = stack.enter_context(serving(run))
        with timed("socket: policy server"), ThreadPoolExecutor(clients) as pool:
            list(pool.map(converse, [url] * clients))


if __name__ == "__main__":
    way, run, width, words, clients = sys.argv[1:]
    {"python": python, "socket": socket}[way](run, request(int(width), int(words)), int(clients))
