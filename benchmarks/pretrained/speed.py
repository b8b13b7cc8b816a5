"""One forecast on one core, beside chronos-forecasting: python -m benchmarks.pretrained.speed (under a minute)."""

import time
from functools import partial

from benchmarks.common import hourly_table, publish
from benchmarks.pretrained.common import PAGE, pipeline, pulled
from forecastd.sources import query_of
from forecasting.models.intervals import DECILES

SHAPES = ((1, 512), (8, 1024), (100, 192))
HORIZON, RUNS = 24, 3


def fastest(run):
    """In the processor's time, of which one core gives a second a second."""
    times = []
    for _ in range(RUNS):
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return min(times)


def main():
    model = pulled()
    forecaster, peers = model.stored.forecaster(threads=1), [pipeline("float32"), pipeline("bfloat16")]
    rows = []
    for width, length in SHAPES:
        table = hourly_table(length, width)
        _, query = query_of(model.spec, table, HORIZON, DECILES, {})
        ours = fastest(partial(forecaster.forecast, [query]))
        theirs = [fastest(partial(peer.predict_quantiles, [table.to_numpy().T.copy()], HORIZON)) for peer in peers]
        rows.append([width, length, f"{ours * 1e3:,.0f}", *(f"{t * 1e3:,.0f} ({t / ours:.1f}x)" for t in theirs)])
    header = ["series", "rows", "forecastd, ms", "chronos-forecasting in float32", "in bfloat16"]
    publish(PAGE, "speed", header, rows)


if __name__ == "__main__":
    main()
