"""Training in real processes: killed, doubled, and spread over simulated devices."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
from builders import losses


def start(data, out, *flags, devices=1, processes=1):
    launch = ["launch", "local", f"--processes={processes}", f"--devices={devices}", "--"] * (processes > 1)
    command = [sys.executable, "-m", "axis_jax", *launch, "train", "debug", f"--data={data}", f"--out={out}", *flags]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def finish(process):
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == 0, errors
    return errors


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.003)


def test_a_second_job_is_refused_and_a_kill_at_any_moment_loses_nothing(axis, data, run, tmp_path):
    flags = ["--config.steps=12", "--config.save_every=1"]
    line = ["train", "debug", "--data", data, "--out", tmp_path, *flags]
    moments = [
        lambda: any(tmp_path.glob("embedding*")),
        lambda: any(tmp_path.glob("checkpoints/*")),  # as the first is begun
        lambda: any(tmp_path.glob("checkpoints/[3-6].*tmp*/*")),
        lambda: any(tmp_path.glob("checkpoints/[6-9]")),  # while older ones are being deleted
    ]
    for moment in moments:
        process = start(data, tmp_path, *flags)
        try:
            wait_for(process, moment)
            process.send_signal(signal.SIGSTOP)
            assert "Another job" in axis(*line, code=1).err
        finally:
            process.kill()
            process.communicate()
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')
    assert re.search(r"Resuming from step ([6-9]|1[01])\.", axis(*line).err)
    assert losses(tmp_path) == losses(run)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == 12


def test_processes_sharding_and_accumulation_leave_the_losses_alone(axis, data, tmp_path):
    flags = ["--config.batch_size=16", "--config.model.action.mlp_width=128"]
    flags += ["--config.model.depth=1", "--config.optimizer.decay_steps=9", "--config.save_every=2"]
    flags += ["--config.validation_samples=5", "--config.freeze=vision/*"]
    axis("train", "debug", "--data", data, "--out", tmp_path / "one", *flags, "--config.steps=9")
    many, sharded = tmp_path / "many", ["--config.fsdp=4", "--config.micro_batch=1"]
    assert finish(start(data, many, *flags, "--config.steps=2", processes=2, devices=4)).count("Devices: 8 x cpu") == 1
    finish(start(data, many, *flags, *sharded, "--config.steps=4", devices=8))
    finish(start(data, many, *flags, *sharded, "--config.steps=6", processes=2, devices=4))
    assert r"[null, \"fsdp\"]" in (many / "checkpoints/6/weights/_sharding").read_text()
    axis("train", "debug", "--data", data, "--out", many, *flags, "--config.steps=9")
    ours, theirs = ((run / "metrics.jsonl").read_text().splitlines() for run in (many, tmp_path / "one"))
    for name in ("step", "loss", "grad_norm", "val_loss"):
        np.testing.assert_allclose(*([json.loads(row).get(name, 0) for row in rows] for rows in (ours, theirs)), 1e-4)
