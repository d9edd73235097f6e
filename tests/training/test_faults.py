"""Two real processes, with the state split between them, and what can happen to them."""

import contextlib
import functools
import resource
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import toy_job
from builders import losses
from etils import epath

from axis_jax import AxisError
from axis_jax.training.checkpoints import saved_steps

LAUNCHER = "import sys; from axis_jax.workflows.launch.local import launch; sys.exit(launch(sys.argv[1:], 2, 1))"


class Job:
    def __init__(self, out, steps=10**6, bad_step=0):
        self.out = out
        command = [sys.executable, "-c", LAUNCHER, sys.executable, toy_job.__file__, out, steps, 2, bad_step]
        self.launcher = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)

    def worker(self, index):
        """Once the job has a checkpoint."""
        while not (self.out / "checkpoints/10").exists():
            assert self.launcher.poll() is None, self.launcher.communicate()[1]
            time.sleep(0.01)
        workers = psutil.Process(self.launcher.pid).children()
        return next(worker for worker in workers if worker.environ()["AXIS_PROCESS_ID"] == str(index))

    def end(self, status):
        """What it printed. The pipe closes only when every process has gone."""
        printed = self.launcher.communicate(timeout=120)[1]
        assert self.launcher.returncode == status, printed
        assert printed.count("Traceback") == 0, printed
        return printed


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def started(*arguments, **keywords):
            job = Job(*arguments, **keywords)
            stack.callback(job.launcher.kill)
            return job

        yield started


def latest(out):
    return saved_steps(epath.Path(out))[-1]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Gives a run of so many steps on one device. Tests must not change it."""

    @functools.cache
    def run(steps):
        toy_job.train(out := tmp_path_factory.mktemp("whole"), steps)
        return out

    return run


def assert_nothing_lost(out, undisturbed):
    """It resumes on one device, and every loss is that of an undisturbed run there."""
    steps = latest(out) + 3
    toy_job.train(out, steps)
    expected = list(losses(undisturbed(steps + -steps % 40)).values())[:steps]
    assert list(losses(out)) == list(range(1, steps + 1))
    np.testing.assert_allclose(list(losses(out).values()), expected, rtol=1e-5)


def test_sigterm_to_one_process_saves_them_all(start, undisturbed, tmp_path):
    job = start(tmp_path / "run")
    worker = job.worker(1)
    with pytest.raises(AxisError, match="Another job"):
        toy_job.train(job.out, 1)
    worker.terminate()
    assert job.end(143).count(f"saved step {latest(job.out)}.") == 1
    assert latest(job.out) == max(losses(job.out))
    weights = job.out / f"checkpoints/{latest(job.out)}/weights"
    written = [sum(file.stat().st_size for file in weights.glob(f"ocdbt.process_{index}/d/*")) for index in (0, 1)]
    assert written == pytest.approx([4 * np.prod(toy_job.SHAPE) / 2] * 2, rel=0.15)
    assert_nothing_lost(job.out, undisturbed)


def test_the_processes_save_and_go_if_their_launcher_is_killed(start, tmp_path):
    job = start(tmp_path)
    job.worker(0)
    job.launcher.kill()
    assert "Told to stop" in job.end(-9)
    assert latest(tmp_path) == max(losses(tmp_path))


@pytest.mark.parametrize("index", [0, 1])
def test_killing_a_process_ends_the_other(start, undisturbed, tmp_path, index):
    job = start(tmp_path / "run")
    job.worker(index).kill()
    killed = time.monotonic()
    assert f"Process {index} was ended by SIGKILL" in job.end(137)
    assert time.monotonic() - killed < 20
    assert_nothing_lost(job.out, undisturbed)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
@pytest.mark.parametrize("index", [0, 1])
def test_a_disk_that_takes_no_more_leaves_the_last_good_checkpoint(start, undisturbed, tmp_path, index):
    job = start(tmp_path / "run")
    job.worker(index).rlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    printed = job.end(1)
    assert f"failed: File too large. The checkpoint at step {latest(job.out)} is intact." in printed
    assert_nothing_lost(job.out, undisturbed)


def test_one_processs_damaged_shard_sends_both_back_and_its_bad_data_stops_both(start, undisturbed, tmp_path):
    out = tmp_path / "run"
    start(out, steps=20).end(0)
    max((out / "checkpoints/20/state/ocdbt.process_1/d").iterdir(), key=lambda file: file.stat().st_size).unlink()
    printed = start(out, bad_step=15).end(1)
    assert "checkpoints/20 is damaged" in printed and "Falling back to step 10" in printed
    assert printed.count("error: In process 1: Episode 3 is unreadable.") == 1
    assert_nothing_lost(out, undisturbed)


def flip_a_bit(folder):
    file = max(folder.glob("weights/*/d/*"), key=lambda file: file.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda folder: (folder / "_CHECKPOINT_METADATA").write_text('{"item_h'),
        lambda folder: shutil.rmtree(folder / "state"),
        lambda folder: [file.write_bytes(b"") for file in folder.rglob("*") if file.is_file()],
    ],
)
def test_a_damaged_checkpoint_is_set_aside_unless_it_is_the_only_one(undisturbed, tmp_path, damage):
    shutil.copytree(undisturbed(11), tmp_path, dirs_exist_ok=True)
    whole = losses(tmp_path)
    damage(tmp_path / "checkpoints/11")
    toy_job.train(tmp_path, 11)
    assert losses(tmp_path) == whole
    assert [folder.name.split("-")[0] for folder in (tmp_path / "damaged").iterdir()] == ["11"]
    for step in ("10", "11"):
        damage(tmp_path / "checkpoints" / step)
    with pytest.raises(AxisError, match=r"checkpoints/11.* No earlier checkpoint can be read"):
        toy_job.train(tmp_path, 12)
    assert {folder.name for folder in (tmp_path / "checkpoints").iterdir()} == {"10", "11"}
