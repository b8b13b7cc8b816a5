"""What every request passes first: an id, the key check, and at the end a log line and metrics."""

import hashlib
import hmac
import itertools
import re
import secrets
import time
from collections.abc import Callable
from functools import cache

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import metrics
from app.http.problems import problem_response
from app.logs import log

HEALTH = ("/livez", "/readyz")
STATIC = ("/", "/docs", "/openapi.json")
STATIC_FOLDERS = ("/static/", "/docs-static/")
METHODS = ("GET", "POST", "HEAD")
REQUEST_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")


class Gate:
    def __init__(self, app: ASGIApp, keys: list[str]) -> None:
        self._app = app
        self._keys = [hashlib.sha256(key.encode()).digest() for key in keys]
        self._ids = itertools.count(secrets.randbits(63))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = given if given and REQUEST_ID.fullmatch(given) else b"%016x" % next(self._ids)
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] += [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
                if scope["method"] == "GET":
                    # Or a browser could mix the page's old modules with new ones after an upgrade.
                    message["headers"].append((b"cache-control", b"no-cache"))
            await send(message)

        path = scope["path"]
        try:
            if self._keys and not (path in HEALTH or path in STATIC or path.startswith(STATIC_FOLDERS)):
                self._check_key(headers.get(b"authorization", b""))
            await self._app(scope, receive, send_marked)
        except Exception as error:
            response = problem_response(error)
            if response.status_code == 500:
                log("error", "fault", error, id=request_id.decode())
            if not status:
                await response(scope, receive, send_marked)

        seconds = time.perf_counter() - started
        route = scope["route"].path if "route" in scope else "other"
        model, version = scope.get("served", ("", None))
        count, observe = _meters(route, model, status)
        count()
        observe(seconds)
        if path not in HEALTH:
            log(
                "info",
                "request",
                id=request_id.decode(),
                method=scope["method"] if scope["method"] in METHODS else "other",
                route=route,
                model=model or None,
                version=version,
                status=status,
                ms=round(seconds * 1000, 2),
            )

    def _check_key(self, authorization: bytes) -> None:
        scheme, _, key = authorization.partition(b" ")
        digest = hashlib.sha256(key.strip()).digest()
        matches = sum(hmac.compare_digest(digest, known) for known in self._keys)
        if not matches or scheme.lower() != b"bearer":
            found = "one that is not valid" if authorization else "none"
            detail = f"a key is required, as `Authorization: Bearer KEY`; found {found}"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


@cache
def _meters(route: str, model: str, status: int) -> tuple[Callable[[], None], Callable[[float], None]]:
    return metrics.REQUESTS.labels(route, model, status).inc, metrics.LATENCY.labels(route, model).observe
