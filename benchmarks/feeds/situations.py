"""Each situation trains with the default settings, does something to the readings, and gives lines of the table.

A line is a description and a figure. `train` is `forecastd.train` with the architecture, the store and the steps set.
"""

import numpy as np
import pandas as pd

from benchmarks.common import data_file
from forecasting.models.interface import Batch


def simulated(rows, series, freq, seed=0, growth=0.0):
    """A level, a cycle of each series' own shape, a common swell and noise. `growth` is added with every row."""
    random, cycle = np.random.default_rng(seed), {"D": 7, "h": 24}[freq]
    time = np.arange(rows)[:, None]
    pattern = 15 * np.sin(2 * np.pi * time / cycle + random.uniform(0, 2, series))
    swell = np.convolve(random.normal(size=rows + 29), 0.8 ** np.arange(30), "valid")[:, None]
    values = random.uniform(80, 120, series) + pattern + swell + random.normal(0, 3, (rows, series))
    index = pd.date_range("2024-01-01", periods=rows, freq=freq, name="ds")
    return pd.DataFrame(values + growth * time, index, [f"s{column}" for column in range(series)])


def real(file, rows):
    """The first rows of a data set. Those after the ones that a situation trains on are its test."""
    return pd.read_parquet(data_file(file)).set_index("timestamp").astype(float).iloc[:rows]


class Later:
    """Windows that end after the rows trained on, and what followed each."""

    def __init__(self, model, table, start, origins=150):
        self.model, values = model, table.to_numpy()
        ends = np.unique(np.linspace(start, len(values) - model.horizon, origins).astype(int))[:, None]
        self.windows, self.truth = values[ends + np.arange(-model.window, 0)], values[ends + np.arange(model.horizon)]

    def scores(self, windows=None, truth=None, columns=slice(None)):
        """MAE, and the coverage of the 80% interval."""
        windows, truth = self.windows if windows is None else windows, self.truth if truth is None else truth
        points, (low, high), *_ = self.model.forecaster.model.predict(Batch(windows), (0.1, 0.9))
        scored = ~np.isnan(truth[..., columns])
        inside = ((low <= truth) & (truth <= high))[..., columns]
        return np.abs(points - truth)[..., columns][scored].mean(), inside[scored].mean()

    def each_series(self, change, most=6):
        """Mean scores of a series, and its neighbours' MAE as a share of before, when `change` alters it alone."""
        own, others, width = [], [], self.windows.shape[2]
        for column in range(min(width, most)):
            windows, truth, rest = self.windows.copy(), self.truth.copy(), np.arange(width) != column
            change(windows[..., column], truth[..., column])
            own.append([*self.scores(windows, truth, column), *self.scores(columns=column)])
            others.append(self.scores(windows, truth, rest)[0] / self.scores(columns=rest)[0])
        error, coverage, clean_error, clean_coverage = np.array(own).T
        return error, coverage.mean(), clean_error, clean_coverage.mean(), max(others)


def growth(train):
    table = pd.read_csv(data_file("awkward/late_growth.csv"), index_col="ds", parse_dates=True)
    for label, refit in (("", True), (", with `--no-refit`", False)):
        model = train(table[:730], horizon=28, refit=refit)
        yield f"growth from day 600 of 730{label}: MAE", f"{Later(model, table, 730).scores()[0]:.1f}"
    steady = simulated(830, 6, "D", growth=0.3)
    model = train(steady[:730])
    promised, came = np.mean(model.manifest["backtest"]["model"]["coverage"]), Later(model, steady, 730).scores()[1]
    yield "steady growth: coverage in the backtest; in the next 100 days", f"{promised:.0%}; {came:.0%}"


def wild_cell_in_training(train):
    table = real("ercot_zones_hourly.parquet", 3600)
    clean, shares = Later(train(table[:3000]), table, 3000).scores(columns=1)[0], []
    for row in (1000, 2500, 2999):
        damaged = table[:3000].copy()
        damaged.iloc[row, 1] = 4294967295
        model = train(damaged)
        assert "4294967295" in "".join(model.manifest["data"]["notes"])
        shares.append(Later(model, table, 3000).scores(columns=1)[0] / clean)
    yield (
        "4294967295 in a training, validation or last row of ERCOT: that zone's MAE over the clean file's",
        _times(shares),
    )


def hourly_faults(train):
    for name, table in (("simulated", simulated(3600, 6, "h")), ("ERCOT", real("ercot_zones_hourly.parquet", 3600))):
        later, deviations = Later(train(table[:3000]), table, 3000), table[:3000].std().to_numpy()
        for line, figure in (*_wild_readings(later), *_late(later), *_shifts(later, deviations.max())):
            yield f"{line} ({name})", figure


def _wild_readings(later):
    def put(back):
        def change(window, _):
            window[:, -back] = 9999

        return change

    found = [later.each_series(put(back)) for back in (30, 100, 1)]
    shares = [(error / clean).max() for error, _, clean, *_ in found]
    yield (
        "a code 30 or 100 rows back, or in the last row: the worst series' MAE over the clean window's",
        _times(shares),
    )
    yield "a code in the last row: the other series' MAE over theirs", _times([found[-1][-1]])


def _late(later):
    _, coverage, _, whole, _ = later.each_series(lambda window, _: window[:, -3:].fill(np.nan))
    yield "a series three hours late: coverage; when on time", f"{coverage:.0%}; {whole:.0%}"


def _shifts(later, deviation):
    def move(rows):
        def change(window, truth):
            window[:, -rows:] += 20 * deviation
            truth += 20 * deviation

        return change

    def drop(window, truth):
        window[:, -48:] = truth[:] = 0

    naive = np.nanmean(np.abs(later.windows[:, -24:] - later.truth), (0, 1))[:6]
    changes = [move(48), move(96), move(192), lambda window, _: window[:, -96:-48].fill(0)]
    found = [later.each_series(change) for change in changes]
    shares = [(error / naive).max() for error, *_ in found]
    yield (
        "2, 4 and 8 days after a move of 20 deviations: the worst series' MAE over seasonal naive's",
        _times(shares[:3]),
    )
    yield "2 days after two days of zeros: the same", _times(shares[3:])
    yield "at zero for two days and staying there: MAE", f"{later.each_series(drop)[0].max():.2g}"
    others = [later.each_series(move(rows))[-1] for rows in (6, 18, 48)]
    yield "6, 18 and 48 hours after that move: the other series' MAE over theirs", _times(others)


def shift_in_training(train):
    table = simulated(3300, 6, "h")
    table.iloc[2952:, 0] += 20 * table.iloc[:, 0].std()
    later = Later(train(table[:3000]), table, 3000)
    naive = np.abs(later.windows[:, -24:] - later.truth)[..., 0].mean()
    line = "that move two days before the training file ends: MAE over seasonal naive's (simulated)"
    yield line, _times([later.scores(columns=0)[0] / naive])


def short_histories(train):
    tables = {"simulated": simulated(1000, 12, "D"), "Chicago": real("chicago_l_daily.parquet", 1600)}
    for name, table in tables.items():
        start = len(table) - 270
        later = Later(train(table[:start]), table, start)
        error, coverage, clean, whole, _ = later.each_series(lambda window, _: window[:, :-21].fill(np.nan))
        weekdays = later.windows[:, -21:].reshape(len(later.windows), 3, 7, -1).mean(1)
        by_weekday = np.abs(weekdays[:, np.arange(later.model.horizon) % 7] - later.truth).mean((0, 1))[:6]
        shares = _times([(error / by_weekday).mean(), (clean / by_weekday).mean()])
        yield f"only 21 days, and a whole window: MAE over that of the 21 days' weekday means ({name})", shares
        yield f"only 21 days: coverage; with a whole window ({name})", f"{coverage:.0%}; {whole:.0%}"
        _, coverage, *_ = later.each_series(lambda window, _: window[:, -40:].fill(np.nan))
        yield f"no reading for 40 days: coverage ({name})", f"{coverage:.0%}"


def dormant_series(train):
    table = simulated(3600, 6, "h")
    alone = Later(train(table[:3000].iloc[:, 1:]), table.iloc[:, 1:], 3000).scores()[0]
    for when, row in (("after training", 3000), ("in the validation rows", 2550)):
        woken = table.copy()
        woken.iloc[:row, 0] = 0
        woken.iloc[500, 0] = 0.01
        later = Later(train(woken[:3000]), woken, 3048)
        figures = f"{_times([later.scores(columns=slice(1, None))[0] / alone])}; {later.scores(columns=0)[1]:.0%}"
        yield f"a dormant series wakes {when}: the others' MAE over theirs without it; its coverage", figures


def _times(shares):
    return ", ".join(f"{share:.2f}" for share in shares)


SITUATIONS = (growth, wild_cell_in_training, hourly_faults, shift_in_training, short_histories, dormant_series)
