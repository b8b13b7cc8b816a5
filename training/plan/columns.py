"""Order a new version's series so that callers who send columns without names notice nothing."""

from dataclasses import replace

from forecasting.matching import take_series
from forecasting.readings import Readings
from forecasting.readings.wording import listing
from forecasting.spec import Spec

ORDERS_KEPT = 8


def in_order_of(current: Spec, readings: Readings, any_series: bool) -> Readings:
    """The series of `current` come first, as it has them, and new ones after."""
    if not readings.named and len(readings.series) == len(current.series):
        return replace(readings, series=current.series)
    place = {name: column for column, name in enumerate(readings.series)}
    new = tuple(name for name in readings.series if name not in current.places)
    kept = tuple(name for name in current.series if name in place)
    series, notes = (*kept, *new), []
    if series != readings.series:
        notes.append("The series were put in the order of the current default.")
    if any_series and kept and (gone := [name for name in current.series if name not in place]):
        if _is_ambiguous(series, current):
            series = (*current.series, *new)
            reason = "or requests without names would have as many columns as before, with other meanings"
            notes.append(f"The readings lack {listing(gone)}. The model keeps a place for each, {reason}.")
        else:
            notes.append(f"The readings lack {listing(gone)}. If they are sent again, they count as new series.")
    if series != readings.series:
        readings = replace(take_series(readings, [place.get(name, -1) for name in series]), series=series)
    return replace(readings, notes=(*readings.notes, *notes))


def earlier_series(series: tuple[str, ...], current: Spec | None) -> tuple[tuple[str, ...], ...]:
    if current is None or set(series).isdisjoint(current.series):
        return ()
    return tuple(order for order in (current.series, *current.earlier_series) if len(order) != len(series))[
        :ORDERS_KEPT
    ]


def _is_ambiguous(series: tuple[str, ...], current: Spec) -> bool:
    """Whether as many columns stood for other series."""
    return any(len(order) == len(series) and order != series for order in (current.series, *current.earlier_series))
