"""The gallery: the tasks, their pictures, and new ones from sentences."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import Field

from axis_jax import configs
from axis_jax.web import limits
from axis_jax.web.access import Role
from axis_jax.web.pages import page
from axis_jax.web.site import Here

router = APIRouter()


@configs.strict
@dataclass(frozen=True)
class Sentence:
    instruction: Annotated[str, Field(max_length=400)]
    difficulty: int = 2


@router.get("/")
async def gallery(request: Request) -> Response:
    return await page(request, "gallery.html")


@router.get("/api/tasks")
def tasks(request: Request, site: Here) -> Response:
    offered = [card for card in site.catalogue.listing() if card["offered"]]
    return JSONResponse({"tasks": offered, "manager": request.state.role == Role.MANAGER})


@router.post("/api/tasks")
async def make(request: Request, site: Here) -> dict[str, str]:
    site.sentences.spend(request)
    sentence = await limits.parsed(request, Sentence)
    return {"name": await run_in_threadpool(site.catalogue.make, sentence.instruction, sentence.difficulty)}


@router.get("/api/tasks/{name}/picture")
def picture(site: Here, name: str) -> Response:
    return JSONResponse(site.catalogue.scene(name).picture)
