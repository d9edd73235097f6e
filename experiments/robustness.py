"""The demo's tasks and attempts, with half of them rendered at random and most prompts reworded.

    python experiments/robustness.py OUT [--presets small act_small diffusion_small] [--axes clean ...]

Each preset trains on that scripted data, and is scored on the demo's unseen starts. The same line resumes.
docs/results/axis.md has the result and its time.
"""

import argparse
import logging
from pathlib import Path

from axis_jax.data.attempts import find_attempts
from axis_jax.data.sources import DataSource
from axis_jax.tabletop.robustness import AXES
from axis_jax.tabletop.scoring import Protocol
from axis_jax.workflows import demo
from axis_jax.workflows.clean import clean
from axis_jax.workflows.generate import generate
from axis_jax.workflows.render import RenderConfig, render
from axis_jax.workflows.simulate import simulate
from axis_jax.workflows.train import train

SIZE = demo.Size()
CHANGES = {"small": demo.TRAINING | {"steps": SIZE.steps}, "act_small": {}, "diffusion_small": {}}


def datasets(out, tasks):
    """Every other attempt is plain, and the rest are randomised."""
    halves = [out / "plain", out / "randomised"]
    if not (halves[-1] / "meta/info.json").exists():
        generate(tasks, out / "attempts", SIZE.attempts, randomization=demo.STARTS)
        clean([out / "attempts"], out / "clean")
        for strength, half in enumerate(halves):
            looks = RenderConfig(size=96, shadows=False, randomization=strength, reword=0.75)
            render(find_attempts([out / "clean"])[strength::2], half, looks)
    return [DataSource(str(half)) for half in halves]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--presets", nargs="*", choices=CHANGES, default=["small"])
    parser.add_argument("--axes", nargs="+", default=["clean", *AXES])
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("axis_jax").setLevel(logging.INFO)
    tasks, protocol = demo.tasks(), Protocol(SIZE.rollouts, seconds=SIZE.seconds, shadows=False)
    data = datasets(arguments.out, tasks)
    for preset in arguments.presets:
        run = arguments.out / preset
        train(preset, data, str(run), CHANGES[preset])
        (result,) = simulate([str(run)], tasks, run / "report", protocol, arguments.axes, videos=0)["policies"].values()
        print(preset, *(f"{name} {score['rate']:.0%}" for name, score in result["conditions"].items()), sep=" | ")
