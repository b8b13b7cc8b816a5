"""Every refusal as an RFC 9457 problem document."""

from http import HTTPStatus

import orjson
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from app.streams.stream import RowsGoneError, TooFarError
from forecasting import errors

MEDIA_TYPE = "application/problem+json"
# The first match counts, so each class stands before its parent.
STATUS = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.NotFoundError: 404,
    errors.DamagedVersionError: 409,
    RowsGoneError: 409,
    errors.ForecastdError: 503,
}
# For refusals that share a status, and that a caller answers differently.
TYPES = {
    TooFarError: "urn:forecastd:too-far",
    RowsGoneError: "urn:forecastd:rows-gone",
    errors.DamagedVersionError: "urn:forecastd:damaged-version",
}


class Problem(BaseModel):
    type: str = Field(description="about:blank, or for a 409 its kind")
    title: str
    status: int
    detail: str = Field(description="what was required, what was found, and where")


def problem_response(error: Exception) -> Response:
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    else:
        status = next((status for kind, status in STATUS.items() if isinstance(error, kind)), 500)
        detail = "an internal fault; the log has it under this X-Request-Id" if status == 500 else str(error)
    if status == 503:
        headers["Retry-After"] = "1"
    text = detail.encode(errors="replace").decode()
    name = next((name for kind, name in TYPES.items() if isinstance(error, kind)), "about:blank")
    problem = Problem(type=name, title=HTTPStatus(status).phrase, status=status, detail=text)
    return Response(orjson.dumps(problem.model_dump()), status, headers, MEDIA_TYPE)
