from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--keep",
        type=flags.whole(0),
        required=True,
        metavar="K",
        help="newest intact versions to keep; aliased ones, and the one that rollback would return to, always stay",
    )
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    removed = Store(arguments.store).prune(arguments.name, arguments.keep)
    if arguments.json:
        return print_json({"name": arguments.name, "removed": removed})
    print(f"{arguments.name}: removed {'versions ' + ', '.join(map(str, removed)) if removed else 'nothing'}")
