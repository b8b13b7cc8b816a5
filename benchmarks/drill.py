"""The fault drill: `python -m benchmarks.drill`. Regenerates the table in docs/operations.md.

200,000 requests on loopback, while versions are promoted and rolled back, trainers are killed, and Redis is
stopped and frozen. Then Redis fails over and runs as a cluster, and a default server is sent its costliest
requests. Every answer is checked against the version that it names. `--requests 10000` makes a short drill.
"""

import argparse
import http.client
import random
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np
import orjson
import psutil

from benchmarks.common import WORK, hourly_table, publish, store_of_width, train
from benchmarks.serving.load import compact, megabytes, wrk_command
from forecasting.models.interface import Batch
from model_store.store import Store
from tests.app.large_bodies import csv_bodies, json_bodies
from tests.app.redis_setups import redis_cluster, replicated_redis
from tests.processes import FORECASTD, RedisServer, Server, eventually

CLIENTS, LONGEST_SECONDS = 8, 900
JSON, CSV = "application/json", "text/csv"
WINDOWS = [hourly_table(192, 8, seed).to_numpy() for seed in range(64)]
BODIES = [compact({"window": window.tolist()}) for window in WINDOWS]


def connect(server):
    return http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)


def post(connection, path, body, media_type=JSON):
    started = time.perf_counter()
    connection.request("POST", path, body, {"Content-Type": media_type})
    response = connection.getresponse()
    return response, response.read(), time.perf_counter() - started


@cache
def expected(store, name, version):
    return Store(str(store)).open(name, version).forecaster(threads=1).model.predict(Batch(WINDOWS, None, None)).points


def checked_request(connection, store, name, chance):
    """One forecast, as counts of what became of it."""
    number = chance.randrange(len(BODIES))
    # Trailing spaces make about half of the requests new to the cache.
    padding = b" " * (chance.randrange(2) * chance.randrange(2000))
    response, content, _ = post(connection, f"/forecast/{name}", BODIES[number] + padding)
    if response.status != 200:
        return Counter(requests=1, failed=1)
    answer = orjson.loads(content)
    right = np.abs(expected(store, name, answer["version"])[number] - answer["forecast"]).max() < 0.007
    return Counter(requests=1, hits=response.getheader("X-Cache") == "hit", wrong=not right)


class Bystander:
    """Asks DSANet for forecasts all through a `with` block, and notes the slowest and the server's peak memory."""

    def __init__(self, server, store):
        self.outcomes, self.slowest, self.peak = Counter(), 0, 0
        self._server, self._store = server, store
        self._done, self._pool = threading.Event(), ThreadPoolExecutor(2)

    def __enter__(self):
        self._work = [self._pool.submit(self._ask), self._pool.submit(self._weigh)]
        return self

    def __exit__(self, *_):
        self._done.set()
        for work in self._work:
            work.result()

    def _ask(self):
        connection, chance = connect(self._server), random.Random(0)
        while not self._done.wait(0.01):
            started = time.monotonic()
            self.outcomes.update(checked_request(connection, self._store, "dsanet", chance))
            self.slowest = max(self.slowest, time.monotonic() - started)

    def _weigh(self):
        while not self._done.wait(0.01):
            # A decoder may end while it is being weighed.
            with suppress(psutil.NoSuchProcess):
                self.peak = max(self.peak, megabytes(self._server) * 2**20 / 1e6)


class Drill:
    def __init__(self, folder):
        self.path, self.store = folder / "store", Store(str(folder / "store"))
        self.data = folder / "data.parquet"
        hourly_table(400, 8).to_parquet(self.data)
        self.done = threading.Event()
        self.events = Counter()
        self.reload_seconds = []
        for model in ("cgmf", "dsanet"):
            self.store.promote("m", self.store.publish("m", Store(str(store_of_width(8))).open(model)).version)

    def client(self, server, requests, seed):
        chance, outcomes = random.Random(seed), Counter()
        connection, deadline = connect(server), time.monotonic() + LONGEST_SECONDS
        # A short drill goes on until every kind of fault has struck.
        while (outcomes["requests"] < requests or self.events["redis"] < 2) and time.monotonic() < deadline:
            outcomes.update(checked_request(connection, self.path, "m", chance))
        return outcomes

    def change_aliases(self, server):
        while not self.done.wait(1):
            catalog = self.store.catalog("m")
            if catalog.state.held or not catalog.way_back():
                state = self.store.promote("m", random.choice([v for v in catalog.versions if v != catalog.default]))
            else:
                state = self.store.rollback("m")
            started = time.monotonic()
            eventually(lambda state=state: server.get("/models/m").json()["version"] == state.aliases["default"])
            self.reload_seconds.append(time.monotonic() - started)

    def kill_trainers(self):
        command = [FORECASTD, "train", self.data, "--store", self.path, "--name", "m", "--model", "ridge"]
        while not self.done.is_set():
            claims = len(list(self.path.glob("m/_claims/[0-9]*")))
            with subprocess.Popen(
                [*command, "--promote", "never"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as trainer:
                # Strike within moments of its claim on a number, while it is publishing.
                eventually(lambda claims=claims: len(list(self.path.glob("m/_claims/[0-9]*"))) > claims, 120, 0.001)
                time.sleep(random.choice([0, 0.002, 0.01, 0.1]))
                trainer.kill()
            self.events["trainers"] += 1

    def upset_redis(self, redis):
        while not self.done.is_set():
            for fail, recover in ((redis.freeze, redis.thaw), (redis.stop, redis.start)):
                self.done.wait(5)
                fail()
                self.done.wait(2)
                recover()
                self.events["redis"] += 1


def under_faults(requests):
    with tempfile.TemporaryDirectory() as folder, RedisServer("--maxmemory", "64mb") as redis:
        drill = Drill(Path(folder))
        with Server(drill.path, "--redis-url", redis.url) as server, ThreadPoolExecutor(CLIENTS + 3) as pool:
            faults = [(drill.change_aliases, server), (drill.kill_trainers,), (drill.upset_redis, redis)]
            faults = [pool.submit(*fault) for fault in faults]
            clients = [pool.submit(drill.client, server, requests // CLIENTS, seed) for seed in range(CLIENTS)]
            memory = []
            while not all(client.done() for client in clients):
                memory.append(megabytes(server))
                time.sleep(0.5)
            drill.done.set()
            for fault in faults:
                fault.result()
        for version in drill.store.catalog("m").versions:
            drill.store.open("m", version)
    total = sum((client.result() for client in clients), Counter())
    faults = f"{len(drill.reload_seconds)}; {drill.events['trainers']}; {drill.events['redis']}"
    return [
        ["requests; of them cache hits", f"{total['requests']:,}; {total['hits']:,}"],
        ["alias changes; trainers killed; Redis stopped or frozen", faults],
        ["wrong answers; answers other than 200", f"{total['wrong']}; {total['failed']}"],
        ["slowest pick-up of an alias change", f"{max(drill.reload_seconds):.1f} s"],
        [
            "peak memory in each quarter of the drill",
            ", ".join(f"{q.max():.0f}" for q in np.array_split(memory, 4)) + " MB",
        ],
    ]


def cost_of_a_frozen_redis():
    with RedisServer() as redis, Server(store_of_width(8), "--redis-url", redis.url) as server:
        connection = connect(server)
        post(connection, "/forecast/dsanet", BODIES[0])
        redis.freeze()
        first, *rest = (1000 * post(connection, "/forecast/dsanet", BODIES[0])[2] for _ in range(5000))
    return [
        ["with Redis frozen: the first request; the slowest of the next 4,999", f"{first:.0f} ms; {max(rest):.0f} ms"]
    ]


def seconds_until(condition):
    started = time.monotonic()
    eventually(condition)
    return time.monotonic() - started


def caches_and_scores(server, streams):
    """Whether the windows of a new stream are scored, and a repeated one without a stream is a cache hit."""

    def scored():
        return server.get("/models/dsanet/accuracy").json().get("versions", [{}])[0].get("scored", 0)

    before, stream = scored(), f"feed-{next(streams)}"
    for hour, name in ((0, stream), (1, stream), (1, None), (1, None)):
        body = {"window": WINDOWS[hour].tolist(), "end": f"2026-02-01T0{hour}:00Z", "stream": name}
        response = server.forecast("dsanet", body)
    return response.headers["X-Cache"] == "hit" and scored() > before


def redis_in_production():
    store, streams, recoveries = store_of_width(8), count(), []
    with replicated_redis() as pair, Server(store, "--redis-url", pair.url) as server:
        with Bystander(server, store) as during_failovers:
            eventually(partial(caches_and_scores, server, streams))
            for _ in range(3):
                pair.fail_over()
                recoveries.append(seconds_until(partial(caches_and_scores, server, streams)))
        time.sleep(0.1)  # For the last answers to reach the cache, after which the server is idle.
        pair.primary.stop()
        noticed = seconds_until(lambda: server.metric("forecastd_redis_up") == 0)
    with redis_cluster() as nodes, ExitStack() as stack:
        servers = [stack.enter_context(Server(store, "--redis-url", node.url)) for node in nodes]
        with Bystander(servers[0], store) as in_a_cluster:
            for server in servers:
                eventually(partial(caches_and_scores, server, streams))
        dropped = sum(server.metric("forecastd_live_dropped_total") for server in servers)
    total = during_failovers.outcomes + in_a_cluster.outcomes
    return [
        ["slowest return of caching and scoring, in 3 Redis failovers", f"{max(recoveries):.1f} s"],
        ["time for an idle server to report a dead Redis", f"{noticed:.1f} s"],
        ["live scores dropped on a Redis cluster of two nodes", f"{dropped:.0f}"],
        ["in those: wrong answers; answers other than 200", f"{total['wrong']}; {total['failed']}"],
    ]


class CostlyCallers:
    """They ask a model of 321 series and 156 steps, whose 99 quantiles make the largest answer that is allowed."""

    def __init__(self):
        self.store, table = WORK / "costly", hourly_table(2000, 321)
        if not (self.store / "dsanet/1/manifest.json").exists():
            self.store.mkdir(parents=True, exist_ok=True)
            table.to_parquet(self.store / "data.parquet")
            shape = ("--window", 192, "--horizon", 156)
            train(self.store / "data.parquet", self.store, "--model", "naive", "--name", "wide", *shape)
            store = Store(str(self.store))
            store.promote("dsanet", store.publish("dsanet", Store(str(store_of_width(8))).open("dsanet")).version)
        self._window, self._series = table.tail(192).to_numpy().tolist(), list(table.columns)

    def bodies(self):
        """The largest that count as small, and the largest of all."""
        for size in (2 * 2**20 - 4000, 16 * 2**20 - 4000):
            yield from ((JSON, make) for make in json_bodies(size, 321).values())
            yield from ((CSV, make) for make in csv_bodies(size, self._series).values())

    def asking_for(self, quantiles):
        return compact({"window": self._window, "quantiles": [level / 100 for level in range(1, quantiles + 1)]})

    def send(self, server, media_type, body):
        response, content, _ = post(connect(server), "/forecast/wide", body, media_type)
        assert response.status in (200, 400, 413, 422, 503), content

    def one_at_a_time(self, server):
        for media_type, make in self.bodies():
            self.send(server, media_type, make())

    def all_at_once(self, server):
        bodies = [(media_type, make()) for media_type, make in self.bodies()]
        with ThreadPoolExecutor(len(bodies)) as pool:
            for seed in range(2):
                random.Random(seed).shuffle(bodies)
                list(pool.map(lambda request: self.send(server, *request), bodies))

    def largest_answers(self, server):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda spaces: self.send(server, JSON, self.asking_for(99) + b" " * spaces), range(8)))

    def unread_answers(self, server):
        with ExitStack() as stack:
            for spaces in range(40):
                body = self.asking_for(9 if spaces % 4 else 99) + b" " * spaces
                self._begin(stack, server, len(body), body)
            eventually(partial(self._computed, server), 120)

    def stalled_bodies(self, server):
        with ExitStack() as stack:
            for _ in range(300):
                self._begin(stack, server, 2**20, b" " * (2**20 - 1))
            time.sleep(2)
            assert post(connect(server), "/forecast/wide", self.asking_for(1))[0].status == 200

    def everything(self, server):
        with ThreadPoolExecutor(2) as pool:
            for work in [pool.submit(case, server) for case in (self.all_at_once, self.unread_answers)]:
                work.result()

    def _begin(self, stack, server, length, sent):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        connection.sendall(
            b"POST /forecast/wide HTTP/1.1\r\nHost: here\r\nContent-Length: %d\r\n\r\n%s" % (length, sent)
        )

    def _computed(self, server):
        """Only answers that wait for their callers are left in the queue."""
        time.sleep(1)
        return server.metric("forecastd_queue_requests") < 9


def memory_under_costly_requests():
    callers, rows, total = CostlyCallers(), [], Counter()
    cases = {
        "58 costly JSON and CSV bodies of up to 16 MiB, one at a time": callers.one_at_a_time,
        "those 58 bodies at once": callers.all_at_once,
        "8 of the largest answers at once": callers.largest_answers,
        "40 callers that never read large answers": callers.unread_answers,
        "300 bodies that stall at 1 MiB": callers.stalled_bodies,
        "the 58 bodies and the 40 callers together": callers.everything,
    }
    expected(callers.store, "dsanet", 1)
    for name, case in cases.items():
        with Server(callers.store) as server, Bystander(server, callers.store) as other:
            case(server)
        total += other.outcomes
        figures = f"{other.peak:.0f} MB; {1000 * other.slowest:.0f} ms"
        rows.append([f"peak memory; another model's slowest forecast, with {name}", figures])
    counts = f"{total['requests']:,}; {total['wrong']}; {total['failed']}"
    return [*rows, ["that model's requests; wrong answers; answers other than 200", counts]]


def health_when_saturated(width):
    bodies = [compact({"window": hourly_table(192, width).to_numpy().tolist()})]
    with Server(store_of_width(width), "--cache-ttl", 0, core=0) as server, tempfile.TemporaryDirectory() as folder:
        command, waits = wrk_command(f"{server.url}/forecast/cgmf", folder, bodies, seconds=6, connections=32), []
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
            while load.poll() is None:
                waits.append(server.get("/livez").elapsed.total_seconds())
                time.sleep(0.02)
    return [
        [
            f"slowest `/livez`, with 32 callers saturating CGMF at {width:,} series on one core",
            f"{1000 * max(waits):.0f} ms",
        ]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200_000, help="the fewest to send under faults")
    rows = under_faults(parser.parse_args().requests) + cost_of_a_frozen_redis() + redis_in_production()
    rows += memory_under_costly_requests() + health_when_saturated(862) + health_when_saturated(3210)
    publish("operations.md", "drill", ["", ""], rows)
