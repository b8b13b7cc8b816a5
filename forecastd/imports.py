"""Say so when a user's module has the name of one of forecastd's packages, and Python would import it instead."""

from importlib.util import find_spec
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent


class HiddenPackageError(ImportError):
    pass


def check_not_hidden(*packages: str) -> None:
    for package in packages:
        found = find_spec(package)
        if found and found.origin and Path(found.origin).resolve() != HOME / package / "__init__.py":
            raise HiddenPackageError(
                f"{found.origin} hides forecastd's own package {package!r}. Rename it, or work from another folder"
            )
