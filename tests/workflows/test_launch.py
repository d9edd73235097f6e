"""What `axis launch` hands to a cluster. The last test needs a real Slurm, such as `launch/local-slurm`'s."""

import json
import os
import re
import subprocess
import time

import kubernetes_validate
import pytest
from builders import losses
from hypothesis import given
from hypothesis import strategies as st

from axis_jax.workflows.launch import slurm
from axis_jax.workflows.launch.kubernetes import KubernetesJob

AWKWARD = """it's "a" $HOME $(AXIS_PROCESSES) $$ `id` \\ ; * {0} é\n#SBATCH --nodes=9"""
LINE = ["train", "debug", "--data", "my data", "--out", "/shared/My Run", "--prompt", AWKWARD, "--config.steps", "3"]


def program(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("statuses", "calls", "status"),
    [([0], "run", 0), ([1], "run", 1), ([137, 143], "run run requeue", 143), ([70] * 9, "run run run", 70)],
)
def test_the_slurm_script_retries_requeues_and_keeps_its_words(axis, monkeypatch, tmp_path, statuses, calls, status):
    """Bash runs the script, with stand-ins for Slurm's commands and for `axis`."""
    record = 'printf "%s\\0" "$AXIS_COORDINATOR" "$AXIS_PROCESS_ID" "$@" >words; echo run >>calls'
    codes = f"codes=(0 {' '.join(map(str, statuses))}); exit ${{codes[$(wc -l <calls)]}}"
    monkeypatch.setattr(slurm, "AXIS", [program(tmp_path / "axis", f"{record}; {codes}")])
    program(tmp_path / "srun", 'shift; SLURM_PROCID=1 "$@"')
    program(tmp_path / "scontrol", '[ $1 = show ] && echo " NodeAddr=first NodeHostName=x" || echo $1 >>calls')
    script = axis("launch", "slurm", "--nodes=2", "--restarts=2", "--dry-run", "--", *LINE).out
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    assert subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment).returncode == status
    assert (tmp_path / "calls").read_text().split() == calls.split()
    assert (tmp_path / "words").read_text().split("\0")[:-1] == ["first:20007", "1", *LINE]


def test_the_manifest_meets_kubernetes_schema(axis, tmp_path):
    line = ["launch", "kubernetes", "--nodes=4", "--volume=team:/shared", "--secret=hub", "--cpus=9", "--memory=64Gi"]
    printed = axis(*line, "--dry-run", "--", *LINE)
    assert printed.err == ""
    service, job = json.loads(printed.out)["items"]
    for item in (service, job):
        kubernetes_validate.validate(item, kubernetes_validate.latest_version(), strict=True)
    pod = job["spec"]["template"]["spec"]
    assert (job["spec"]["completionMode"], job["spec"]["completions"], job["spec"]["parallelism"]) == ("Indexed", 4, 4)
    assert pod["subdomain"] == service["metadata"]["name"] == service["spec"]["selector"]["job-name"] == "axis-my-run"
    assert pod["containers"][0]["env"][0]["value"] == "axis-my-run-0.axis-my-run:8476"
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(job | {"spek": {}}, kubernetes_validate.latest_version(), strict=True)

    axis(*line, "--out", tmp_path / "job.json", "--", *LINE)
    assert (tmp_path / "job.json").read_text() == printed.out
    assert "exists" in axis(*line, "--out", tmp_path / "job.json", "--", *LINE, code=1).err
    assert "will be lost with its pod" in axis("launch", "kubernetes", "--", *LINE).err


@given(st.text("$()A \"'\\"))
def test_kubernetes_expansion_gives_the_words_back(word):
    """A container's `args` have `$$` reduced to `$`, and `$(NAME)` replaced."""
    job = json.loads(KubernetesJob("a", "image", 1, 1, None, None, 1, 1).manifest([word]))["items"][1]
    (written,) = job["spec"]["template"]["spec"]["containers"][0]["args"]
    assert re.sub(r"\$\$|\$\(A\)", lambda found: "$" if found[0] == "$$" else "expanded", written) == word


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["local", "--processes=2"], "Give the line to launch after --"),
        (["slurm", "--sbatch=qos", "--", *LINE], "not an option for sbatch"),
        (["slurm", "--name=a\nid", "--", *LINE], "not an option for sbatch"),
        (["kubernetes", "--name=My Job", "--", *LINE], "--name 'My Job' must be"),
        (["kubernetes", "--volume=/shared", "--", *LINE], "CLAIM:/path"),
    ],
)
def test_a_mistake_is_named(axis, words, message):
    assert message in axis("launch", *words, code=1).err


@pytest.mark.skipif("AXIS_TEST_SLURM" not in os.environ, reason="set AXIS_TEST_SLURM=1 to submit to Slurm")
def test_a_real_slurm_warns_requeues_cancels_and_finishes(axis, data, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    line = ["train", "debug", "--data", data, "--prompt", AWKWARD, "--config.model.depth=1"]
    name, run, log = """a "b" #c 'd'""", tmp_path / "my run", tmp_path / "the log"

    def submit(steps):
        options = ["--nodes=2", "--gpus=0", "--time=60", "--grace=120", "--name", name, f"--sbatch=--output={log}"]
        return re.findall(r"\d+", axis("launch", "slurm", *options, "--", *line, "--out", run, steps).out)[0]

    def control(*words):
        return subprocess.check_output(["scontrol", *words], text=True)

    def wait_for(text, count=1):
        deadline = time.monotonic() + 600
        while (control("show", "job", job) + log.read_text()).count(text) < count:
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)

    log.touch()
    job = submit("--config.steps=1000000")
    try:
        assert f"JobName={name}\n" in control("show", "job", job)
        wait_for("step 1/")
        control("update", f"JobId={job}", "TimeLimit=3")  # which brings the warning forward
        wait_for("Restarts=1")
        control("update", f"JobId={job}", "TimeLimit=60")
        wait_for("Resuming from step " + re.search(r"saved step ([\d,]+)", log.read_text())[1])
    finally:
        subprocess.run(["scancel", job], check=True)
    wait_for("Told to stop", 2)
    wait_for("JobState=CANCELLED")
    steps = max(losses(run)) + 2
    job = submit(f"--config.steps={steps}")
    wait_for("JobState=COMPLETED")
    assert json.loads((run / "run.json").read_text())["data"][0]["prompt"] == AWKWARD
    assert list(losses(run)) == list(range(1, steps + 1))
