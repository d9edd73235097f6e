"""From scripted attempts to a dataset, a run and a report in simulation."""

import base64
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from compiling import compiling

import axis_jax
from axis_jax import storage
from axis_jax.cli.main import main
from axis_jax.data.attempts import find_attempts, read_attempt, write_attempt
from axis_jax.sim import fr3
from axis_jax.tabletop import filming, robustness, scoring, suite
from axis_jax.tabletop.randomization import WRIST_VIEW
from axis_jax.tabletop.wording import EVALUATION, TRAINING
from axis_jax.workflows import demo_folder, generate, simulate
from axis_jax.workflows.serve import bind, serving

pytestmark = pytest.mark.optimised


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--quick", f"--out={out}"]) == 0
    return out


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*.attempt")}


def test_the_demo_leaves_each_stages_result(made):
    report = json.loads((made / "report/report.json").read_text())
    (result,) = report["policies"].values()
    assert (result["conditions"]["clean"]["rollouts"], result["conditions"]["blind"]["rollouts"]) == (12, 12)
    dataset = axis_jax.open_dataset(made / "dataset")
    assert len(dataset.lengths) == 12
    assert axis_jax.load_policy(made / "bundle").infer(dataset[0])["actions"].shape == (10, 7)
    page = (made / "report/report.html").read_text()
    with av.open(io.BytesIO(base64.b64decode(re.search('data:video/mp4;base64,([^"]+)', page)[1]))) as video:
        assert sum(1 for _ in video.decode(video=0)) == 11
    assert (made / "demo.webp").stat().st_size


def test_a_stored_report_and_demo_folder_are_known_as_ours(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/demo_v1", tmp_path / "demo")
    demo_folder.claim(folder, attempts=4, steps=10)
    report = storage.claim_report(folder / "report", simulate.FORMAT, simulate.PAGE)
    (result,) = storage.check_version(report, folder, simulate.FORMAT, simulate.VERSION)["policies"].values()
    again = simulate.summarise(result["outcomes"], [SimpleNamespace(**task) for task in report["tasks"]])
    assert (again["tasks"], again["perturbed"]) == (result["tasks"], None)
    np.testing.assert_allclose(again["conditions"]["clean"]["interval"], result["conditions"]["clean"]["interval"])


def test_the_demo_keeps_out_of_other_folders(axis, made):
    assert "something other than this demo" in axis("demo", "--out", made, code=1).err
    assert "something other than this demo" in axis("demo", "--quick", "--out", made / "tasks", code=1).err


def test_shards_on_unlike_hosts_share_out_every_attempt(monkeypatch, tmp_path):
    taken, tasks = [], suite.select(["pick-up-block", "pick-up-can"])
    monkeypatch.setattr(
        generate, "run_pieces", lambda job, *_: taken.extend((t.name, n) for t, own in job.pieces for n in own)
    )
    for shard, worlds in enumerate((7, 64, 1024)):
        monkeypatch.setattr(generate, "batch_size", lambda _, worlds=worlds: worlds)
        generate.generate(tasks, tmp_path, 100, shard=(shard, 3))
    assert taken == [(task.name, number) for task in tasks for number in range(100)]


def test_generating_resumes_adds_and_marks_its_attempts(axis, tmp_path):
    words = "data", "generate", "push-block-onto-target", "--out", tmp_path, "--json", "--attempts"
    assert json.loads(axis(*words, 4).out)["by_family"] == {"pushing": 1}
    before = digests(tmp_path)
    lost = read_attempt(path := min(before))
    path.unlink()
    assert json.loads(axis(*words, 4).out)["attempts"] == 4
    assert all(digests(tmp_path)[other] == before[other] for other in before if other != path)
    np.testing.assert_array_equal(read_attempt(path).series["qpos"], lost.series["qpos"])
    assert (lost.header.source, lost.header.success, list(lost.header.markers)) == (
        "scripted",
        True,
        ["ontop block_1 target_1"],
    )
    assert len({read_attempt(path).seconds for path in before}) > 1

    axis("task", "new", "push the block onto the target", "--difficulty=5", "--out", tmp_path / "t.json")
    assert "another task of that name" in axis(*words[:2], tmp_path / "t.json", *words[3:], 4, code=1).err


def test_rendering_admits_ranks_and_shows_the_recorded_states(axis, made, tmp_path):
    folder = shutil.copytree(made / "attempts/pick-up-blue-ball", tmp_path / "attempts")
    attempts = [read_attempt(path) for path in find_attempts([folder])]
    cut = replace(attempts[0], series={name: values[:20] for name, values in attempts[0].series.items()})
    write_attempt(folder / "claims-success.attempt", cut)
    write_attempt(folder / "copy.attempt", attempts[1])
    (folder / "damaged.attempt").write_bytes(b"cut short")
    later = attempts[2].series | {"time": attempts[2].series["time"] + 1}
    write_attempt(folder / "same-id.attempt", replace(attempts[2], series=later))
    words = (
        "data",
        "render",
        folder,
        "--size=96",
        "--no-shadows",
        "--actions=joints",
        "--depth",
        "--variants=2",
        "--json",
    )
    assert "under 5 usable" in axis(*words, "--out", tmp_path / "none", code=1).err
    report = json.loads(
        axis(*words, "--min-attempts=4", "--max-attempts=1", "--physical=1", "--out", tmp_path / "set").out
    )
    assert report["left_out"] == {"did not succeed": 1, "duplicated": 2, "unreadable": 1}

    dataset, quickest = axis_jax.open_dataset(tmp_path / "set"), min(attempts, key=lambda attempt: attempt.seconds)
    assert [dataset.extra(e)["attempt"] for e in dataset.lengths] == [quickest.header.id] * 2 + [
        f"{quickest.header.id}-v0"
    ] * 2
    np.testing.assert_array_equal(dataset.episode(1).columns["action"], quickest.series["targets"])
    third, wrist = filming.CAMERA_KEYS.values()
    assert abs(dataset.images(0, third, 0, 1).astype(int) - dataset.images(1, third, 0, 1)).mean() > 5
    red, _, blue = dataset.images(0, wrist)[-1].astype(int).T
    held = (blue > 1.8 * red).T & (np.array(list(dataset.depths(0, f"{wrist}_depth")))[-1] < 0.25)
    assert held.sum() > 100


def test_rendering_rewords_a_share_of_the_prompts(axis, made, tmp_path):
    words = "--size=96", "--no-shadows", "--min-attempts=1", "--variants=2", "--reword=0.5"
    axis("data", "render", made / "clean/pick-up-blue-ball", *words, "--out", tmp_path / "set")
    dataset = axis_jax.open_dataset(tmp_path / "set")
    prompts = [dataset[int(first)]["prompt"] for first in np.cumsum([0, *dataset.lengths.values()])[:-1]]
    assert all("the blue ball" in prompt for prompt in prompts)
    assert 0 < prompts.count("pick up the blue ball") < len(prompts) == 8


def test_training_never_sees_the_wording_of_the_language_axis():
    synonyms, sentences = (
        [set(itertools.chain(*words.synonyms.values())) for words in (TRAINING, EVALUATION)],
        [
            {part.strip(" ,.?!") for one in words.sentences for part in one.split("{}")}
            for words in (TRAINING, EVALUATION)
        ],
    )
    assert not set.intersection(*synonyms)
    assert set.intersection(*sentences) == {""}


def look_and_reach(observations, randoms, most):
    """Finds the blue ball in the wrist's picture, and picks it up: a policy that needs eyes and ignores words."""
    chunks = []
    for seen in observations:
        hand, (red, _, blue) = seen["state"], seen["wrist"].astype(int).transpose(2, 0, 1)
        down, across = np.nonzero(blue > 2.5 * red)
        action = np.array([*hand[:2], 0.42, 0, 0, 0, hand[6] > 0.1])
        if len(down) and hand[6] < 0.1:
            ray = WRIST_VIEW.rotation @ (across.mean() - 47.5, down.mean() - 47.5, 48 / np.tan(np.radians(35.95)))
            grip = fr3.from_numbers(hand)
            eye, ray = grip.point(WRIST_VIEW.position - (0, 0, fr3.GRIP_DEPTH)), grip.rotation @ ray
            ball = eye + ray * (0.03 - eye[2]) / ray[2]
            action[:3] = *ball[:2], 0.03 if np.hypot(*(ball - hand[:3])[:2]) < 0.012 else max(0.12, hand[2] - 0.08)
            action[6] = hand[2] < 0.036
        chunks.append(np.tile(action, (5, 1)))
    return np.array(chunks)


def test_a_policy_that_looks_succeeds_and_fails_when_blind(made, monkeypatch):
    monkeypatch.setattr(scoring, "batch_size", lambda _: 4)
    task, reacher = (
        suite.load_task(made / "tasks/pick-up-blue-ball.json"),
        scoring.Candidate(look_and_reach, "end_effector", {"wrist": "wrist"}, "state", 96),
    )
    protocol = scoring.Protocol(rollouts=8, seconds=6, shadows=False)
    clean, blind = (list(scoring.score(reacher, task, condition, protocol, [task])) for condition in ("clean", "blind"))
    assert sum(rollout.success for rollout in clean) >= 5
    assert not any(rollout.success for rollout in blind)
    assert {rollout.seconds for rollout in blind} == {6}
    assert all(rollout.seconds < 6 for rollout in clean if rollout.success)
    starts = np.array([rollout.sight.qpos[0, 11:13] for rollout in clean])
    np.testing.assert_array_equal(starts, [rollout.sight.qpos[0, 11:13] for rollout in blind])
    trained_on = [read_attempt(path).series["qpos"][0, 11:13] for path in find_attempts([made / "attempts"])]
    assert abs(starts[:, None] - trained_on).max(-1).min() > 1e-4


def test_each_axis_changes_what_it_names_and_nothing_else(made):
    tasks, shown = suite.select([str(made / "tasks")]), {}

    def watch(observations, randoms, most):
        shown[condition] = observations[0]
        return np.array([[seen["state"]] for seen in observations])

    watcher = scoring.Candidate(watch, "end_effector", {"third": "third", "wrist": "wrist"}, "state", 96)
    for condition in robustness.CONDITIONS:
        list(scoring.score(watcher, tasks[0], condition, scoring.Protocol(4, seconds=0.05, shadows=False), tasks))
    changed = {
        name: {key for key, value in seen.items() if not np.array_equal(value, shown["clean"][key])}
        for name, seen in shown.items()
    }
    pictures = {"third", "wrist"}
    assert changed == {
        **dict.fromkeys(("camera", "light", "background", "layout", "blind"), pictures),
        **{
            "clean": set(),
            "noise": {"third"},
            "robot": pictures | {"state"},
            "language": {"prompt"},
            "misled": {"prompt"},
        },
    }
    assert "blue ball" in shown["language"]["prompt"] and "blue ball" not in shown["misled"]["prompt"]


def test_intervals_are_wilsons():
    middle, half = (
        (0.3 + 1.96**2 / 100) / (1 + 1.96**2 / 50),
        1.96 * np.sqrt(0.21 / 50 + 1.96**2 / 10_000) / (1 + 1.96**2 / 50),
    )
    np.testing.assert_allclose(
        scoring.rate([True] * 15 + [False] * 35)["interval"], (middle - half, middle + half), atol=1e-4
    )


def test_a_server_is_scored_beside_a_run_and_text_stays_text(axis, made, run, tmp_path):
    task = json.loads((made / "tasks/pick-up-blue-ball.json").read_text()) | {"instruction": "<script>$x^$ lift"}
    (tmp_path / "t.json").write_text(json.dumps(task))
    words = (
        "--suite",
        tmp_path / "t.json",
        "--rollouts=4",
        "--seconds=0.5",
        "--axes=clean",
        "--no-shadows",
        "--out",
        tmp_path,
    )
    with serving(axis_jax.load_policy(made / "bundle"), bind("127.0.0.1", 0), max_batch=1) as url:
        report = json.loads(axis("eval", made / "run", "--against", url, *words, "--json").out)
    assert [result["conditions"]["clean"]["rollouts"] for result in report["policies"].values()] == [4, 4]
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and url in page
    assert "The policy " in axis("eval", run, *words, code=1).err


def test_the_benchmarks_report_each_baseline(axis):
    sim = json.loads(axis("bench", "sim", "--worlds", 4, "--repeats=1", "--json").out)
    assert sim["steps_per_s"] == sim["sweep"][0]["steps_per_s"] > 0
    assert min(sim["sweep"][0]["bare_batch_per_s"], sim["sweep"][0]["plain_c_per_s"]) > 0
    assert re.search(r"plain_c_depth_per_s +\d", axis("bench", "render", "--worlds", 4, "--size=32", "--repeats=1").out)


@compiling(quick=True)
def test_training_evaluates_as_it_goes_and_evaluation_uses_every_device(made, tmp_path):
    task = suite.load_task("pick-up-block")
    (tmp_path / "t.json").write_text(json.dumps(replace(task, checker=replace(task.checker, seconds=0.5)).record()))
    script = f"""
import sys, jax
from axis_jax.cli.main import main
from axis_jax.vla.sampler import JaxSampler
call, devices = JaxSampler.__call__, set()
JaxSampler.__call__ = lambda self, seen, *rest: devices.update(seen.images.devices()) or call(self, seen, *rest)
flags = "--config.steps=2", "--config.suite=t.json", "--config.suite_rollouts=4"
assert main(["train", "debug", "--data={made}/dataset", "--out=run", *flags]) == 0
assert len(devices) == 2
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True
    )
    assert json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])["success"] == 0
