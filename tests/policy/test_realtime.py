import subprocess
import sys
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest
from builders import observation
from websockets.sync.server import serve

import axis_jax
from axis_jax import AxisError
from axis_jax.policy import protocol
from axis_jax.policy.client import Client, ServerError
from axis_jax.policy.realtime import Chunker, run_realtime
from axis_jax.vla.flow import soft_mask


def test_the_helper_imports_no_jax():
    script = "import sys, axis_jax.policy.realtime; assert not {'jax', 'flax', 'av'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_soft_mask_has_the_papers_curve():
    ramp = np.array([2, 1, 0]) / 3
    np.testing.assert_allclose(soft_mask(5, 2), [1, 1, *(ramp * (np.exp(ramp) - 1) / (np.e - 1))])


def test_a_guided_chunk_keeps_what_is_committed_and_leans_to_the_rest(run):
    policy, noise = axis_jax.load_policy(run), np.random.default_rng(0).normal(size=(2, 10, 3))
    old, free = (policy.infer(observation(), start)["actions"] for start in noise)
    guided = policy.infer(observation() | {"rtc": {"actions": old[:8], "delay": 2, "strength": 5}}, noise[1])["actions"]
    np.testing.assert_array_equal(guided[:2], old[:2])
    assert np.abs(guided - old)[2:4].mean() < 0.5 * np.abs(free - old)[2:4].mean()


@pytest.mark.parametrize("delay", [1, 2, 4])
def test_no_action_is_skipped_or_repeated_across_chunks(delay):
    """The policy counts on from the position that it is shown, so a right schedule counts without a break."""
    due, taken, committed = {}, [0.0], []

    def request(seen):
        committed.append(seen.get("rtc"))
        due[tick + delay] = Future(), {"actions": seen["position"] + np.arange(1, 11)[:, None]}
        return due[tick + delay][0]

    chunker = Chunker(request, [0], max_step=5, replan=5)
    for tick in range(60):
        if tick in due:
            due[tick][0].set_result(due[tick][1])
        if (action := chunker.tick(lambda: {"position": taken[-1]})) is not None:
            taken.append(action[0])
    assert taken == list(range(61 - delay))
    assert (committed[0], committed[1]["delay"], committed[1]["actions"][:, 0].tolist()) == (
        None,
        delay,
        [6, 7, 8, 9, 10],
    )


@pytest.fixture
def scripted():
    """A server that gives these chunks in turn, and then falls silent."""
    chunks = []

    def handle(socket):
        socket.send(protocol.pack({}))
        for _ in socket:
            if chunks:
                socket.send(protocol.pack({"actions": chunks.pop(0)}))

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with Client(f"ws://127.0.0.1:{server.socket.getsockname()[1]}") as client:
            yield client, chunks


def test_it_limits_each_step_keeps_its_rate_and_stops_on_a_timeout(scripted):
    (client, chunks), commands, times = scripted, [], []
    chunks.append(np.tile([1.0, -9.0], (6, 1)))
    with pytest.raises(ServerError, match=r"No actions came within 1.5 s"):
        act = lambda action: (commands.append(action), times.append(time.monotonic()))  # noqa: E731
        run_realtime(client, dict, act, rate_hz=20, start=[0, 0], max_step=[0.25, 1], timeout_s=1.5)
    np.testing.assert_allclose(commands, [[0.25, -1], [0.5, -2], [0.75, -3], [1, -4], [1, -5], [1, -6]])
    assert times[-1] - times[0] > 0.15


def test_stale_actions_are_not_sent_after_a_stall(scripted):
    (client, chunks), commands = scripted, []
    chunks += [np.zeros((9, 1))] * 5
    with pytest.raises(AxisError, match="stalled"):
        run_realtime(client, dict, lambda a: (commands.append(a), time.sleep(1.3)), rate_hz=20, start=[0], max_step=1)
    assert len(commands) == 1


@pytest.mark.parametrize("chunk", [np.full((6, 2), np.nan), np.zeros((6, 3))])
def test_a_bad_chunk_never_reaches_the_robot(scripted, chunk):
    (client, chunks), commands = scripted, []
    chunks.append(chunk)
    with pytest.raises(ServerError, match="must be finite, with 2 joints"):
        run_realtime(client, dict, commands.append, rate_hz=50, start=[0, 0], max_step=1, timeout_s=30)
    assert not commands
