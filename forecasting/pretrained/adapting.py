"""Give a pretrained model the spec that it would have if it had been trained on the readings at hand.

From there on, its queries and backtests take the same path as any other model's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from forecasting.errors import InputError
from forecasting.horizons import default_horizon
from forecasting.models.wild import looks_like_a_code
from forecasting.pretrained.work import ENOUGH_ROWS, channels_of, rows_to_read
from forecasting.readings import Readings
from forecasting.series_inputs import refuse_codes
from forecasting.spec import Encoding, Spec


def with_series(spec: Spec, readings: Readings, known: Sequence[str] | None = None) -> Spec:
    """The `known` series come last. The default is those that the readings were read with."""
    if known is None:
        known = [name for name in dict.fromkeys(readings.options.known) if name in readings.series]
    if not (targets := tuple(dict.fromkeys(name for name in readings.series if name not in known))):
        raise InputError("the readings must hold a series to forecast; found only those that are known in advance")
    changes = {
        "series": (*targets, *known),
        "targets": targets,
        "known": tuple(known),
        "inputs": {name: Encoding(categories=each.categories) for name, each in readings.inputs.items()},
        "grid": None if readings.timeline is None else readings.timeline.grid,
    }
    return spec.model_copy(update=changes)


def adapted(
    spec: Spec, readings: Readings, future: Mapping[str, Sequence[float | None]], horizon: int | None
) -> tuple[Spec, Readings]:
    """For one forecast. The readings come back with notes on what will not be read."""
    spec, total = with_series(spec, readings, list(future)), len(readings.values)
    if horizon is None:
        coming = [*map(len, future.values()), *(len(each.values) - total for each in readings.inputs.values())]
        horizon = max(min(*coming, spec.horizon), 1) if coming else default_horizon(total, spec.grid)
    elif horizon not in range(1, spec.horizon + 1):
        raise InputError(f"horizon must be from 1 to {spec.horizon} for this model; found {horizon!r}")

    channels = channels_of(len(spec.targets), len(spec.known), readings.inputs.values())
    _check_for_codes(readings, future)
    usable, horizon = min(total, spec.window), int(horizon)
    rows = rows_to_read(channels, usable, horizon)
    notes = list(readings.notes)
    if rows < min(usable, ENOUGH_ROWS):
        notes.append(f"Only the last {rows:,} rows were read. With fewer series at once, each gets more history.")
    if readings.static:
        notes.append("Chronos-2 makes no use of `static`.")
    season = next((cycle for cycle in (spec.grid.seasons if spec.grid else ()) if cycle <= rows), 1)
    changes = {"window": rows, "horizon": horizon, "season": season}
    return spec.model_copy(update=changes), replace(readings, named=True, notes=tuple(notes), static={})


def _check_for_codes(readings: Readings, future: Mapping[str, Sequence[float | None]]) -> None:
    columns = zip(readings.series, readings.values.T, strict=True)
    known = [(name, past, np.array(future[name], float)) for name, past in columns if name in future]
    for name, (values, categories) in readings.inputs.items():
        if categories is None:
            known.append((name, values[: len(readings.values)], values[len(readings.values) :]))
    for name, past, coming in known:
        ordinary = np.abs(past[~looks_like_a_code(past)])
        refuse_codes(name, coming, np.fmax.reduce(ordinary, initial=0) or np.inf)
