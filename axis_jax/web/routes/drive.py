"""Teleoperation: a task's model and starts, whether its goal holds, and uploads."""

import asyncio
import secrets
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from axis_jax.errors import AxisError
from axis_jax.tabletop import predicates, things
from axis_jax.tabletop.task import THINGS
from axis_jax.tabletop.validation import judge_series
from axis_jax.web import intake, limits
from axis_jax.web.pages import page
from axis_jax.web.site import Here, Site

MOST_BYTES, MOST_WAITING, MOST_ASKED = 8 << 20, 256, 400
"""In an upload; uploads that are arriving or wait for a verdict; and samples in one question about the goal."""
_CUTS = np.cumsum([things.NQ, things.NV, 3, 1])
_MEMORY = THINGS, len(predicates.REMEMBERED)

router = APIRouter()


@router.get("/drive/{name}")
async def drive(request: Request) -> Response:
    return await page(request, "drive.html")


@router.get("/api/tasks/{name}")
def describe(site: Here, name: str) -> Response:
    return JSONResponse(site.catalogue.scene(name).description)


@router.get("/api/tasks/{name}/model")
def model(site: Here, name: str) -> Response:
    return Response(site.catalogue.scene(name).binary, media_type="application/octet-stream")


@router.get("/api/tasks/{name}/start")
def start(site: Here, name: str, seed: Annotated[int | None, Query(ge=0, lt=10**10)] = None) -> Response:
    return JSONResponse(site.catalogue.scene(name).start_record(secrets.randbits(31) if seed is None else seed))


def _progress(site: Site, name: str, content: bytes, memory: int) -> Response:
    if not content or len(content) % (4 * _CUTS[-1]):
        raise AxisError(f"A sample is {_CUTS[-1]} float32 numbers: qpos, qvel, the fixture's place and the closing.")
    rows, scene = np.frombuffer(content, "<f4").reshape(-1, _CUTS[-1]), site.catalogue.scene(name)
    if not (abs(rows) < 1e4).all():
        raise AxisError("A sample has a number that is not finite, or is beyond 10,000.")
    qpos, qvel, fixture, closing = np.split(rows, _CUTS[:-1], axis=1)
    bits = 1 << np.arange(np.prod(_MEMORY)).reshape(_MEMORY)
    verdict = judge_series(scene.check, qpos, qvel, fixture, closing[:, 0], (memory & bits) > 0)
    met = [(verdict.truth[:, scene.task.goal.atoms.index(atom)] == true).tolist() for atom, true in scene.literals]
    return JSONResponse(
        {"success": verdict.success.tolist(), "met": met, "memory": int(bits[verdict.memory[-1]].sum())}
    )


@router.post("/api/tasks/{name}/goal")
async def goal(request: Request, site: Here, name: str, memory: Annotated[int, Query(ge=0, lt=2**53)] = 0) -> Response:
    """Judges the next samples of an attempt. The page carries `memory` from one answer to its next question."""
    content = await limits.body(request, MOST_ASKED * 4 * int(_CUTS[-1]))
    return await run_in_threadpool(_progress, site, name, content, memory)


@router.put("/api/tasks/{name}/attempts/{identifier}")
async def upload(
    request: Request, site: Here, name: str, identifier: Annotated[str, Path(pattern=intake.ID)]
) -> dict[str, Any]:
    """Answers once the verdict, whichever it is, would outlast a power cut."""
    site.uploads.spend(request)
    site.disk.require_room()
    if site.waiting >= MOST_WAITING:
        raise HTTPException(503, "The server is busy with other uploads.", {"Retry-After": "5"})
    site.waiting += 1
    path = site.intake.incoming / secrets.token_hex(16)
    try:
        scene = await run_in_threadpool(site.catalogue.scene, name)
        with path.open("wb") as file:
            async for chunk in limits.chunks(request, MOST_BYTES):
                site.disk.require_room()
                file.write(chunk)
        return await asyncio.wrap_future(site.judges.submit(site.intake.judge, scene, identifier, path))
    finally:
        site.waiting -= 1
        path.unlink(missing_ok=True)
