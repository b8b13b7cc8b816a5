from argparse import ArgumentParser, Namespace
from pathlib import Path

from forecastd.cli import flags
from forecastd.cli.output import print_backtest, print_json, report
from forecasting.runtimes import choose_device
from model_store.store import Store
from training.evaluate.evaluation import evaluate


def configure(parser: ArgumentParser) -> None:
    flags.add_version(parser)
    flags.add_data(parser)
    parser.add_argument("--split", type=flags.shares, metavar="A,B,C", help="score only the last of these shares")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the errors, as PNG, SVG or PDF")
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    if arguments.plot:
        from forecastd.cli import plots

        plots.check_format(arguments.plot)
    version = Store(arguments.store).open(arguments.name, arguments.version)
    manifest = version.manifest
    readings = flags.read_data(arguments, manifest)
    for note in readings.notes:
        report(f"Note: {note}")
    rows, backtest = evaluate(version, readings, arguments.split, choose_device(arguments.device))
    title = f"{manifest.name} version {manifest.version} on the last {len(rows):,} rows, none of them trained on"
    if arguments.plot:
        plots.plot_backtest(arguments.plot, title, backtest)
    if arguments.json:
        scores = {name: entry.model_dump(exclude_none=True) for name, entry in backtest.items()}
        return print_json({"name": manifest.name, "version": manifest.version, "rows": len(rows), "backtest": scores})
    print(f"{title}\n")
    print_backtest(backtest, manifest.architecture)
