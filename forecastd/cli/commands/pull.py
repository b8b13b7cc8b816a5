import shlex
from argparse import ArgumentParser, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_json, printable, report
from forecastd.puller import REPOSITORIES, pull
from model_store.store import Store


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", choices=REPOSITORIES)
    add("--name", help="the name to publish under (default: the model's)")
    add("--from", dest="from_", metavar="FOLDER", help="take the checkpoint from a folder, and download nothing")
    add("--revision", help="a commit, branch or tag on the model hub (default: the newest)")
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    keywords = {name: getattr(arguments, name) for name in ("name", "from_", "revision", "store")}
    model = pull(arguments.model, progress=report, **keywords)
    promoted = Store(arguments.store).catalog(model.name).default == model.version
    if arguments.json:
        return print_json(model.manifest | {"promoted": promoted})
    source = model.manifest["source"]
    origin = f"{source['name']} at {source['revision'][:19]}, licence {source['licence'] or 'not stated'}"
    print(printable(f"Version {model.version} of {model.name} is {origin}."))
    if promoted:
        command = ["forecastd", "predict", model.name, "FILE", "--store", arguments.store]
        print(f"It is the default. To forecast a file: {shlex.join(command)}")
    else:
        command = ["forecastd", "promote", model.name, str(model.version), "--store", arguments.store]
        print(f"The default stays as it was. To use this one: {shlex.join(command)}")
