from argparse import ArgumentParser, Namespace
from itertools import takewhile

from forecastd.cli import flags
from forecastd.cli.output import print_json
from model_store.catalog import DEFAULT
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    store = Store(arguments.store)
    way_back = store.existing(arguments.name).way_back()
    aliases = store.rollback(arguments.name).aliases
    damaged = list(takewhile(lambda number: number != aliases[DEFAULT], reversed(way_back)))
    if arguments.json:
        return print_json({"name": arguments.name, "aliases": aliases, "passed_over": damaged})
    if damaged:
        print(f"Passed over, as damaged: {', '.join(map(str, damaged))}")
    print(
        f"{arguments.name}: the default is version {aliases[DEFAULT]} again. "
        "Nothing is promoted automatically until `forecastd promote` is run"
    )
