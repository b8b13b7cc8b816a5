"""Training speed on Solar-Energy, and its backtest repeated over HTTP: `python -m benchmarks.solar [TABLE ...]`.

Regenerates those tables in docs/speed.md. Needs FORECASTD_DATA, redis-server and two quiet cores.
"""

import sys
from pathlib import Path

import numpy as np
import orjson

from benchmarks.common import WORK, data_file, publish, remembered, train
from forecasting.readings import read_readings
from forecasting.scores import Scorer
from tests.processes import RedisServer, Server, free_port

FOLDER = WORK / "solar"
SHAPE = ("--window", 192, "--horizon", 24, "--split", "0.6,0.2,0.2")
MINUTES = {"cgmf": 2, "dsanet": 1}


def trained(label, model, *flags, **options):
    flags = ("--model", model, "--name", f"{model}-{label}", *SHAPE, *flags)
    return remembered(
        FOLDER / f"{model}-{label}.json", lambda: train(data_file("solar_AL.parquet"), FOLDER, *flags, **options)
    )


def ranks():
    torchrun = [Path(sys.executable).with_name("torchrun"), "--nproc-per-node", 2, "--no-python"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    ways = {"one": {"threads": 1}, "threads": {"threads": 2}, "ranks": {"launcher": torchrun}}
    seconds = [trained(way, "dsanet", "--max-steps", 400, **how)["fit"]["seconds"] for way, how in ways.items()]
    names = ("one process, one core", "one process, two cores", "two ranks, a core each")
    return ["", "fitting time", "speed-up"], [
        [n, f"{s:.1f} s", f"{seconds[0] / s:.2f}"] for n, s in zip(names, seconds, strict=True)
    ]


def over_http():
    """Post every test window to a server with Redis, and score the answers."""
    values, rows = read_readings(data_file("solar_AL.parquet")).values, []
    manifests = [trained(most, model, "--max-minutes", most, threads=2) for model, most in MINUTES.items()]
    start = len(values) - manifests[0]["data"]["split"][2]
    truth = np.pad(values[start:], ((23, 23), (0, 0)), constant_values=np.nan)
    with RedisServer("--maxmemory", "256mb") as redis, Server(FOLDER, "--redis-url", redis.url) as server:
        for manifest in manifests:
            scorer = Scorer(24, values.mean(0))
            for place, origin in enumerate(range(start - 23, len(values))):
                body = orjson.dumps({"window": values[origin - 192 : origin]}, option=orjson.OPT_SERIALIZE_NUMPY)
                answer = orjson.loads(server.http.post(f"/forecast/{manifest['name']}", content=body).content)
                scorer.add(truth[None, place : place + 24], np.array([answer["forecast"]]))
            stored = manifest["backtest"]["model"]
            gap = max(np.abs(np.subtract(getattr(scorer.scores(), m), stored[m])).max() for m in ("rse", "corr", "mae"))
            rows.append([manifest["architecture"], f"{place + 1:,}", f"{gap:.0e}"])
    return ["model", "windows posted", "largest difference in RSE, CORR or MAE at any step"], rows


TABLES = {table.__name__: table for table in (ranks, over_http)}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        publish("speed.md", name, *TABLES[name]())
