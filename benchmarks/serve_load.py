"""32 clients against `axis serve`, checking every reply and watching the server's memory.

    python benchmarks/serve_load.py PATH [REQUESTS]

Each client cycles through requests of its own, with their own noise, whose answers were computed beforehand.
"""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

import axis_jax
from axis_jax.policy.client import Client
from axis_jax.policy.examples import example_observation

CLIENTS, CASES = 32, 8


def main(path, requests="100000"):
    policy, cases = axis_jax.load_policy(path), []
    for seed in range(CLIENTS * CASES):
        request = example_observation(policy.embodiment, 64, seed)
        request["noise"] = policy.prepare(request).noise
        cases.append((request, policy.infer(request, request["noise"])["actions"]))

    def converse(index):
        with Client(url) as client:
            own = (cases[index * CASES + turn % CASES] for turn in range(int(requests) // CLIENTS))
            return sum(not np.allclose(client.infer(request)["actions"], answer, atol=1e-3) for request, answer in own)

    launched, memory = time.perf_counter(), []
    with subprocess.Popen(
        [sys.executable, "-m", "axis_jax", "serve", path, "--port=0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"ws://[\d.]+:\d+", line)))
            started = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [pool.submit(converse, index) for index in range(CLIENTS)]
                while wait(clients, timeout=10).not_done:
                    memory.append(
                        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) // 1024
                    )
        finally:
            server.terminate()
        result = {"ready_s": started - launched, "requests_per_s": int(requests) / (time.perf_counter() - started)}
    print(json.dumps(result | {"wrong": sum(client.result() for client in clients), "server_mb_every_10_s": memory}))


if __name__ == "__main__":
    main(*sys.argv[1:])
