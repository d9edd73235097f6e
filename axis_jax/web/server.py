"""The application, and running it."""

import contextlib
import gc
import logging
import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from axis_jax.errors import AxisError
from axis_jax.sim import fr3
from axis_jax.tabletop import playback, suite
from axis_jax.web import access, pages
from axis_jax.web.access import Role
from axis_jax.web.live import studio, tcp
from axis_jax.web.live.hub import MOST_MESSAGE_BYTES
from axis_jax.web.routes import dashboard, drive, gallery, live
from axis_jax.web.scenes import Scene
from axis_jax.web.site import Settings, Site
from axis_jax.workflows.serve import bind

log = logging.getLogger(__name__)

ROUTERS = (access.router, pages.router, gallery.router, drive.router, dashboard.router, live.router)


async def _explain(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 400)


def make_app(site: Site, port: socket.socket | None = None, tls: ssl.SSLContext | None = None) -> FastAPI:
    """An `AxisError` in a route is a 400 with its message. FastAPI's own docs pages are off, since they need a CDN.

    Args:
        port: For the live page's TCP clients.
    """
    lifespan = (lambda _: tcp.listening(site, port, tls)) if port else None
    app = FastAPI(openapi_url=None, exception_handlers={AxisError: _explain}, lifespan=lifespan)
    app.state.site = site
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(GZipMiddleware, compresslevel=4)
    app.add_middleware(access.Gate, access=site.access)
    return app


@contextlib.contextmanager
def _warming_up() -> Iterator[None]:
    """Compiles what every task and room shares, while the first visitor opens the gallery and chooses.

    A request that needs a program sooner waits for it, and meets any error in it.
    """
    pool = ThreadPoolExecutor(1)
    pool.submit(lambda: Scene(suite.built_in(next(iter(suite.entries())))).start(0))
    pool.submit(playback.targets_of, np.pad(fr3.HOME, (0, 1))[None], np.zeros((1, 7)))
    pool.submit(studio.tracker)
    pool.submit(gc.freeze)  # a full collection of all that is imported would stall the live rooms
    pool.submit(log.info, "Warmed up.")
    try:
        yield
    finally:
        pool.shutdown(cancel_futures=True)


def _announce(site: Site, sock: socket.socket, scheme: str) -> None:
    host, port = sock.getsockname()[:2]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"{scheme}://{name}:{port}"
    if not site.access.tokens:
        log.info(f"Open {address} to collect, {address}/live to interact, and {address}/dashboard for results.")
        return
    log.info(f"Invitation, to share: {address}/join?token={site.access.tokens[Role.CONTRIBUTOR]}")
    log.info(f"Management, to keep:  {address}/join?token={site.access.tokens[Role.MANAGER]}")
    if scheme == "http" and not access.is_loopback(host):
        log.info("These links travel unencrypted. Beyond a network that you trust, add --certificate.")


def serve(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8080,
    certificate: Path | None = None,
    tcp_port: int | None = None,
) -> None:
    """Runs until it is interrupted. Beyond loopback it is always guarded."""
    pages.files()
    tls = None
    if certificate:
        try:
            (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, password="")
        except OSError as error:
            raise AxisError(f"{certificate} is not a PEM file with a certificate and its key ({error}).") from None
    with bind(host, port) as sock, contextlib.ExitStack() as stack:
        streams = None if tcp_port is None else stack.enter_context(bind(sock.getsockname()[0], tcp_port))
        guarded = settings.guarded or not access.is_loopback(sock.getsockname()[0])
        with contextlib.closing(Site(replace(settings, guarded=guarded))) as site:
            config = uvicorn.Config(
                make_app(site, streams, tls),
                log_config=None,
                log_level="warning",
                ssl_certfile=certificate,
                ws_max_size=MOST_MESSAGE_BYTES,
                timeout_graceful_shutdown=10,
            )
            sock.listen(config.backlog)
            _announce(site, sock, "https" if certificate else "http")
            if streams:
                streams.listen()
                log.info(f"Live streams: TCP port {streams.getsockname()[1]}{', over TLS' * bool(tls)}.")
            with contextlib.suppress(KeyboardInterrupt), _warming_up():
                uvicorn.Server(config).run([sock])
