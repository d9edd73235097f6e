"""The built pages. They are stored compressed, and served from memory."""

import functools
import gzip
import hashlib
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Request, Response

from axis_jax.errors import AxisError
from axis_jax.web.build_pages import STATIC

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_TYPES |= {".wasm": "application/wasm", ".txt": "text/plain"}
_WORKER_POLICY = "default-src 'self'; script-src 'self' 'unsafe-eval'"
"""MuJoCo's bindings write their own functions. Only a worker, which has no page to harm, is allowed to."""

router = APIRouter()


@functools.cache
def files() -> dict[str, tuple[bytes, str]]:
    """Each file's gzip and its ETag."""
    if not (found := {path.stem: path.read_bytes() for path in STATIC.glob("*.gz")}):
        raise AxisError("The pages are not built. Run `make install`, or `python -m axis_jax.web.build_pages`.")
    return {name: (content, f'W/"{hashlib.sha256(content).hexdigest()[:16]}"') for name, content in found.items()}


@router.get("/static/{name}")
async def page(request: Request, name: str) -> Response:
    """A route answers with `await page(request, "NAME.html")`."""
    if name not in files():
        raise HTTPException(404, "There is no such file.")
    content, tag = files()[name]
    headers = {"etag": tag, "cache-control": "no-cache"}
    if name.endswith(".worker.js"):
        headers["content-security-policy"] = _WORKER_POLICY
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers |= {"content-encoding": "gzip", "vary": "accept-encoding"}
    else:
        content = gzip.decompress(content)
    return Response(content, headers=headers, media_type=_TYPES[PurePath(name).suffix])
