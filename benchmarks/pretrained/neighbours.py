"""A small model's latency while Chronos-2 is busy: python -m benchmarks.pretrained.neighbours (under a minute)."""

import http.client
import json
import multiprocessing
import time

import numpy as np

from benchmarks.common import hourly_table, publish, store_of_width
from benchmarks.pretrained.common import PAGE, STORE, pulled
from model_store.store import Store
from tests.processes import Server

WIDTH, WINDOW, SECONDS = 8, 192, 6
# Series and rows of Chronos-2's requests: many quick ones, usual ones, and the widest.
LOADS = ((1, 512), (8, 1024), (2000, 48))
CALLERS = 2


def body_of(width, rows):
    return json.dumps({"window": hourly_table(rows, width).to_numpy().tolist(), "quantiles": [0.1, 0.9]}).encode()


def latencies(port, name, body, seconds):
    """Of one request after another, in milliseconds."""
    connection, found = http.client.HTTPConnection("127.0.0.1", port, timeout=120), []
    deadline = time.monotonic() + seconds
    while (started := time.monotonic()) < deadline:
        connection.request("POST", f"/forecast/{name}", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        found.append(1e3 * (time.monotonic() - started))
    return found


def main():
    pulled()
    store, small = Store(str(STORE)), body_of(WIDTH, WINDOW)
    if not store.catalog("small").versions:
        store.promote("small", store.add("small", Store(str(store_of_width(WIDTH))).open("dsanet")).version)
    # The cores are the server's to share out, whatever this shell has been told.
    with Server(STORE, "--cache-ttl", 0, env={"OMP_NUM_THREADS": "2"}) as server, multiprocessing.Pool(CALLERS) as pool:
        latencies(server.port, "small", small, 1)
        found = {"idle": (latencies(server.port, "small", small, SECONDS), 0)}
        for width, rows in LOADS:
            calls = [(server.port, "chronos-2", body_of(width, rows), SECONDS)] * CALLERS
            busy = pool.starmap_async(latencies, calls)
            found[f"{width:,} series of {rows:,} rows"] = (
                latencies(server.port, "small", small, SECONDS),
                sum(map(len, busy.get())),
            )
    usual = np.percentile(found["idle"][0], 99)
    rows = []
    for load, (times, answered) in found.items():
        median, p99 = np.percentile(times, [50, 99])
        rows.append([load, answered, f"{median:.2f}", f"{p99:.2f}", f"{p99 / usual:.1f}"])
    publish(PAGE, "neighbours", ["Chronos-2", "its answers", "DSANet's p50, ms", "p99, ms", "p99 over idle"], rows)


if __name__ == "__main__":
    main()
