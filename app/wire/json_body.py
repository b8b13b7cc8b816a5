"""Decode a JSON body."""

from collections.abc import Iterator

import numpy as np

from app.wire.arrays import array_request, named_readings
from app.wire.fast_json import parse_regular
from app.wire.faults import checked_fields
from app.wire.fields import ForecastRequest
from app.wire.json_inputs import with_inputs
from app.wire.limits import MAX_CELLS, MAX_ROWS, MAX_SERIES
from app.wire.plain_json import MAX_CONTAINERS, Parsed, ParsedList, parse_any
from app.wire.request import Decoded, Request, check_range, in_window
from forecasting.errors import InputError, TooLargeError
from forecasting.readings.wording import listing
from forecasting.spec import Spec

# A time for each row, and a name for each series in `window`, `series` and `future`, with some to spare.
MAX_TEXTS = MAX_ROWS + 4 * MAX_SERIES
ALWAYS_QUICK = 64 << 10


def decode_json(spec: Spec, body: bytes, parameters: dict[str, str]) -> Decoded:
    _check_parameters(parameters)
    _check_counts(body)
    return _decoded(spec, parse_regular(body) or parse_any(body))


def decode_json_quickly(spec: Spec, body: bytes, parameters: dict[str, str]) -> Decoded | None:
    """None for a body that would take more than milliseconds."""
    _check_parameters(parameters)
    if parsed := parse_regular(body, MAX_SERIES):
        return _decoded(spec, parsed)
    return _decoded(spec, parse_any(body)) if len(body) <= ALWAYS_QUICK else None


def _decoded(spec: Spec, parsed: Parsed | ParsedList) -> Decoded:
    if isinstance(parsed, Parsed):
        return Decoded([_request_of(spec, parsed, MAX_CELLS)])
    checked_fields(ForecastRequest, parsed.shared | {"window": []})
    return Decoded(_requests_of(spec, parsed), is_list=True)


def _requests_of(spec: Spec, parsed: ParsedList) -> Iterator[Request]:
    """All the windows together are held to the limit on one."""
    cells_left = MAX_CELLS
    for place, item in enumerate(parsed.items):
        with in_window(place):
            own = {name: value for name, value in item.fields.items() if value is not None or name not in parsed.shared}
            request = _request_of(spec, item._replace(fields=parsed.shared | own), cells_left)
            cells_left -= request.readings.values.size * (1 + len(request.readings.inputs))
            if cells_left < 0:
                raise TooLargeError(f"a request may hold {MAX_CELLS:,} readings in all; found more")
        yield request


def _request_of(spec: Spec, parsed: Parsed, max_cells: int) -> Request:
    fields, values, names = parsed
    request = checked_fields(ForecastRequest, fields | {"window": []})
    sent = named_readings(spec, values, names, request)
    if request.inputs or request.static:
        sent = with_inputs(sent, request, max_cells)
    for name, coming in (request.future or {}).items():
        check_range(np.array([coming or [0.0]], float), f"future[{name[:60]!r}]")
    return array_request(spec, sent, request, request.timestamps, request.future, max_cells)


def _check_parameters(parameters: dict[str, str]) -> None:
    if parameters:
        raise InputError(
            f"beside a JSON body the only query parameter is `version`; found {listing(list(parameters))}. "
            "A file needs its Content-Type, such as text/csv"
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
