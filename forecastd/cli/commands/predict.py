import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import forecastd
from forecastd.cli import flags
from forecastd.cli.output import report
from forecastd.cli.table_files import as_csv
from forecastd.sources import query_of
from forecastd.tables import forecast_table
from forecasting.documents import as_json, forecast_document
from forecasting.forecaster import Forecast
from forecasting.models.intervals import CENTRAL_80
from forecasting.readings import write_csv
from forecasting.readings.wording import listing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    flags.add_data(parser)
    parser.add_argument("--version", help="a number or an alias (default: the alias `default`)")
    parser.add_argument("--horizon", type=flags.whole(1), metavar="H", help="steps wanted (default: the model's)")
    parser.add_argument("--quantiles", type=flags.numbers, default=[], metavar="A,B", help="such as 0.1,0.9")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the forecast, as PNG, SVG or PDF")
    flags.add_store(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--long", action="store_true", help="print a row for each series and step")
    flags.add_json(form)


def run(arguments: Namespace) -> None:
    levels = list(dict.fromkeys(arguments.quantiles))
    band = CENTRAL_80 if arguments.plot and len(levels) < 2 else ()
    if arguments.plot:
        from forecastd.cli import plots

        plots.check_format(arguments.plot)
    model = forecastd.load(arguments.name, arguments.store, arguments.version)
    reading = flags.reading_keywords(arguments)
    past, query = query_of(model.spec, arguments.data, arguments.horizon, [*levels, *band], reading)
    [forecast] = model.forecaster.forecast([query])
    for note in forecast.notes:
        report(f"Note: {note}")
    if forecast.filled:
        gappy = listing(list(forecast.filled))
        report(f"Note: {sum(forecast.filled.values())} missing readings were filled, in {gappy}.")
    if arguments.plot:
        plots.plot_forecast(arguments.plot, f"{model.name} version {model.version}", query, forecast)
    if arguments.json:
        text = as_json(forecast_document(model.name, model.version, forecast, levels)) + b"\n"
    elif arguments.long:
        quantiles = {level: forecast.quantiles[level] for level in levels}
        text = as_csv(forecast_table(arguments.data, past, forecast.series, forecast.points, quantiles, ()))
    else:
        text = _wide_csv(forecast, levels).encode()
    sys.stdout.buffer.write(text)


def _wide_csv(forecast: Forecast, levels: list[float]) -> str:
    taken = set(forecast.series)

    def unique(label: str) -> str:
        while label in taken:
            label += "_"
        taken.add(label)
        return label

    header = [unique("timestamp" if forecast.timeline else "step"), *forecast.series]
    header += [unique(f"{name} q{level}") for level in levels for name in forecast.series]
    values = np.hstack([forecast.points, *(forecast.quantiles[level] for level in levels)]).tolist()
    labels = forecast.timeline.iso() if forecast.timeline else map(str, range(1, len(values) + 1))
    return write_csv(header, ([label, *row] for label, row in zip(labels, values, strict=True)))
