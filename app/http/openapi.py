"""The OpenAPI document. FastAPI describes its own routes; the forecast routes are described here."""

from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.openapi.utils import get_openapi

from app.http.forecasts import EXPLAIN_PATH, FORECAST_PATH
from app.http.problems import MEDIA_TYPE, Problem
from app.http.schemas import ExplainResponse, ForecastResponse
from app.wire.fields import FileParameters, ForecastRequest
from app.wire.formats import FORMATS, JSON

VERSION_HELP = "a version number or an alias; the default is `default`"
MEANINGS = {
    400: "The body is not JSON, or not valid gzip",
    401: "A key is required",
    404: "No such model, version or alias",
    408: "The body took too long to arrive",
    409: "The version is damaged, or of a newer format",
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
    components["schemas"] |= {"ForecastRequest": _request_schema(), "Problem": Problem.model_json_schema()}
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

    @router.post(FORECAST_PATH, response_model=ForecastResponse, responses=refusals, openapi_extra=operation)
    def forecast() -> None:
        """The next steps after a window of readings, sent as JSON or as a file."""

    @router.post(EXPLAIN_PATH, response_model=ExplainResponse, responses=refusals, openapi_extra=operation)
    def explain() -> None:
        """For each series, the others that the model leaned on for this window. Use, not cause."""

    return router


def _forecast_operation() -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in FORMATS}
    content[JSON] = {"schema": {"$ref": "#/components/schemas/ForecastRequest"}}
    return {
        "parameters": [
            {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}, "example": "dsanet"},
            {"name": "version", "in": "query", "description": VERSION_HELP, "schema": {"type": "string"}},
            *_file_parameters(),
        ],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": {"headers": {"X-Cache": {"schema": {"type": "string", "enum": ["hit", "miss"]}}}}},
    }


def _file_parameters() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "in": "query",
            "description": f"With a file only: {field['description']}",
            "schema": field.get("anyOf", [field])[0],
            "explode": False,
        }
        for name, field in FileParameters.model_json_schema()["properties"].items()
        if name != "sheet"  # A workbook cannot be a body.
    ]
