"""`axis web`, its pages in headless Chromium, an upload and the live port: `website.py STORE UPLOAD WATCHERS`.

WebGL's draw calls are emptied, which leaves the work that a machine with a GPU does on its CPU.
"""

import contextlib
import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from playwright.sync_api import Browser
from stopwatch import timed, wanted
from web.harness import TASK, chromium, running, warm_up
from web_page import NO_PIXELS

from axis_jax.interaction.motion.skeleton import STANDING

PAGES = {
    "page: gallery": ("/", "document.querySelector('.card canvas')?.getContext('2d').getImageData(0,0,1,1).data[3]"),
    "page: drive": (f"/drive/{TASK}?seed=0", "!document.querySelector('#hint').hidden"),
    "page: dashboard": ("/dashboard", "document.querySelector('#attempts small')"),
    "page: ratings": ("/dashboard/feedback", "document.querySelector('#latest small')"),
    "page: live": ("/live", "!document.querySelector('#go').disabled"),
}
"""Each one's path, and what holds once it is of use."""
FRAMES = 20


def visit(browser: Browser, url: str, part: str) -> None:
    """With nothing in the browser's cache."""
    with browser.new_page(viewport={"width": 960, "height": 640}, bypass_csp=True) as page:
        page.set_default_timeout(120_000)
        page.add_init_script(NO_PIXELS)
        if part in PAGES:
            with timed(part):
                page.goto(url + PAGES[part][0])
                page.wait_for_function(PAGES[part][1], polling=50)
            return
        page.goto(f"{url}/dashboard")
        page.wait_for_selector("#attempts button")
        with timed(part):
            page.click("#attempts button")
            page.wait_for_function("document.querySelector('#moment').max > 0", polling=50)


def upload(url: str, file: Path) -> None:
    with httpx.Client(base_url=url, timeout=120) as client:
        client.get(f"/api/tasks/{TASK}/start")
        with timed("web: upload"):
            answer = client.put(f"/api/tasks/{TASK}/attempts/0-slow", content=file.read_bytes()).json()
    if answer.get("verdict") != "accepted":
        sys.exit(f"The upload was answered with {answer}.")


def watch(port: int, room: str, is_person: bool) -> None:
    """Stays in a room until an interaction is recorded. The person starts it, and moves at 10 Hz."""
    with socket.create_connection(("127.0.0.1", port), 120) as link:

        def send(**message: object) -> None:
            link.sendall(json.dumps(message).encode() + b"\n")

        send(version=1, room=room, watch=["state"])
        states = map(json.loads, link.makefile("rb"))
        if is_person:
            send(type="start", command="handshake")
            next(state for state in states if state.get("status") == "waiting")
            for _ in range(FRAMES):
                send(type="joints", joints=(STANDING * [-1, -1, 1] + [1.2, 0, 0]).tolist(), time=(now := time.time()))
                next(state for state in states if time.time() > now + 0.1)
            send(type="stop")
        next(state for state in states if state.get("recorded"))


def main(store: str, uploads: str, watchers: str) -> None:
    with contextlib.ExitStack() as stack:
        with timed("axis web"):
            server, url = stack.enter_context(running(store, "--tcp-port=0"))
            port = next(int(line.split()[4].strip(".")) for line in server.stderr if "TCP port" in line)
            httpx.get(f"{url}/static/icon.svg", timeout=120).raise_for_status()
        with timed("axis web, warming up"):
            warm_up(server)
        if wanted("web: upload"):
            upload(url, Path(uploads, "slow.attempt"))
        if pages := [part for part in (*PAGES, "page: replay") if wanted(part)]:
            with chromium() as browser:
                for part in pages:
                    visit(browser, url, part)
        if wanted("socket: live port"):
            watch(port, "first", is_person=True)  # loads the models
            with timed("socket: live port"), ThreadPoolExecutor(int(watchers)) as pool:
                list(pool.map(lambda number: watch(port, "timed", number == 0), range(int(watchers))))


if __name__ == "__main__":
    main(*sys.argv[1:])
