import json
import shutil
from pathlib import Path

import numpy as np
from builders import LENGTHS, actions, observation, states

import axis_jax
from axis_jax.workflows.evaluate import spaced_starts


def test_the_report_scores_the_held_out_episode(axis, data, run, tmp_path):
    report = json.loads(axis("eval", run, "--data", data, "--out", tmp_path, "--json").out)
    assert (report["episodes"], report["chunks"], report["scored_dimensions"]) == ("5", 8, "1:3")
    assert report == json.loads((tmp_path / "report.json").read_text())
    assert (tmp_path / "episode_5.png").read_bytes().startswith(b"\x89PNG")

    recorded, seen = actions(5, LENGTHS[5]), states(5, LENGTHS[5])
    sampled = axis_jax.load_policy(run).infer_batch([observation(5, min(frame, 7)) for frame in range(16)])
    pairs = [(frame, later) for frame in range(8) for later in range(frame, 8)]
    copying = np.mean([np.abs(seen[frame] - recorded[later])[1:] for frame, later in pairs])
    policy = np.mean([np.abs(sampled[frame, later - frame] - recorded[later])[1:] for frame, later in pairs])
    np.testing.assert_allclose([report["mae"]["copy state"], report["mae"]["policy"]], [copying, policy], rtol=1e-3)


def test_it_says_when_episodes_were_trained_on(axis, data, run, tmp_path):
    printed = axis("eval", run, "--data", data, "--out", tmp_path, "--episodes=4:", "--step=best")
    assert "the run trained on episode 4\n" in printed.out


def test_chunks_are_spread_over_many_short_episodes():
    starts = spaced_starts(dict.fromkeys(range(5, 100_005), 20), 1000)
    assert [(episode - 5) // 100 for episode in starts] == list(range(1000))
    assert set(np.concatenate(list(starts.values()))) == set(range(20))


def test_a_batch_spans_episodes_and_a_stored_report_is_replaced(axis, data, run, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "stored/chunk_report_v1.json", tmp_path / "report.json")
    (tmp_path / "episode_5.png").touch()
    report = json.loads(
        axis("eval", run, "--data", data, "--out", tmp_path, "--episodes=0:2", "--chunks=16", "--json").out
    )
    assert sorted(file.name for file in tmp_path.iterdir()) == ["episode_0.png", "episode_1.png", "report.json"]
    places = [(e, int(frame)) for e, own in spaced_starts({0: 11, 1: 7}, 16).items() for frame in own]
    sampled = axis_jax.load_policy(run).infer_batch([observation(*place) for place in places])
    recorded = [actions(episode, LENGTHS[episode])[frame:][:10] for episode, frame in places]
    errors = np.concatenate([np.abs(chunk[: len(own)] - own) for chunk, own in zip(sampled, recorded, strict=True)])
    assert report["chunks"] == 16
    np.testing.assert_allclose(report["mae_by_dimension"]["policy"], errors.mean(axis=0), rtol=1e-3)


def test_it_does_not_overwrite_other_files(axis, data, run, tmp_path):
    (tmp_path / "report.json").write_text("[]")
    assert "not an axis-chunk-report" in axis("eval", run, "--data", data, "--out", tmp_path, code=1).err
    assert (tmp_path / "report.json").read_text() == "[]"


def test_moved_data_is_known_by_its_content(axis, data, run, tmp_path):
    moved = shutil.copytree(data, tmp_path / "moved")
    assert json.loads(axis("eval", run, "--data", moved, "--out", tmp_path / "out", "--json").out)["episodes"] == "5"


def test_it_needs_the_transform_that_training_had(axis, data, tmp_path):
    (file := tmp_path / "change.py").write_text("def image(camera, pixels):\n    return pixels[::-1]\n")
    axis("train", "debug", "--data", data, "--out", tmp_path / "run", "--transform", file, "--config.steps=1")
    line = ["eval", tmp_path / "run", "--data", data, "--transform", file]
    file.write_text(file.read_text() + "# a comment\n")
    axis(*line)
    file.write_text("def image(camera, pixels):\n    return pixels\n")
    assert "Pass the same one" in axis(*line, code=1).err
