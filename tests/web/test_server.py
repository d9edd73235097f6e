"""Uploads, the goal, access and the dashboard. The attempts are scripted, and stepped by the JAX environment."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fastapi import WebSocket
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from starlette.websockets import WebSocketDisconnect
from web.harness import TASK, scripted, signed, upload, wait_until

from axis_jax import AxisError
from axis_jax.data.attempts import encode_attempt, find_attempts, read_attempt
from axis_jax.sim import fr3, frames
from axis_jax.tabletop import playback, suite
from axis_jax.tabletop.taskgen import slug
from axis_jax.tabletop.things import FIRST_OBJECT
from axis_jax.web import disk, limits, server
from axis_jax.web.routes import drive
from axis_jax.web.scenes import Scene
from axis_jax.workflows.simulate import summarise

pytestmark = pytest.mark.quick
API = f"/api/tasks/{TASK}"
STORED = Path(__file__).parents[1] / "stored/store_v1"


def changed(attempt, names, where, value):
    for name in names.split():
        part = "series" if name in attempt.series else "world"
        values = getattr(attempt, part)[name].copy()
        values[where] = value
        attempt = replace(attempt, **{part: getattr(attempt, part) | {name: values}})
    return attempt


def cut(attempt, rows):
    return replace(attempt, series={name: values[rows] for name, values in attempt.series.items()})


def shifted(attempt):
    return changed(attempt, "qpos joints", (slice(5, 9), 6), attempt.series["qpos"][5:9, 6] + 0.15)


@pytest.mark.parametrize("name", [TASK, "push-butter-onto-target", "open-microwave"])
def test_the_quick_replay_is_the_environments_physics(name):
    scene = Scene(suite.built_in(name))
    attempt = scripted(scene, 1)
    qpos, _ = playback.play(scene.physics, attempt.world, attempt.series["qpos"][0], attempt.series["targets"][:-1])
    np.testing.assert_allclose(qpos, attempt.series["qpos"], atol=1e-4)
    assert playback.verify_live(attempt, scene.physics, scene.check) is None


@pytest.mark.parametrize(
    ("spoil", "verdict", "words"),
    [
        (lambda a: cut(a, slice(20)), "task", "wrong at the end: raised"),
        (lambda a: changed(a, "qpos", (7, FIRST_OBJECT), 5), "physical", "object 1 jumps at sample 7"),
        (lambda a: changed(a, "action targets", (..., -1), 0.56), "replay", "fail in physics"),
        (lambda a: changed(a, "action", (..., 2), 0.4), "replay", "do not follow from its actions"),
        (shifted, "replay", "not where its commands take it at sample 5"),
        (lambda a: changed(a, "friction", ..., 1.5), "physical", "world that the server dealt"),
        (lambda a: changed(a, "qvel", (3, 2), np.nan), "numerical", "NaN"),
        (lambda a: cut(a, slice(None, None, -2)), "numerical", "does not advance"),
        (lambda a: replace(a, series=a.series | {"time": 2 * a.series["time"]}), "numerical", "20 Hz"),
        (lambda a: signed(a, task=a.header.task | {"instruction": "wave"}), "structural", "not this server's"),
    ],
)
def test_a_claimed_success_is_rejected_with_its_reason(visit, attempts, tmp_path, spoil, verdict, words):
    client, attempt = visit(), spoil(attempts[0])
    answer = upload(client, attempt).json()
    assert attempt.header.success and (answer["verdict"], words in answer["reason"]) == (verdict, True), answer
    assert client.get("/api/summary").json()["rejections"][0]["reason"] == answer["reason"]
    assert not list(tmp_path.rglob("*.attempt"))


def test_retries_store_an_attempt_once_and_copies_are_rejected(visit, attempts, tmp_path):
    client, (first, second, _) = visit(), attempts
    with ThreadPoolExecutor(4) as pool:
        answers = [answer.json() for answer in pool.map(lambda _: upload(client, first), range(4))]
    assert answers == [{"id": "0-scripted", "verdict": "accepted", "reason": None}] * 4
    assert upload(client, signed(second, id=first.header.id)).status_code == 409
    assert upload(client, signed(first, id="0-copy")).json()["verdict"] == "duplicate"
    (path,) = find_attempts([tmp_path / "store"])
    np.testing.assert_equal(read_attempt(path).series, first.series)
    assert not list((tmp_path / "store/.incoming").iterdir())


def test_a_damaged_upload_gets_a_verdict(visit, attempts):
    client, content, ids = visit(uploads=1000), encode_attempt(attempts[0]), iter(range(1000))

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 3000), st.binary(min_size=1, max_size=3), st.sampled_from([None, 0, 9, 5000]))
    def check(place, junk, end):
        damaged = (content[:place] + junk + content[place + len(junk) :])[:end]
        assert client.put(f"{API}/attempts/0-{next(ids)}", content=damaged).json()["verdict"] == "structural"

    check()


def test_the_goal_is_judged_in_pieces_as_the_environment_judged_it(visit):
    name = "push-butter-onto-target"  # its goal remembers what was lifted
    client, attempt = visit(), scripted(Scene(suite.built_in(name)), 1)
    series, path = attempt.series, f"/api/tasks/{name}/goal"
    fixture = np.tile(attempt.world["fixture"], (len(series["time"]), 1))
    rows = np.column_stack([series["qpos"], series["qvel"], fixture, np.pad(series["targets"][:-1, -1], (1, 0))])
    success, memory = [], 0
    for piece in np.array_split(rows.astype("<f4"), 5):
        answer = client.post(f"{path}?memory={memory}", content=piece.tobytes()).json()
        success, memory = success + answer["success"], answer["memory"]
    assert success[-5:] == [True] * 5 and not any(success[:20]) and memory
    assert client.post(f"{path}?memory={memory | 1}", content=piece.tobytes()).json()["success"][-1] is False
    for bad in (b"", b"abc", np.full_like(piece, np.nan).tobytes()):
        assert client.post(path, content=bad).status_code == 400


def test_sizes_and_rates_are_limited(visit, attempts, monkeypatch):
    client, big = visit(uploads=3), bytes(drive.MOST_BYTES + 1)
    assert client.put(f"{API}/attempts/0-a", content=big).status_code == 413
    assert client.put(f"{API}/attempts/0-a", content=iter([big])).status_code == 413
    assert client.put(f"{API}/attempts/..a", content=b"").status_code == 422
    assert client.put("/api/tasks/nothing/attempts/0-a", content=b"").status_code == 404
    refused = upload(client, attempts[0])
    assert refused.status_code == 429
    later = limits.time.monotonic() + int(refused.headers["retry-after"])
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert upload(client, attempts[0]).json()["verdict"] == "accepted"
    monkeypatch.setattr(drive, "MOST_WAITING", 0)
    later += 60
    assert upload(client, attempts[1]).status_code == 503
    assert client.post("/api/tasks", json={"instruction": "a" * 20_000}).status_code == 413
    assert client.post("/api/tasks", content=b"[" * 16_000).status_code == 400


def test_a_nearly_full_disk_takes_no_upload_until_there_is_room(visit, attempts, tmp_path, leave_free):
    client = visit()
    assert upload(client, attempts[0]).json()["verdict"] == "accepted"
    for free in ([10**9 - 1], [10**9, 10**9 - 1]):  # before an upload, and in the middle of one
        leave_free(*free)
        refused = upload(client, attempts[1])
        assert refused.status_code == 507 and "under 1 GB free" in refused.text and refused.headers["retry-after"]
    summary = client.get("/api/summary").json()
    assert (summary["accepted"], summary["rejected"]) == (1, 0) and "under 1 GB free" in summary["trouble"]
    assert not list((tmp_path / "store/.incoming").iterdir())
    leave_free(10**9)
    assert upload(client, attempts[1]).json()["verdict"] == "accepted"
    assert len(find_attempts([tmp_path / "store"])) == 2 and not client.get("/api/summary").json()["trouble"]


def test_a_store_at_its_limit_takes_no_upload_until_files_are_deleted(visit, attempts, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_LEAST_PAUSE", 0)
    client = visit(most=5e6)
    assert upload(client, attempts[0]).json()["verdict"] == "accepted"
    (ballast := tmp_path / "store/ballast").write_bytes(np.random.default_rng(0).bytes(5_000_000))
    wait_until(lambda: client.get("/api/summary").json()["trouble"])
    refused = upload(client, attempts[1])
    assert refused.status_code == 507 and "its limit of 0.005 GB" in refused.text
    assert client.get("/api/attempts/0-scripted/poses").status_code == 200
    ballast.unlink()
    wait_until(lambda: upload(client, attempts[1]).status_code == 200)
    assert len(find_attempts([tmp_path / "store"])) == 2


def test_a_sentence_becomes_a_task_that_stays(visit):
    client, sentence = visit(tasks=[TASK]), {"instruction": "Put the purple die in the bowl"}
    assert [client.post("/api/tasks", json=sentence).json() for _ in "ab"] == [{"name": "put-purple-die-in-bowl"}] * 2
    assert "zebra" in client.post("/api/tasks", json={"instruction": "pick up the zebra"}).json()["detail"]
    assert client.post("/api/tasks", json={"instruction": " "}).status_code == 400
    assert "held out" in client.post("/api/tasks", json={"instruction": "put the carrot on the cutting board"}).text
    client.app.state.site.close()
    cards = visit(tasks=[TASK]).get("/api/tasks").json()["tasks"]
    assert {card["name"] for card in cards} == {"put-purple-die-in-bowl", TASK}


def test_long_sentences_that_differ_at_the_end_get_different_names():
    names = {slug("put the red block on the blue block and then " * 4 + last) for last in ("mug", "bowl")}
    assert [len(name) for name in names] == [120, 120]


def test_another_folder_is_left_alone(visit, tmp_path):
    (theirs := tmp_path / "store/.incoming/mine.txt").parent.mkdir(parents=True)
    theirs.write_text("mine")
    with pytest.raises(AxisError, match="not a store"):
        visit()
    assert list((tmp_path / "store").rglob("*")) == [theirs.parent, theirs]


def test_other_sites_are_kept_out(visit):
    client, sentence = visit(), {"instruction": "pick up the block"}
    for headers in (
        {"origin": "http://127.0.0.1:9999"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "other.invalid:8080", "origin": "http://other.invalid:8080"},
        {"x-forwarded-for": "127.0.0.2"},
    ):
        assert client.post("/api/tasks", json=sentence, headers=headers).status_code == 403, headers
    assert client.post("/api/tasks", json=sentence, headers={"origin": "http://127.0.0.1:8080"}).status_code == 200
    linked = client.get("/", headers={"sec-fetch-site": "cross-site"})
    assert linked.status_code == 200 and "default-src 'self'" in linked.headers["content-security-policy"]


def test_a_guarded_server_needs_its_two_links(visit, attempts, tmp_path):
    client = visit(guarded=True)

    @client.app.websocket("/api/echo")
    async def echo(socket: WebSocket):
        await socket.accept()
        await socket.close()

    def statuses():
        paths = "/", "/static/drive.js", "/api/tasks", "/dashboard", "/api/summary", "/api/attempts"
        return [upload(client, attempts[0]).status_code, *(client.get(path).status_code for path in paths)]

    invitation, management = (tmp_path / f"store/{name}.token" for name in ("invitation", "management"))
    assert management.stat().st_mode & 0o077 == 0
    assert [client.get("/join", params={"token": token}).status_code for token in ("", "é", "x" * 32)] == [401] * 3
    assert statuses() == [401] * 7
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("ws://127.0.0.1:8080/api/echo"):
        pass
    assert client.get(f"/join?token={invitation.read_text()}").url.path == "/"
    assert statuses() == [200] * 4 + [403] * 3
    assert client.put("/api/report").status_code == client.get("/api/attempts/0-scripted/poses").status_code == 403
    with client.websocket_connect("ws://127.0.0.1:8080/api/echo"):
        pass
    assert client.get(f"/join?token={management.read_text()}").url.path == "/dashboard"
    assert statuses() == [200] * 7

    withdrawn = invitation.read_text()
    client.app.state.site.close()
    invitation.unlink()
    client = visit(guarded=True)
    for token, status in ((withdrawn, 401), (management.read_text(), 200)):
        assert client.get("/api/tasks", headers={"authorization": f"Bearer {token}"}).status_code == status


def test_any_other_address_is_guarded(monkeypatch, tmp_path, axis):
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    words = "web", "--store", tmp_path, "--port=0"
    assert "token" not in axis(*words).err
    assert "not a PEM file" in axis(*words, "--certificate", tmp_path / "store.sqlite", code=1).err
    monkeypatch.setattr(server.access, "is_loopback", lambda host: host != "127.0.0.2")
    assert axis(*words, "--host=127.0.0.2").err.count("/join?token=") == 2


def test_the_dashboard_counts_filters_and_replays(visit, attempts):
    client, names = visit(), ("Ada", "Ada", "B\ud800o\n" + "b" * 99)
    for attempt, name in zip(attempts, names, strict=True):
        assert upload(client, signed(attempt, contributor=name)).json()["verdict"] == "accepted"
    upload(client, signed(cut(attempts[0], slice(9)), id="0-short", contributor="Ada"))
    summary = client.get("/api/summary").json()
    assert (summary["accepted"], summary["rejected"], summary["people"]) == (3, 1, 2)
    assert summary["seconds"] == pytest.approx(sum(attempt.seconds for attempt in attempts))
    counts = {one["name"]: (one["accepted"], one["rejected"]) for one in summary["contributors"] + summary["tasks"]}
    assert (counts["Ada"], counts["Bo " + "b" * 56], counts[TASK]) == ((2, 1), (1, 0), (3, 1))
    assert sum(day["accepted"] for day in summary["days"]) == 3
    rows = client.get("/api/attempts?by=contributor&name=Ada&before=4").json()
    assert [row["id"] for row in rows] == ["1-scripted", "0-scripted"]

    series = attempts[1].series
    poses = np.frombuffer(client.get("/api/attempts/1-scripted/poses").content, "<f4").reshape(
        len(series["time"]), -1, 7
    )
    hand = poses[:, client.get(API).json()["wrist"]["body"]]
    grip = hand[:, :3] + fr3.GRIP_DEPTH * frames.from_quaternion(hand[:, 3:])[..., 2]
    np.testing.assert_allclose(grip, series["hand"][:, :3], atol=1e-4)
    assert client.get("/api/attempts/0-short/poses").status_code == 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tasks_that_the_policy_fails_come_first(visit, tmp_path, encoding):
    names = TASK, "pick-up-tomato", "open-microwave"
    clean = dict(zip(names, ([True, True], [True, False], [False, False]), strict=True))
    result = summarise({"clean": clean, "blind": dict.fromkeys(names, (False,))}, list(map(suite.built_in, names)))
    report = {"format": "axis-simulation-report", "version": 1, "policies": {"run": result}}
    (tmp_path / "report.json").write_text(json.dumps(report), encoding)
    client = visit(report=tmp_path)
    for bad in ({}, report | {"policies": []}, report | {"policies": {"a": {"tasks": {TASK: {"clean": "x"}}}}}):
        assert client.put("/api/report", json=bad).status_code == 400
    for path in ("/api/tasks", "/api/summary"):
        order = [card["name"] for card in client.get(path).json()["tasks"]]
        assert (*order[:2], order[-1]) == names[::-1]
    assert client.put("/api/report", content=(tmp_path / "report.json").read_bytes()).json() == {"tasks": 3}


def test_a_stored_store_opens_and_a_newer_or_foreign_one_is_refused(visit, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "store")
    (path,) = find_attempts([folder])
    assert read_attempt(path).header.source == "scripted"
    client = visit()
    assert [row["verdict"] for row in client.get("/api/attempts").json()] == ["structural", "accepted"]
    assert client.get(f"/api/attempts/{path.stem}/poses").status_code == 200
    with pytest.raises(AxisError, match="Another `axis web`"):
        visit()
    client.app.state.site.close()
    path.unlink()
    for pragma, words in (("optimize", "missing"), ("user_version = 99", "Upgrade"), ("application_id = 1", "another")):
        index = sqlite3.connect(folder / "store.sqlite")
        index.execute(f"PRAGMA {pragma}")
        index.close()
        with pytest.raises(AxisError, match=words):
            find_attempts([folder])
    (folder / "store.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(AxisError, match="cannot be opened as a store"):
        visit()
