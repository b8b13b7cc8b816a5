"""What the benchmarks share: a work folder, training through the command line, and writing into the docs."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.processes import FORECASTD, clean_environment

ROOT = Path(__file__).parent.parent
WORK = ROOT / "benchmarks" / "work"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def data_file(name):
    if "FORECASTD_DATA" not in os.environ:
        sys.exit("Set FORECASTD_DATA to the folder of the data sets; docs/accuracy.md lists them.")
    return Path(os.environ["FORECASTD_DATA"], name)


def peer_python(name, *packages, python=sys.executable):
    """The interpreter of an environment that holds only this peer."""
    folder = WORK / name
    if not (folder / "ready").exists():
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def train(data, store, *flags, threads=1, launcher=()):
    """The manifest that `forecastd train` prints, with the run's `wall_seconds` and `peak_mb`."""
    command = [*launcher, FORECASTD, "train", data, "--store", store, "--promote", "always", "--json", *flags]
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as errors:
        environment = clean_environment(OMP_NUM_THREADS=str(threads))
        trainer = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, env=environment)
        printed = trainer.stdout.read()
        _, status, usage = os.wait4(trainer.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return json.loads(printed) | {"wall_seconds": time.monotonic() - started, "peak_mb": usage.ru_maxrss / 1024}


def remembered(path, compute):
    """A result from an earlier run, so that a long benchmark can be resumed. Delete the file to measure again."""
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())


def hourly_table(rows, width, seed=0):
    """Simulated readings with three decimals, about eight bytes each in JSON."""
    random = np.random.default_rng(seed)
    cycle = np.sin(2 * np.pi * np.arange(rows)[:, None] / 24 + np.arange(width))
    values = (300 + 100 * cycle + random.normal(0, 20, (rows, width))).round(3)
    times = pd.date_range("2026-01-01", periods=rows, freq="h", tz="UTC", name="time") + pd.Timedelta(hours=seed)
    return pd.DataFrame(values, times, [f"meter_{column}" for column in range(width)])


def store_of_width(width):
    """A store with both networks at their default sizes. They are barely trained, which does not change their cost."""
    store = WORK / "widths" / str(width)
    for model in ("dsanet", "cgmf"):
        if not (store / model / "1/manifest.json").exists():
            store.mkdir(parents=True, exist_ok=True)
            hourly_table(240, width).to_parquet(store / "data.parquet")
            shape = ("--window", 192, "--horizon", 24, "--split", "0.98,0.01,0.01")
            train(store / "data.parquet", store, "--model", model, *shape, "--max-steps", 1, "--set", "batch=1")
    return store


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def publish(page, section, header, rows):
    """Print a table, and put it between that section's two comments in a page of the docs."""
    table = markdown_table(header, rows)
    print(f"\n{section}\n{table}", flush=True)
    path = ROOT / "docs" / page
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    text, count = re.subn(f"{start}.*?{end}", lambda _: f"{start}\n{table}\n{end}", path.read_text(), flags=re.S)
    if count:
        path.write_text(text)
