"""wrk on one core against a server on the other."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

SERVER_CORE, CLIENT_CORE = 0, 1
SECONDS, CONNECTIONS, RUNS = 4, 8, 2


class Result(NamedTuple):
    rate: float
    p50: float
    p99: float
    megabytes: float


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def megabytes(server):
    parent = psutil.Process(server.process.pid)
    return sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True))) / 2**20


def wrk_command(url, folder, bodies, media_type="application/json", unique=0, seconds=SECONDS, connections=CONNECTIONS):
    """With `unique`, a number that differs from call to call, no two bodies have the same bytes."""
    for number, body in enumerate(bodies, 1):
        Path(folder, str(number)).write_bytes(body)
    load = [
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "30s",
        "-s",
        Path(__file__).with_name("bodies.lua"),
    ]
    words = ["taskset", "-c", CLIENT_CORE, "wrk", *load, url, "--", folder, len(bodies), media_type, unique]
    return list(map(str, words))


def measure(server, path, bodies, media_type="application/json", unique=False, seconds=SECONDS):
    """The faster of two runs, after a second of warming up."""
    results = []
    for run, length in enumerate([1, *[seconds] * RUNS], 1):
        with tempfile.TemporaryDirectory() as folder:
            command = wrk_command(server.url + path, folder, bodies, media_type, run * unique, length)
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        failures, *figures = map(float, printed.splitlines()[-1].split())
        assert failures == 0, printed
        results.append(Result(*figures, megabytes(server)))
    return max(results[1:])
