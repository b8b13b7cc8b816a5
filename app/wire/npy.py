"""NumPy's .npy, for bodies and answers. Nothing is unpickled."""

import io
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy
from starlette.exceptions import HTTPException

from app.wire.answers import Answers, Encoded, details_of
from app.wire.arrays import array_request, named_readings
from app.wire.fields import ArrayOptions
from app.wire.limits import MAX_WINDOWS
from app.wire.parameters import options_of
from app.wire.request import Decoded, Request, check_window, in_window
from forecasting.errors import InputError, TooLargeError
from forecasting.query import split_future
from forecasting.spec import Spec

LONGEST_HEADER = 1024


def decode_npy(spec: Spec, body: bytes, parameters: dict[str, str]) -> Decoded:
    wanted, array = options_of(ArrayOptions, parameters), _array_of(body)
    if array.ndim == 2:
        return Decoded([_request_of(spec, array, wanted)])
    check_window(spec, array)
    if len(array) > MAX_WINDOWS:
        raise TooLargeError(f"a request may hold {MAX_WINDOWS:,} windows; found {len(array):,}")
    if wanted.stream is not None:
        raise InputError("a stream takes one window at a time; for several streams, send `windows` in JSON")
    return Decoded(_requests_of(spec, array, wanted), is_list=True)


def encode_npy(answers: Answers) -> Encoded:
    """`[steps, series]`. With quantiles, an axis comes before those: the forecast, and then each level."""
    stacks = [
        [forecast.points, *(forecast.quantiles[level] for level in request.options.quantiles or ())]
        for request, forecast, _ in answers.results
    ]
    if len({(len(stack), stack[0].shape) for stack in stacks}) > 1:
        raise InputError("an .npy answer needs the same numbers of series, steps and quantiles in all windows")
    shape = (len(stacks),) * answers.is_list + (len(stacks[0]),) * (len(stacks[0]) > 1) + stacks[0][0].shape
    tables = [np.ascontiguousarray(table, "<f8").data for stack in stacks for table in stack]
    return Encoded(b"".join([_header_for(shape), *tables]), details_of(answers))


def _requests_of(spec: Spec, windows: Any, wanted: ArrayOptions) -> Iterator[Request]:
    for place, window in enumerate(windows):
        with in_window(place):
            request = _request_of(spec, window, wanted)
        yield request


def _request_of(spec: Spec, window: Any, wanted: ArrayOptions) -> Request:
    check_window(spec, window)
    sent = named_readings(spec, np.asarray(window, np.float64, order="C"), None, wanted)
    # As in a file, coming values are last rows in which the other series are NaN. `end` is the last row before them.
    past, future = split_future(spec, sent, wanted.horizon) if spec.known else (sent, None)
    return array_request(spec, past, wanted, None, future)


def _array_of(body: bytes) -> Any:
    length_bytes = 2 if body[6:7] == b"\x01" else 4
    start = 8 + length_bytes + int.from_bytes(body[8 : 8 + length_bytes], "little")
    shape, in_fortran_order, kind = _read_header(body[: min(start, LONGEST_HEADER)])
    if kind.kind != "f" or kind.itemsize not in (4, 8) or len(shape) not in (2, 3) or min(shape) < 0:
        raise InputError(
            "the array must be float32 or float64, and [rows, series] or [windows, rows, series]; "
            f"found {kind.name} of shape {list(shape[:8])}"
        )
    if not min(shape):
        raise InputError(f"the array must hold readings; found the shape {list(shape)}")
    if (needed := math.prod(shape) * kind.itemsize) != len(body) - start:
        raise HTTPException(400, f"that array has {needed:,} bytes after its header; found {len(body) - start:,}")
    return np.ndarray(shape, kind, body, start, order="F" if in_fortran_order else "C")


@lru_cache(maxsize=256)
def _read_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """NumPy takes longer over a header than over the array, and a caller's are all alike."""
    file = io.BytesIO(header)
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        return read(file)
    except Exception:
        # The header is Python text, whose parser has many errors of its own.
        raise HTTPException(400, "the body must be an .npy file, as numpy.save writes; its header is not") from None


@lru_cache(maxsize=256)
def _header_for(shape: tuple[int, ...]) -> bytes:
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()
