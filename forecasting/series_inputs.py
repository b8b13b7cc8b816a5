"""Check the inputs and attributes that came with each series, and number their categories as the model does."""

from collections.abc import Mapping

import numpy as np

from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.models.wild import looks_like_a_code
from forecasting.readings import Input, Readings
from forecasting.readings.wording import listing, quote
from forecasting.spec import Encoding, Spec


def inputs_for(spec: Spec, readings: Readings, rows: int, horizon: int, notes: list[str]) -> dict[str, Input]:
    """For the last `rows` of the readings and all of the model's steps. Those past `horizon` are gaps."""
    _check_names("inputs", spec.inputs, readings.inputs)
    if lacking := [name for name in spec.inputs if name not in readings.inputs]:
        raise InputError(f"the model needs the past and coming values of {listing(lacking)} for each series")
    inputs, total = {}, len(readings.values)
    for name, encoding in spec.inputs.items():
        sent, categories = readings.inputs[name]
        if len(sent) < total + horizon:
            raise InputError(
                f"{quote(name)} must have a value for each of the {total:,} rows and {horizon} coming steps; "
                f"found {len(sent):,}"
            )
        values = np.full((rows + spec.horizon, len(readings.series)), np.nan)
        values[: rows + horizon] = sent[total - rows : total + horizon]
        inputs[name] = recoded(name, Input(values, categories), encoding, notes)
        if encoding.categories is None:
            refuse_codes(name, values[rows:], max(-encoding.lowest, encoding.highest))
        if (unknown := np.isnan(values[rows : rows + horizon]).any(0)).any():
            series = listing([readings.series[column] for column in np.flatnonzero(unknown)])
            notes.append(f"{quote(name)} lacks coming values for {series}. After the last one, usual values are taken.")
    return inputs


def refuse_codes(name: str, coming: Units, largest: float) -> None:
    """`largest` is the size of the input's largest ordinary value."""
    far = coming[np.abs(coming) > 2 * largest]
    if len(codes := far[looks_like_a_code(far)]):
        raise InputError(f"the coming values of {quote(name)} hold {codes[0]:g}, which looks like a code for missing")


def attributes_for(spec: Spec, readings: Readings, notes: list[str]) -> dict[str, Input]:
    """One that was not sent is as it was in training, or a gap for a new series."""
    _check_names("static", spec.static, readings.static)
    static = {}
    for name, attribute in spec.static.items():
        values = np.array([*attribute.values, None], float)[[spec.places.get(each, -1) for each in readings.series]]
        if name in readings.static:
            sent = recoded(name, readings.static[name], attribute, notes).values
            values = np.where(np.isnan(sent), values, sent)
        static[name] = Input(values, attribute.categories)
    return static


def recoded(name: str, sent: Input, encoding: Encoding, notes: list[str]) -> Input:
    """A category that the model has not met gets the index after those that it has."""
    values, categories = sent
    present = ~np.isnan(values)
    if encoding.categories is None:
        if categories is not None and present.any():
            raise InputError(f"{quote(name)} must be numbers, as it was in training; found {listing(categories)}")
        return Input(values)
    if categories is None:
        # Where only categories such as 1 and 2 occur, the column was taken for numbers.
        numbers, indices = np.unique(values[present], return_inverse=True)
        categories = tuple(f"{number:.15g}" for number in numbers)
    else:
        indices = values[present].astype(int)
    place = {category: index for index, category in enumerate(encoding.categories)}
    if new := [categories[index] for index in np.unique(indices) if categories[index] not in place]:
        notes.append(f"{quote(name)} has categories that the model does not know: {listing(new)}.")
    result = np.full(values.shape, np.nan)
    result[present] = np.array([place.get(category, len(place)) for category in categories])[indices]
    return Input(result, encoding.categories)


def _check_names(field: str, wanted: Mapping[str, Encoding], sent: Mapping[str, Input]) -> None:
    if unknown := [name for name in sent if name not in wanted]:
        taken = listing(list(wanted)) or "nothing for this model"
        raise InputError(f"`{field}` takes {taken}; found {listing(unknown)}")
