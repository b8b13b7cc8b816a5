"""Regenerate the serving tables of docs/speed.md: `python -m benchmarks.serving [--device cuda] [TABLE ...]`.

Needs Linux, two quiet cores, wrk and redis-server. With --device cuda the tables are printed and not stored.
"""

import argparse
import os
import subprocess
import time
import timeit
from functools import cache, partial

import numpy as np

import forecastd
from benchmarks.common import hourly_table, markdown_table, publish, store_of_width
from benchmarks.serving.load import CLIENT_CORE, SECONDS, SERVER_CORE, compact, measure, megabytes
from benchmarks.serving.rivals import BARE, RIVALS, best_of
from model_store.store import Store
from tests.processes import FORECASTD, RedisServer, Server

MODELS = ("dsanet", "cgmf")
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
        return measure(server, f"/forecast/{model}", plain_bodies(width), seconds=SECONDS if width < 1000 else 10)


@cache
def rival(name, model, width):
    return best_of(name, store_of_width(width) / model / "1/model.onnx", [t.to_numpy() for t in tables_of(width)])


@cache
def network_ms(model, width):
    """The median time of the network alone."""
    network = Store(str(store_of_width(width))).open(model).model(arguments.device, threads=1)
    windows = [network.screen([table.to_numpy()]).windows for table in tables_of(width)]
    times, deadline = [], time.monotonic() + 1.5
    while time.monotonic() < deadline or len(times) < 5:
        started = time.perf_counter()
        network.runtime.forecast(windows[len(times) % len(windows)], None)
        times.append(time.perf_counter() - started)
    return 1000 * np.median(times)


def peers():
    rows = []
    for width in (8, 137, 321):
        results = {name: rival(name, "dsanet", width) for name in RIVALS}
        fastest = max(results.values()).rate
        results = {"**forecastd**": ours("dsanet", width), **results, BARE: rival(BARE, "dsanet", width)}
        for name, r in results.items():
            figures = (
                f"{r.rate:,.0f}",
                f"{r.rate / fastest:.2f}",
                f"{r.p50:.1f}",
                f"{r.p99:.1f}",
                f"{r.megabytes:.0f}",
            )
            rows.append([width, name, *figures])
    return ["series", "server", "requests/s", "times the fastest peer", "p50 ms", "p99 ms", "MB"], rows


def python():
    def median_ms(action):
        times = timeit.repeat(action, number=1, repeat=25)
        return f"{1000 * np.median(times):.1f}"

    rows = []
    for width in (8, 137, 862):
        model, wide = forecastd.load("dsanet", store_of_width(width)), hourly_table(192, width)
        long = wide.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index(names="ds")
        with serving(width) as server, forecastd.Client(server.url) as client:
            ways = (model.predict, partial(client.forecast, "dsanet"))
            rows.append([width, *(median_ms(partial(way, table)) for way in ways for table in (wide, long))])
    return ["series", "`predict`, wide", "`predict`, long", "`Client`, wide", "`Client`, long"], rows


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
        "with `end`": lambda t: {"window": t.to_numpy().tolist(), "end": stamps(t)[-1]},
        "unused fields as `null`": lambda t: {"window": t.to_numpy().tolist(), "end": None, "quantiles": None},
        "1% nulls": lambda t: {"window": with_nulls(t)},
        "two quantiles": lambda t: {"window": t.to_numpy().tolist(), "quantiles": [0.1, 0.9]},
    }
    widths, rows = (8, 137, 321), {name: [name] for name in (*makers, "CSV")}
    for width in widths:
        tables = tables_of(width)
        with serving(width) as server:
            rates = {
                n: measure(server, "/forecast/dsanet", [compact(m(t)) for t in tables]).rate for n, m in makers.items()
            }
            rates["CSV"] = measure(server, "/forecast/dsanet", [t.to_csv().encode() for t in tables], "text/csv").rate
        for name, rate in rates.items():
            rows[name].append(f"{rate / rates['plain']:.0%}")
    return ["form", *(f"{width} series" for width in widths)], list(rows.values())[1:]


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
        times = (f"{network_ms(model, width):.3g}" for model in MODELS)
        rates = (f"{result.rate:,.{1 if result.rate < 20 else 0}f}" for result in results)
        rows.append([f"{width:,}", *times, *rates, f"{max(result.megabytes for result in results):.0f}"])
    return ["series", "DSANet network ms", "CGMF network ms", "DSANet requests/s", "CGMF requests/s", "MB"], rows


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


TABLES = {table.__name__: table for table in (peers, forms, python, caching, capacity, start)}
os.sched_setaffinity(0, {SERVER_CORE, CLIENT_CORE})
for name in arguments.tables or TABLES:
    if arguments.device == "cpu":
        publish("speed.md", name, *TABLES[name]())
    else:
        print(f"\n{name}\n{markdown_table(*TABLES[name]())}")
