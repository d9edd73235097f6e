"""`axis web` under 100 contributors at once, and its dashboard with 500,000 attempts.

    PYTHONPATH=tests python benchmarks/web_load.py [--contributors 100] [--each 2] [--rows 500000]

The uploads are scripted attempts at four tasks, slowed to a person's pace. Each is one of the four with a recorded
number changed in its last digits, so the server replays every one. Each contributor has a loopback address of its own.
The dashboard's rows are synthetic, and have no files.
"""

import argparse
import asyncio
import contextlib
import json
import os
import ssl
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import psutil
from web.harness import chromium, running, scripted, signed, upload, warm_up

from axis_jax.data.attempts import Attempt, find_attempts, read_attempt
from axis_jax.data.store import Store
from axis_jax.tabletop import suite
from axis_jax.web.scenes import Scene

TASKS = {"pick-up-block": 8, "put-onion-in-pot": 5, "open-microwave": 5, "push-sponge-onto-mat": 4}
"""How many times slower than the expert."""
UNUSED_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""Spares each client from loading every certificate."""
FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
INSERT INTO attempts (id, task, contributor, received, day, seconds, verdict, reason, digest)
SELECT i || '-synthetic', ?2 ->> (i % json_array_length(?2)), 'person ' || (i * 7 % 5000),
    date('2026-01-01', (i / 1500) || ' days') || 'T12:00:00+00:00', date('2026-01-01', (i / 1500) || ' days'), 30,
    iif(i % 13, 'accepted', 'replay'), iif(i % 13, NULL, 'its commands fail in physics'), '' FROM n
"""


def variant(attempt: Attempt, number: int) -> Attempt:
    qpos = attempt.series["qpos"].copy()
    qpos[1, 7] += 1e-8 * (number + 1)
    return signed(replace(attempt, series=attempt.series | {"qpos": qpos}), id=f"0-{number}", contributor=str(number))


async def contribute(url: str, number: int, attempts: list[Attempt]) -> list[dict[str, str]]:
    transport = httpx.AsyncHTTPTransport(local_address=f"127.0.1.{number % 250 + 1}", verify=UNUSED_TLS)
    async with httpx.AsyncClient(base_url=url, transport=transport, timeout=600) as client:
        return [(await upload(client, attempt)).raise_for_status().json() for attempt in attempts]


async def crowd(url: str, shares: list[list[Attempt]]) -> list[dict[str, str]]:
    answers = await asyncio.gather(*(contribute(url, number, share) for number, share in enumerate(shares)))
    return [answer for own in answers for answer in own]


def cpu_of(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def uploads(store: Path, contributors: int, each: int) -> dict[str, float]:
    bases = [scripted(Scene(suite.built_in(task)), 0, slower) for task, slower in TASKS.items()]
    attempts = [variant(bases[number % len(bases)], number) for number in range(contributors * each)]
    with running(store) as (process, url):
        warm_up(process)
        began, spent = time.monotonic(), cpu_of(process.pid)
        answers = asyncio.run(crowd(url, [attempts[first::contributors] for first in range(contributors)]))
        wall, spent = time.monotonic() - began, cpu_of(process.pid) - spent
        process.kill()
    return {
        "attempt_seconds": float(np.mean([attempt.seconds for attempt in attempts])),
        "sent": len(attempts),
        "accepted": sum(answer["verdict"] == "accepted" for answer in answers),
        "read_after_kill": len([read_attempt(path) for path in find_attempts([store])]),
        "uploads_per_s": len(attempts) / wall,
        "server_cpu_ms_per_upload": 1000 * spent / len(attempts),
    }


def fill(index: Store, rows: int) -> None:
    index.rows("PRAGMA cache_size = -200000")
    index.rows(FILL, rows, json.dumps(list(suite.entries())))


def dashboard(store: Path, rows: int) -> dict[str, float]:
    with contextlib.closing(Store(store)) as index:
        fill(index, rows)
    with running(store) as (process, url), chromium() as browser:
        warm_up(process)
        times, spent = [], cpu_of(process.pid)
        for _ in range(5):
            with browser.new_page() as page:
                page.goto(f"{url}/dashboard", wait_until="commit")
                page.wait_for_selector("#attempts small", state="attached")
                times.append(page.evaluate("performance.now()"))
        return {"dashboard_ms": float(np.median(times)), "dashboard_server_cpu_ms": 200 * (cpu_of(process.pid) - spent)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"contributors": 100, "each": 2, "rows": 500_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = uploads(Path(folder), flags.contributors, flags.each) if flags.each else {}
        found |= dashboard(Path(folder), flags.rows) if flags.rows else {}
    print(json.dumps(found | {"load_average": os.getloadavg()[0]}, indent=1))
