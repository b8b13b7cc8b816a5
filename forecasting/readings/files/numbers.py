"""Columns of cells become numbers, with one decimal mark for the whole file."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.table import MISSING_WORDS, Table
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, without_sentinels
from forecasting.readings.time.zones import Mask
from forecasting.readings.wording import quote

Decimal = Literal["point", "comma"]

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_SYMBOLS = "$€£¥₹%"
_MINUS = "\N{MINUS SIGN}\N{EN DASH}"
_AROUND = f"[-+(){_MINUS}{_SYMBOLS}{_SPACES}]{{0,4}}"
NUMBER_LIKE = re.compile(rf"{_AROUND}[.,]?\d[\d.,{_SPACES}]{{0,400}}([eE][-+]?\d+)?{_AROUND}")

# Columns are converted together in blocks of about this many cells, so that wide tables are as quick as tall.
_BLOCK_CELLS = 2**20


def _spelling(mark: str, grouping: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"
    return rf"^[-+]?(?:(?:\d+|{in_threes}|{in_lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"


_SPELLINGS: dict[Decimal, str] = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}
_USUAL_MARKS: dict[str | None, Decimal] = {",": "point", ";": "comma"}


def read_numbers(table: Table, columns: list[int], options: ReadOptions, text: set[int] | None = None) -> Floats:
    """[rows, columns]. Words are refused, unless there is a set `text` to add columns of labels to, which are NaN."""
    rows = len(table.lines)
    values = np.empty((rows, len(columns)))
    written = []
    for place, cells in enumerate(table.columns[column] for column in columns):
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            values[:, place] = cells.to_numpy()
        else:
            written.append(place)
    size = max(_BLOCK_CELLS // rows, 1)
    blocks = [written[start : start + size] for start in range(0, len(written), size)]

    def cells_of(block: list[int]) -> pa.Array:
        return table.stacked(columns[place] for place in block)

    unusual = []
    for block in blocks:
        if (plain := plain_numbers(cells_of(block))) is None:
            unusual.append(block)
        else:
            values[:, block] = plain.reshape(len(block), rows).T

    decimal = options.decimal if options.insists_on("decimal") else table.settled.get("decimal")
    # In a file with semicolons even 1.234 is in doubt, since that is how much of Europe writes 1234.
    in_doubt = not decimal and (unusual or table.separator == ";" or options.decimal == "comma")
    if in_doubt and (decimal := _decimal(map(cells_of, blocks), table, options)):
        table.settled["decimal"] = decimal
    for block in blocks if decimal == "comma" else unusual:
        numbers, words = _convert(cells_of(block), decimal or "point", options.missing_values)
        values[:, block] = numbers.reshape(len(block), rows).T
        for place, is_word in zip(block, words.reshape(len(block), rows), strict=True):
            if is_word.any():
                if text is None or not _is_text(cells_of([place]).filter(is_word), values[:, place]):
                    raise _not_a_number(table, int(is_word.argmax()), columns[place])
                values[:, place] = np.nan
                text.add(columns[place])

    values = without_sentinels(values, options.missing_values)
    if (infinite := np.isinf(values)).any():
        row, place = divmod(int(infinite.argmax()), len(columns))
        raise _not_a_number(table, row, columns[place])
    return values


def plain_numbers(cells: pa.Array) -> Floats | None:
    """The numbers, if all are spelt as programs spell them."""
    try:
        # Arrow is slow to fail on many cells, so a few are tried first.
        cells[:64].cast(pa.float64())
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _bare(cells: pa.Array) -> pa.Array:
    """Without padding and currency or percent signs, and with a plain minus."""
    cells = pc.utf8_trim(cells, '\t"' + _SYMBOLS + _SPACES)
    if pc.match_substring_regex(cells, f"^[({_MINUS}]|^-[{_SYMBOLS}]|.-$").true_count:
        around = f"[{_SYMBOLS} ]*"
        negative = rf"^(?:\({around}([\d.,]+){around}\)|[-{_MINUS}]{around}(\d.*)|([\d.,]+)-)$"
        cells = pc.replace_substring_regex(cells, negative, r"-\1\2\3")
    return cells


def _decimal(blocks: Iterable[pa.Array], table: Table, options: ReadOptions) -> Decimal | None:
    doubtful = ""
    for cells in blocks:
        marked = _bare(cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))))
        point, comma = (pc.match_substring_regex(marked, spelling) for spelling in _SPELLINGS.values())
        only_point, only_comma = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
        if only_comma > only_point:
            table.notes.append("Read commas in numbers as decimal marks.")
            return "comma"
        if only_point:
            return "point"
        if point.true_count and "," not in doubtful:
            both = marked.filter(point)
            doubtful = both[max(pc.index(pc.match_substring(both, ","), True).as_py(), 0)].as_py()
    if not doubtful or ("." in doubtful and table.separator in (",", None)):
        return "point" if doubtful else None
    # The separator suggests a mark, and so may the training file. They must not disagree.
    if "." in doubtful:
        suggested = options.decimal or (None if table.separator == ";" else "point")
    else:
        disagree = table.separator == ";" and options.decimal == "point"
        suggested = None if disagree else options.decimal or _USUAL_MARKS.get(table.separator)
    if suggested:
        as_read = _convert(pa.array([doubtful]), suggested, ())[0][0]
        table.notes.append(f"Read numbers such as {doubtful} as {as_read:g}; if that is wrong, give `decimal`.")
        return suggested
    raise InputError(f"{quote(doubtful)} may be a fraction or thousands. Give `decimal=point` or `decimal=comma`.")


def _convert(cells: pa.Array, decimal: Decimal, missing_values: tuple[str, ...]) -> tuple[Floats, Mask]:
    """The numbers, and which cells are neither a number nor missing."""
    missing = MISSING_WORDS | {word.strip().lower() for word in missing_values}
    cells = pc.if_else(pc.is_in(cells, pa.array(missing | set(map(str.upper, missing)))), None, cells)
    if decimal == "point" or not pc.match_substring(cells, ".").true_count:
        plain = plain_numbers(cells if decimal == "point" else pc.replace_substring(cells, ",", "."))
        if plain is not None:
            return plain, np.zeros(len(cells), bool)
    bare = _bare(cells)
    numeric = pc.match_substring_regex(bare, _SPELLINGS[decimal]).fill_null(False)
    grouping = "," if decimal == "point" else "."
    digits = pc.replace_substring_regex(pc.if_else(numeric, bare, None), f"[{grouping}{_SPACES}]", "")
    digits = pc.replace_substring(digits, ",", ".") if decimal == "comma" else digits
    words = pc.and_not(cells.is_valid(), numeric).to_numpy(zero_copy_only=False)
    others = pc.utf8_lower(pc.utf8_trim_whitespace(cells.filter(words)))
    words[words] = ~pc.is_in(others, pa.array(missing)).to_numpy(zero_copy_only=False)
    return np.asarray(digits.cast(pa.float64())), words


def _is_text(words: pa.Array, values: Floats) -> bool:
    """Whether a column is labels or remarks, and not readings with words among them."""
    distinct, numbers = words.unique(), np.count_nonzero(~np.isnan(values))
    other_mark = all(re.fullmatch(r"-?\d+[.,]\d+", word.strip()) for word in distinct[:5].to_pylist())
    return not other_mark and bool(not numbers or (len(distinct) > 3 and len(words) > 4 * numbers))


def _not_a_number(table: Table, row: int, column: int) -> InputError:
    cell, advice = table.columns[column][row].as_py(), "Correct it, name it in `missing_values` if it means missing"
    if re.fullmatch(r"-?[\d.,]+ [^\W\d]+", str(cell).strip()):
        advice = "Remove the units or flags that follow the numbers"
    found = f"{table.where(row, column)} is {quote(cell)}"
    otherwise = "list its column in `categorical`" if column in table.inputs else "choose other series with `columns`"
    return InputError(f"Readings must be finite numbers, but {found}. {advice}, or {otherwise}.")
