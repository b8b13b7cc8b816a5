"""Read a regular request's numbers straight from its bytes into an array.

This only speeds things up: it gives up on anything unusual, and plain_json.py then decides.
"""

import threading
from typing import Any

import numpy as np
import orjson
import simdjson

from app.wire.limits import MAX_ROWS, MAX_WINDOWS
from app.wire.plain_json import MAX_CONTAINERS, Parsed, ParsedList

# simdjson fills arrays only from numbers, so each null is overwritten with one too large to be a reading.
NULL, HOLE, WRITTEN_HOLE = b"null", b"9e99", b"9e+99"
MOST_FIELDS = 16
# A request in a list costs as much to read as this many items of a field.
ITEMS_PER_WINDOW = 16
# simdjson looks for each name from the start of its object, so more would hold the event loop too long.
MOST_NAMED = 4000
# A parser keeps the memory of the largest body that it has read.
LARGEST_KEPT = 2 << 20
# Below this, a call of numpy costs more than it saves.
SHORT_BODY = 8 << 10


class _Parsers(threading.local):
    def __init__(self) -> None:
        self.kept = simdjson.Parser()


_parsers = _Parsers()


def parse_regular(body: bytes, most_items: int = MAX_ROWS) -> Parsed | ParsedList | None:
    """Readings cost little. Rows and the items of other fields become Python objects, which `most_items` limits."""
    marked, holes = _nulls_marked(body)
    try:
        return _Reading(holes, most_items).of(marked)
    except ValueError, TypeError, RuntimeError, KeyError, AttributeError:
        # Python's json module writes a missing reading so.
        return parse_regular(body.replace(b"NaN", NULL), most_items) if b"NaN" in body else None


def _nulls_marked(body: bytes) -> tuple[bytes | bytearray, int]:
    """Looking for one letter with numpy is ten times faster than `bytes.replace`."""
    first = body.find(b"u", 1, -2)
    if first < 0 or (len(body) < SHORT_BODY and NULL not in body):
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


def _count_brackets(body: bytes | bytearray) -> int:
    if len(body) < SHORT_BODY:
        return body.count(b"[")
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")))


def _words(body: bytes | bytearray) -> Any:
    """The four bytes from each place on."""
    return np.ndarray(len(body) - 3, "S4", body, strides=1)


class _Reading:
    """One pass over a body. It raises ValueError, or whatever simdjson does, on anything unusual."""

    def __init__(self, holes: int, most_items: int) -> None:
        self._marked, self._most_items = holes > 0, most_items
        # What has been accounted for is taken off these, and must leave nothing.
        self._holes, self._brackets = holes, 0

    def of(self, body: bytes | bytearray) -> Parsed | ParsedList | None:
        # as_buffer flattens whatever it meets, so the brackets are counted to rule out lists inside rows.
        self._brackets = _count_brackets(body)
        if self._brackets > MAX_CONTAINERS:
            return None
        document: Any = (_parsers.kept if len(body) <= LARGEST_KEPT else simdjson.Parser()).parse(body)
        parsed = self._list(document) if "windows" in _names(document, MOST_FIELDS) else self._request(document)
        return None if self._holes or self._brackets else parsed

    def _list(self, document: Any) -> ParsedList:
        requests = document["windows"]
        most = min(self._most_items // ITEMS_PER_WINDOW, MAX_WINDOWS)
        if "window" in document or not isinstance(requests, simdjson.Array) or not 0 < len(requests) <= most:
            raise ValueError("not a list of requests, or too long a one")
        self._brackets -= 1
        return ParsedList(self._fields(document, "windows"), [self._request(request) for request in requests])

    def _request(self, document: Any) -> Parsed:
        fields, window = self._fields(document, "window"), document["window"]
        lists: Any
        if isinstance(window, simdjson.Object):
            names = _names(window, MOST_NAMED)
            lists = [window[name] for name in names]
            numbers = bytearray().join([column.as_buffer(of_type="d") for column in lists])
            values = np.ascontiguousarray(np.frombuffer(numbers).reshape(len(names), -1).T)
            self._brackets -= len(names) + self._checked("".join(names).encode()).count(b"[")
        elif len(window) <= self._most_items:
            names, lists = None, window
            values = np.frombuffer(window.as_buffer(of_type="d")).reshape(len(window), -1)
            self._brackets -= len(window) + 1
        else:
            raise ValueError("too many rows")
        if len(set(map(len, lists))) != 1:
            raise ValueError("uneven lists")
        if self._marked and (holes := int(np.count_nonzero(missing := values == float(HOLE)))):
            np.copyto(values, np.nan, where=missing)
            self._holes -= holes
        return Parsed(fields, values, names)

    def _fields(self, document: Any, leaving_out: str) -> dict[str, Any]:
        names = [name for name in _names(document, MOST_FIELDS) if name != leaving_out]
        self._brackets -= self._checked("".join(names).encode()).count(b"[")
        return {name: self._plain(name, document[name]) for name in names}

    def _plain(self, field: str, value: Any) -> Any:
        if isinstance(value, str):
            self._brackets -= self._checked(value.encode()).count(b"[")
        elif value == float(HOLE) and self._marked:
            self._holes -= 1
            return None
        if not isinstance(value, simdjson.Array | simdjson.Object):
            return value
        text = self._checked(bytes(value.mini))
        # An input has a value for each reading.
        self._most_items -= (text.count(b",") + text.count(b"[") + text.count(b"{")) // (10 if field == "inputs" else 1)
        if self._most_items < 0:
            raise ValueError("too many items")
        self._brackets -= text.count(b"[")
        if self._marked:
            self._holes -= text.count(WRITTEN_HOLE)
            text = text.replace(WRITTEN_HOLE, NULL)
        plain = orjson.loads(text)
        # orjson keeps the last of two equal names.
        if isinstance(plain, dict) and orjson.dumps(plain).count(b'":') != text.count(b'":'):
            raise ValueError("a repeated name")
        return plain

    def _checked(self, text: bytes) -> bytes:
        if self._marked and HOLE in text:
            raise ValueError("a word of the text has been overwritten")
        return text


def _names(members: Any, most: int) -> tuple[str, ...]:
    if len(members) > most or len(set(names := tuple(members.keys()))) < len(members):
        raise ValueError("too many names, or one that is repeated")
    return names
