from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json
from model_store.catalog import DEFAULT
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("version", metavar="VERSION", help="a number or an alias")
    parser.add_argument("--alias", default=DEFAULT, help="the alias to set (default: %(default)s)")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    aliases = Store(arguments.store).promote(arguments.name, arguments.version, arguments.alias).aliases
    if arguments.json:
        return print_json({"name": arguments.name, "aliases": aliases})
    print(f"{arguments.name}: {arguments.alias} is now version {aliases[arguments.alias]}")
