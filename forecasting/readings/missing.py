"""The ways in which people write that a reading is missing."""

from contextlib import suppress

import numpy as np

from forecasting.readings.readings import Floats

MISSING_WORDS = frozenset(
    {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "..", "...", "\\n", "<na>", "#n/a", "#na"}
    | {"na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing", "no data"}
)


def without_sentinels(values: Floats, missing_values: tuple[str, ...]) -> Floats:
    """Turns the numbers among `missing_values` into NaN, in a copy."""
    for text in missing_values:
        with suppress(ValueError):
            number = float(text.replace(",", "."))
            # A sentinel such as -999.9 is not quite itself once it has been stored as float32.
            rounded = float(np.float32(number)) if abs(number) < 1e38 and number % 1 else number
            values = np.where((values == number) | (values == rounded), np.nan, values)
    return values
