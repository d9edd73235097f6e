"""The live page and its TCP port, against `axis web` over TLS in a process of its own. The last test stops it."""

import base64
import contextlib
import io
import json
import socket
import ssl
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from starlette.websockets import WebSocketDisconnect
from web.harness import TASK, running, wait_until

from axis_jax.data.store import Store
from axis_jax.interaction.lidar import estimator
from axis_jax.interaction.live import sources
from axis_jax.interaction.motion import dataset
from axis_jax.interaction.motion.skeleton import HANDS, HEAD, PELVIS
from axis_jax.interaction.retargeting.robot import load_robot
from axis_jax.web.build_pages import CLIENT
from axis_jax.web.limits import Rate

pytestmark = pytest.mark.quick
TINY = Path(__file__).parents[1] / "stored/store_v2/models/person-1"
MARKUP = "<img src=x onerror=alert(1)>"
OFFERING = sources.Drag(place=(0.95, 0), right=(0.5, 0.05, 1.15)).person()
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, robot = tmp_path_factory.mktemp("live"), load_robot()
    store, pem, still = folder / "store", folder / "site.pem", np.tile(robot.rest, (12, 1))
    words = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=axis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*words.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    people = np.tile(OFFERING, (12, 1, 1))
    clips = [dataset.Clip(name, "wave", name, still, robot.points(still), people) for name in ("train", "test")]
    dataset.write(folder / "clips", dataset.Interactions(robot, "still", tuple(clips)))
    flags = "--invite-only", "--tasks", TASK, "--certificate", pem, "--tcp-port=0", "--clips", folder / "clips"
    with contextlib.ExitStack() as stack:
        process, link = stack.enter_context(running(store, *flags))
        port = next(int(line.split()[4].strip(",")) for line in process.stderr if "TCP port" in line)
        url, tls = link.partition("/join")[0], ssl.create_default_context(cafile=pem)
        guest, manager = ((store / f"{name}.token").read_text() for name in ("invitation", "management"))
        with httpx.Client(base_url=url, verify=tls, headers={"authorization": f"Bearer {manager}"}, timeout=60) as api:
            yield SimpleNamespace(**locals())


class Stream:
    def __init__(self, served, **hello):
        plain = socket.create_connection(("127.0.0.1", served.port), 60)
        self.socket = served.tls.wrap_socket(plain, server_hostname="127.0.0.1")
        self.lines = self.socket.makefile("rb")
        self.send(**{"version": 1, "room": "lab", "token": served.guest, "watch": ["state"]} | hello)

    def send(self, **message):
        self.socket.sendall(json.dumps(message).encode() + b"\r\n")

    def until(self, holds, frame=None):
        """The first message of which it holds. Meanwhile `frame` is sent ten times a second."""
        end, due = time.monotonic() + 90, 0
        for line in self.lines:
            if holds(message := SimpleNamespace(**json.loads(line))):
                return message
            assert message.type != "error" and time.monotonic() < end, (message.type, getattr(message, "detail", ""))
            if frame and time.monotonic() > due:
                due = time.monotonic() + 0.1
                self.send(**frame, time=due)
        raise AssertionError("The server hung up.")

    def state(self, holds, frame=None):
        return self.until(lambda message: message.type == "state" and holds(message), frame)

    def refusal(self):
        return self.until(lambda message: message.type == "error").detail

    def close(self):
        self.lines.close(), self.socket.close()


@pytest.fixture
def connect(served):
    with contextlib.ExitStack() as stack:
        yield lambda **hello: stack.enter_context(contextlib.closing(Stream(served, **hello)))


@pytest.fixture
def page(browser, served):
    with browser.new_context(viewport={"width": 620, "height": 330}, ignore_https_errors=True) as context:
        faults = []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        assert context.request.get(f"{served.url}/join?token={served.manager}").ok
        yield context.new_page()
        assert not faults


def hands(state):
    return load_robot().points(np.array(state.qpos))[HANDS]


def packed(content):
    return base64.b64encode(content).decode()


def test_the_port_needs_the_invitation_and_refuses_bad_input(connect):
    assert "token" in connect(token="wrong").refusal()
    assert "version" in connect(version=2).refusal()
    assert "room" in connect(room="../x").refusal()
    for message, words in (
        ({"type": "dance"}, "'joints'"),
        ({"type": "joints", "joints": [[0, 0, float("nan")]] * 15}, "joints.0.2"),
        ({"type": "smpl", "pose": [0] * 65, "pelvis": [0, 0, 1], "up": "z"}, "66"),
        ({"type": "lidar", "points": packed(bytes(13)), "sensor": [0, 0, 0]}, "three float32"),
        ({"type": "stop", "padding": "x" * (1 << 20)}, "limit of 1 MiB"),
    ):
        (stream := connect(watch=[])).send(**message)
        assert words in stream.refusal()


def test_management_and_sockets_are_guarded_and_limited(visit, monkeypatch):
    client = visit(guarded=True)
    site, address = client.app.state.site, "ws://127.0.0.1:8080/api/live/socket?room="
    assert client.get("/live").status_code == 401
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(f"{address}a"):
        pass
    client.get(f"/join?token={(site.store.folder / 'invitation.token').read_text()}")
    assert client.get("/api/live").json()["manager"] is False
    asked = [client.get("/api/live/feedback"), client.get("/dashboard/feedback"), client.post("/api/live/rounds")]
    assert {answer.status_code for answer in [*asked, client.post("/api/live/versions/person-1/restore")]} == {403}
    for rating, words in (({"ease": 6}, "less than or equal to 5"), ({"ease": 5}, "no such interaction")):
        answer = client.put("/api/live/interactions/x/rating", json={"legibility": 1, "satisfaction": 1} | rating)
        assert answer.status_code == 400 and words in answer.text
    monkeypatch.setattr("axis_jax.web.live.hub.MOST_ROOMS", 1)
    site.live._messages = Rate(2, "live messages")
    with client.websocket_connect(f"{address}a") as first:
        assert first.receive_json()["type"] == "ready"
        with client.websocket_connect(f"{address}b") as second:
            assert "limit of 1 rooms" in second.receive_json()["detail"]
        for _ in range(3):
            first.send_json({"type": "stop"})
        assert "2 live messages a minute" in next(filter(None, iter(lambda: first.receive_json().get("detail"), 0)))


def test_a_nearly_full_disk_ends_an_interaction_which_is_kept_and_begins_no_other(visit, leave_free, monkeypatch):
    monkeypatch.setattr("axis_jax.web.live.room.ABANDONED", 1)  # so that it looks at the disk each second
    client = visit()
    with client.websocket_connect("ws://127.0.0.1:8080/api/live/socket?room=a") as link:

        def until(holds):
            for _ in range(3000):
                link.send_json({"type": "joints", "joints": OFFERING.tolist()})
                if (state := link.receive_json())["type"] == "state" and holds(state):
                    return state
            raise AssertionError(state)

        link.send_json({"type": "start", "mode": "imitation"})
        first = until(lambda state: state["status"] == "running")
        until(lambda state: state["tick"] > first["tick"] + 20)
        leave_free(0)
        ended = until(lambda state: state["recorded"])
        assert ended["recorded"] == first["interaction"]["id"] and "under 1 GB free" in ended["trouble"]
        link.send_json({"type": "start", "mode": "imitation"})
        later = until(lambda state: state["interaction"] or state["tick"] > ended["tick"] + 25)
        assert later["status"] == "idle" and "under 1 GB free" in later["trouble"]
    assert client.get("/api/live/feedback").json()["recorded"] == 1


def test_streamed_joints_are_answered_until_the_person_is_lost(connect, served):
    stream, frame = connect(), {"type": "joints", "joints": OFFERING.tolist()}
    stream.send(type="start", command="Hands-up")
    assert stream.state(lambda state: hands(state)[:, 2].min() > 1.5, frame).interaction["version"] == "person-1"
    assert stream.state(lambda state: hands(state)[:, 2].max() < 1 and state.status == "waiting").falls == 0
    stream.send(type="stop")
    recorded = stream.state(lambda state: state.recorded).recorded
    asked, reached = dataset.read(served.store / "interactions" / recorded / "00000").clips
    assert asked.command == "hands up" and 0 < abs(asked.points - reached.points).max() < 0.3
    np.testing.assert_allclose(asked.person[-1], OFFERING, atol=1e-5)


def test_scans_clips_and_the_camera_reach_the_room(connect):
    stream, cloud = connect(watch=["state", "view"]), estimator.Estimator.example(None)["points"]
    scan = {"type": "lidar", "points": packed(cloud.tobytes()), "sensor": [0, 0, 1]}
    np.testing.assert_allclose(stream.state(lambda state: state.person, scan).person[PELVIS], [3, 0, 0.9], atol=0.2)
    stream.state(lambda state: not state.person, scan | {"points": ""})
    stream.send(type="start", mode="imitation", clip="test")
    stream.state(lambda state: hands(state)[1, 0] > 0.3)
    stream.state(lambda state: state.recorded)
    pictures = {"colour": np.zeros((48, 64, 3), np.uint8), "depth": np.repeat(np.uint16([[500, 9000]] * 48), 32, 1)}
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        pictures[name] = packed(file.getvalue())
    camera = {"fx": 60, "fy": 60, "cx": 31.5, "cy": 23.5, "position": [2, 0, 1]}
    stream.send(type="rgbd", **pictures, camera=camera | {"rotation": [[0, 0, -1], [1, 0, 0], [0, -1, 0]]})
    view = np.asarray(Image.open(io.BytesIO(base64.b64decode(stream.until(lambda x: x.type == "view").jpeg))))
    assert view[:, :32].max() < 20 and view[:, 32:].max() > 60


def test_the_robot_lifts_the_box(connect):
    (stream := connect()).send(type="start", mode="object", command="lift the box")
    first = stream.state(lambda state: state.box).box
    lifted = stream.state(lambda state: state.box[2] > first[2] + 0.1)
    assert np.linalg.norm(hands(lifted).mean(0) - lifted.box[:3]) < 0.12 and lifted.falls == 0


def test_a_headset_sees_the_robot_and_is_the_person(page, served, connect):
    emulator = """;window.device = new IWER.XRDevice(IWER.metaQuest3); device.installRuntime({ forceInstall: true });
        device.primaryInputMode = "hand"; device.position.set(2, 1.7, 5); device.quaternion.set(0, 1, 0, 0);
        device.hands.right.position.set(1.8, 1.4, 5.35);"""
    page.add_init_script((CLIENT / "node_modules/iwer/build/iwer.min.js").read_text() + "\n" + emulator)
    page.goto(f"{served.url}/live?room=lab")
    page.select_option("#mode", "imitation")
    expect(page.locator("#go")).to_be_enabled()
    page.click("#ar")
    stream = connect()
    person = np.array(stream.state(lambda state: state.status == "running" and state.person[HEAD][2] > 1.65).person)
    np.testing.assert_allclose(person[HEAD], [1.07, 0, 1.7], atol=0.02)
    np.testing.assert_allclose(person[HANDS[1]], [0.65, 0.2, 1.4], atol=0.12)
    look = """() => new Promise((done) => device.activeSession.requestAnimationFrame(() => {
        const { context: gl } = device.activeSession.renderState.baseLayer, pixel = new Uint8Array(4);
        const alpha = (x, y) => (gl.readPixels(x * gl.drawingBufferWidth, y * gl.drawingBufferHeight, 1, 1, gl.RGBA,
            gl.UNSIGNED_BYTE, pixel), pixel[3]);
        done([device.activeSession.environmentBlendMode, alpha(0.5, 0.3), alpha(0.1, 0.05)]);
    }))"""
    assert page.evaluate(look) == ["alpha-blend", 255, 0]  # the robot's chest ahead, and the real floor beside it
    page.evaluate("device.hands.right.updatePinchValue(1)")
    expect(page.locator("#rating")).to_be_visible()
    assert page.evaluate("!device.activeSession")


def test_from_a_gesture_through_ratings_to_a_new_version(page, served, connect, axis):
    page.goto(f"{served.url}/live?room=lab")
    page.fill("#name", MARKUP)
    page.click("#commands >> text=high five")
    for comment in ("", MARKUP):
        stream = connect()
        page.hover("#right")
        page.mouse.down()
        expect(page.locator("#status")).to_contain_text("High five · person-1")
        handle = page.locator("#right").bounding_box()
        page.mouse.move(handle["x"] + 45, handle["y"] - 55, steps=3)
        page.mouse.up()
        stream.state(lambda state: state.person and state.person[HANDS[1]][2] > 1.3 and hands(state)[:, 2].max() > 1.3)
        stream.close()
        page.click("#go")
        for question, score in (("legibility", 5), ("satisfaction", 4), ("ease", 5)):
            page.check(f"[name={question}][value='{score}']")
        page.fill("[name=comment]", comment)
        page.click("#send")
        expect(page.locator("#thanks")).to_be_visible()
    # A tiny untrained model stands in, since it is quick to tune and has much to learn.
    axis("live", "add", TINY, "--store", served.store, "--data", served.folder / "clips")
    page.click("#feedback")
    expect(page.locator("#latest")).to_contain_text(f"“{MARKUP}”")
    expect(page.locator("#by-version circle")).to_have_count(3)
    expect(page.locator("#by-round circle").last).to_have_text(f"{MARKUP}, 2: 4.67")
    page.click("#tune")
    newest = page.locator("#versions tr").first
    expect(newest.filter(has_text="person-3").or_(page.locator("#trouble:visible"))).to_be_visible(timeout=400_000)
    expect(newest).to_contain_text("From person-2, on 1 interaction", timeout=1)
    expect(newest.locator(".good")).to_have_text("Live", timeout=1)
    (stream := connect()).send(type="start", command="high five")
    assert stream.state(lambda state: state.interaction).interaction["version"] == "person-3"
    page.locator("#versions button").last.click()
    expect(page.locator("#versions tr").last.locator(".good")).to_be_visible()


def test_an_interaction_is_kept_when_its_client_or_the_server_goes(connect, served):
    def interact(room):
        (stream := connect(room=room)).send(type="start", mode="imitation", participant=room)
        frame = {"type": "smpl", "pose": [0] * 72, "pelvis": [0, 0.95, 1], "up": "y"}
        first = stream.state(lambda state: state.status == "running", frame)
        stream.state(lambda state: state.tick > first.tick + 20, frame)
        return stream

    interact("left").close()
    wait_until(lambda: served.api.get("/api/live/feedback").json()["latest"][0]["participant"] == "left")
    interact("stopped")
    served.process.terminate()
    assert "Traceback" not in served.process.stderr.read()
    with contextlib.closing(Store(served.store)) as store:
        last = store.rows("SELECT participant, source, pieces FROM interactions ORDER BY number DESC")[0]
    assert last == {"participant": "stopped", "source": "smpl", "pieces": 1}
