"""Regenerate the tables of docs/accuracy.md: `python -m benchmarks.accuracy [TABLE ...]`.

Two runs go side by side, on one core each. Results are kept in benchmarks/work/accuracy, so a second
call measures only what is missing.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.accuracy import runs
from benchmarks.common import publish

MODELS = {"cgmf": "CGMF", "dsanet": "DSANet"}
SOLAR, CHICAGO, EXCHANGE = "solar_AL.parquet", "chicago_l_daily.parquet", "exchange_rate.txt.gz"
SOLAR_MINUTES = (3, 20)
COMPARED = {CHICAGO: 64, "nn5_atm_daily.parquet": 64, "ercot_zones_hourly.parquet": 192, "traffic_first20.parquet": 192}
OTHERS = (
    EXCHANGE,
    "ETTh1.csv",
    "air_quality_valencia.parquet",
    "electricity_last840h.parquet",
    "traffic_weekly.parquet",
)
# From table 1 of the CGMF paper: RSE at steps 3 and 24, then CORR.
PUBLISHED = {
    "ARIMA": (0.2546, 0.8608, 0.9624, 0.5387),
    "GRU": (0.2130, 0.5063, 0.9753, 0.8764),
    "Informer": (0.2391, 0.7819, 0.9750, 0.8895),
    "MTGNN": (0.1808, 0.4459, 0.9802, 0.9026),
    "STODE": (0.1952, 0.4468, 0.9776, 0.8859),
    "CGMF": (0.1768, 0.4310, 0.9835, 0.9034),
}
NN5 = "nn5_atm_daily.parquet"
ABLATIONS = {
    "dsanet": ("attention", "global_branch", "local_branch", "ar"),
    "cgmf": ("graph_ode", "cde_fusion", "coarse_scales"),
}
# The window and the steps of fitting.
ABLATED_ON, SEEDS = {SOLAR: (192, 1000), NN5: (64, 300)}, (0, 1, 2)
STUDY_STEPS = ("--max-steps", 1000)


def together(function, calls):
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(calls, pool.map(lambda call: function(*call), calls), strict=True))


def at(scores, metric="rse", steps=(3, 24)):
    return " / ".join(f"{scores[metric][step - 1]:.4f}" for step in steps)


def ratios(scores, *rivals, steps=None):
    """Our RSE over the lowest of the rivals', at each step."""
    every = np.array(scores["rse"]) / np.min([rival["rse"] for rival in rivals], axis=0)
    return every if steps is None else every[np.array(steps) - 1]


def solar_runs():
    calls = [(SOLAR, model, 192, "--max-minutes", minutes) for model in MODELS for minutes in SOLAR_MINUTES]
    return together(runs.ours, calls)


def default_runs():
    windows = COMPARED | dict.fromkeys(OTHERS)
    return together(runs.ours, [(file, model, window) for file, window in windows.items() for model in MODELS])


def solar():
    rows = [
        [f"{name}, published", f"{a:.4f} / {b:.4f}", f"{c:.4f} / {d:.4f}", ""]
        for name, (a, b, c, d) in PUBLISHED.items()
    ]
    for (_, model, *_, minutes), run in solar_runs().items():
        scores = run["backtest"]["model"]
        cost = f"{run['fit']['seconds'] / 60:.1f} min, {run['peak_mb']:,.0f} MB"
        rows.append([f"**our {MODELS[model]}, `--max-minutes {minutes}`**", at(scores), at(scores, "corr"), cost])
    rows += [
        [f"our {name}", at(run["backtest"][name]), at(run["backtest"][name], "corr"), ""] for name in ("ridge", "naive")
    ]
    return ["", "RSE, step 3 / 24", "CORR, step 3 / 24", "fitting time, peak memory"], rows


def libraries():
    found = default_runs()
    peers = together(
        runs.peer, [(file, kind, window) for file, window in COMPARED.items() for kind in ("TSMixer", "NHITS")]
    )
    rows, gains = [], {model: [] for model in MODELS}
    for file, window in COMPARED.items():
        backtests = {model: found[file, model, window]["backtest"] for model in MODELS}
        rivals = [backtests["dsanet"]["ridge"], peers[file, "TSMixer", window], peers[file, "NHITS", window]]
        rows.append([f"{runs.stem(file)}, {window}", *map(at, rivals), *(at(b["model"]) for b in backtests.values())])
        for model in MODELS:
            gains[model] += list(1 - ratios(backtests[model]["model"], *rivals, steps=(3, 24)))
    rows.append(
        ["mean gain over the best of each cell", "", "", "", *(f"**{np.mean(g):.1%}**" for g in gains.values())]
    )
    return ["data, window", "ridge", "TSMixer", "NHITS", *MODELS.values()], rows


def baselines():
    cells = {}
    for (file, _, _), run in default_runs().items():
        backtest = run["backtest"]
        change = ratios(backtest["model"], backtest["ridge"], backtest["naive"]) - 1
        first = [runs.stem(file), f"{run['window']}, {run['horizon']}"]
        cells.setdefault(file, first).append(
            f"{change.mean():+.1%}, {change.max():+.1%} ({run['fit']['seconds']:.0f} s)"
        )
    return ["data", "window, horizon", *(f"{name}: mean, worst step" for name in MODELS.values())], cells.values()


def study():
    windows, steps = (32, 64, 128), (3, 6, 12, 24)
    found = together(runs.ours, [(CHICAGO, "dsanet", window, *STUDY_STEPS) for window in windows])
    found |= together(runs.ours, [(CHICAGO, "var", window) for window in windows])
    peers = together(runs.peer, [(CHICAGO, kind, window) for window in windows for kind in ("LSVR", "GRU")])
    rows = []
    for window in windows:
        backtest = found[CHICAGO, "dsanet", window, *STUDY_STEPS]["backtest"]
        columns = [
            *(backtest[name] for name in ("naive", "seasonal_naive", "ridge")),
            found[CHICAGO, "var", window]["backtest"]["model"],
            *(peers[CHICAGO, kind, window] for kind in ("LSVR", "GRU")),
            backtest["model"],
        ]
        for step in steps:
            cells = (" ".join(f"{scores[m][step - 1]:.3f}" for m in ("rse", "mae", "corr")) for scores in columns)
            rows.append([f"{window}, {step}", *cells])
    return ["window, step", "naive", "seasonal naive", "ridge", "VAR", "LSVR", "GRU", "DSANet"], rows


def ablations():
    calls = [
        (file, model, *ABLATED_ON[file], part, seed)
        for seed in SEEDS
        for file in ABLATED_ON
        for model, parts in ABLATIONS.items()
        for part in ("whole", *parts)
    ]
    found, rows = together(runs.ablated, calls), []

    def by_seed(file, model, part):
        """`[seeds, steps]`: the RSE at steps 3 and 24."""
        return np.array([found[file, model, *ABLATED_ON[file], part, seed]["rse"] for seed in SEEDS])[:, [2, 23]]

    def cell(file, model, part):
        whole, changed = by_seed(file, model, "whole"), by_seed(file, model, part)
        if part == "whole":
            return " / ".join(f"{each.mean():.4f} ± {each.std(ddof=1):.4f}" for each in whole.T)
        return " / ".join(f"{each.mean():+.1%} ± {100 * each.std(ddof=1):.1f}" for each in (changed / whole - 1).T)

    for model, parts in ABLATIONS.items():
        for part in ("whole", *parts):
            label = "nothing" if part == "whole" else f"`{part}`"
            rows.append([MODELS[model], label, *(cell(file, model, part) for file in ABLATED_ON)])
    return ["model", "taken out", "Solar-Energy", "NN5"], rows


def intervals():
    found = {call: run for call, run in solar_runs().items() if call[-1] == SOLAR_MINUTES[0]}
    found |= default_runs()
    with ThreadPoolExecutor(2) as pool:
        measured = pool.map(lambda call: runs.intervals(call[0], found[call], call[0] == SOLAR), found)
    cells = {}
    for (file, *_), m in zip(found, measured, strict=True):
        figures = f"{m['coverage']:.1%}", f"{m['ours'] / m['constant'] - 1:+.1%}"
        cells.setdefault(file, [runs.stem(file)]).extend(figures)
    return [
        "data",
        *(f"{name}: {what}" for name in MODELS.values() for what in ("coverage", "pinball")),
    ], cells.values()


def holidays():
    found = together(
        runs.ours, [(CHICAGO, model, 64, *flags) for flags in ((), ("--holidays", "US")) for model in MODELS]
    )
    rows = []
    for model, name in MODELS.items():
        without, given = (
            found[CHICAGO, model, 64, *flags]["backtest"]["model"] for flags in ((), ("--holidays", "US"))
        )
        rows.append([name, at(without), at(given), f"{ratios(given, without)[-1] - 1:+.1%}"])
    return ["model", "readings only", "`--holidays US`", "change at step 24"], rows


TABLES = {table.__name__: table for table in (solar, libraries, baselines, study, ablations, intervals, holidays)}

if __name__ == "__main__":
    runs.FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or TABLES:
        publish("accuracy.md", name, *TABLES[name]())
