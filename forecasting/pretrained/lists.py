"""Hold the windows of one request, together, to the limit on a single forecast's work."""

from collections.abc import Sequence

from forecasting.errors import TooLargeError
from forecasting.pretrained.work import MOST_PATCHES, channels_of, work_of
from forecasting.query import Query


def check_work(queries: Sequence[Query]) -> None:
    total = 0
    for fitting, query in enumerate(queries):
        known = 0 if query.known is None else query.known.shape[1]
        channels = channels_of(len(query.series) - known, known, query.inputs.values())
        total += work_of(channels, len(query.window), query.horizon)
        if total > MOST_PATCHES:
            raise TooLargeError(
                f"Chronos-2 takes {fitting:,} such windows in one request; found {len(queries):,}. Send them in parts"
            )
