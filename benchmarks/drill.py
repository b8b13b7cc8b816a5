"""The fault drill: `python -m benchmarks.drill`. Regenerates the table in docs/operations.md.

200,000 requests on loopback, while versions are promoted and rolled back, trainers are killed, and Redis is
stopped and frozen. Every answer is checked against the version that it names.
"""

import http.client
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import orjson

from benchmarks.common import hourly_table, publish, store_of_width
from benchmarks.serving.load import compact, megabytes, wrk_command
from model_store.store import Store
from tests.processes import FORECASTD, RedisServer, Server, eventually

REQUESTS, CLIENTS, LONGEST_SECONDS = 200_000, 8, 900
WINDOWS = [hourly_table(192, 8, seed).to_numpy() for seed in range(64)]
BODIES = [compact({"window": window.tolist()}) for window in WINDOWS]


def post(connection, path, body):
    started = time.perf_counter()
    connection.request("POST", path, body)
    response = connection.getresponse()
    return response, response.read(), time.perf_counter() - started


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
        self.expected = cache(self._expected)

    def _expected(self, version):
        return self.store.open("m", version).forecaster(threads=1).predict(np.array(WINDOWS), None).points

    def client(self, server, seed):
        chance, outcomes = random.Random(seed), Counter()
        connection, deadline = http.client.HTTPConnection("127.0.0.1", server.port), time.monotonic() + LONGEST_SECONDS
        while outcomes["requests"] < REQUESTS // CLIENTS and time.monotonic() < deadline:
            number = chance.randrange(len(BODIES))
            # Trailing spaces make about half of the requests new to the cache.
            padding = b" " * (chance.randrange(2) * chance.randrange(2000))
            response, content, _ = post(connection, "/forecast/m", BODIES[number] + padding)
            outcomes["requests"] += 1
            if response.status != 200:
                outcomes["failed"] += 1
                continue
            answer = orjson.loads(content)
            outcomes["hits"] += response.getheader("X-Cache") == "hit"
            outcomes["wrong"] += not np.abs(self.expected(answer["version"])[number] - answer["forecast"]).max() < 0.007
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


def under_faults():
    with tempfile.TemporaryDirectory() as folder, RedisServer("--maxmemory", "64mb") as redis:
        drill = Drill(Path(folder))
        with Server(drill.path, "--redis-url", redis.url) as server, ThreadPoolExecutor(CLIENTS + 3) as pool:
            faults = [(drill.change_aliases, server), (drill.kill_trainers,), (drill.upset_redis, redis)]
            faults = [pool.submit(*fault) for fault in faults]
            clients, memory = [pool.submit(drill.client, server, seed) for seed in range(CLIENTS)], []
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
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        post(connection, "/forecast/dsanet", BODIES[0])
        redis.freeze()
        first, *rest = (1000 * post(connection, "/forecast/dsanet", BODIES[0])[2] for _ in range(5000))
    return [
        ["with Redis frozen: the first request; the slowest of the next 4,999", f"{first:.0f} ms; {max(rest):.0f} ms"]
    ]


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
    rows = under_faults() + cost_of_a_frozen_redis() + health_when_saturated(862) + health_when_saturated(3210)
    publish("operations.md", "drill", ["", ""], rows)
