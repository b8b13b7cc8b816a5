"""Training and forecasting as the series grow: `python -m benchmarks.scale`. Writes that table of docs/speed.md."""

import tempfile
import timeit
from functools import partial

import numpy as np
import pandas as pd

import forecastd
from benchmarks.common import publish, train
from forecastd.sources import query_of

WIDTHS, DAYS, STEPS = (1250, 5000, 20_000), 365, 100


def daily_sales(width):
    random = np.random.default_rng(0)
    week = 1 + 0.3 * np.sin(2 * np.pi * np.arange(DAYS)[:, None] / 7 + random.uniform(0, 2, width))
    days = pd.date_range("2026-01-01", periods=DAYS, name="ds")
    table = pd.DataFrame(random.poisson(week * random.uniform(2, 200, width)), days).add_prefix("item_")
    return table.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()


def measure(model, width):
    table = daily_sales(width)
    with tempfile.TemporaryDirectory() as store:
        table.to_parquet(file := f"{store}/sales.parquet")
        run, loaded = train(file, store, "--model", model, "--max-steps", STEPS), forecastd.load(model, store)
    query = query_of(loaded.spec, table, None, (), {})[1]
    forecast = partial(loaded.stored.forecaster(threads=1).forecast, [query])
    seconds = min(timeit.repeat(forecast, number=1, repeat=3))
    return [
        model,
        f"{width:,}",
        f"{run['wall_seconds']:.0f} s",
        f"{run['peak_mb']:,.0f} MB",
        f"{seconds * 1e3:,.0f} ms",
    ]


if __name__ == "__main__":
    rows = [measure(model, width) for model in ("dsanet", "cgmf") for width in WIDTHS]
    publish("speed.md", "scale", ["model", "series", "`train`, whole command", "its peak memory", "one forecast"], rows)
