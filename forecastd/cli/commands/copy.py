import shlex
from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("version", metavar="VERSION", help="a number or an alias")
    parser.add_argument("--to", required=True, metavar="STORE", help="the store that gets a new version")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    name, target = arguments.name, arguments.to
    version = Store(arguments.store).open(name, arguments.version)
    number = Store(target).add(name, version).version
    if arguments.json:
        return print_json({"name": name, "version": number})
    promote = shlex.join(["forecastd", "promote", name, str(number), "--store", target])
    print(f"{name}: copied to {target} as version {number}. To make it the default, run: {promote}")
