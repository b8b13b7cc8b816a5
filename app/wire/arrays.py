"""Make requests of readings that came as an array: in JSON, as .npy, or as a plain CSV file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from app.wire.fields import ArrayOptions
from app.wire.limits import MAX_CELLS
from app.wire.request import Addition, DecodedRequest, Request, check_range, check_stream, check_window, make_request
from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.matching import names_by_position
from forecasting.query import Future
from forecasting.readings import Readings, place_readings
from forecasting.readings.readings import Input
from forecasting.spec import Spec


def named_readings(spec: Spec, values: Units, names: tuple[str, ...] | None, wanted: ArrayOptions) -> Readings:
    """Checked, and still without times. `names` are those that came with the array itself."""
    check_window(spec, values)
    check_range(values)
    if wanted.series is None:
        return Readings(values, names or names_by_position(spec, values), None)
    if names is not None and tuple(wanted.series) != names:
        raise InputError("a window by name needs no `series`; found both, and they differ")
    if len(wanted.series) != values.shape[1]:
        raise InputError(f"`series` must name each of the {values.shape[1]} columns; found {len(wanted.series)} names")
    return Readings(values, tuple(wanted.series), None)


def array_request(
    spec: Spec,
    sent: Readings,
    wanted: ArrayOptions,
    timestamps: list[str] | None = None,
    future: Future | None = None,
    max_cells: int = MAX_CELLS,
) -> Request:
    if not wanted.append:
        return make_request(spec, _on_the_grid(spec, sent, wanted, timestamps, max_cells), future, wanted)
    check_stream(wanted, timestamps is not None or wanted.end is not None)
    if timestamps is not None and (wanted.end is not None or len(timestamps) != len(sent.values)):
        found = f"{len(timestamps):,} times and {len(sent.values):,} rows" if wanted.end is None else "both"
        raise InputError(f"give either `end`, or `timestamps` with a time for each row; found {found}")
    return Addition(wanted, sent, future, timestamps or [wanted.end or ""], wanted.timezone, wanted.erase is not False)


def as_whole_window(spec: Spec, request: Addition) -> DecodedRequest:
    """An append that is long enough needs nothing from its stream."""
    readings, times = request.readings, request.times
    if times is not None:
        placing = ArrayOptions(end=times[0] if len(times) == 1 else None, timezone=request.timezone)
        readings = _on_the_grid(spec, readings, placing, times if len(times) > 1 else None, MAX_CELLS)
    return make_request(spec, readings, request.future, request.options)


def _on_the_grid(
    spec: Spec, sent: Readings, wanted: ArrayOptions, timestamps: list[str] | None, max_cells: int
) -> Readings:
    def placed(values: Units, series: tuple[str, ...], **changes: object) -> Readings:
        options = spec.read_options.model_copy(update=changes) if changes else spec.read_options
        times = {"timestamps": timestamps, "end": wanted.end, "timezone": wanted.timezone}
        return place_readings(values, series, **times, grid=spec.grid, options=options, max_cells=max_cells)  # type: ignore[arg-type]

    readings = placed(sent.values, sent.series)
    if not (sent.inputs or sent.static):
        return readings
    inputs, rows = sent.inputs, len(sent.values)
    if timestamps is not None and readings.notes:
        # Rows were sorted, added or combined. Placing their numbers shows where each has gone.
        numbers = np.arange(rows, dtype=float)[:, None]
        sources = placed(numbers, ("row",), missing_values=(), aggregate="last", absent="missing").values[:, 0]
        inputs = _rearranged(inputs, sources, rows)
    return replace(readings, inputs=inputs, static=sent.static)


def _rearranged(inputs: Mapping[str, Input], sources: Units, rows: int) -> dict[str, Input]:
    """`sources` has the row that each row of the window came from, or NaN. Those after `rows` are the coming ones."""
    taken, gaps = np.nan_to_num(sources).astype(int), np.isnan(sources)[:, None]
    return {
        name: each._replace(values=np.vstack([np.where(gaps, np.nan, each.values[taken]), each.values[rows:]]))
        for name, each in inputs.items()
    }
