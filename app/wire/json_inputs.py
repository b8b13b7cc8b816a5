"""Turn a request's `inputs` and `static` into arrays with a column for each series."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.wire.fields import ForecastRequest
from app.wire.limits import MAX_CELLS
from app.wire.request import check_range
from forecasting.errors import InputError, TooLargeError
from forecasting.readings import Readings
from forecasting.readings.readings import Input
from forecasting.readings.wording import listing


def with_inputs(readings: Readings, request: ForecastRequest, max_cells: int = MAX_CELLS) -> Readings:
    rows, inputs, static = len(readings.values), {}, {}
    for name, given in (request.inputs or {}).items():
        where = f"inputs[{name[:60]!r}]"
        lengths = sorted(set(map(len, given.values())) if isinstance(given, dict) else {len(given)})
        if len(lengths) != 1 or lengths[0] < rows:
            found = " and ".join(f"{length:,}" for length in lengths[:2]) or "none"
            raise InputError(
                f"{where} must have equally long lists, with a value for each of the window's {rows:,} rows "
                f"and then the coming ones; found {found}"
            )
        max_cells -= lengths[0] * len(readings.series)
        if max_cells < 0:
            raise TooLargeError(f"`inputs` may stand for {MAX_CELLS:,} values; found more")
        inputs[name] = _input_of(given, readings.series, where)
    for name, value in (request.static or {}).items():
        as_lists = {series: [each] for series, each in value.items()} if isinstance(value, dict) else [value]
        attribute = _input_of(as_lists or [None], readings.series, f"static[{name[:60]!r}]")
        static[name] = attribute._replace(values=attribute.values[0])
    return replace(readings, inputs=inputs, static=static)


def _input_of(given: dict[str, list[Any]] | list[Any], series: tuple[str, ...], where: str) -> Input:
    """A series that is left out has gaps."""
    if not isinstance(given, dict):
        shared = _as_numbers([given], where)
        return shared._replace(values=shared.values.repeat(len(series), axis=1))
    columns = {name: column for column, name in enumerate(series)}
    if strangers := [name for name in given if name not in columns]:
        raise InputError(f"{where} must name series of the window; found {listing(strangers)}")
    own = _as_numbers(list(given.values()), where)
    values = np.full((len(own.values), len(series)), np.nan)
    values[:, [columns[name] for name in given]] = own.values
    return own._replace(values=values)


def _as_numbers(lists: list[list[Any]], where: str) -> Input:
    """A column for each list."""
    kinds = set().union(*(map(type, each) for each in lists))
    if str not in kinds:
        numbers = np.array(lists, float).T
        check_range(numbers, where)
        return Input(numbers)
    if float in kinds:
        raise InputError(f"{where} must hold either numbers or text; found both")
    categories = tuple(sorted(set().union(*lists) - {None}))
    codes = {category: code for code, category in enumerate(categories)}
    return Input(np.array([list(map(codes.get, each)) for each in lists], float).T, categories)
