from argparse import ArgumentParser, Namespace
from typing import Any

from forecastd.cli import flags
from forecastd.cli.output import print_json, print_table
from forecasting.errors import DamagedVersionError
from model_store.manifest import Summary
from model_store.store import HOW_TO_FILL, Store


def configure(parser: ArgumentParser) -> None:
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    store = Store(arguments.store)
    models = [model for name in store.folders() if (model := _describe(store, name))]
    if arguments.json:
        return print_json({"models": models})
    if not models:
        return print(f"The store {arguments.store} is empty: {HOW_TO_FILL}")
    columns = ("architecture", "series_count", "window", "horizon", "freq")
    rows = []
    for model in models:
        for version in model["versions"]:
            errors = {name: scores["rse"] for name, scores in version["scores"].items() if scores["rse"] is not None}
            aliases = [alias for alias, number in model["aliases"].items() if number == version["version"]]
            facts = [version.get(column) for column in columns]
            own, best = errors.pop("model", None), min(errors.values(), default=None)
            rows.append(
                [model["name"], version["version"], ",".join(aliases), *facts, own, best, version.get("created")]
            )
    header = ["name", "version", "aliases", "model", "series", "window", "horizon", "freq", "RSE", "best baseline"]
    print_table([*header, "created"], rows)
    for model in models:
        if model["held"]:
            print(f"{model['name']} was rolled back: nothing is promoted until `forecastd promote` is run")
        for entry in (model, *model["versions"]):
            if "error" in entry:
                print(entry["error"])


def _describe(store: Store, name: str) -> dict[str, Any] | None:
    def summary(number: int) -> Summary:
        try:
            return store.open_number(name, number).manifest.summary()
        except DamagedVersionError as error:
            return Summary(version=number, error=str(error))

    try:
        catalog = store.catalog(name)
    except DamagedVersionError as error:
        return {"name": name, "aliases": {}, "held": False, "versions": [], "error": str(error)}
    versions = [summary(number).model_dump(exclude_none=True) for number in catalog.versions]
    state = catalog.state
    return {"name": name, "aliases": state.aliases, "held": state.held, "versions": versions} if versions else None
