"""One measurement each: ours, a peer's, or of intervals. Every forecast is scored by the same Scorer."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import WORK, data_file, peer_python, remembered, train
from forecasting.models.intervals import CENTRAL_80
from forecasting.readings import read_readings
from forecasting.scores import Scorer
from model_store.store import Store
from tests.processes import clean_environment
from training.plan.split import split_rows
from training.windows import Windows

FOLDER = WORK / "accuracy"
STORE = FOLDER / "store"
SHARES = (0.6, 0.2, 0.2)
SCRIPTS = dict.fromkeys(("NHITS", "TSMixer"), "neuralforecast_peer.py") | dict.fromkeys(
    ("LSVR", "GRU"), "classic_peer.py"
)


def stem(file):
    return Path(file).name.partition(".")[0]


def ours(file, model, window, *flags):
    """Without a window, both it and the horizon are left to their defaults."""
    label = "_".join(map(str, (stem(file), model, window or "default", *flags))).replace("--", "").replace("=", "-")
    shape = ("--window", window, "--horizon", 24) if window else ()
    words = (
        "--model",
        model,
        "--name",
        label[-64:].lstrip("_-."),
        "--split",
        ",".join(map(str, SHARES)),
        *shape,
        *flags,
    )
    return remembered(FOLDER / f"{label}.json", lambda: train(data_file(file), STORE, *words))


def ablated(file, model, window, steps, part, seed):
    """In a process of its own, as torch's seed is shared by all threads."""

    def measure():
        words = map(str, (data_file(file), model, window, steps, part, seed))
        command = [sys.executable, "-m", "benchmarks.accuracy.ablation", *words]
        environment = clean_environment(OMP_NUM_THREADS="1")
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout)

    return remembered(FOLDER / "ablations" / f"{stem(file)}-{model}-{steps}-{part}-{seed}.json", measure)


def peer(file, kind, window):
    values = read_readings(data_file(file)).values
    split = split_rows(len(values), window, 24, SHARES)
    result = FOLDER / f"{stem(file)}-{window}.{kind}.npz"
    if not result.exists():
        task = result.with_suffix(".task.npz")
        np.savez(
            task, values=values, window=window, horizon=24, train_end=split.train.stop, test_start=split.test.start
        )
        python = peer_python("neuralforecast", "neuralforecast==3.3.*", "scikit-learn")
        command = [python, Path(__file__).with_name(SCRIPTS[kind]), kind, task, result]
        subprocess.run(command, check=True, capture_output=True, env=clean_environment(OMP_NUM_THREADS="1"))
    saved = np.load(result)
    rows = np.arange(split.test.start - 23, len(values))[:, None] + np.arange(24)
    truth = values.take(rows, axis=0, mode="clip")
    truth[(rows < split.test.start) | (rows >= len(values))] = np.nan
    scorer = Scorer(24, np.nanmean(values, 0))
    scorer.add(truth, saved["forecasts"])
    return scorer.scores().model_dump() | {"seconds": float(saved["seconds"])}


def intervals(file, manifest, daylight_only):
    """Our 80% interval beside a conformal one of constant width for each series and step, on the same forecasts."""

    def measure():
        model = Store(str(STORE)).open(manifest["name"], manifest["version"]).model(threads=1)
        spec = model.spec
        windows = Windows(spec, read_readings(data_file(file)))
        split = split_rows(len(windows.values), spec.window, spec.horizon, SHARES)

        def predictions(rows, most_series):
            for origins in windows.chunks(windows.origins(rows, most_series)):
                batch, truth = windows.cut(origins, rows)
                yield truth, model.predict(batch, CENTRAL_80)

        errors = np.concatenate([truth - found.points for truth, found in predictions(split.validation, 200_000)])
        width = np.nanquantile(np.abs(errors), 0.8, axis=0)
        lowest = np.where(spec.scaling.never_negative, 0, -np.inf)
        scorers = {name: Scorer(spec.horizon, np.array(spec.scaling.mean)) for name in ("ours", "constant", "covered")}
        for truth, (points, quantiles, *_) in predictions(split.test, 400_000):
            scorers["ours"].add(truth, points, quantiles, CENTRAL_80)
            scorers["constant"].add(truth, points, np.maximum([points - width, points + width], lowest), CENTRAL_80)
            counted = np.where(truth > 0, truth, np.nan) if daylight_only else truth
            scorers["covered"].add(counted, points, quantiles, CENTRAL_80)
        losses = {name: scorers[name].scores().overall("pinball") for name in ("ours", "constant")}
        return losses | {"coverage": scorers["covered"].scores().overall("coverage")}

    return remembered(FOLDER / f"{manifest['name']}.intervals.json", measure)
