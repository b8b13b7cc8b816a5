"""Regenerate the serving tables of docs/speed.md: `python -m benchmarks.serving [--device cuda] [TABLE ...]`.

Needs Linux, two quiet cores, wrk and redis-server. With --device cuda the tables are printed and not stored.
"""

import argparse
import os
import subprocess
import time
import timeit
from collections import defaultdict
from functools import cache, partial

import numpy as np
import pandas as pd

import forecastd
from benchmarks.common import hourly_table, markdown_table, publish, store_of_width
from benchmarks.serving.load import (
    CLIENT_CORE,
    JSON,
    NPY,
    SECONDS,
    SERVER_CORE,
    as_npy,
    compact,
    measure,
    measure_appends,
    megabytes,
)
from benchmarks.serving.rivals import BARE, best_of
from forecasting.query import make_query
from forecasting.readings import Readings
from model_store.store import Store
from tests.processes import FORECASTD, RedisServer, Server

MODELS, WIDTHS = ("dsanet", "cgmf"), (8, 137, 321)
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
parser.add_argument("tables", nargs="*")
arguments = parser.parse_args()


def tables_of(width):
    return [hourly_table(192, width, seed) for seed in range(1, 17)]


def plain_bodies(width):
    return [compact({"window": table.to_numpy().tolist()}) for table in tables_of(width)]


def serving(width, *flags):
    return Server(store_of_width(width), *(flags or ("--cache-ttl", 0)), device=arguments.device, core=SERVER_CORE)


@cache
def ours(model, width):
    with serving(width) as server:
        return measure(server, f"/forecast/{model}", plain_bodies(width), seconds=SECONDS if width < 1000 else 4)


@cache
def rival(name, model, width):
    return best_of(name, store_of_width(width) / model / "1/model.onnx", [t.to_numpy() for t in tables_of(width)])


@cache
def model_ms(model, width):
    """The median time of a forecast without the server: screening, scaling and the network."""
    forecaster = Store(str(store_of_width(width))).open(model).forecaster(arguments.device, threads=1)
    queries = [make_query(forecaster.spec, Readings(t.to_numpy().copy(), tuple(t), None)) for t in tables_of(width)]
    times, deadline = [], time.monotonic() + 0.5
    while time.monotonic() < deadline or len(times) < 5:
        started = time.perf_counter()
        forecaster.forecast([queries[len(times) % len(queries)]])
        times.append(time.perf_counter() - started)
    return 1000 * np.median(times)


def targets():
    """Each width is measured in one go, as the machine's speed drifts over minutes."""
    rows = []
    for width in WIDTHS:
        tables, theirs = tables_of(width), rival("MLServer", "dsanet", width)
        with serving(width) as server:
            arrays = [as_npy(table.to_numpy()) for table in tables]
            results = {
                "forecastd, `.npy` both ways": measure(server, "/forecast/dsanet", arrays, NPY, runs=2, accept=NPY),
                "forecastd, one appended row, scored": measure_appends(server, "dsanet", tables[0], runs=2),
                "forecastd, a whole window as JSON": measure(server, "/forecast/dsanet", plain_bodies(width), runs=2),
            }
        results |= {f"MLServer, {protocol}": result for protocol, result in theirs.items()}
        rows += [[width, name, *figures(result, max(theirs.values()))] for name, result in results.items()]
    return ["series", "server and form", "requests/s", "times MLServer", "p50 ms", "p99 ms", "MB"], rows


def peers():
    results = {"forecastd": ours("dsanet", 137)}
    results |= {name: rival(name, "dsanet", 137)["JSON"] for name in ("BentoML", "FastAPI", BARE)}
    rows = [[name, *figures(result, results["forecastd"])] for name, result in results.items()]
    return ["server", "requests/s", "times forecastd", "p50 ms", "p99 ms", "MB"], rows


def figures(result, reference):
    rate, p50, p99, memory = result
    return f"{rate:,.0f}", f"{rate / reference.rate:.2f}", f"{p50:.1f}", f"{p99:.1f}", f"{memory:.0f}"


def bulk():
    rows, windows = [], np.array([hourly_table(192, 8, seed % 16).to_numpy() for seed in range(1000)])
    as_json = compact({"windows": [{"window": window} for window in windows.tolist()]})
    with serving(8) as server:
        for form, media_type, body in (("`.npy`", NPY, as_npy(windows)), ("JSON", JSON, as_json)):
            headers = {"Content-Type": media_type, "Accept": media_type}
            send = partial(server.http.post, "/forecast/dsanet", content=body, headers=headers)
            seconds = min(send().raise_for_status().elapsed.total_seconds() for _ in range(5))
            rows.append([form, f"{len(body) / 1e6:.1f}", f"{1000 * seconds:.0f}", f"{len(windows) / seconds:,.0f}"])
    return ["form", "MB sent", "ms for the call", "windows/s"], rows


def python():
    def median_ms(action):
        return f"{1000 * np.median(timeit.repeat(action, number=1, repeat=25)):.1f}"

    rows = []
    for width in (8, 137, 862):
        model, feed = forecastd.load("dsanet", store_of_width(width)), hourly_table(192 + 26, width)
        wide = feed[:192]
        long = wide.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index(names="ds")
        with serving(width) as server, forecastd.Client(server.url) as client:
            ask = partial(client.forecast, "dsanet")
            ways = [partial(way, table) for way in (model.predict, ask) for table in (wide, long)]
            ways.append(partial(ask, wide[wide.columns[::-1]]))
            for stream, length in (("window", 192), ("row", 1)):
                ask(wide, stream=stream, append=length == 1)
                parts = iter([feed[end - length : end] for end in range(193, len(feed))])
                ways.append(partial(ask_next, ask, parts, stream=stream, append=length == 1))
            rows.append([width, *map(median_ms, ways)])
    ours = ("wide", "long", "columns in another order", "a stream's window", "a stream's new row")
    return ["series", "`predict`, wide", "`predict`, long", *(f"`Client`, {way}" for way in ours)], rows


def ask_next(ask, parts, **options):
    return ask(next(parts), **options)


def forms():
    def with_nulls(table):
        values = table.to_numpy()
        return np.where(np.random.default_rng(0).random(values.shape) < 0.01, None, values).tolist()

    def stamps(table):
        return [time.isoformat() for time in table.index]

    makers = {
        "plain": lambda t: {"window": t.to_numpy().tolist()},
        "by name": lambda t: {"window": t[t.columns[::-1]].to_dict("list")},
        "with `timestamps`": lambda t: {"window": t.to_numpy().tolist(), "timestamps": stamps(t)},
        "1% nulls": lambda t: {"window": with_nulls(t)},
        "two quantiles": lambda t: {"window": t.to_numpy().tolist(), "quantiles": [0.1, 0.9]},
    }
    files = {"CSV": pd.DataFrame.to_csv, "CSV with semicolons": partial(pd.DataFrame.to_csv, sep=";")}
    widths, rows = (8, 137), defaultdict(list)
    for width in widths:
        tables, path = tables_of(width), "/forecast/dsanet"
        with serving(width) as server:
            rate = partial(measure, server, path, seconds=1)
            results = {name: rate([compact(make(table)) for table in tables]) for name, make in makers.items()}
            results |= {name: rate([make(t).encode() for t in tables], "text/csv") for name, make in files.items()}
            results["Parquet"] = rate([table.to_parquet() for table in tables], "application/vnd.apache.parquet")
            for name, accept in (("CSV", "text/csv"), ("Arrow", "application/vnd.apache.arrow.stream")):
                results[f"answered as {name}"] = rate(plain_bodies(width), accept=accept)
        with RedisServer(core=CLIENT_CORE) as redis, serving(width, "--redis-url", redis.url) as server:
            results["one appended row, with Redis"] = measure_appends(server, "dsanet", tables[0])
        for name, result in results.items():
            rows[name].append(f"{result.rate / results['plain'].rate:.0%}")
    return ["form", *(f"{width} series" for width in widths)], [[name, *rows[name]] for name in list(rows)[1:]]


def caching():
    # Measured afresh, since the machine's speed drifts over minutes.
    bodies, uncached = plain_bodies(137), ours.__wrapped__("dsanet", 137).rate
    rows = []
    with RedisServer(core=CLIENT_CORE) as redis:
        for name, flags in (("Redis", ("--redis-url", redis.url)), ("in the process", ("--cache-ttl", 300))):
            with serving(137, *flags) as server:
                hit, miss = (
                    measure(server, "/forecast/dsanet", bodies, unique=unique).rate for unique in (False, True)
                )
            rows.append([name, f"{hit:,.0f}", f"{miss:,.0f}", f"{hit / miss:.1f}", f"{uncached / miss - 1:+.0%}"])
    return ["cache", "hits/s", "misses/s", "hits per miss", "cost of a miss over no cache"], rows


def capacity():
    rows = []
    for width in (8, 137, 321, 862, 3210):
        results = [ours(model, width) for model in MODELS]
        times = (f"{model_ms(model, width):.3g}" for model in MODELS)
        rates = (f"{result.rate:,.{1 if result.rate < 20 else 0}f}" for result in results)
        rows.append([f"{width:,}", *times, *rates, f"{max(result.megabytes for result in results):.0f}"])
    return ["series", "DSANet ms", "CGMF ms", "DSANet requests/s", "CGMF requests/s", "MB"], rows


def start():
    store = store_of_width(137)
    hourly_table(5000, 137).to_csv(store / "recent.csv")

    def fastest(action):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            action()
            times.append(time.perf_counter() - started)
        return f"{min(times):.2f}"

    def command(*words):
        return fastest(lambda: subprocess.run([FORECASTD, *words], capture_output=True, check=True))

    def until_ready():
        with serving(137) as server:
            server.get("/readyz").raise_for_status()

    with serving(137) as server:
        for model in MODELS:
            server.http.post(f"/forecast/{model}", content=plain_bodies(137)[0]).raise_for_status()
            csv = (store / "recent.csv").read_bytes()[:250_000].rpartition(b"\n")[0]
            server.http.post(f"/forecast/{model}", content=csv, headers={"Content-Type": "text/csv"}).raise_for_status()
        memory = megabytes(server)
    return ["", ""], [
        ["`forecastd --help`", f"{command('--help')} s"],
        ["server ready, with both models at 137 series", f"{fastest(until_ready)} s"],
        ["its memory after JSON and CSV requests to both", f"{memory:.0f} MB"],
        [
            "`predict` on a CSV of 5,000 rows by 137",
            f"{command('predict', 'cgmf', store / 'recent.csv', '--store', store)} s",
        ],
    ]


TABLES = {table.__name__: table for table in (targets, peers, forms, bulk, python, caching, capacity, start)}
os.sched_setaffinity(0, {SERVER_CORE, CLIENT_CORE})
for name in arguments.tables or TABLES:
    if arguments.device == "cpu":
        publish("speed.md", name, *TABLES[name]())
    else:
        print(f"\n{name}\n{markdown_table(*TABLES[name]())}")
