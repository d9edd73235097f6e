"""Retargeting's speed and error on a set of motion capture, in CPU time once the solver is compiled.

taskset -c 0 python benchmarks/retargeting.py PATH [--partner ...] [any flag of `axis data retarget` but --out]
"""

import json
import sys
import time

import jax
import numpy as np

from axis_jax.cli.data.motion import hints_of
from axis_jax.cli.main import build_parser
from axis_jax.interaction.motion.readers.detect import read_recordings
from axis_jax.interaction.motion.skeleton import HANDS
from axis_jax.interaction.retargeting import ik
from axis_jax.interaction.retargeting.retarget import Imitator, retarget
from axis_jax.interaction.retargeting.robot import load_robot


def each_ms(step, frames):
    step(frames[0])
    start = time.process_time()
    for frame in np.resize(frames, (500, *frames.shape[1:])):
        step(frame)
    return round(2 * (time.process_time() - start), 3)


def main(words):
    arguments = build_parser().parse_args(["data", "retarget", "--out=.", *words])
    robot = load_robot(arguments.robot, arguments.mjcf)
    _, recordings = read_recordings(arguments.paths, hints_of(arguments), arguments.partner)
    retarget(robot, recordings[:1])
    start = time.process_time()
    clips, errors = retarget(robot, recordings, arguments.balance)
    seconds = time.process_time() - start
    follow = jax.jit(lambda targets: ik.follow(robot, clips[0].qpos[0], targets))
    report = {
        "frames": len(errors),
        "frames_per_s": round(len(errors) / seconds),
        "error_mm": round(1000 * float(errors.mean()), 1),
        "hand_error_mm": round(1000 * float(errors[:, HANDS].mean()), 1),
        "worst_percent_mm": round(1000 * float(np.percentile(errors.mean(1), 99)), 1),
        "follow_ms": each_ms(lambda targets: np.asarray(follow(targets)), clips[0].points),
        "imitate_ms": each_ms(Imitator(robot).step, recordings[0].people[0]),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1:])
