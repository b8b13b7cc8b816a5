"""Read a regular request's numbers straight from its bytes into an array.

This only speeds things up: it gives up on anything unusual, and plain_json.py then decides.
"""

import threading
from typing import Any

import numpy as np
import orjson
import simdjson

from app.wire.limits import MAX_ROWS, MAX_SERIES
from app.wire.plain_json import Parsed

# simdjson fills arrays only from numbers, so each null is overwritten with one too large to be a reading.
NULL, HOLE = b"null", b"9e99"
# A parser keeps the memory of the largest body that it has read.
LARGEST_KEPT = 2 << 20


class _Parsers(threading.local):
    def __init__(self) -> None:
        self.kept = simdjson.Parser()


_parsers = _Parsers()


def parse_regular(body: bytes, most_items: int = MAX_ROWS) -> Parsed | None:
    """Readings cost little. Rows and the items of other fields become Python objects, which `most_items` limits."""
    marked, holes = _nulls_marked(body)
    try:
        parsed = _parse(marked, most_items)
    except (ValueError, TypeError, RuntimeError, KeyError, AttributeError):
        # Python's json module writes a missing reading so.
        return parse_regular(body.replace(b"NaN", NULL), most_items) if b"NaN" in body else None
    return _nulls_restored(parsed, holes) if parsed and holes else parsed


def _nulls_restored(parsed: Parsed, holes: int) -> Parsed | None:
    """Each hole must be a reading or a whole field. Otherwise the text held `null` or that number in another place."""
    missing = parsed.values == float(HOLE)
    unset = [name for name, value in parsed.fields.items() if value == float(HOLE)]
    fields = parsed.fields | dict.fromkeys(unset)
    elsewhere = repr((fields, parsed.names)).replace("+", "").encode()
    if np.count_nonzero(missing) + len(unset) != holes or HOLE in elsewhere:
        return None
    if holes > len(unset):
        np.copyto(parsed.values, np.nan, where=missing)
    return parsed._replace(fields=fields)


def _nulls_marked(body: bytes) -> tuple[bytes | bytearray, int]:
    """Looking for one letter with numpy is ten times faster than `bytes.replace`."""
    first = body.find(b"u", 1, -2)
    if first < 0:
        return body, 0
    # Often the only one is that of "quantiles".
    span = np.frombuffer(body, np.uint8)[first : body.rfind(b"u", 1, -2) + 1]
    starts = np.flatnonzero(span == ord("u")) + (first - 1)
    starts = starts[_words(body)[starts] == NULL]
    if not len(starts):
        return body, 0
    marked = bytearray(body)
    _words(marked)[starts] = HOLE
    return marked, len(starts)


def _words(body: bytes | bytearray) -> Any:
    """The four bytes from each place on."""
    return np.ndarray(len(body) - 3, "S4", body, strides=1)


def _parse(body: bytes | bytearray, most_items: int) -> Parsed | None:
    document: Any = (_parsers.kept if len(body) <= LARGEST_KEPT else simdjson.Parser()).parse(body)
    if len(document) > 16 or len(set(document.keys())) < len(document):
        return None
    fields = {key: _plain(document[key], most_items) for key in document if key != "window"}
    window = document["window"]
    if len(window) > (MAX_SERIES if isinstance(window, simdjson.Object) else most_items):
        return None
    names = tuple(window.keys()) if isinstance(window, simdjson.Object) else None
    if names is None:
        lengths = set(map(len, window))
        values = np.frombuffer(window.as_buffer(of_type="d")).reshape(len(window), -1)
    elif len(set(names)) == len(names):
        columns = [window[name] for name in names]
        lengths = set(map(len, columns))
        numbers = bytearray().join([column.as_buffer(of_type="d") for column in columns])
        values = np.ascontiguousarray(np.frombuffer(numbers).reshape(len(names), -1).T)
    else:
        return None
    # as_buffer flattens whatever it meets, so count the brackets to rule out lists inside rows.
    expected = len(window) + (1 if names is None else "".join(names).count("["))
    expected += orjson.dumps(fields).count(b"[") if fields else 0
    if len(lengths) != 1 or np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")) != expected:
        return None
    return Parsed(fields, values, names)


def _plain(value: Any, most_items: int) -> Any:
    if not isinstance(value, simdjson.Array | simdjson.Object):
        return value
    text = bytes(value.mini)
    if text.count(b",") + text.count(b"[") + text.count(b"{") > most_items + 1:
        raise ValueError("too many items")
    if isinstance(value, simdjson.Array):
        return value.as_list()
    if len(value) > MAX_SERIES or len(members := value.as_dict()) < len(value):
        raise ValueError("too many names, or one that is repeated")
    return members
