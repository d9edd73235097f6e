"""A real server, a real browser, and scripted stand-ins for a person. The benchmarks use them too."""

import contextlib
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
from playwright.sync_api import sync_playwright

from axis_jax.data.attempts import encode_attempt
from axis_jax.tabletop import rollouts

TASK = "pick-up-block"
_QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def running(store, *flags):
    """`axis web` in a process of its own, on a free port of loopback. Yields the process and the first link."""
    words = [sys.executable, "-m", "axis_jax", "web", f"--store={store}", "--port=0", *map(str, flags)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (link := re.search(r"https?://\S+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield process, link[0]
        finally:
            process.terminate()


def warm_up(process):
    """Waits until the server has compiled what its visitors share."""
    assert any("Warmed up" in line for line in process.stderr)


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "These tests need Debian's chromium, which .ci/run installs."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--enable-unsafe-swiftshader"])
        yield browser
        browser.close()


def wait_until(holds):
    end = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < end, "It did not happen within a minute."
        time.sleep(0.1)


def open_task(page, url, seed=0, task=TASK):
    """Returns the start that the server dealt."""
    with page.expect_response("**/start*") as start:
        page.goto(f"{url}/drive/{task}?seed={seed}")
    page.wait_for_selector("#hint")
    return start.value.json()


def place(page):
    """The target in metres, as the page shows it."""
    return np.array(re.findall(r"-?\d+\.\d", page.text_content("#place")), float) / 100


def steer(page, goal, axes, within=0.007):
    """Presses keys, for less long as the target nears the goal. The camera faces the robot."""
    for _ in range(80):
        away = goal - place(page)
        if not (off := [axis for axis in axes if abs(away[axis]) > within]):
            return
        keys = [("ws", "ad", "qe")[axis][int(away[axis] > 0)] for axis in off]
        is_near = (nearest := abs(away[off]).min()) < 0.05
        keys = ["Shift"] * int(is_near) + [f"Key{key.upper()}" for key in keys]
        for key in keys:
            page.keyboard.down(key)
        time.sleep((10 if is_near else 3.5) * (nearest - within))
        for key in reversed(keys):
            page.keyboard.up(key)
        shown = page.text_content("#place")
        while time.sleep(0.1) or shown != (shown := page.text_content("#place")):
            pass
    raise AssertionError(f"The target is at {place(page)}, not {goal}.")


def pick_up(page, start):
    """Lifts the first object with key presses alone."""
    block = np.array([*start["qpos"][11:13], 0.02])
    steer(page, np.add(block, (0, 0, 0.08)), (0, 1, 2))
    steer(page, block, (2,))
    page.keyboard.press("Space")
    time.sleep(0.8)
    page.keyboard.down("e")
    wait_until(lambda: place(page)[2] > 0.2 or page.is_visible("#result"))
    page.keyboard.up("e")


def scripted(scene, seed, slower=1):
    """The expert's attempt from the start that the server deals for `seed`, stepped by the JAX environment."""
    start = scene.env.reset(rollouts.world_keys("collection", scene.task.name, seed, [0]))
    expert, waiting = rollouts.expert(scene.env, start), []

    def act(state, running):
        if not waiting:
            waiting.extend([tuple(np.array(part) for part in expert(state, running))] * slower)
        return waiting.pop()

    return rollouts.record(scene.env, start, act, [f"{seed}-scripted"], limit=slower * scene.env.max_steps)[0]


def signed(attempt, **header):
    return replace(attempt, header=replace(attempt.header, **header))


def upload(client, attempt, **options):
    path = f"/api/tasks/{attempt.header.task['name']}/attempts/{attempt.header.id}"
    return client.put(path, content=encode_attempt(attempt), **options)
