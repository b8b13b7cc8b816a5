"""wrk on one core against a server on the other."""

import io
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import psutil

SERVER_CORE, CLIENT_CORE = 0, 1
SECONDS, CONNECTIONS = 2, 8
JSON, NPY = "application/json", "application/x-npy"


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


def as_npy(array):
    np.save(file := io.BytesIO(), array.astype(np.float32))
    return file.getvalue()


def wrk_command(url, folder, bodies, media_type=JSON, unique=0, seconds=SECONDS, connections=CONNECTIONS, accept=JSON):
    """With `unique`, a number that differs from call to call, no two bodies have the same bytes."""
    for number, body in enumerate(bodies, 1):
        Path(folder, str(number)).write_bytes(body)
    return _wrk(url, "bodies.lua", 1, connections, seconds, folder, len(bodies), media_type, unique, accept)


def measure(server, path, bodies, media_type=JSON, unique=False, seconds=SECONDS, runs=1, accept=JSON):
    def command(folder, run, length):
        return wrk_command(server.url + path, folder, bodies, media_type, run * unique, length, accept=accept)

    return fastest(server, command, seconds, runs)


def measure_appends(server, name, table, runs=1):
    """Each connection is a stream. It starts with the table as its window, and then sends those rows in turn."""
    first = table.index[-1] + (table.index[1] - table.index[0])

    def command(folder, run, length):
        prefix = f"{uuid4()}-"
        for number in range(CONNECTIONS):
            body = {"window": table.to_numpy().tolist(), "end": table.index[-1].isoformat()}
            server.forecast(name, body | {"stream": f"{prefix}{number}"}).raise_for_status()
        Path(folder, "rows").write_bytes(b"\n".join(map(compact, table.to_numpy().tolist())))
        arguments = Path(folder, "rows"), prefix, int(first.timestamp())
        return _wrk(f"{server.url}/forecast/{name}", "appends.lua", CONNECTIONS, CONNECTIONS, length, *arguments)

    result = fastest(server, command, SECONDS, runs)
    assert server.metric("forecastd_live_scored_cells_total") > 0 == server.metric("forecastd_live_dropped_total")
    return result


def fastest(server, command, seconds, runs):
    """The fastest of some runs, after a second of warming up. `command` gives the load's command line for each."""
    results = []
    for run, length in enumerate([1, *[seconds] * runs], 1):
        with tempfile.TemporaryDirectory() as folder:
            words = list(map(str, command(folder, run, length)))
            printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
        failures, *figures = map(float, printed.splitlines()[-1].split())
        assert failures == 0, printed
        results.append(Result(*figures, megabytes(server)))
    return max(results[1:])


def _wrk(url, script, threads, connections, seconds, *arguments):
    load = [
        f"-t{threads}",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "30s",
        "-s",
        Path(__file__).with_name(script),
    ]
    return list(map(str, ["taskset", "-c", CLIENT_CORE, "wrk", *load, url, "--", *arguments]))
