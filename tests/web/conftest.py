import contextlib
import itertools
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from web.harness import TASK, chromium, scripted

from axis_jax.tabletop import suite
from axis_jax.web import build_pages, disk
from axis_jax.web.scenes import Scene
from axis_jax.web.server import make_app
from axis_jax.web.site import Settings, Site


@pytest.fixture(scope="session", autouse=True)
def pages():
    build_pages.build()


@pytest.fixture(scope="session")
def scene():
    return Scene(suite.built_in(TASK))


@pytest.fixture(scope="session")
def attempts(scene):
    """Three scripted successes. Tests must not change them."""
    return [scripted(scene, seed) for seed in range(3)]


@pytest.fixture
def visit(tmp_path):
    """Opens a site in this process, and returns a client of it."""
    with contextlib.ExitStack() as stack:

        def open_site(**settings):
            site = stack.enter_context(contextlib.closing(Site(Settings(**{"store": tmp_path / "store"} | settings))))
            return stack.enter_context(TestClient(make_app(site), "http://127.0.0.1:8080"))

        yield open_site


@pytest.fixture
def leave_free(monkeypatch):
    """Sets the free bytes that a site in this process finds at each look. The last number stands."""

    def choose(*amounts):
        usages = (SimpleNamespace(free=free) for free in itertools.chain(amounts, itertools.repeat(amounts[-1])))
        monkeypatch.setattr(disk, "shutil", SimpleNamespace(disk_usage=lambda _: next(usages)))

    return choose


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened
