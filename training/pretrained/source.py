"""Find a checkpoint's files, on the model hub or in a folder, and say where they came from."""

import hashlib
from pathlib import Path

from huggingface_hub import ModelCard, constants, snapshot_download

from forecasting.errors import InputError
from model_store.manifest import Source

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
LONGEST_WAIT_SECONDS = 86_400


def from_hub(repository: str, revision: str | None) -> tuple[Path, Source]:
    # Behind a mirror, this is often set to decades to mean no limit, and the client's sockets overflow on that.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    try:
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=[CONFIG, WEIGHTS, CARD]))
    except Exception as error:
        # The client's errors share no base class, as some are those of its HTTP library.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot fetch {repository} from the model hub: {cause} To use a copy of its files, give `from_=FOLDER`"
        ) from error
    # The client names the folder after the commit.
    return folder, Source(name=repository, revision=folder.name, licence=_licence(folder))


def from_folder(folder: Path) -> tuple[Path, Source]:
    """Its path would tell of this machine, so only its name is recorded."""
    if lacking := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
        raise InputError(f"`from_` must be a folder with {CONFIG} and {WEIGHTS}; {folder} has no {lacking[0]}")
    with (folder / WEIGHTS).open("rb") as weights:
        revision = f"sha256:{hashlib.file_digest(weights, 'sha256').hexdigest()}"
    return folder, Source(name=folder.resolve().name, revision=revision, licence=_licence(folder))


def _licence(folder: Path) -> str | None:
    return ModelCard.load(folder / CARD).data.get("license") if (folder / CARD).is_file() else None
