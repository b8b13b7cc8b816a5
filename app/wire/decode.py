"""From a request's bytes to a checked query."""

import json
from collections import Counter
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from app.http.schemas import (
    MAX_CELLS,
    MAX_ROWS,
    MAX_SERIES,
    DecodedRequest,
    FileParameters,
    ForecastOptions,
    ForecastRequest,
    fault_text,
)
from app.wire.fast_json import Parsed, parse_regular
from forecasting.arrays import Units
from forecasting.errors import InputError, TooLargeError
from forecasting.models.intervals import CENTRAL_80
from forecasting.query import Future, check_width, listed, make_query, split_future
from forecasting.ranges import first_beyond, surely_within
from forecasting.readings import Readings, ReadOptions, place_readings, read_readings
from forecasting.spec import Spec

LARGEST_NUMBER = float(np.finfo(np.float32).max)
MAX_CONTAINERS = MAX_ROWS + 2 * MAX_SERIES
LIST_PARAMETERS = ("quantiles", "columns", "missing_values")
Document = TypeVar("Document", bound=BaseModel)


def decode(spec: Spec, body: bytes, is_file: bool, parameters: dict[str, str]) -> DecodedRequest:
    readings, future, wanted = (_from_file if is_file else _from_json)(spec, body, parameters)
    levels = wanted.quantiles or []
    if wanted.stream is not None:
        if readings.timeline is None:
            raise InputError("`stream` needs `timestamps` or `end`, so that later readings can be matched")
        levels = [*levels, *CENTRAL_80]
    query = make_query(spec, readings, future, wanted.horizon, levels)
    if (cells := len(levels) * spec.horizon * len(spec.series)) > MAX_CELLS:
        raise TooLargeError(f"an answer may have {MAX_CELLS:,} quantile values; these would be {cells:,}")
    return DecodedRequest(query, wanted, readings)


def _from_file(spec: Spec, body: bytes, parameters: dict[str, str]) -> tuple[Readings, Future | None, ForecastOptions]:
    lists = {name: value.split(",") for name, value in parameters.items() if name in LIST_PARAMETERS}
    wanted = _validated(FileParameters, parameters | lists)
    overrides = ReadOptions(**wanted.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True))
    options = spec.read_options.for_later_files(overrides)
    readings = read_readings(body, options, spec.grid, MAX_CELLS)
    _check_range(readings.values)
    return *split_future(spec, readings, wanted.horizon), wanted


def _from_json(spec: Spec, body: bytes, parameters: dict[str, str]) -> tuple[Readings, Future | None, ForecastOptions]:
    if parameters:
        raise InputError(
            f"beside a JSON body the only query parameter is `version`; found {listed(parameters)}. "
            "A file needs Content-Type: text/csv"
        )
    if len(body) > MAX_CELLS and body.count(b",") > MAX_CELLS + MAX_CONTAINERS:
        raise TooLargeError(f"a request may hold {MAX_CELLS:,} readings; found more")
    fields, values, names = parse_regular(body) or parse_any(body)
    request = _validated(ForecastRequest, fields | {"window": []})
    if len(values) > MAX_ROWS or values.shape[1] > MAX_SERIES or values.size > MAX_CELLS:
        raise TooLargeError(
            f"a window may have {MAX_ROWS:,} rows, {MAX_SERIES:,} series and {MAX_CELLS:,} readings; "
            f"found {len(values):,} rows of {values.shape[1]:,}"
        )
    if not values.size:
        raise InputError(f"the window must have {spec.window} rows of {len(spec.series)} series; found none")
    _check_range(values)
    for name, coming in (request.future or {}).items():
        _check_range(np.array([coming or [0.0]]), f"future[{name[:60]!r}]")

    if request.series is not None:
        if names is not None and tuple(request.series) != names:
            raise InputError("a window by name needs no `series`; found both, and they differ")
        names = tuple(request.series)
        if len(names) != values.shape[1]:
            raise InputError(f"`series` must name each of the {values.shape[1]} columns; found {len(names)} names")
    elif names is None:
        check_width(spec, values)
    readings = place_readings(
        values,
        spec.series if names is None else names,
        timestamps=request.timestamps,
        end=request.end,
        timezone=request.timezone,
        grid=spec.grid,
        options=spec.read_options,
        max_cells=MAX_CELLS,
    )
    return readings, request.future, request


def parse_any(body: bytes) -> Parsed:
    """The slow, general reading, which finds what is wrong with a body and where."""
    if body.count(b"[") + body.count(b"{") > MAX_CONTAINERS:
        raise TooLargeError(f"a request may hold {MAX_CONTAINERS:,} lists and objects; found more")
    try:
        fields = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise HTTPException(400, f"the body must be UTF-8; byte {error.start} is not") from None
    except RecursionError:
        raise HTTPException(400, "a request nests at most 3 levels deep; found many more") from None
    except ValueError as error:
        detail = f"the body must be JSON, or a file sent as Content-Type: text/csv; {str(error)[:120]}"
        raise HTTPException(400, detail) from None
    window = _validated(ForecastRequest, fields).window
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise InputError(f"each name may appear once; repeated: {listed(repeated)}")
    return unique


def _validated(schema: type[Document], fields: Any) -> Document:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = error.errors(include_url=False)[:3]
        raise InputError("; ".join(fault_text(fault, list(schema.model_fields)) for fault in faults)) from None


def _check_range(values: Units, where: str = "the window") -> None:
    if not surely_within(values, LARGEST_NUMBER) and (place := first_beyond(values, LARGEST_NUMBER)):
        row, column = place
        raise InputError(
            f"readings must be finite and within ±{LARGEST_NUMBER:.1e}; "
            f"found {values[row, column]:g} in {where}, row {row}, column {column}"
        )
