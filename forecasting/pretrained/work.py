"""How much history a forecast reads, so that its work is bounded. Work is counted in patches, over all channels."""

import math
from collections.abc import Iterable

from forecasting.errors import TooLargeError
from forecasting.pretrained.groups import count_channels
from forecasting.pretrained.inputs import is_shared
from forecasting.readings import Input

PATCH_ROWS = 16
# About what a patch takes on one core.
PATCH_SECONDS = 0.0007
USUAL_PATCHES, MOST_PATCHES = 4096, 16_384
# Going through the network's weights once takes as long as this many.
FEWEST_PATCHES = 32
# Many series get less history each. Work may pass the usual amount to give them the first, and no less than the
# second is worth forecasting from.
ENOUGH_ROWS, FEWEST_ROWS = 512, 32
MOST_KNOWN = 50


def channels_of(series: int, known: int, inputs: Iterable[Input]) -> int:
    """For so many series to forecast and so many that are known in advance, with a long table's `inputs`."""
    shared = [is_shared(each) for each in inputs]
    if (found := known + len(shared)) > MOST_KNOWN:
        raise TooLargeError(f"Chronos-2 takes {MOST_KNOWN} inputs that are known in advance; found {found:,}")
    return count_channels(series, known + shared.count(True), shared.count(False))


def rows_to_read(channels: int, rows: int, horizon: int) -> int:
    """How many of the newest `rows`."""

    def fitting(work: int) -> int:
        return PATCH_ROWS * (work // channels - _patches(0, horizon))

    read = min(rows, max(fitting(USUAL_PATCHES), ENOUGH_ROWS), fitting(MOST_PATCHES))
    if read < min(rows, FEWEST_ROWS):
        most = MOST_PATCHES // _patches(min(rows, FEWEST_ROWS), horizon)
        raise TooLargeError(
            f"at a horizon of {horizon}, Chronos-2 takes {most:,} series and known inputs at once; found {channels:,}. "
            "Send the series in parts, as with `columns`, or lower `horizon`"
        )
    return read


def work_of(channels: int, rows: int, horizon: int) -> int:
    """The patches of one forecast that is given so many rows."""
    return max(channels * _patches(rows_to_read(channels, rows, horizon), horizon), FEWEST_PATCHES)


def _patches(rows: int, horizon: int) -> int:
    """Of one channel: those of the past, one between, and those of the horizon."""
    return math.ceil(rows / PATCH_ROWS) + 1 + math.ceil(horizon / PATCH_ROWS)
