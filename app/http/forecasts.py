"""POST /forecast and /explain. They are plain Starlette routes: FastAPI's reading of a request is not needed here."""

from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from app.queue.jobs import Job
from app.queue.room import Place
from app.service import Service
from app.wire.formats import JSON, answer_type, format_of
from forecasting.errors import InputError

FORECAST_PATH, EXPLAIN_PATH = "/forecast/{name}", "/explain/{name}"


def forecast_routes(service: Service) -> list[Route]:
    return [_Endpoint(FORECAST_PATH, service).route, _Endpoint(EXPLAIN_PATH, service).route]


class _Endpoint:
    def __init__(self, path: str, service: Service) -> None:
        self.route = Route(path, self, methods=["POST"])
        self._explain = path == EXPLAIN_PATH
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self.route  # For the log and the metrics; FastAPI sets it only for its own routes.
        name = scope["path_params"]["name"]
        try:
            content, headers = await self._answer(name, scope, receive)
        except ClientDisconnect:
            raise HTTPException(408, "the caller left before the answer was ready") from None
        await self._service.delivery.send(name, headers, content, send)

    async def _answer(self, name: str, scope: Scope, receive: Receive) -> tuple[bytes, list[tuple[bytes, bytes]]]:
        service, headers = self._service, dict(scope["headers"])
        parameters = _parameters(scope["query_string"]) if scope["query_string"] else {}
        wire_format = format_of(headers.get(b"content-type", b"").decode("latin-1"))
        # The queue is shared out by name, so a name that is made up must not reach it.
        service.registry.listing(name)
        with Place(service.intake.bodies, name) as for_body, Place(service.intake.requests, name) as in_queue:
            body = await service.intake.admit(headers, receive, for_body)
            # Only now does the request count, so that stalled bodies cannot fill the queue.
            in_queue.take(1)
            model = await service.registry.find(name, parameters.pop("version", None))
            scope["served"] = model.manifest.name, model.manifest.version
            media_type = JSON if self._explain else answer_type(headers.get(b"accept", b"").decode("latin-1"))
            job = Job(model, body, wire_format, parameters, self._explain, media_type)
            (content, details), hit = await service.answer(job, receive)
        return content, _headers(job, details, hit)


def _headers(job: Job, details: bytes, hit: bool) -> list[tuple[bytes, bytes]]:
    charset = b"; charset=utf-8" if job.answer_type.startswith("text/") else b""
    headers = [
        (b"content-type", job.answer_type.encode() + charset),
        (b"x-cache", b"hit" if hit else b"miss"),
        (b"x-model-version", b"%d" % job.model.manifest.version),
    ]
    if details:
        headers.append((b"x-details", details))
    if job.feedback and not job.is_list and (revision := job.feedback[0].revision):
        headers.append((b"x-stream-revision", revision.encode()))
    return headers


def _parameters(query: bytes) -> dict[str, str]:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(parameters := dict(pairs)) < len(pairs):
        raise InputError("each query parameter may appear once; separate the items of a list with commas")
    return parameters
