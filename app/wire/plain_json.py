"""Parse any JSON body with Python's own parser. It is slow, but finds what is wrong with a body and where."""

import json
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from app.wire.faults import checked_fields
from app.wire.fields import ForecastRequest
from app.wire.limits import MAX_ROWS, MAX_SERIES, MAX_WINDOWS
from app.wire.request import in_window
from forecasting.arrays import Units
from forecasting.errors import InputError, TooLargeError
from forecasting.readings.wording import listing

MAX_CONTAINERS = MAX_ROWS + 2 * MAX_SERIES


class Parsed(NamedTuple):
    fields: dict[str, Any]
    values: Units
    names: tuple[str, ...] | None


class ParsedList(NamedTuple):
    """A body with `windows`."""

    shared: dict[str, Any]
    """The fields beside the list."""
    items: list[Parsed]


def parse_any(body: bytes) -> Parsed | ParsedList:
    if body.count(b"[") + body.count(b"{") > MAX_CONTAINERS:
        raise TooLargeError(f"a request may hold {MAX_CONTAINERS:,} lists and objects; found more")
    try:
        fields = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_checked_object)
    except UnicodeDecodeError as error:
        detail = f"the body must be UTF-8; byte {error.start} is not. Send a file with its own Content-Type"
        raise HTTPException(400, detail) from None
    except RecursionError:
        raise HTTPException(400, "a request nests at most 6 levels deep; found many more") from None
    except ValueError as error:
        detail = f"the body must be JSON, or a file sent as Content-Type: text/csv; {str(error)[:120]}"
        raise HTTPException(400, detail) from None
    if not (isinstance(fields, dict) and "windows" in fields):
        return _parsed(fields)
    requests, items = fields.pop("windows"), []
    if not isinstance(requests, list) or not requests or "window" in fields:
        raise InputError('`windows` must be a list of requests in place of `window`, such as [{"window": [[1.0]]}]')
    if len(requests) > MAX_WINDOWS:
        raise TooLargeError(f"a request may hold {MAX_WINDOWS:,} windows; found {len(requests):,}")
    for place, request in enumerate(requests):
        with in_window(place):
            items.append(_parsed(request))
    return ParsedList(fields, items)


def _parsed(fields: Any) -> Parsed:
    window = checked_fields(ForecastRequest, fields).window
    names, lists = (tuple(window), list(window.values())) if isinstance(window, dict) else (None, window)
    for place, numbers in enumerate(lists):
        if len(numbers) != len(lists[0]):
            first, other = (repr(names[0][:60]), repr(names[place][:60])) if names else (0, place)
            raise InputError(
                f"the lists of a window must be equally long; window[{first}] has {len(lists[0])} values "
                f"and window[{other}] has {len(numbers)}"
            )
    values = np.array(lists, np.float64, ndmin=2)
    return Parsed(fields, values if names is None else np.ascontiguousarray(values.T), names)


def _checked_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > MAX_SERIES:
        raise TooLargeError(f"an object may have {MAX_SERIES:,} names; found {len(pairs):,}")
    if len(unique := dict(pairs)) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise InputError(f"each name may appear once; repeated: {listing(repeated)}")
    return unique
