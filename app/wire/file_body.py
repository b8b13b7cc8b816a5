"""Decode a body that is a file, whose options are in the query."""

from app.wire.faults import validated
from app.wire.fields import FileParameters
from app.wire.limits import MAX_CELLS
from app.wire.request import DecodedRequest, check_range, make_request
from forecasting.query import split_future
from forecasting.readings import ReadOptions, read_readings
from forecasting.spec import Spec

LIST_PARAMETERS = ("quantiles", "columns", "missing_values")


def decode_file(spec: Spec, body: bytes, parameters: dict[str, str]) -> DecodedRequest:
    lists = {name: value.split(",") for name, value in parameters.items() if name in LIST_PARAMETERS}
    wanted = validated(FileParameters, parameters | lists)
    overrides = ReadOptions(**wanted.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True))
    options = spec.read_options.for_later_files(overrides)
    readings = read_readings(body, options, spec.grid, MAX_CELLS)
    check_range(readings.values)
    past, future = split_future(spec, readings, wanted.horizon)
    return make_request(spec, past, future, wanted)
