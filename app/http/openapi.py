"""The parts of the OpenAPI document that FastAPI cannot see, because the forecast routes read raw bytes."""

from typing import Any

from app.http.problems import MEDIA_TYPE, Problem
from app.http.schemas import FileParameters, ForecastRequest
from app.service import FILE_TYPES

VERSION_HELP = "a version number or an alias; the default is `default`"
MEANINGS = {
    400: "The body is not JSON",
    401: "A key is required",
    404: "No such model, version or alias",
    408: "The body took too long to arrive",
    409: "The version is damaged, or of a newer format",
    413: "Past a limit on size",
    422: "The request does not fit the model",
    503: "Busy or not ready; see Retry-After",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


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


FORECAST_OPERATION = {
    "parameters": [
        {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}, "example": "dsanet"},
        {"name": "version", "in": "query", "description": VERSION_HELP, "schema": {"type": "string"}},
        *_file_parameters(),
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ForecastRequest"}}}
        | {media: {"schema": {"type": "string", "format": "binary"}} for media in FILE_TYPES},
    },
    "responses": {"200": {"headers": {"X-Cache": {"schema": {"type": "string", "enum": ["hit", "miss"]}}}}},
}


def complete(document: dict[str, Any], needs_key: bool) -> None:
    components = document["components"]
    components["schemas"] |= {schema.__name__: schema.model_json_schema() for schema in (ForecastRequest, Problem)}
    if needs_key:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for operations in document["paths"].values():
            for operation in operations.values():
                if "401" in operation["responses"]:
                    operation["security"] = [{"key": []}]
