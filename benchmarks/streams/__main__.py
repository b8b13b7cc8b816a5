"""Regenerate the tables of docs/streams.md: `python -m benchmarks.streams [--model NAME] [TABLE ...]`.

Nothing here is timed, so the machine need not be quiet. Models are kept in benchmarks/work/streams.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd

import forecastd
from benchmarks.common import WORK, data_file, publish
from benchmarks.serving.load import megabytes
from forecasting.errors import NotFoundError
from forecasting.readings import TimeGrid, Timeline, read_readings
from tests.app.feeds import replay
from tests.processes import RedisServer, Server, eventually

STORE = WORK / "streams"
FILES = (
    "solar_AL.parquet",
    "chicago_l_daily.parquet",
    "nn5_atm_daily.parquet",
    "ercot_zones_hourly.parquet",
    "traffic_first20.parquet",
    "exchange_rate.txt.gz",
    "ETTh1.csv",
    "air_quality_valencia.parquet",
    "electricity_last840h.parquet",
    "traffic_weekly.parquet",
)
DAY, TRAINING_DAYS, LIVE_DAYS, SERIES = 288, 14, 30, 40
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="dsanet")
parser.add_argument("--steps", type=int, default=500, help="of training, for a network")
parser.add_argument("tables", nargs="*")
arguments = parser.parse_args()


def trained(name, source, **options):
    name = f"{name}-{arguments.model}".lower()
    try:
        return forecastd.load(name, STORE)
    except NotFoundError:
        options |= {"model": arguments.model, "max_steps": arguments.steps, "promote": "always", "progress": None}
        return forecastd.train(source, name=name, store=STORE, **options)


def intervals():
    """Every origin of the last fifth of each file, in order, through one stream."""
    rows = []
    for file in FILES:
        name, readings = file.partition(".")[0], read_readings(data_file(file))
        model, values = trained(name, data_file(file), split=(0.6, 0.2, 0.2)), readings.values
        readings = replace(
            readings, timeline=readings.timeline or Timeline(TimeGrid.from_alias("D"), 0, len(values), None)
        )
        origins, sums, cells, alarms = range(len(values) * 4 // 5, len(values)), np.zeros((2, 2)), 0, 0
        for origin, (*forecasts, anomalies) in zip(origins, replay(model.forecaster, readings, origins), strict=True):
            truth = values[origin : origin + model.horizon]
            # Solar's nights are all zeros, which any interval holds.
            counted = np.isfinite(truth + forecasts[0].points[: len(truth)]) & ((truth > 0) | (name != "solar_AL"))
            cells, alarms = cells + counted.sum(), alarms + len(anomalies)
            for total, forecast in zip(sums, forecasts, strict=True):
                below, above = (
                    truth - forecast.quantiles[0.1][: len(truth)],
                    truth - forecast.quantiles[0.9][: len(truth)],
                )
                losses = np.maximum(0.1 * below, -0.9 * below) + np.maximum(0.9 * above, -0.1 * above)
                total += ((below >= 0) & (above <= 0) & counted).sum(), np.nansum(losses)
        (own, own_loss), (adapted, loss) = sums
        figures = f"{own / cells:.1%}", f"{adapted / cells:.1%}", f"{loss / own_loss - 1:+.1%}"
        rows.append([name, f"{len(origins):,}", *figures, f"{alarms / np.isfinite(values[origins]).sum():.2%}"])
    return [
        "data",
        "origins",
        "the model's coverage",
        "the stream's",
        "pinball loss",
        "readings that are anomalies",
    ], rows


def sensors(kind):
    """Readings with a daily cycle, and the deviation of the part of each that nothing could have foreseen."""
    random, rows = np.random.default_rng(1), (TRAINING_DAYS + LIVE_DAYS) * DAY
    cycle = np.sin(2 * np.pi * np.arange(rows)[:, None] / DAY + random.uniform(0, 2 * np.pi, SERIES))
    deviations = random.uniform(0.5, 3, SERIES) * (1 + 0.5 * cycle * (kind == "varying"))
    noise = random.normal(size=cycle.shape) * deviations
    for row in range(1, rows * (kind == "lasting")):
        noise[row] += 0.8 * noise[row - 1]
    times = pd.date_range("2026-01-01", periods=rows, freq="5min")
    return pd.DataFrame(100 + 20 * cycle + noise, times, [f"sensor_{n}" for n in range(SERIES)]), deviations


def anomalies():
    kinds = {"steady": "steady", "varying": "three times as large by day as by night", "lasting": "lasting (AR 0.8)"}
    rows, first = [], TRAINING_DAYS * DAY
    for kind, words in kinds.items():
        frame, deviations = sensors(kind)
        model, random = trained(kind, frame[:first], horizon=12), np.random.default_rng(2)
        planted = random.random(frame.shape) < 0.002
        planted[:first] = False

        def flagged(table, model=model):
            origins, found = range(first, len(table) + 1), np.zeros(table.shape, bool)
            for origin, (*_, listed) in zip(
                origins, replay(model.forecaster, read_readings(table), origins), strict=True
            ):
                found[origin - 1, table.columns.get_indexer([anomaly["series"] for anomaly in listed])] = True
            return found

        clean, faulty = flagged(frame), flagged(frame + 6 * deviations * planted * random.choice([-1, 1], frame.shape))
        caught = f"{faulty[planted].mean():.1%} of {planted.sum()}"
        rows.append([words, f"{clean.sum() / LIVE_DAYS:.2f}", caught, f"{faulty[~planted].sum() / LIVE_DAYS:.2f}"])
    return ["noise", "false alarms a day", "faults caught", "false alarms a day among the faults"], rows


def many():
    """50,000 streams of three series take turns, with the default settings."""
    frame, count, rows = sensors("steady")[0].iloc[:2000, :3], 50_000, []
    model = trained("small", frame, window=32, horizon=4)
    for place, storage in (("the process", nullcontext), ("Redis", RedisServer)):
        with storage() as redis, Server(STORE, *(("--redis-url", redis.url) if redis else ())) as server:
            for end in (32, 33):
                shared = {"end": frame.index[end - 1].isoformat(), "append": end > 32}
                window = frame[end - (1 if end > 32 else 32) : end].to_numpy().tolist()
                for start in range(0, count, 1000):
                    windows = [{"window": window, "stream": f"feed-{n}"} for n in range(start, start + 1000)]
                    server.forecast(model.name, {"windows": windows} | shared).raise_for_status()
            scored = server.get(f"/models/{model.name}/accuracy").json()["versions"][0]["scored"] // 3
            eventually(lambda: server.metric("forecastd_streams") == count)
            memory = f"{megabytes(server):.0f}" + (f" and {redis.client.info()['used_memory'] >> 20}" if redis else "")
            figures = server.metric("forecastd_live_dropped_total"), server.metric("forecastd_stream_bytes") / 2**20
            rows.append([place, f"{scored:,}", *(f"{figure:.0f}" for figure in figures), memory])
    return ["kept in", "streams scored", "drops", "MiB counted", "MiB used by the server and Redis"], rows


TABLES = {table.__name__: table for table in (anomalies, intervals, many)}
for table in arguments.tables or TABLES:
    publish("streams.md", table, *TABLES[table]())
