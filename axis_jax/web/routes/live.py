"""The live page, its socket and its ratings; and the dashboard of feedback and versions."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool

from axis_jax.errors import AxisError
from axis_jax.web import limits
from axis_jax.web.access import MANAGERS_ONLY, Role
from axis_jax.web.live.hub import ROOM, refusal
from axis_jax.web.pages import page
from axis_jax.web.site import Here
from axis_jax.workflows.feedback.ledger import Rating

router = APIRouter()


@router.get("/live")
async def live(request: Request) -> Response:
    return await page(request, "live.html")


@router.get("/api/live")
def description(request: Request, site: Here) -> dict[str, Any]:
    return site.live.studio.description() | {"manager": request.state.role == Role.MANAGER}


@router.websocket("/api/live/socket")
async def socket(client: WebSocket, site: Here, room: Annotated[str, Query(pattern=ROOM)]) -> None:
    async def heard() -> AsyncIterator[str | bytes]:
        while (event := await client.receive())["type"] == "websocket.receive":
            yield event.get("text") or event.get("bytes") or ""

    await client.accept()
    with contextlib.suppress(WebSocketDisconnect):
        try:
            await site.live.converse(client, room, ("state", "view"), heard(), client.send_text)
        except (AxisError, HTTPException) as error:
            await client.send_text(refusal(error))
            await client.close(1008)


@router.put("/api/live/interactions/{identifier}/rating")
async def rate(request: Request, site: Here, identifier: str) -> dict[str, str]:
    """It answers once the rating is on the disk."""
    rating = await limits.parsed(request, Rating)
    await run_in_threadpool(site.live.studio.ledger.rate, identifier, rating)
    return {"id": identifier}


@router.get("/dashboard/feedback", dependencies=[MANAGERS_ONLY])
async def dashboard(request: Request) -> Response:
    return await page(request, "feedback.html")


@router.get("/api/live/feedback", dependencies=[MANAGERS_ONLY])
def feedback(site: Here) -> dict[str, Any]:
    progress, studio = {"tuning": site.rounds.running, "trouble": site.rounds.trouble}, site.live.studio
    return progress | studio.ledger.summary() | {"versions": studio.versions.listing()}


@router.post("/api/live/rounds", dependencies=[MANAGERS_ONLY], status_code=202)
async def tune(site: Here, partner: Literal["person", "object"] = "person") -> None:
    site.rounds.begin(partner)


@router.post("/api/live/versions/{name}/restore", dependencies=[MANAGERS_ONLY])
def restore(site: Here, name: str) -> None:
    site.live.studio.versions.restore(name)
