import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from app.http.schemas import DecodedRequest, ForecastOptions
from app.wire.encode import encode_forecast
from forecastd.cli import flags
from forecastd.cli.output import report
from forecasting.intervals import CENTRAL_80
from forecasting.query import listed, make_query, split_future
from forecasting.readings import write_csv
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    flags.add_version(parser)
    flags.add_data(parser)
    parser.add_argument("--horizon", type=flags.whole(1), metavar="H", help="steps wanted (default: all)")
    parser.add_argument("--quantiles", type=flags.numbers, default=[], metavar="A,B", help="such as 0.1,0.9")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the forecast, as PNG, SVG or PDF")
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    levels = list(dict.fromkeys(arguments.quantiles))
    band = CENTRAL_80 if arguments.plot and len(levels) < 2 else ()
    if arguments.plot:
        from forecastd.cli import plots

        plots.check_format(arguments.plot)
    version = Store(arguments.store).open(arguments.name, arguments.version)
    manifest = version.manifest
    readings, future = split_future(manifest, flags.read_data(arguments, manifest), arguments.horizon)
    query = make_query(manifest, readings, future, arguments.horizon, [*levels, *band])
    [forecast] = version.forecaster().forecast([query])
    for note in readings.notes:
        report(f"Note: {note}")
    if forecast.filled:
        report(f"Note: {sum(forecast.filled.values())} missing readings were filled, in {listed(forecast.filled)}.")
    if arguments.plot:
        plots.plot_forecast(arguments.plot, f"{manifest.name} version {manifest.version}", manifest, query, forecast)
    if arguments.json:
        text = (
            encode_forecast(
                manifest, DecodedRequest(query, ForecastOptions.model_construct(quantiles=levels), readings), forecast
            )
            + b"\n"
        )
    else:
        header = [*forecast.series, *(f"{name} q{level}" for level in levels for name in forecast.series)]
        values = np.hstack([forecast.points, *(forecast.quantiles[level] for level in levels)]).tolist()
        labels = forecast.timeline.iso() if forecast.timeline else map(str, range(1, query.horizon + 1))
        rows = ([label, *row] for label, row in zip(labels, values, strict=True))
        text = write_csv(["timestamp" if forecast.timeline else "step", *header], rows).encode()
    sys.stdout.buffer.write(text)
