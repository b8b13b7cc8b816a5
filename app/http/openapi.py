"""The OpenAPI document. FastAPI describes its own routes; the forecast routes are described here."""

from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.openapi.utils import get_openapi

from app.http.forecasts import EXPLAIN_PATH, FORECAST_PATH
from app.http.problems import MEDIA_TYPE, Problem
from app.http.schemas import ExplainResponse, ForecastResponse
from app.wire.fields import ArrayOptions, BulkRequest, FileParameters, ForecastRequest
from app.wire.formats import FORMATS, JSON

VERSION_HELP = "a version number or an alias; the default is `default`"
BINARY: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
HEADERS = {
    "X-Cache": {"schema": {"type": "string", "enum": ["hit", "miss"]}},
    "X-Model-Version": {"schema": {"type": "integer"}},
    "X-Details": {"description": "Unless the answer is JSON: its notes, as JSON", "schema": {"type": "string"}},
    "X-Stream-Revision": {"description": "Names a stream's rows, for `revision`", "schema": {"type": "string"}},
}
MEANINGS = {
    400: "The body is not JSON, .npy or valid gzip",
    401: "A key is required",
    404: "No such model, version or alias",
    408: "The body took too long to arrive",
    409: "The stream's rows are gone, so send a whole window; or the version is damaged",
    413: "Past a limit on size",
    415: "A Content-Encoding other than gzip",
    422: "The request does not fit the model",
    503: "Busy or not ready; see Retry-After",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def document(api: FastAPI, needs_key: bool) -> dict[str, Any]:
    routes = [*_described_forecast_routes().routes, *api.routes]
    generated = get_openapi(title=api.title, version=api.version, summary=api.summary, routes=routes)
    components = generated["components"]
    bulk = BulkRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    del bulk["$defs"]
    requests = {"ForecastRequest": _request_schema(), "BulkRequest": bulk}
    components["schemas"] |= requests | {"Problem": Problem.model_json_schema()}
    if needs_key:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for operations in generated["paths"].values():
            for operation in operations.values():
                if "401" in operation["responses"]:
                    operation["security"] = [{"key": []}]
    return generated


def _request_schema() -> dict[str, Any]:
    """openapi-typescript makes a field that has a `default` required, even if the default is null."""
    schema = ForecastRequest.model_json_schema()
    for field in schema["properties"].values():
        field.pop("default", None)
    return schema


def _described_forecast_routes() -> APIRouter:
    """Stand-ins that are described and never served."""
    router = APIRouter()
    refusals, operation = problems(400, 401, 404, 408, 409, 413, 415, 422, 503), _forecast_operation()
    forecasts, explanations = ForecastResponse | list[ForecastResponse], ExplainResponse | list[ExplainResponse]
    others = {media_type: BINARY for media_type, each in FORMATS.items() if each.encode and media_type != JSON}
    answers = refusals | {200: {"content": others}}

    @router.post(FORECAST_PATH, response_model=forecasts, responses=answers, openapi_extra=operation)
    def forecast() -> None:
        """The next steps after a window of readings, sent as JSON or as a file. `windows` is answered as a list."""

    @router.post(EXPLAIN_PATH, response_model=explanations, responses=refusals, openapi_extra=operation)
    def explain() -> None:
        """For each series, the others that the model leaned on for this window. Use, not cause."""

    return router


def _forecast_operation() -> dict[str, Any]:
    content = dict.fromkeys(FORMATS, BINARY)
    choices = [{"$ref": f"#/components/schemas/{name}"} for name in ("ForecastRequest", "BulkRequest")]
    content[JSON] = {"schema": {"anyOf": choices}}
    return {
        "parameters": [
            {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}, "example": "dsanet"},
            {"name": "version", "in": "query", "description": VERSION_HELP, "schema": {"type": "string"}},
            *_file_parameters(),
        ],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": {"headers": HEADERS}},
    }


def _file_parameters() -> list[dict[str, Any]]:
    of_files, of_arrays = (schema.model_json_schema()["properties"] for schema in (FileParameters, ArrayOptions))
    return [
        {
            "name": name,
            "in": "query",
            "description": f"With {'a file' if name in of_files else '.npy'} only: {field['description']}",
            "schema": field.get("anyOf", [field])[0],
            "explode": False,
        }
        for name, field in (of_arrays | of_files).items()
    ]
