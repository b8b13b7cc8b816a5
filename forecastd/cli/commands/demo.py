import os
import sys
from argparse import ArgumentParser, Namespace

from app.config import Config
from forecastd.cli.commands import serve
from forecastd.cli.output import print_backtest, report
from forecasting.settings import NETWORKS
from forecasting.simulated import simulated_readings
from model_store.store import Store
from training.options import TrainOptions

STEPS, MINUTES = 600, 0.5


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--no-serve", action="store_true", help="stop after training")
    serve.configure(parser)


def run(arguments: Namespace) -> None:
    config = Config(store=arguments.store) if arguments.no_serve else serve.settle(arguments)
    store = Store(config.store)
    for name in NETWORKS:
        if not store.catalog(name).versions:
            from training.pipeline import train

            report(f"The {name} demo learns from simulated readings: hourly flow at six river gauges")
            device = getattr(arguments, "device", config.device)
            options = TrainOptions(name, name, max_steps=STEPS, max_minutes=MINUTES, device=device, demo=True)
            if published := train(store, simulated_readings(), options, report):
                print_backtest(published.manifest.backtest, name)
    if arguments.no_serve:
        return print("\nThe store has cgmf and dsanet. Start the server with: forecastd serve")
    print(_invitation(config, store), flush=True)
    # A fresh process, so that the server does not carry torch. -P keeps the working folder off the path.
    os.execv(sys.executable, [sys.executable, "-P", "-c", "from forecastd.cli.main import main; exit(main(['serve']))"])


def _invitation(config: Config, store: Store) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    url = f"http://[{host}]:{config.port}" if ":" in host else f"http://{host}:{config.port}"
    curl = 'curl -sS -H "Authorization: Bearer ${FORECASTD_API_KEYS%%,*}"' if config.keys else "curl -sS"
    line = f"{curl} {url}/models"
    for name in NETWORKS:
        if (default := store.catalog(name).default) and store.manifest(name, default).demo:
            line = (
                f"{curl} {url}/models/{name}/sample | "
                f"{curl} -H 'Content-Type: text/csv' --data-binary @- {url}/forecast/{name}"
            )
    return f"\nOpen {url}, or try this in another terminal:\n\n{line}\n"
