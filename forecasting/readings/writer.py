"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

# A spreadsheet runs such text as a formula unless an apostrophe comes first. Text that already has
# apostrophes there gets one more, so that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def escape(text: str) -> str:
    # A bare carriage return is not quoted by `csv`, and would start a new row.
    return ("'" + text if _FORMULA.match(text) else text).replace("\r", "\n")


def unescape(text: str) -> str:
    """The text that `write_csv` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return escape(value)
    return "" if value is None or math.isnan(value) else str(value)
