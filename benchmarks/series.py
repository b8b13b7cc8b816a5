"""Series that come and go, and inputs for each: `FORECASTD_DATA=folder python -m benchmarks.series [TABLE ...]`.

Regenerates those tables of docs/accuracy.md, with DSANet and its default settings.
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import forecastd
from benchmarks.common import WORK, data_file, publish, remembered
from benchmarks.fev import table_of
from forecasting.models.interface import Batch

FOLDER, STEPS, ORIGINS = WORK / "series", 600, 60
WIDE = ("nn5_atm_daily", "electricity_last840h", "traffic_first20", "traffic_weekly")
INPUTS = {
    "pasta_sales": ({"horizon": 14}, {"known": ["promo"]}),
    "stallion": ({"horizon": 6}, {"known": ["price_actual", "discount_in_percent"], "static": ["agency", "sku"]}),
}


def trained(table, **options):
    with tempfile.TemporaryDirectory() as store:
        return forecastd.train(table, store=store, max_steps=STEPS, promote="always", progress=None, **options)


def of_subsets(name):
    table = pd.read_parquet(data_file(f"{name}.parquet")).astype(float, errors="ignore")
    table = table.set_index("timestamp") if "timestamp" in table else table
    start, tenth = len(table) * 4 // 5, np.arange(table.shape[1]) % 10 == 0
    whole, without = trained(table[:start]), trained(table[:start].loc[:, ~tenth])
    ends = np.unique(np.linspace(start, len(table) - whole.horizon, ORIGINS).astype(int))[:, None]
    values, scale = table.to_numpy(), table[:start].diff().abs().mean().to_numpy()

    def errors(model, columns, rows):
        """Each series' MAE over its usual change."""
        batch = Batch(values[ends + np.arange(-rows, 0)][..., columns], series=tuple(table.columns[columns]))
        truth = values[ends + np.arange(whole.horizon)][..., columns]
        return np.nanmean(np.abs(model.forecaster.model.predict(batch).points - truth), (0, 1)) / scale[columns]

    every = np.ones_like(tenth)
    usual = errors(whole, every, whole.window)
    # A series that never moved, or has no reading, has no error on that scale.
    short = errors(whole, every, whole.window // 3)
    scored = np.isfinite(usual + short)
    return [
        errors(without, every, whole.window)[tenth].mean() / usual[tenth].mean(),
        errors(whole, tenth, whole.window).mean() / usual[tenth].mean(),
        short[scored].mean() / usual[scored].mean(),
    ]


def subsets():
    found = {name: remembered(FOLDER / f"{name}.json", lambda name=name: of_subsets(name)) for name in WIDE}
    rows = [[name, *(f"{share - 1:+.1%}" for share in shares)] for name, shares in found.items()]
    return ["data", "series that it never met", "a tenth of the series alone", "a third of the window"], rows


def of_inputs(name):
    shape, given = INPUTS[name]
    table, scores = table_of(f"{name}.parquet").rename(columns={"volume": "y"}), []
    for options in ({}, given):
        columns = ["unique_id", "ds", "y", *(column for names in options.values() for column in names)]
        backtest = trained(table[columns], split=(0.7, 0.15, 0.15), **shape, **options).manifest["backtest"]["model"]
        scores.append({score: np.mean(backtest[score]) for score in ("rse", "wape", "sql")})
    return scores


def inputs():
    rows = []
    for name, (_, given) in INPUTS.items():
        without, with_inputs = remembered(FOLDER / f"{name}.json", lambda name=name: of_inputs(name))
        flags = " ".join(f"--{flag} {','.join(columns)}" for flag, columns in given.items())
        changes = (
            f"{without[s]:.3f} to {with_inputs[s]:.3f} ({with_inputs[s] / without[s] - 1:+.0%})" for s in without
        )
        rows.append([name, f"`{flags}`", *changes])
    return ["data", "flags", "RSE", "WAPE", "SQL"], rows


TABLES = {table.__name__: table for table in (subsets, inputs)}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        publish("accuracy.md", name, *TABLES[name]())
