import json
import os
import subprocess
import sys

import pytest
from bucket import serve_bucket
from builders import losses, shared


@pytest.fixture
def bucket():
    with serve_bucket() as (objects, environment):

        def python(*words):
            done = subprocess.run(
                [sys.executable, *words], env=os.environ | environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done

        yield objects, python


RESUME_AND_SCORE = """
import sys
from axis_jax.cli.main import main
out, data, *line = sys.argv[1:]
assert main([*line, "--config.steps=12"]) == 0
assert main(["eval", "gs://bucket/run", "--data", data, "--out", out, "--json"]) == 0
"""


def test_a_run_in_a_bucket_resumes_and_loads(axis, bucket, data, run, tmp_path):
    objects, python = bucket
    line = ["train", "debug", f"--data={data}", "--out=gs://bucket/run", "--config.save_every=4"]
    python("-m", "axis_jax", *line, "--config.steps=7")
    objects["run/checkpoints/8/weights/_METADATA"] = b"left by a killed save", 1
    done = python("-c", RESUME_AND_SCORE, tmp_path, data, *line)
    assert "Resuming from step 7" in done.stderr
    (tmp_path / "metrics.jsonl").write_bytes(objects["run/metrics.jsonl"][0])
    assert losses(tmp_path) == losses(run)
    assert not any(name.startswith("run/checkpoints/4/") for name in objects)
    local = axis("eval", run, "--data", data, "--out", tmp_path, "--json").out
    assert json.loads(done.stdout)["mae"] == json.loads(local)["mae"]


def test_openpi_weights_are_downloaded_without_their_optimiser_state(bucket):
    (objects, python), folder = bucket, shared("golden/stateless")
    objects |= {
        f"pi05/{file.relative_to(folder)}": (file.read_bytes(), 1) for file in folder.rglob("*") if file.is_file()
    }
    objects["pi05/train_state/large"] = b"unused", 1
    script = """
import axis_jax, numpy as np
from axis_jax.storage import fetch
policy, folder = axis_jax.load_policy("gs://bucket/pi05", preset="pi05_libero"), fetch("gs://bucket/pi05", "model")
case = np.load(folder / "infer_0.npz")
actions = policy.infer({"observation": dict(case), "prompt": case["prompt"]}, case["noise"])["actions"]
assert np.abs(actions - case["actions"]).max() < 1e-3 and not (folder / "train_state").exists()
assert fetch("gs://bucket/pi05/tokenizer.model", "model").read_bytes() == policy.tokenizer.model
"""
    python("-c", script)


def test_a_second_job_in_a_bucket_is_refused_until_the_first_is_killed(bucket):
    script = """
import subprocess, sys, pytest
from subprocess import PIPE
job = '''
from etils import epath
from axis_jax.training import lease, run
lease.BEAT_SECONDS = 0.3
claim = run.claimed(epath.Path("gs://bucket/run"))
claim.__enter__()
'''
first = subprocess.Popen([sys.executable, "-uc", job + "print(); input()"], stdin=PIPE, stdout=PIPE)
assert first.stdout.readline()
with pytest.raises(ValueError, match="Another job is training"):
    exec(job)
first.kill()
exec(job)
claim.__exit__(None, None, None)
"""
    objects, python = bucket
    python("-c", script)
    assert "run/.lock" not in objects
