"""Eight tasks of fev-bench and two sets of short series: `FORECASTD_DATA=folder python -m benchmarks.fev [MODEL ...]`.

Each model has its default settings, and is trained once for each task. This regenerates those tables of
docs/accuracy.md. Results are kept in benchmarks/work/fev, so a second call measures only what is missing.
"""

import json
import sys
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

import forecastd
from benchmarks.common import WORK, data_file, publish, remembered
from benchmarks.pretrained.common import STORE, pulled

FOLDER = WORK / "fev"
MODELS = {"dsanet": "DSANet", "cgmf": "CGMF"}
DECILES = [level / 10 for level in range(1, 10)]
# The steps held out, the season, and published MASE: the best, and that of seasonal naive.
SHORT_SERIES = {"carparts": (12, 12, 0.839, 1.202), "m3_monthly": (18, 12, 0.829, 1.146)}


def tasks():
    return json.loads(data_file("fev/tasks.json").read_text())


def table_of(file):
    """With the names that need no flags."""
    return pd.read_parquet(data_file(file)).rename(columns={"id": "unique_id", "timestamp": "ds", "target": "y"})


def as_long(table, known=()):
    if "unique_id" in table:
        return table[["unique_id", "ds", "y"]]
    return table.drop(columns=list(known)).melt("ds", var_name="unique_id", value_name="y")


def trained(name, model, past, **options):
    return forecastd.train(past, name=f"{name}-{model}".lower(), model=model, store=STORE, progress=None, **options)


def windows_of(table, task):
    """The times of each window that is forecast."""
    times = np.sort(table["ds"].unique())
    first, horizon = times.searchsorted(np.datetime64(task["first"])), task["horizon"]
    for start in range(first, first + task["windows"] * horizon, horizon):
        yield times[start : start + horizon]


def task_scores(forecasts, table, task):
    """The scaled quantile loss and the coverage. `forecasts` is long, with `ds` and a column for each decile."""
    truth, losses, inside = as_long(table, task["known"]), [], []
    wide = truth.pivot(index="ds", columns="unique_id", values="y")
    cells = forecasts.drop(columns="y", errors="ignore").merge(truth).dropna(subset="y")
    errors = cells[["y"]].to_numpy() - cells[[f"q{level}" for level in DECILES]].to_numpy()
    cells["loss"] = 2 * np.maximum(errors * DECILES, errors * (np.array(DECILES) - 1)).mean(1)
    for times in windows_of(table, task):
        scale = wide[wide.index < times[0]].diff(task["season"]).abs().mean()
        window = cells[cells["ds"].isin(times)]
        losses.append((window.groupby("unique_id")["loss"].mean() / scale[scale > 0]).mean())
        inside += window["y"].between(window["q0.1"], window["q0.9"]).tolist()
    return {"loss": float(np.nanmean(losses)), "coverage": fmean(inside), "cells": len(inside)}


def scores_of(version, name):
    task, table = tasks()[name], table_of(f"fev/{name}.parquet")
    return task_scores(version.backtest(table, every=task["horizon"], quantiles=DECILES), table, task)


def fev_task(name, model):
    """DSANet is trained with Chronos-2, and scored both in that blend and alone, which is the same as without it."""

    def measure():
        task, table = tasks()[name], table_of(f"fev/{name}.parquet")
        past, partner = table[table["ds"] < task["first"]], pulled().name if model == "dsanet" else None
        version = trained(name, model, past, horizon=task["horizon"], known=task["known"], with_=partner)
        found = scores_of(forecastd.Model(version.stored.unblended()), name) | version.manifest["fit"]
        if partner:
            found["blend"] = scores_of(version, name) | {"share": version.spec.blended_with.share}
        return found

    return remembered(FOLDER / f"{name}-{model}.json", measure)


def short_series(name, model):
    """MASE of the median, which is the forecast that it rewards, and of the mean."""

    def measure():
        horizon, season, *_ = SHORT_SERIES[name]
        table = as_long(table_of(f"{name}.parquet").rename(columns={"step": "ds"}))
        held = table.groupby("unique_id").cumcount(ascending=False) < horizon
        past = table[~held]
        forecasts = trained(name, model, past, horizon=horizon).predict(past, quantiles=[0.5])
        cells = forecasts.merge(table[held]).dropna()
        scale = past.groupby("unique_id")["y"].diff(season).abs().groupby(past["unique_id"]).mean()
        errors = cells[["q0.5", "forecast"]].sub(cells["y"], axis=0).abs().groupby(cells["unique_id"]).mean()
        return errors.div(scale[scale > 0], axis=0).mean().to_dict() | {"series": len(errors)}

    return remembered(FOLDER / f"{name}-{model}.json", measure)


def fev(models):
    rows, shares, coverages = [], [], []
    for name, task in tasks().items():
        published, ours = task["published"], [fev_task(name, model) for model in models]
        losses = [published["seasonal_naive"], published["best_trained"], published["chronos_2"]]
        losses += [each["loss"] for each in ours]
        shares.append(np.array(losses) / published["chronos_2"])
        coverages.append([each["coverage"] for each in ours])
        rows.append([name, *(f"{loss:.3f}" for loss in losses), *(f"{each:.0%}" for each in coverages[-1])])
        rows[-1].append(", ".join(f"{each['seconds']:.0f} s" for each in ours))
        print(*rows[-1], flush=True)
    means = [f"**{geometric_mean(column):.3f}**" for column in np.transpose(shares)]
    rows.append(["over Chronos-2's; mean", *means, *(f"{each:.1%}" for each in np.mean(coverages, axis=0)), ""])
    names = [MODELS[model] for model in models]
    header = ["task", "seasonal naive", "best trained", "Chronos-2", *names]
    return [*header, *(f"{name}: coverage" for name in names), "fitting"], rows


def short(models):
    rows = []
    for name, (*_, best, naive) in SHORT_SERIES.items():
        ours = (short_series(name, model) for model in models)
        rows.append([name, naive, best, *(f"{each['q0.5']:.3f}; {each['forecast']:.3f}" for each in ours)])
    return ["data", "seasonal naive", "best published", *(f"{MODELS[model]}: median; mean" for model in models)], rows


if __name__ == "__main__":
    for table in (fev, short):
        publish("accuracy.md", table.__name__, *table(sys.argv[1:] or list(MODELS)))
