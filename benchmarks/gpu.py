"""Print how a GPU compares with the CPU: `python -m benchmarks.gpu [TABLE ...]`.

Needs Linux, a CUDA GPU, two quiet cores, wrk and FORECASTD_DATA.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import cycle, product
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.common import data_file, hourly_table, markdown_table, store_of_width
from benchmarks.serving.load import NPY, SERVER_CORE, as_npy, measure
from forecasting.readings import read_readings
from model_store.store import Store
from tests.processes import Server
from training.fit import descent
from training.fit.fitting import Fitting
from training.fit.ranks import Ranks
from training.options import TrainOptions
from training.plan.planning import plan_new

GPU = "cuda"
MODELS, WIDTHS, BATCHES = ("dsanet", "cgmf"), (8, 137, 862), (1, 16)


def median_ms(run, inputs):
    run({"window": inputs[0]}, 1)
    times, deadline = [], time.monotonic() + 0.3
    for windows in cycle(inputs):
        started = time.perf_counter()
        run({"window": windows}, 1)
        times.append(time.perf_counter() - started)
        if len(times) >= 3 and time.monotonic() > deadline:
            return 1000 * np.median(times)


def network():
    """Each time runs from an array in the CPU's memory to another, so it includes the copies."""
    rows = []
    for model, width in product(MODELS, WIDTHS):
        version = Store(str(store_of_width(width))).open(model)
        cpu, gpu = version.model("cpu", threads=1), version.model(GPU)
        windows = np.random.default_rng(0).normal(size=(2 * max(BATCHES), 192, width)).astype(np.float32)
        ways = (cpu.runtime.run, gpu.runtime.run)
        for batch in BATCHES:
            inputs = np.split(windows, len(windows) // batch)
            rows.append([model, width, batch, *(f"{median_ms(way, inputs):.2f}" for way in ways)])
    return ["model", "series", "windows", "one CPU core, ms", "GPU, ms"], rows


def serving():
    rates = {key: [] for key in product(MODELS, WIDTHS)}
    for width, device in product(WIDTHS, ("cpu", GPU)):
        bodies = [as_npy(hourly_table(192, width, seed).to_numpy()) for seed in range(16)]
        with Server(store_of_width(width), "--cache-ttl", 0, device=device, core=SERVER_CORE) as server:
            for model in MODELS:
                rates[model, width].append(
                    measure(server, f"/forecast/{model}", bodies, NPY, seconds=1, accept=NPY).rate
                )
    rows = [[*key, f"{cpu:,.0f}", f"{gpu:,.0f}", f"{gpu / cpu:.1f}"] for key, (cpu, gpu) in rates.items()]
    return ["model", "series", "CPU, requests/s", "GPU, requests/s", "GPU over CPU"], rows


def step_ms(readings, model, device, steps, deterministic=True):
    """The median time from drawing one batch to drawing the next, which leaves out the validation checks."""
    shape = {"window": 192, "horizon": 24, "split": (0.6, 0.2, 0.2)}
    options = TrainOptions(model=model, name=model, max_steps=steps, set={"blend": False}, **shape)
    plan, times, draw = plan_new(readings, options, None), [], descent.draw

    def timed_draw(*arguments):
        times.append(time.perf_counter())
        return draw(*arguments)

    kernels = nullcontext() if deterministic else patch("torch.use_deterministic_algorithms")
    with kernels, patch.object(descent, "draw", timed_draw):
        Fitting(options, Ranks(0, 1, torch.device(device)), print).first(plan)
    return 1000 * np.median(np.diff(times))


def training():
    readings = read_readings(data_file("solar_AL.parquet"))
    torch.set_num_threads(2)
    ways = (("cpu", 20), (GPU, 100), (GPU, 100, False))
    rows = [[model, *(f"{step_ms(readings, model, *way):.1f}" for way in ways)] for model in MODELS]
    return ["model", "two CPU cores, ms", "GPU, ms", "GPU without deterministic kernels, ms"], rows


TABLES = {table.__name__: table for table in (network, serving, training)}

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with ThreadPoolExecutor() as pool:
        list(pool.map(store_of_width, WIDTHS))
    for name in sys.argv[1:] or TABLES:
        print(f"\n{name}\n{markdown_table(*TABLES[name]())}", flush=True)
