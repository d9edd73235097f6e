"""The teleoperation page in headless Chromium: its first load, its physics, and the time from a key to motion.

    PYTHONPATH=tests python benchmarks/web_page.py [--task NAME] [--width 640] [--height 360] [--no-pixels]

Key to step ends when the page has poses in which the hand has moved. Key to frame ends when it has issued the next
frame's drawing, which shows them. Without a GPU, WebGL runs in software and competes with the physics:
`--no-pixels` empties its draw calls, which leaves the work that a machine with a GPU does on its CPU.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from web.harness import chromium, open_task, running, warm_up

WATCH = """
window.seen = { steps: [], delays: [] };
let [pressed, last] = [];
addEventListener("keydown", (event) => { pressed = [event.timeStamp, last]; }, true);
window.Worker = class extends Worker {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => {
      seen.ready ??= performance.now();
      seen.steps.push(performance.now());
      last = data.poses.slice(7 * 9, 7 * 9 + 3);
      if (!pressed || Math.hypot(...last.map((value, n) => value - pressed[1][n])) < 2e-4) return;
      const [began, step] = [pressed[0], performance.now()];
      pressed = undefined;
      requestAnimationFrame(() => seen.delays.push([step - began, performance.now() - began]));
    });
  }
};
"""
NO_PIXELS = "WebGL2RenderingContext.prototype.drawElements = () => {};"


def browser_processes() -> list[psutil.Process]:
    return [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]


def worker_cpu() -> float:
    return sum(
        thread.user_time + thread.system_time
        for process in browser_processes()
        for thread in process.threads()
        if (name := Path(f"/proc/{process.pid}/task/{thread.id}/comm")).exists() and "Dedicated" in name.read_text()
    )


def browser_cpu() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in browser_processes())


def measure(task: str, width: int, height: int, no_pixels: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as store, running(store) as (process, url), chromium() as browser:
        warm_up(process)
        page, sizes = browser.new_page(viewport={"width": width, "height": height}), []
        page.add_init_script(WATCH + NO_PIXELS * no_pixels)
        page.on("response", lambda response: sizes.append(int(response.headers.get("content-length", 0))))
        time.sleep(3)
        loading = browser_cpu()
        open_task(page, url, task=task)
        loading, loaded = browser_cpu() - loading, sum(sizes)
        page.keyboard.press("e")
        time.sleep(2)
        first, spent = page.evaluate("(seen.delays = [], seen.steps.length)"), worker_cpu()
        for press, pause in enumerate(np.random.default_rng(0).uniform(0.6, 0.7, 20)):
            page.keyboard.press("ad"[press % 2], delay=60)
            time.sleep(pause)
        seen, spent = page.evaluate("seen"), worker_cpu() - spent
    steps, delays = seen["steps"][first:], np.array(seen["delays"])
    return {
        "first_load_mb": loaded / 1e6,
        "ready_s": seen["ready"] / 1000,
        "ready_browser_cpu_s": loading,
        "simulated_over_wall_time": 50 * (len(steps) - 1) / (steps[-1] - steps[0]),
        "worker_share_of_a_core": spent / (len(steps) / 20),
        "presses": len(delays),
        **{
            f"key_to_{end}_{name}_ms": float(np.percentile(delays[:, column], share))
            for column, end in enumerate(("step", "frame"))
            for name, share in (("best", 0), ("median", 50), ("worst", 100))
        },
        "load_average": os.getloadavg()[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="put-onion-in-pot")
    parser.add_argument("--width", type=int, default=640)
    parser.add_argument("--height", type=int, default=360)
    parser.add_argument("--no-pixels", action="store_true")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))
