"""Decode a JSON body."""

import numpy as np

from app.wire.fast_json import parse_regular
from app.wire.faults import validated
from app.wire.fields import ForecastRequest
from app.wire.limits import MAX_CELLS, MAX_ROWS, MAX_SERIES
from app.wire.plain_json import MAX_CONTAINERS, Parsed, parse_any
from app.wire.request import DecodedRequest, check_range, make_request
from forecasting.errors import InputError, TooLargeError
from forecasting.query import listed, names_by_position
from forecasting.readings import place_readings
from forecasting.spec import Spec

# A time for each row, and a name for each series in `window`, `series` and `future`, with some to spare.
MAX_TEXTS = MAX_ROWS + 4 * MAX_SERIES
ALWAYS_QUICK = 64 << 10


def decode_json(spec: Spec, body: bytes, parameters: dict[str, str]) -> DecodedRequest:
    _check_parameters(parameters)
    _check_counts(body)
    return _request_of(spec, parse_regular(body) or parse_any(body))


def decode_json_quickly(spec: Spec, body: bytes, parameters: dict[str, str]) -> DecodedRequest | None:
    """None for a body that would take more than milliseconds."""
    _check_parameters(parameters)
    if parsed := parse_regular(body, MAX_SERIES):
        return _request_of(spec, parsed)
    return _request_of(spec, parse_any(body)) if len(body) <= ALWAYS_QUICK else None


def _request_of(spec: Spec, parsed: Parsed) -> DecodedRequest:
    fields, values, names = parsed
    request = validated(ForecastRequest, fields | {"window": []})
    if len(values) > MAX_ROWS or values.shape[1] > MAX_SERIES or values.size > MAX_CELLS:
        raise TooLargeError(
            f"a window may have {MAX_ROWS:,} rows, {MAX_SERIES:,} series and {MAX_CELLS:,} readings; "
            f"found {len(values):,} rows of {values.shape[1]:,}"
        )
    if not values.size:
        raise InputError(f"the window must have {spec.window} rows of {len(spec.series)} series; found none")
    check_range(values)
    for name, coming in (request.future or {}).items():
        check_range(np.array([coming or [0.0]]), f"future[{name[:60]!r}]")

    if request.series is not None:
        if names is not None and tuple(request.series) != names:
            raise InputError("a window by name needs no `series`; found both, and they differ")
        names = tuple(request.series)
        if len(names) != values.shape[1]:
            raise InputError(f"`series` must name each of the {values.shape[1]} columns; found {len(names)} names")
    elif names is None:
        names = names_by_position(spec, values)
    readings = place_readings(
        values,
        names,
        timestamps=request.timestamps,
        end=request.end,
        timezone=request.timezone,
        grid=spec.grid,
        options=spec.read_options,
        max_cells=MAX_CELLS,
    )
    return make_request(spec, readings, request.future, request)


def _check_parameters(parameters: dict[str, str]) -> None:
    if parameters:
        raise InputError(
            f"beside a JSON body the only query parameter is `version`; found {listed(parameters)}. "
            "A file needs Content-Type: text/csv"
        )


def _check_counts(body: bytes) -> None:
    """Counting marks is quick, and refuses a body before a parser has built all that is in it."""
    if len(body) <= 2 * MAX_TEXTS:
        return
    marks = np.frombuffer(body, np.uint8)
    if np.count_nonzero(marks == ord(",")) > MAX_CELLS + MAX_CONTAINERS:
        raise TooLargeError(f"a request may hold {MAX_CELLS:,} readings; found more")
    if np.count_nonzero(marks == ord('"')) > 2 * MAX_TEXTS:
        raise TooLargeError(f"a request may hold {MAX_TEXTS:,} names and times; found more")
