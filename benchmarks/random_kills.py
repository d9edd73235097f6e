"""Kills a two-process run at random moments, and compares every loss with those of a run that was left alone.

    python benchmarks/random_kills.py --data PATH [--kills 50] [--config.NAME=VALUE ...]

One kill in five lands during start-up. The rest land among the steps, where a save is often in progress.
"""

import argparse
import collections
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SAVE_EVERY = 3


def start(line, out, steps, save_every=SAVE_EVERY):
    launch = [sys.executable, "-m", "axis_jax", "launch", "local", "--processes=2", "--", "train", "debug", *line]
    flags = [f"--out={out}", f"--config.steps={steps}", f"--config.save_every={save_every}"]
    return subprocess.Popen([*launch, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def read_until(job, text):
    printed = ""
    while text not in printed:
        printed += (line := job.stderr.readline())
        assert line, printed
    return printed


def newest(out):
    return max((int(folder.name) for folder in out.glob("checkpoints/*") if folder.name.isdigit()), default=0)


def losses(out):
    return [(row["step"], row["loss"]) for row in map(json.loads, (out / "metrics.jsonl").read_text().splitlines())]


def kill_once(line, out, chance, counts):
    saved, job, early = newest(out), start(line, out, 10**6), chance.random() < 0.2
    printed = read_until(job, "Held out" if early else f"step {saved + 1:,}/")
    step, log = saved + chance.randint(1, 3 * SAVE_EVERY), out / "metrics.jsonl"
    while not early and f'"step": {step},' not in log.read_text():
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.01)
    time.sleep(chance.uniform(0, 5 if early else 0.3))
    workers = sorted(psutil.Process(job.pid).children(), key=lambda worker: worker.environ()["AXIS_PROCESS_ID"])
    victim = chance.randrange(2)
    workers[victim].kill()
    killed = time.monotonic()
    printed += job.stderr.read()
    assert job.wait() == 137 and "damaged" not in printed and newest(out) >= saved, printed
    assert all(int(step.replace(",", "")) == saved for step in re.findall(r"Resuming from step ([\d,]+)", printed))
    counts.update({"kills": 1, "of_the_leader": 1 - victim, "in_start_up": int(early)})
    counts["in_a_save"] += not early and any(out.glob("checkpoints/*tmp*"))
    counts["slowest_end_s"] = max(counts["slowest_end_s"], round(time.monotonic() - killed, 2))
    print(dict(counts), f"at step {newest(out)}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    arguments, line = parser.parse_known_args()
    line += ["--config.fsdp=2", "--config.optimizer.decay_steps=1000"]
    chance, counts = random.Random(0), collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        killed, whole = Path(scratch, "killed"), Path(scratch, "whole")
        for _ in range(arguments.kills):
            kill_once(line, killed, chance, counts)
        steps = newest(killed) + 2 * SAVE_EVERY
        for out in (killed, whole):
            job = start(line, out, steps, save_every=1000)
            printed = job.stderr.read()
            assert job.wait() == 0, printed
        different = sum(ours != theirs for ours, theirs in zip(losses(killed), losses(whole), strict=True))
    print(json.dumps(dict(counts) | {"steps": steps, "different_losses": different}))
    return bool(different)


if __name__ == "__main__":
    sys.exit(main())
