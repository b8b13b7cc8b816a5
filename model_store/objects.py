"""The few operations that the store needs, the same for a folder and for S3."""

import html
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, S3Store

from forecasting.errors import InputError, StoreError

if TYPE_CHECKING:
    from obstore import ObjectMeta

# obstore reads these from AWS_* variables only when it is given no client option at all.
CLIENT_OPTIONS = (
    "allow_http",
    "timeout",
    "connect_timeout",
    "read_timeout",
    "proxy_url",
    "proxy_ca_certificate",
    "proxy_excludes",
)


class Objects:
    def __init__(self, location: str) -> None:
        self.location = location
        self._folder: Path | None = None
        if location.startswith("s3://"):
            with self._explained("open"):
                self._bucket = S3Store.from_url(
                    location.rstrip("/"),
                    client_options=_client_options(),
                    # The default keeps trying for three minutes, which looks like a hang.
                    retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
                )
        elif "://" in location:
            raise InputError(f"`store` must be a folder or s3://bucket/prefix; found {location!r}")
        else:
            self._folder = Path(location).expanduser().absolute()

    @property
    def is_remote(self) -> bool:
        return self._folder is None

    def folders(self) -> list[str]:
        with self._explained("list"):
            return list(self._open().list_with_delimiter()["common_prefixes"]) if self.exists() else []

    def under(self, prefix: str) -> list[ObjectMeta]:
        with self._explained("list"):
            return list(self._open().list(prefix).collect()) if self.exists() else []

    def read(self, path: str) -> bytes | None:
        with self._explained("read"), suppress(FileNotFoundError):
            return bytes(self._open().get(path).bytes())
        return None

    def create(self, path: str, content: bytes) -> bool:
        """Write an object whole, unless it exists. Of several writers, exactly one is told True."""
        with self._explained("write to"):
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
            try:
                self._open().put(path, content, mode="create", use_multipart=False)
            except AlreadyExistsError:
                return False
            self._flush(path)
        return True

    def overwrite(self, path: str, content: bytes) -> None:
        with self._explained("write to"):
            self._open().put(path, content)

    def delete(self, path: str) -> None:
        with self._explained("delete from"), suppress(FileNotFoundError):
            self._open().delete(path)

    def exists(self) -> bool:
        return self._folder is None or self._folder.exists()

    def _open(self) -> LocalStore | S3Store:
        return self._bucket if self._folder is None else LocalStore(self._folder, automatic_cleanup=True)

    def _flush(self, path: str) -> None:
        """Without this, a power cut could keep a manifest and lose the files that it names."""
        if self._folder and os.name == "posix":
            for written in (self._folder / path, (self._folder / path).parent):
                descriptor = os.open(written, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise StoreError(f"cannot {action} the store {self.location}: {_cause(str(error))}") from error


def stamp(item: ObjectMeta) -> str:
    """Changes when the object does."""
    return f"{item['e_tag']}{item['last_modified']}"


def _client_options() -> Any:
    endpoints = (os.environ.get(name, "") for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))
    given = {option: value for option in CLIENT_OPTIONS if (value := os.environ.get(f"AWS_{option.upper()}"))}
    return {"allow_http": any(endpoint.startswith("http://") for endpoint in endpoints)} | given


def _cause(error: str) -> str:
    """One line from obstore's many. S3's own code and message say most, and come after the first."""
    if code := re.search(r"<Code>(.+?)</Code>", error):
        message = re.search(r"<Message>(.+?)</Message>", error)
        return f"{code[1]}: {html.unescape(message[1])}" if message else code[1]
    first_line = error.partition("\n")[0]
    if "kind: Timeout" in error:
        return f"no answer within AWS_TIMEOUT or AWS_CONNECT_TIMEOUT ({first_line})"
    if "BadScheme" in error:
        return "its endpoint must start with https://, or with http:// unless AWS_ALLOW_HTTP is false"
    return first_line
