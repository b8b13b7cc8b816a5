"""How much history a forecast reads, so that its work is bounded. Work is counted in patches, over all channels."""

import math

from forecasting.errors import TooLargeError

# A patch takes about 0.7 ms on one core.
USUAL_PATCHES, MOST_PATCHES = 4096, 16_384
# Many series get less history each. Work may pass the usual amount to give them the first, and no less than the
# second is worth forecasting from.
ENOUGH_ROWS, FEWEST_ROWS = 512, 32
MOST_KNOWN = 50


def check_known(inputs: int) -> None:
    if inputs > MOST_KNOWN:
        raise TooLargeError(f"Chronos-2 takes {MOST_KNOWN} inputs that are known in advance; found {inputs:,}")


def patches(channels: int, rows: int, horizon: int, patch: int) -> int:
    """Those of the past, one between, and those of the horizon."""
    return channels * (math.ceil(rows / patch) + 1 + math.ceil(horizon / patch))


def rows_to_read(channels: int, rows: int, horizon: int, patch: int) -> int:
    """How many of the newest `rows`."""

    def fitting(work: int) -> int:
        return patch * ((work - patches(channels, 0, horizon, patch)) // channels)

    read = min(rows, max(fitting(USUAL_PATCHES), ENOUGH_ROWS), fitting(MOST_PATCHES))
    if read < min(rows, FEWEST_ROWS):
        most = MOST_PATCHES // patches(1, min(rows, FEWEST_ROWS), horizon, patch)
        raise TooLargeError(
            f"at a horizon of {horizon}, Chronos-2 takes {most:,} series and known inputs at once; found {channels:,}. "
            "Send the series in parts, as with `columns`, or lower `horizon`"
        )
    return read
