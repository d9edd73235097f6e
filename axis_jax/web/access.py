"""Who may ask what. `Gate` stands before every route, WebSockets included, so a new route starts out guarded."""

import enum
import hashlib
import hmac
import ipaddress
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from axis_jax import storage
from axis_jax.errors import AxisError


class Role(enum.IntEnum):
    STRANGER = 0
    CONTRIBUTOR = 1
    MANAGER = 2


_FILES = {Role.CONTRIBUTOR: "invitation.token", Role.MANAGER: "management.token"}
_SHORTEST_TOKEN, _YEAR = 16, 365 * 86400
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def _token(path: Path) -> str:
    if not path.exists():
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(24))
        storage.sync([path])
    token = path.read_text("utf-8-sig", "replace").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.replace("-", "").replace("_", "").isalnum()):
        raise AxisError(
            f"{path} must hold {_SHORTEST_TOKEN} or more ASCII letters and digits. Delete it for a new one."
        )
    return token


@dataclass(frozen=True)
class Access:
    """Without tokens, whoever is on this machine may do everything."""

    tokens: dict[Role, str]

    @classmethod
    def guarded(cls, folder: Path) -> Access:
        """The tokens stay in the store's folder, so that links outlast a restart."""
        tokens = {role: _token(folder / name) for role, name in _FILES.items()}
        if len(set(tokens.values())) < len(tokens):
            raise AxisError(f"The two tokens in {folder} are the same. Delete one for a new one.")
        return cls(tokens)

    def role_of(self, offered: Iterable[str]) -> Role:
        given = [token.encode(errors="replace") for token in offered]
        roles = [role for role, own in self.tokens.items() if any(hmac.compare_digest(own.encode(), x) for x in given)]
        return max(roles, default=Role.STRANGER) if self.tokens else Role.MANAGER


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_local(request: HTTPConnection) -> bool:
    """Neither a site whose name has been pointed at this machine, nor a proxy that passes on the world's requests."""
    forwarded = any(name in request.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    try:
        return not forwarded and is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname)
    except ValueError:
        return False


def _is_foreign(request: HTTPConnection) -> bool:
    """Another site may link to a page, and nothing more."""
    if request.scope.get("method") in ("GET", "HEAD") and not request.scope["path"].startswith("/api/"):
        return False
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        if not self.access.tokens and not _is_local(request):
            return 403, "This server answers only as localhost. To share it, start it with --invite-only."
        if _is_foreign(request):
            return 403, "Another site's page cannot use this server."
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        request.state.role = self.access.role_of([bearer, *request.cookies.values()])
        if request.state.role == Role.STRANGER and request.scope["path"] != "/join":
            return 401, "Open your invitation link first. Whoever runs this server has it."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(HTTPConnection(scope))):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            status, text = refusal
            is_api = scope["path"].startswith("/api/")
            response = JSONResponse({"detail": text}, status) if is_api else PlainTextResponse(text, status)
            await response(scope, receive, send_with_headers)


async def _require_manager(request: HTTPConnection) -> None:
    if request.state.role < Role.MANAGER:
        raise HTTPException(403, "This needs the management link, which `axis web` prints when it starts.")


MANAGERS_ONLY = Depends(_require_manager)
router = APIRouter()


@router.get("/join")
async def join(request: Request, token: str = "") -> Response:
    """Trades a link for a cookie. Servers on one host share cookies, so each token has a name of its own."""
    access: Access = request.app.state.site.access
    if (role := access.role_of([token])) == Role.STRANGER:
        return PlainTextResponse("This link is incomplete or has been withdrawn. Ask for a new one.", 401)
    response = RedirectResponse("/dashboard" if role == Role.MANAGER else "/", 303)
    if access.tokens:
        name = f"axis-{hashlib.sha256(token.encode()).hexdigest()[:8]}"
        response.set_cookie(name, token, _YEAR, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response
