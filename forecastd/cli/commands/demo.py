import os
import sys
from argparse import ArgumentParser, Namespace

from forecastd.cli.commands import serve
from forecastd.cli.output import print_backtest, report
from forecasting.architectures import NETWORKS
from forecasting.simulated import simulated_readings
from model_store.store import Store
from training.options import TrainOptions

STEPS, MINUTES = 600, 0.5


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--no-serve", action="store_true", help="stop after training")
    serve.configure(parser)


def run(arguments: Namespace) -> None:
    config = None if arguments.no_serve else serve.settle(arguments)
    store = Store(arguments.store)
    for name in NETWORKS:
        if not store.catalog(name).versions:
            from training.pipeline import train

            report(f"The {name} demo learns from simulated readings: hourly flow at six river gauges")
            device = config.device if config else getattr(arguments, "device", "auto")
            options = TrainOptions(
                model=name, name=name, max_steps=STEPS, max_minutes=MINUTES, device=device, refit=False, demo=True
            )
            published = train(store, simulated_readings(), options, report)
            manifest = published.version.manifest
            print_backtest(manifest.backtest, {"model": manifest.spec})
    if config is None:
        return print("\nThe store has cgmf and dsanet. Start the server with: forecastd serve")
    print(_invitation(config.host, config.port, bool(config.keys), store), flush=True)
    # A fresh process, so that the server does not carry torch. -P keeps the working folder off the path.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "forecastd", "serve"])


def _invitation(host: str, port: int, needs_key: bool, store: Store) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    curl = 'curl -sS -H "Authorization: Bearer ${FORECASTD_API_KEYS%%,*}"' if needs_key else "curl -sS"
    line = f"{curl} {url}/models"
    for name in NETWORKS:
        if (default := store.catalog(name).default) and store.manifest(name, default).demo:
            line = (
                f"{curl} {url}/models/{name}/sample | "
                f"{curl} -H 'Content-Type: text/csv' --data-binary @- {url}/forecast/{name}"
            )
    return f"\nOpen {url}, or try this in another terminal:\n\n{line}\n"
