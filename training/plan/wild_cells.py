"""Take the readings out of a file that are faults or codes for "missing", and leave real peaks in."""

from dataclasses import replace

import numpy as np

from forecasting.arrays import Indices
from forecasting.models.far import far_rows
from forecasting.readings import Readings
from forecasting.readings.wording import quote

SERIES_NAMED = 5


def without_wild_cells(readings: Readings) -> Readings:
    """With NaN in their place, and notes that name them and the far peaks that were kept."""
    values, notes = readings.values, []
    for column in range(len(readings.series)):
        wild, kept = far_rows(readings.values[:, column])
        if len(wild):
            values = values.copy() if values is readings.values else values
            values[wild, column] = np.nan
        if len(wild) or len(kept):
            notes.append(_note(readings, column, wild if len(wild) else kept, bool(len(wild))))
    if len(notes) > SERIES_NAMED:
        notes[SERIES_NAMED:] = [
            f"{len(notes) - SERIES_NAMED:,} more series have readings that are far from all others."
        ]
    return replace(readings, values=values, notes=(*readings.notes, *notes))


def _note(readings: Readings, column: int, rows: Indices, wild: bool) -> str:
    row, reading = int(rows[0]), readings.values[rows[0], column]
    when = f"row {row + 1:,} of the readings"
    if readings.timeline is not None:
        when = readings.timeline.span(row, row + 1).iso()[0]
    more = f" and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
    found = f"{quote(readings.series[column])} has a reading of {reading:.15g} at {when}{more}, far from all others"
    advice = f"`missing_values={reading:.15g}`"
    if wild:
        return f"{found}: taken as missing. If that is right, add {advice}; if not, `screening=False`."
    return f"{found}. Such readings recur or go on, so they were kept. If they are no measurements, add {advice}."
