"""Read the plainest CSV without the file reader: ISO times, and then numbers under the model's own names.

This only speeds things up: it gives up on anything else, and the file reader then decides.
"""

import re

import numpy as np

from app.wire.fast_json import parse_regular
from app.wire.fields import FileParameters, ForecastOptions
from app.wire.file_body import table_request
from app.wire.limits import MAX_CELLS, MAX_SERIES
from app.wire.parameters import options_of
from app.wire.plain_json import Parsed
from app.wire.request import LARGEST_NUMBER, Decoded
from forecasting.errors import InputError
from forecasting.ranges import first_beyond
from forecasting.readings import Readings, place_readings
from forecasting.spec import Spec

TIME_NAMES = ("", "time", "timestamp", "date", "datetime", "ds")
# The reader may take such a column for the rows' numbers, or for a part of a long table.
SPECIAL_NAME = re.compile(r"(?i)(^|,)(id|idx|index|no|nr|row[^,]*|[^,]*_id|ds|y|#)(,|$)")
TIMES = re.compile(r"([12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?(Z|[+-]\d\d:\d\d)?)?\n)+")
MOST_ROWS = 10_000


def decode_plain_csv(spec: Spec, body: bytes, parameters: dict[str, str]) -> Decoded | None:
    if not parameters.keys() <= ForecastOptions.model_fields.keys():
        return None
    wanted, readings = options_of(FileParameters, parameters), read_plain_csv(spec, body)
    return None if readings is None else Decoded([table_request(spec, readings, wanted)])


def read_plain_csv(spec: Spec, body: bytes) -> Readings | None:
    header, *lines = (body.replace(b"\r\n", b"\n") if b"\r" in body else body).rstrip(b"\n").split(b"\n", MOST_ROWS)
    if not 0 < len(lines) < MOST_ROWS or not (series := _series_of(spec, header)):
        return None
    stamps, _, rows = zip(*(line.partition(b",") for line in lines), strict=True)
    times = b"\n".join(stamps).decode("latin-1")
    if not TIMES.fullmatch(times + "\n") or (values := _numbers(rows)) is None or values.shape[1] != len(series):
        return None
    try:
        readings = place_readings(
            values, series, timestamps=times.split("\n"), grid=spec.grid, options=spec.read_options, max_cells=MAX_CELLS
        )
    except InputError:
        return None
    # The reader's notes name the file's rows.
    return None if readings.notes else readings


def _series_of(spec: Spec, header: bytes) -> tuple[str, ...] | None:
    options, (time, _, names) = spec.read_options, header.decode(errors="replace").partition(",")
    series = tuple(names.split(",", MAX_SERIES))
    is_ours = series == spec.series or len(set(series).intersection(spec.series)) == len(series)
    is_time = time == options.time_column if options.time_column else time.lower() in TIME_NAMES
    has_habits = options.decimal == "comma" or options.date_format or options.id_column or options.encoding
    is_plain = not (has_habits or options.static or '"' in names or SPECIAL_NAME.search(names))
    return series if is_ours and is_time and is_plain and set(options.known) <= set(series) else None


def _numbers(rows: tuple[bytes, ...]) -> np.ndarray | None:
    """Between brackets, the rows are JSON."""
    text = b'{"window":[[%s]]}' % b"],[".join(rows)
    if not (parsed := parse_regular(text, len(rows))):
        for empty, null in ((b",,", b",null,"), (b",,", b",null,"), (b"[,", b"[null,"), (b",]", b",null]")):
            text = text.replace(empty, null)
        parsed = parse_regular(text, len(rows))
    if not isinstance(parsed, Parsed) or parsed.fields or len(parsed.values) != len(rows) or not parsed.values.size:
        return None
    # The reader has its own rules for rows and columns with no reading.
    missing = np.isnan(parsed.values)
    if missing.any() and (missing.all(0).any() or missing.all(1).any()):
        return None
    return None if first_beyond(parsed.values, LARGEST_NUMBER) else parsed.values
