from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json
from forecasting.readings.wording import listing
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--keep",
        type=flags.whole(0),
        required=True,
        metavar="K",
        help="newest intact versions to keep; those that an alias, a rollback or a blend needs always stay",
    )
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    store = Store(arguments.store)
    removed = store.prune(arguments.name, arguments.keep)
    if arguments.json:
        return print_json({"name": arguments.name, "removed": removed})
    print(f"{arguments.name}: removed {'versions ' + ', '.join(map(str, removed)) if removed else 'nothing'}")
    for number, blends in store.needed(arguments.name).items():
        print(f"Version {number} stays as long as a blend needs it: {listing(blends)}")
