"""The dashboard. Its figures come from running totals and indexes, so it does not slow as the store grows."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from axis_jax import storage
from axis_jax.data.attempts import read_attempt
from axis_jax.web import limits
from axis_jax.web.access import MANAGERS_ONLY, Role
from axis_jax.web.pages import page
from axis_jax.web.site import Here

PAGE, MOST_REPORT_BYTES = 25, 16 << 20
_SHOWN = "number, id, task, contributor, received, seconds, verdict, reason, file IS NOT NULL AS replayable"

router = APIRouter(dependencies=[MANAGERS_ONLY])


@router.get("/dashboard")
async def dashboard(request: Request) -> Response:
    return await page(request, "dashboard.html")


@router.get("/api/summary")
def summary(site: Here) -> Response:
    def totals(kind: str, order: str, most: int) -> list[dict[str, Any]]:
        query = f"SELECT name, accepted, rejected, seconds FROM totals WHERE kind = ? ORDER BY {order} DESC LIMIT ?"
        return site.store.rows(query, kind, most)

    verdicts, latest = totals("verdict", "rejected", -1), "SELECT reason FROM attempts WHERE verdict = ?"
    token = site.access.tokens.get(Role.CONTRIBUTOR)
    return JSONResponse(
        {name: sum(row[name] for row in verdicts) for name in ("accepted", "rejected", "seconds")}
        | site.store.rows("SELECT count(*) AS people FROM totals WHERE kind = 'contributor'")[0]
        | {
            "tasks": site.catalogue.listing(),
            "days": totals("day", "name", 60)[::-1],
            "contributors": totals("contributor", "accepted", 200),
            "rejections": [
                row | site.store.rows(f"{latest} ORDER BY number DESC LIMIT 1", row["name"])[0]
                for row in verdicts
                if row["rejected"]
            ],
            "invitation": token and f"/join?token={token}",
            "trouble": site.disk.trouble(),
        }
    )


@router.get("/api/attempts")
def attempts(
    site: Here,
    by: Literal["task", "contributor", "day", "verdict"] | None = None,
    name: str = "",
    before: Annotated[int, Query(ge=0, le=2**62)] = 2**62,
) -> list[dict[str, Any]]:
    """A page of them, newest first."""
    where, values = (f"AND {by} = ?", [name]) if by else ("", [])
    query = f"SELECT {_SHOWN} FROM attempts WHERE number < ? {where} ORDER BY number DESC LIMIT {PAGE}"
    return site.store.rows(query, before, *values)


@router.get("/api/attempts/{identifier}/poses")
def poses(site: Here, identifier: str) -> Response:
    """`[sample, body, 7]` in float32, as recorded."""
    if not (rows := site.store.rows("SELECT task, file FROM attempts WHERE id = ? AND file IS NOT NULL", identifier)):
        raise HTTPException(404, "There is no such attempt to replay.")
    attempt = read_attempt(site.store.folder / rows[0]["file"])
    found = site.catalogue.scene(rows[0]["task"]).poses(attempt.world, attempt.series["qpos"])
    return Response(found.tobytes(), media_type="application/octet-stream")


@router.put("/api/report")
async def report(request: Request, site: Here) -> dict[str, int]:
    content = await limits.body(request, MOST_REPORT_BYTES)
    with storage.reading("The report"):
        record = await run_in_threadpool(json.loads, content)
    return {"tasks": await run_in_threadpool(site.catalogue.rank, record, "The report")}
