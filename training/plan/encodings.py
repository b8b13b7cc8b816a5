"""Measure the inputs and attributes of each series, so that a network gets them on a like scale."""

import numpy as np

from forecasting.models.scaler import moments
from forecasting.models.wild import looks_like_a_code
from forecasting.readings import Input, Readings
from forecasting.series_inputs import recoded
from forecasting.spec import Attribute, Encoding

# Rarer categories are taken for unknown. An input has one for every row, and an attribute only for every series.
MOST_INPUT_CATEGORIES, MOST_ATTRIBUTE_CATEGORIES = 32, 256
# A rare flag is many deviations from its mean. No input's range may span more than this many of its units.
WIDEST_RANGE = 6


def input_encodings(readings: Readings) -> dict[str, Encoding]:
    """Inputs are known in advance, so all of their rows may be looked at."""
    return {name: _encoding(each, MOST_INPUT_CATEGORIES) for name, each in readings.inputs.items()}


def attributes(readings: Readings, earlier: dict[str, Attribute] | None = None) -> dict[str, Attribute]:
    """With `earlier`, the encodings stay and only the values are those of these series."""
    result = {}
    for name, each in readings.static.items():
        encoding = earlier[name] if earlier else _encoding(each, MOST_ATTRIBUTE_CATEGORIES)
        values = [None if np.isnan(value) else value for value in recoded(name, each, encoding, []).values.tolist()]
        result[name] = Attribute.model_validate(encoding.model_dump() | {"values": values})
    return result


def _encoding(column: Input, most_categories: int) -> Encoding:
    values, categories = column
    if categories is not None:
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(categories))
        return Encoding(categories=tuple(categories[i] for i in np.argsort(-counts, kind="stable")[:most_categories]))
    codes = looks_like_a_code(values)
    ordinary = np.fmax.reduce(np.abs(values[~codes]), initial=0)
    values = np.where(codes & (np.abs(values) > 2 * ordinary) & (ordinary > 0), np.nan, values)
    if np.isnan(values).all():
        return Encoding()
    lowest, highest = float(np.nanmin(values)), float(np.nanmax(values))
    # Prices of different products are far apart, and it is their changes in proportion that count.
    values = np.log(values) if lowest > 0 else values
    mean, deviation = (float(each.item()) for each in moments(values.ravel(), 0))
    changes = values - moments(values, 0)[0]
    within, low, high = float(np.nanstd(changes)), *np.nanquantile(changes, [0.001, 0.999])
    return Encoding(
        logarithm=lowest > 0,
        lowest=lowest,
        highest=highest,
        mean=mean,
        deviation=max(deviation, (high - low) / WIDEST_RANGE) or 1,
        within_series=max(within, (high - low) / WIDEST_RANGE) or 1,
    )
