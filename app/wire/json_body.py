"""Decode a JSON body."""

import numpy as np

from app.wire.fast_json import parse_regular
from app.wire.faults import validated
from app.wire.fields import ForecastRequest
from app.wire.limits import MAX_CELLS, MAX_ROWS, MAX_SERIES
from app.wire.plain_json import MAX_CONTAINERS, parse_any
from app.wire.request import DecodedRequest, check_range, make_request
from forecasting.errors import InputError, TooLargeError
from forecasting.query import listed, names_by_position
from forecasting.readings import place_readings
from forecasting.spec import Spec


def decode_json(spec: Spec, body: bytes, parameters: dict[str, str]) -> DecodedRequest:
    if parameters:
        raise InputError(
            f"beside a JSON body the only query parameter is `version`; found {listed(parameters)}. "
            "A file needs Content-Type: text/csv"
        )
    if len(body) > MAX_CELLS and body.count(b",") > MAX_CELLS + MAX_CONTAINERS:
        raise TooLargeError(f"a request may hold {MAX_CELLS:,} readings; found more")
    fields, values, names = parse_regular(body) or parse_any(body)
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
