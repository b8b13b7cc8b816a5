"""Fetch a pretrained model and publish it."""

import os
from collections.abc import Callable
from pathlib import Path

from forecastd.imports import check_not_hidden
from forecastd.model import Location, Model, open_store
from forecastd.trainer import to_stderr
from forecasting.architectures import CHRONOS_2
from forecasting.errors import InputError
from model_store.manifest import Source
from model_store.store import Store
from model_store.version import Version

REPOSITORIES = {CHRONOS_2: "amazon/chronos-2"}


def pull(
    model: str = CHRONOS_2,
    *,
    name: str | None = None,
    from_: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    store: Location = None,
    progress: Callable[[str], None] | None = to_stderr,
) -> Model:
    """Publish a pretrained model, unless the store has that revision already. This needs the extra `[pretrained]`.

    It becomes the default, unless a trained version is, or the name was rolled back.

    Args:
        model: Which one. There is `chronos-2`.
        name: What to publish it under. The default is `model`.
        from_: A folder with the checkpoint's files, in place of the model hub.
        revision: A commit, branch or tag on the model hub. The default is the newest.
        store: A folder or `s3://bucket/prefix`. The default is `FORECASTD_STORE`, or else `./models`.
        progress: Called with each line of progress. The default prints it. The hub's client draws its own bars.

    Raises:
        InputError: The checkpoint cannot be fetched or opened.
        TrainingError: The export does not agree with the checkpoint.
        StoreError: The store cannot be written.
    """
    if model not in REPOSITORIES:
        raise InputError(f"the model to pull must be {', '.join(REPOSITORIES)}; found {model[:70]!r}")
    if from_ and revision:
        raise InputError("give either `from_` or `revision`, as a folder has no revisions; found both")
    check_not_hidden("training")
    from training.pretrained.source import from_folder, from_hub

    versions, name, report = open_store(store), name or model, progress or (lambda _: None)
    versions.check_writable(name)
    report(f"Fetching {from_ or REPOSITORIES[model]}")
    folder, source = from_folder(Path(from_).expanduser()) if from_ else from_hub(REPOSITORIES[model], revision)
    if stored := _already_pulled(versions, name, source):
        report(f"Version {stored.manifest.version} of {name} has this revision already")
    else:
        # Only now, as importing torch and transformers takes seconds.
        from training.pretrained.pulling import version_of

        stored = versions.open_number(name, versions.publish(name, version_of(folder, source, report)).version)
    catalog = versions.catalog(name)
    default = versions.manifests(name).get(catalog.default or 0)
    if not catalog.state.held and (default is None or default.spec.is_pretrained):
        versions.promote(name, stored.manifest.version)
    return Model(stored)


def _already_pulled(versions: Store, name: str, source: Source) -> Version | None:
    return versions.newest_intact(name, lambda each: bool(each.source and each.source.revision == source.revision))
