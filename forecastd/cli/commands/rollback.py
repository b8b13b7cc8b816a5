from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json
from model_store.catalog import DEFAULT
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    aliases = Store(arguments.store).rollback(arguments.name).aliases
    if arguments.json:
        return print_json({"name": arguments.name, "aliases": aliases})
    print(
        f"{arguments.name}: the default is version {aliases[DEFAULT]} again. "
        "Nothing is promoted automatically until `forecastd promote` is run"
    )
