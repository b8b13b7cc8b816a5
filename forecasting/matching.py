"""Match the series that a caller sent to those that a model was trained on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from unicodedata import normalize

import numpy as np

from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.readings import Input, Readings
from forecasting.readings.wording import listing, quote
from forecasting.spec import Spec

# Each look for a slip compares a name with all that the model knows, so only the first few names get one.
SLIPS_SOUGHT = 5
LONGEST_SLIP = 100
# One wrong letter in four, or two swapped, leaves this much alike.
LIKENESS = 0.75


def matched(spec: Spec, readings: Readings) -> tuple[Readings, tuple[str, ...]]:
    """The readings with the model's series in training order and new ones after them, and the names as they came."""
    found = readings.series if readings.named else names_by_position(spec, readings.values)
    if found == spec.series:
        return (readings if readings.named else replace(readings, series=found)), found
    rank = spec.places
    if not rank.keys() >= set(found):
        # The same letters may be spelt in two ways in Unicode, as macOS does with accents.
        spellings = {normalize("NFC", name): name for name in spec.series}
        found = tuple(name if name in rank else spellings.get(normalize("NFC", name), name) for name in found)
    _check_names(spec, found)
    order = sorted(range(len(found)), key=lambda column: rank.get(found[column], len(rank)))
    return take_series(replace(readings, series=found), order), found


def as_trained(spec: Spec, readings: Readings) -> Readings:
    """With just the model's series, in training order. One that the readings lack is all gaps."""
    if spec.any_series:
        readings = matched(spec, readings)[0]
        place = {name: column for column, name in enumerate(readings.series)}
        if readings.series != spec.series:
            readings = take_series(readings, [place.get(name, -1) for name in spec.series])
        return replace(readings, series=spec.series)
    return matched(spec, without_series(readings, set(readings.series).difference(spec.series)))[0]


def take_series(readings: Readings, columns: list[int]) -> Readings:
    """Those columns with their inputs. Column -1 is all gaps."""
    absent = np.array(columns) < 0

    def take(values: Units) -> Units:
        taken = values.take(columns, axis=-1)
        taken[..., absent] = np.nan
        return taken

    def of_each(inputs: Mapping[str, Input]) -> dict[str, Input]:
        return {name: Input(take(values), categories) for name, (values, categories) in inputs.items()}

    return replace(
        readings,
        values=take(readings.values),
        series=tuple(readings.series[column] for column in columns),
        inputs=of_each(readings.inputs),
        static=of_each(readings.static),
    )


def without_series(readings: Readings, unwanted: set[str]) -> Readings:
    if not unwanted or not readings.named:
        return readings
    return take_series(readings, [column for column, name in enumerate(readings.series) if name not in unwanted])


def names_by_position(spec: Spec, values: Units) -> tuple[str, ...]:
    """The series of columns that have no names. Their number tells which version the caller was written for."""
    if spec.is_pretrained and not spec.series:
        return tuple(f"column_{column + 1}" for column in range(values.shape[1]))
    for series in (spec.series, *spec.earlier_series):
        if len(series) == values.shape[1]:
            return series
    advice = ". To send other series, name them" if spec.any_series else ""
    raise InputError(
        f"each row must have {len(spec.series)} values ({listing(spec.series)}); found {values.shape[1]}{advice}"
    )


def notes_on_new(spec: Spec, series: tuple[str, ...]) -> list[str]:
    """`series` are as `matched` orders them."""
    if series[-1] in spec.places:
        return []
    new = [name for name in series if name not in spec.places]
    notes = [f"Not met in training, and so forecast from the window alone: {listing(new)}."]
    sent = set(series)
    unsent = {name.casefold()[:LONGEST_SLIP]: name for name in spec.series if name not in sent}
    for name in new[:SLIPS_SOUGHT]:
        for near in get_close_matches(name.casefold()[:LONGEST_SLIP], unsent, 1, LIKENESS):
            notes.append(f"{quote(name)} may be a slip for {quote(unsent[near])}.")
    return notes


def _check_names(spec: Spec, found: tuple[str, ...]) -> None:
    sent = Counter(found)
    faults = {
        "missing": [name for name in (spec.known if spec.any_series else spec.series) if name not in sent],
        "unknown": [] if spec.any_series else [name for name in sent if name not in spec.places],
        "repeated": [name for name, count in sent.items() if count > 1],
    }
    if details := "; ".join(f"{fault}: {listing(names)}" for fault, names in faults.items() if names):
        if spec.any_series:
            known = " and must have those that are known in advance" if faults["missing"] else ""
            raise InputError(f"the window may have each series once{known}; {details}")
        raise InputError(f"the model needs each of its {len(spec.series)} series once; {details}")
