"""A nightly job on drifting readings, with a corrupted export on some nights."""

import numpy as np

from benchmarks.feeds.situations import simulated
from forecastd import InputError

FIRST_ROWS, NIGHTS = 1500, 30


def _with(table, rows, columns, values):
    table = table.copy()
    table.iloc[rows, columns] = values(table.iloc[rows, columns].to_numpy())
    return table


ALL, LAST_DAY = slice(None), slice(-24, None)
CORRUPTIONS = {
    4: lambda table: table * 1000,
    8: lambda table: _with(table, ALL, ALL, lambda values: values[:, ::-1]),
    12: lambda table: _with(table, ALL, ALL, np.random.default_rng(0).permutation),
    16: lambda table: _with(table, LAST_DAY, ALL, np.zeros_like),
    20: lambda table: _with(table, LAST_DAY, slice(1), lambda values: values * 1000),
    24: lambda table: table[:-200],
    28: lambda table: _with(table, slice(700), ALL, np.zeros_like),
}


def nightly_job(train):
    table = simulated(FIRST_ROWS + 24 * NIGHTS, 4, "h", seed=1, growth=0.02)
    table += np.random.default_rng(1).normal(0, 0.3, table.shape).cumsum(0)
    train(table[:FIRST_ROWS], name="nightly")
    stale = stalest = wrongly_promoted = 0
    for night in range(1, NIGHTS + 1):
        export = CORRUPTIONS.get(night, lambda same: same)(table[: FIRST_ROWS + 24 * night])
        try:
            promoted = train(export, name="nightly", from_="nightly").promoted
        except InputError:
            promoted = False
        wrongly_promoted += promoted and night in CORRUPTIONS
        stale = 0 if promoted else stale + 1
        stalest = max(stale, stalest)
    line = f"{NIGHTS} nights of drift, {len(CORRUPTIONS)} of them corrupted: most nights stale; corrupted ones promoted"
    yield line, f"{stalest}; {wrongly_promoted}"
