from argparse import ArgumentParser, Namespace
from pathlib import Path

import forecastd
from forecastd.cli import flags
from forecastd.cli.output import print_backtest, print_json, print_table, report
from forecastd.cli.table_files import check_table_path, write_table
from forecastd.evaluation import Evaluation
from forecasting.models.intervals import CENTRAL_80
from training.options import BacktestOptions


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    flags.add_data(parser)
    add("--version", action="append", help="a number or an alias; repeat it to compare versions on the same rows")
    add("--split", type=flags.numbers, metavar="A,B,C", help="score only the last of these shares")
    add(
        "--every",
        type=flags.whole(1),
        metavar="N",
        help="forecast from one row in N (default: 1; fewer with Chronos-2)",
    )
    add("--horizon", type=flags.whole(1), metavar="H", help="steps, for a pretrained model (default: from the data)")
    add("--by-series", action="store_true", help="also print the scores of each series")
    add("--forecasts", type=Path, metavar="FILE", help="also write the forecasts as a long table, in CSV or Parquet")
    add("--quantiles", type=flags.numbers, default=CENTRAL_80, metavar="A,B", help="for that table (default: 0.1,0.9)")
    add("--plot", type=Path, metavar="FILE", help="also draw the errors, as PNG, SVG or PDF")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    if arguments.plot:
        from forecastd.cli import plots

        plots.check_format(arguments.plot)
    if arguments.forecasts:
        check_table_path(arguments.forecasts, arguments.data)
    first, *others = (
        forecastd.load(arguments.name, arguments.store, version, device=arguments.device)
        for version in arguments.version or [None]
    )
    reading = flags.reading_keywords(arguments)
    asked = {name: getattr(arguments, name) for name in BacktestOptions.model_fields}
    evaluation = Evaluation([first, *others], arguments.data, asked, reading)
    for note in evaluation.notes:
        report(f"Note: {note}")
    if arguments.forecasts:
        write_table(evaluation.forecasts(arguments.quantiles), arguments.forecasts)

    models, scores, rows = evaluation.models, evaluation.scores(), len(evaluation.backtest.rows)
    numbers = [model.version for model in models.values()]
    versions = f"version{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
    title = f"{first.name} {versions} on the last {rows:,} rows, none of them trained on"
    if arguments.plot:
        plots.plot_backtest(arguments.plot, title, scores, list(models))
    if arguments.json:
        document = {"name": first.name, "version": first.version, "versions": numbers, "rows": rows}
        by_step = {method: entry.model_dump(exclude_none=True) for method, entry in scores.items()}
        by_series = evaluation.series_scores()
        document |= {"origins": len(evaluation.backtest.origins), "costs": evaluation.costs()}
        return print_json(
            document | {"season": evaluation.backtest.season, "backtest": by_step, "by_series": by_series}
        )
    print(f"{title}\n")
    print_backtest(scores, {label: model.spec for label, model in models.items()}, evaluation.costs())
    if arguments.by_series:
        metrics, by_series = ("mae", "wape", "mase", "sql", "coverage"), evaluation.series_scores()
        lines = [
            [name, method.replace("_", " "), *map(by_series[method][name].get, metrics)]
            for name in evaluation.backtest.targets
            for method in by_series
        ]
        print()
        print_table(["series", "", "MAE", "WAPE", "MASE", "SQL", "coverage"], lines)
