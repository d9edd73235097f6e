"""Control steps a second in the kitchen, over scripted episodes of all five skills, with pictures brought to the host.

    taskset -c 0 python benchmarks/kitchen_speed.py                              # one core
    python benchmarks/kitchen_speed.py --worlds 2048 --processes 15              # a GPU host with 16 cores

docs/results/m-ember.md has the figures.
"""

import argparse
import contextlib
import time
from unittest import mock

import jax
import numpy as np

from axis_jax.kitchen import pool
from axis_jax.kitchen.env import SkillEnv
from axis_jax.kitchen.skills import SKILLS


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def measure(worlds: int, processes: int, size: int) -> str:
    steps, successes, resetting, stepping = 0, 0, np.zeros(2), np.zeros(2)
    for skill in SKILLS:
        own = SkillEnv(skill, worlds, size=size or 1)
        with contextlib.closing(pool.SkillPool(own, processes) if processes else own) as env:
            reset, step = (env.reset, env.step) if size or processes else (own.start, own.advance)
            reset(1)  # compiles, and waits for the processes
            step(env.scripted())
            before = clocks()
            reset(0)
            begun = clocks()
            for _ in range(env.horizon):
                step(env.scripted())
            resetting, stepping = resetting + begun - before, stepping + clocks() - begun
            steps, successes = steps + worlds * env.horizon, successes + env.success().sum()
    (wall, cpu), (whole_wall, whole_cpu) = steps / stepping, steps / (stepping + resetting)
    return (
        f"{wall:,.0f} a second ({whole_wall:,.0f} with resets); {cpu:,.0f} a second of this process's CPU "
        f"({whole_cpu:,.0f}); {successes} of {worlds * len(SKILLS)} episodes succeed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--worlds", type=int, default=32)
    parser.add_argument("--processes", type=int, default=0, help="that simulate, while this one draws")
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[0, 48, 112], help="of the two cameras; 0 is no cameras"
    )
    arguments = parser.parse_args()
    print(f"{arguments.worlds:,} worlds, drawn on {jax.devices()[0].device_kind}")
    for size in arguments.sizes:
        cameras = f"two {size} px cameras" if size else "no cameras"
        # Without cameras, a pool still gathers all that would be drawn and puts the scenery on the device.
        with contextlib.nullcontext() if size else mock.patch.object(pool, "pictures", lambda *_: {}):
            print(f"{cameras}: {measure(arguments.worlds, arguments.processes, size)}", flush=True)


if __name__ == "__main__":
    main()
