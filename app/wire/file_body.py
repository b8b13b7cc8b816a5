"""Decode a body that is a file: delimited text, Parquet, Arrow or a workbook."""

from app.wire.fields import FileParameters, ForecastOptions
from app.wire.limits import MAX_CELLS
from app.wire.parameters import options_of
from app.wire.request import Addition, Decoded, Request, check_range, check_stream, make_request
from forecasting.errors import InputError
from forecasting.query import split_future
from forecasting.readings import Readings, ReadOptions, read_readings
from forecasting.spec import Spec


def decode_file(spec: Spec, body: bytes, parameters: dict[str, str]) -> Decoded:
    wanted = options_of(FileParameters, parameters)
    overrides = ReadOptions(**wanted.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True))
    options = spec.reading_options(overrides)
    readings = read_readings(body, options, spec.grid, MAX_CELLS)
    check_range(readings.values)
    return Decoded([table_request(spec, readings, wanted)])


def table_request(spec: Spec, readings: Readings, wanted: ForecastOptions) -> Request:
    """A table gives coming values as its last rows."""
    past, future = split_future(spec, readings, wanted.horizon)
    if not wanted.append:
        return make_request(spec, past, future, wanted)
    check_stream(wanted, past.timeline is not None)
    if readings.options.aggregate:
        raise InputError("`append` cannot add to a step that `aggregate` has combined; send combined rows as JSON")
    return Addition(wanted, past, future)
