import os
from argparse import ArgumentParser, Namespace

from app import server
from app.config import Config, variable
from forecastd.cli import flags


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Each setting is also a variable, such as FORECASTD_REDIS_URL. Keys go in FORECASTD_API_KEYS."
    flags.add_store(parser)
    flags.add_fields(parser, Config, [name for name, field in Config.model_fields.items() if field.description])


def run(arguments: Namespace) -> None:
    server.serve(settle(arguments))


def settle(arguments: Namespace) -> Config:
    """Flags become variables, which is how worker processes receive them."""
    os.environ |= {variable(name): str(value) for name, value in vars(arguments).items() if name in Config.model_fields}
    return server.check_settings()
