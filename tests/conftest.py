import gc
import os
import shutil
import tempfile

import hypothesis
import jax
import pytest
from builders import write_lerobot
from compiling import compile_quickly, compiling

from axis_jax.cli.main import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--keep-compiled", metavar="DIR", help="a compile cache that outlasts this run, to speed the next")


def pytest_configure(config):
    """Tests run offline on the CPU, with a cache of their own, which the workers and their subprocesses share."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle ones spin, on the core that the other worker needs
    os.environ["HF_HUB_OFFLINE"] = "1"
    compile_quickly(False)
    if not hasattr(config, "workerinput"):
        cache = os.environ["AXIS_CACHE"] = tempfile.mkdtemp(prefix="axis-test-")
        compiled = config.option.keep_compiled or f"{cache}/compiled"
        settings = {
            "platforms": "cpu",
            "compilation_cache_dir": compiled,
            "persistent_cache_min_compile_time_secs": 0.03,
        }
        for name, value in settings.items():
            os.environ[f"JAX_{name.upper()}"] = str(value)
            jax.config.update(f"jax_{name}", value)  # this process has read the environment already
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


def pytest_collection_finish():
    """Tracing makes millions of objects, and each full collection would walk every imported module again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def quick_compile(request):
    """Tests of tiny models mostly compile, and those that simulate mostly run. A module's mark says otherwise."""
    quick = request.path.parent.name in ("tests", "cli", "policy", "serving", "training", "vla", "workflows")
    marked = request.node.get_closest_marker
    compile_quickly(bool(quick or marked("quick")) and not marked("optimised"))


@pytest.fixture
def axis(capsys):
    """Runs the command in this process, checks its exit code, and returns what it printed."""

    def run(*words, code=0):
        capsys.readouterr()
        result = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert result == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Six episodes in LeRobot v3.0, with two cameras. Tests must not change it."""
    return write_lerobot(tmp_path_factory.mktemp("data") / "arm")


@pytest.fixture(scope="session")
def run(tmp_path_factory, data):
    """Twelve steps of `debug` on `data`. Tests must not change it."""
    out = tmp_path_factory.mktemp("runs") / "debug"
    line = ["train", "debug", f"--data={data}", f"--out={out}", "--config.steps=12", "--config.save_every=4"]
    with compiling(quick=True):  # as in the tests that match its losses exactly
        assert main(line) == 0
    return out
