"""The server, through the unmodified openpi client."""

import contextlib
import logging
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import jax.monitoring
import numpy as np
import pytest
import websockets
from builders import CAMERAS, observation
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from openpi_client import msgpack_numpy
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from websockets.sync.client import connect

import axis_jax
from axis_jax import AxisError
from axis_jax.policy import protocol
from axis_jax.serving.recording import read_recording
from axis_jax.serving.scheduler import Scheduler
from axis_jax.workflows.serve import bind, key_for, serving

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the client's use of websockets


def noise(seed):
    return np.random.default_rng(seed).standard_normal((10, 3), np.float32)


@pytest.fixture(scope="module")
def policy(run):
    return axis_jax.load_policy(run)


@pytest.fixture(scope="module")
def url(policy):
    with serving(policy, bind("127.0.0.1", 0)) as address:
        yield address


@contextlib.contextmanager
def sampler_of(policy, change):
    original = policy.sampler
    policy.sampler = lambda *inputs: change(original(*inputs))
    try:
        yield
    finally:
        policy.sampler = original


def test_openpis_client_gets_the_policys_actions(policy, url):
    client = WebsocketClientPolicy(url)
    assert client.get_server_metadata()["camera_keys"] == list(CAMERAS)
    first, second = (client.infer(observation() | {"noise": noise(0)}) for _ in range(2))
    np.testing.assert_allclose(first["actions"], policy.infer(observation(), noise(0))["actions"], atol=1e-4)
    assert (
        first["policy_timing"]["infer_ms"]
        <= first["server_timing"]["infer_ms"]
        <= second["server_timing"]["prev_total_ms"]
    )
    assert "prev_total_ms" not in first["server_timing"]
    assert not np.array_equal(*(client.infer(observation())["actions"] for _ in range(2)))


def varied(index):
    request = observation(index % 5, index % 7) | {"noise": noise(index), "prompt": "cup " * (index % 3) ** 7}
    request[CAMERAS[0]] = np.random.default_rng(index).integers(0, 256, (20 + index, 90 - index // 2, 3), np.uint8)
    return request | ({"rtc": {"actions": noise(index)[: 1 + index % 9], "delay": 1}} if index % 4 == 0 else {})


def batch_sizes_of_seven_that_wait(policy):
    inside, release, request = threading.Event(), threading.Event(), policy.prepare(observation())
    with (
        sampler_of(policy, lambda actions: (inside.set(), release.wait(30), actions)[2]),
        contextlib.closing(Scheduler(policy, 4)) as scheduler,
    ):
        scheduler.submit(request)
        assert inside.wait(30)
        waiting = [scheduler.submit(request) for _ in range(7)]
        release.set()
        return [future.result(30).batch_size for future in waiting]


def test_many_clients_are_batched_without_a_compile_or_a_crossed_reply(policy, url):
    def converse(first):
        client = WebsocketClientPolicy(url)
        return [client.infer(varied(index)) for index in range(first, first + 8)]

    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    with sampler_of(policy, lambda actions: (time.sleep(0.01), actions)[1]), ThreadPoolExecutor(12) as pool:
        replies = [reply for some in pool.map(converse, range(0, 96, 8)) for reply in some]
    assert {1, 4} <= {reply["server_timing"]["batch_size"] for reply in replies} <= {1, 2, 4}
    assert batch_sizes_of_seven_that_wait(policy) == [4, 4, 4, 4, 2, 2, 1]
    assert not events
    for index, reply in enumerate(replies):
        np.testing.assert_allclose(reply["actions"], policy.infer(varied(index), noise(index))["actions"], atol=1e-3)
    assert any("compile" in name for name in events)  # so the listener does hear them


def test_health_answers_during_inference(policy, url):
    inside, release = threading.Event(), threading.Event()
    with sampler_of(policy, lambda actions: (inside.set(), release.wait(30), actions)[2]), ThreadPoolExecutor() as pool:
        reply = pool.submit(WebsocketClientPolicy(url).infer, observation())
        assert inside.wait(30)
        assert urllib.request.urlopen(url.replace("ws", "http") + "/healthz", timeout=10).read() == b"OK\n"
        assert not reply.done()
        release.set()
        assert reply.result()["actions"].shape == (10, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda request: request.pop(CAMERAS[0]), "no 'observation.images.front'"),
        (lambda request: request.update({"observation.state": np.zeros(9)}), "'observation.state' must have 3"),
        (lambda request: request.update({"observation.state": np.full(3, np.nan)}), "'observation.state' has NaN"),
        (lambda request: request.update(prompt="zq " * 500), "'prompt' is too long"),
        (lambda request: request.update(noise=np.zeros((3, 3))), r"'noise' must be \[10, 3\]"),
        (lambda request: request.update(rtc={"actions": np.zeros((2, 3)), "delay": 3}), "'rtc/delay'"),
        (
            lambda request: request.update(depth=np.zeros(40 << 20, np.uint8)),
            "over the limit of 32 MiB: 'depth' takes 40",
        ),
        (lambda request: request.update(depth=np.zeros(129 << 20, np.uint8)), "over the limit of 32 MiB"),
    ],
)
def test_a_bad_request_is_told_why_and_others_carry_on(url, change, message):
    bystander, request = WebsocketClientPolicy(url), observation()
    change(request)
    with pytest.raises(RuntimeError, match=message):
        WebsocketClientPolicy(url).infer(request)
    assert bystander.infer(observation())["actions"].shape == (10, 3)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("hello", "not binary msgpack"),
        (b"\xc1", "not binary msgpack"),
        (b"\x93\x01\x02\x03", "must be a map"),
        (b"\x81\xa1a" * 1000 + b"\x01", "over 256 characters"),
        (protocol.pack({"k" * 10**6: dict.fromkeys(map(str, range(60_000)))}), "over 256 characters"),
        (protocol.pack({"a": [dict.fromkeys(map(str, range(1000)))] * 66}), "dicts have over 65,536 items"),
        (protocol.pack({"a": [[0] * 2**16] * 65}), "lists have over 4,194,304 items"),
    ],
    ids=range(7),
)
def test_a_malformed_message_gets_text_and_then_1011(url, message, reason):
    with connect(url) as socket:
        socket.recv()
        socket.send(message)
        assert reason in socket.recv()
        with pytest.raises(websockets.ConnectionClosedError, match="1011"):
            socket.recv()


def test_non_finite_actions_are_never_sent(policy, url):
    with (
        sampler_of(policy, lambda actions: actions * np.inf),
        pytest.raises(RuntimeError, match="'actions' came out NaN"),
    ):
        WebsocketClientPolicy(url).infer(observation())


def test_a_web_page_cannot_use_the_keyless_server(url):
    with pytest.raises(websockets.InvalidStatus, match="403"), connect(url, origin="https://example.com"):
        pass


def test_there_is_always_a_key_beyond_loopback(caplog):
    logging.getLogger("axis_jax").propagate = True
    assert key_for("127.0.0.1", None) is key_for("::1", None) is None
    with caplog.at_level(logging.INFO, "axis_jax"):
        keys = [key_for(address, None) for address in ("0.0.0.0", "::", "192.0.2.1")]
    assert len(set(keys)) == 3
    assert all(len(key) == 32 and key in caplog.text for key in keys)
    with pytest.raises(AxisError, match="API key"):
        key_for("0.0.0.0", "")


def test_the_command_serves_a_bundle_with_a_key_and_records(axis, run, tmp_path):
    axis("export", run, "--out", tmp_path / "bundle")
    flags = ["--port=0", "--api-key=sesame", "--max-batch=1", f"--record={tmp_path / 'kept'}"]
    command = [sys.executable, "-m", "axis_jax", "serve", tmp_path / "bundle", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "gives its example's actions" in server.stderr.readline()
            url = next(found[0] for line in server.stderr if (found := re.search(r"ws://127.0.0.1:\d+", line)))
            for key in (None, "open"):
                with pytest.raises(websockets.InvalidStatus, match="401"):
                    WebsocketClientPolicy(url, api_key=key)
            client = WebsocketClientPolicy(url, api_key="sesame")
            replies = [client.infer(observation(1, frame))["actions"] for frame in range(3)]
            assert "Cannot listen" in axis("serve", run, "--port", url.rpartition(":")[2], code=1).err
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
    np.testing.assert_array_equal([exchange.actions for exchange in read_recording(tmp_path / "kept")], replies)
    assert (
        "Over 3 replayed requests, the actions differ by at most 0.00%"
        in axis("compare", run, "--against", tmp_path / "kept").out
    )
    assert "DIFFERENT" in axis("compare", run, "--flow-steps=1", "--against", tmp_path / "kept", code=3).out
    (file,) = (tmp_path / "kept").iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert len(list(read_recording(file))) == 2


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_the_wire_format_is_openpis(array):
    assert protocol.pack({"a": array, "b": np.float32(2)}) == msgpack_numpy.packb({"a": array, "b": np.float32(2)})
    np.testing.assert_array_equal(protocol.unpack(msgpack_numpy.packb({"a": array}))["a"], array, strict=True)


@given(
    st.sampled_from(["O", "V8", "<f4", "f4,f4", "(", "c8", 3]),
    st.lists(st.integers(-2, 2**40), max_size=3),
    st.binary(max_size=16),
)
def test_a_forged_array_is_what_it_says_or_an_error(dtype, shape, data):
    message = protocol.pack({"a": {b"__ndarray__": True, b"dtype": dtype, b"shape": shape, b"data": data}})
    with contextlib.suppress(AxisError):
        array = protocol.unpack(message)["a"]
        assert (array.dtype, array.tobytes()) == (np.float32, data)
