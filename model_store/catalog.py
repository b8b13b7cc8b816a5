"""One name's versions and aliases at one moment, and the rules for changing the aliases."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import Field

from forecasting.errors import InputError, NotFoundError
from forecasting.spec import Frozen

DEFAULT = "default"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
ALIAS = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,63}")
NUMBER = re.compile(r"[1-9][0-9]{0,8}")

IsIntact = Callable[[int], bool]


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            "a model name must be 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit; "
            f"found {name[:70]!r}"
        )
    return name


class Aliases(Frozen):
    """One entry of a name's alias log. The newest entry is the whole truth."""

    aliases: dict[str, int] = Field(default_factory=dict)
    earlier_defaults: tuple[int, ...] = ()
    held: bool = False
    """Set by a rollback: nothing is promoted automatically."""
    pruned: tuple[int, ...] = ()
    """Versions whose files are being removed; no alias can be given to them."""


@dataclass(frozen=True)
class Catalog:
    name: str
    versions: dict[int, str]
    """Each whole version, with a stamp that changes if any of its files does."""
    state: Aliases
    revision: int

    @property
    def default(self) -> int | None:
        return self.state.aliases.get(DEFAULT)

    def resolve(self, wanted: str | int | None = None) -> int:
        """The number for a number or an alias. What an alias points to may turn out to be damaged."""
        wanted = DEFAULT if wanted is None else str(wanted)
        if wanted in self.state.aliases:
            return self.state.aliases[wanted]
        if NUMBER.fullmatch(wanted) and int(wanted) in self.versions:
            return int(wanted)
        choices = ", ".join([*self.state.aliases, *map(str, sorted(self.versions)[-10:])])
        hint = f"; set it with `forecastd promote {self.name} VERSION`" if wanted == DEFAULT else ""
        raise NotFoundError(f"{self.name!r} has no version or alias {wanted[:70]!r}; it has {choices}{hint}")

    def promoted(self, version: int, alias: str) -> Aliases:
        if not ALIAS.fullmatch(alias):
            raise InputError(f"an alias must be a letter, then letters, digits, '.', '_' or '-'; found {alias!r}")
        changes: dict[str, object] = {"aliases": self.state.aliases | {alias: self.resolve(version)}}
        if alias == DEFAULT:
            changes["held"] = False
            if self.default not in (None, version):
                changes["earlier_defaults"] = (*self.state.earlier_defaults, self.default)
        return self.state.model_copy(update=changes)

    def way_back(self) -> list[int]:
        """Earlier defaults that still exist, oldest first."""
        return [v for v in self.state.earlier_defaults if v in self.versions and v != self.default]

    def rolled_back(self, is_intact: IsIntact) -> Aliases:
        if not (earlier := self.way_back()):
            raise InputError(f"{self.name!r} has no earlier default to return to")
        while earlier and not is_intact(earlier[-1]):
            earlier.pop()
        if not earlier:
            raise InputError(
                f"every earlier default of {self.name!r} is damaged; "
                "find an intact version with `forecastd models`, and promote it"
            )
        aliases = self.state.aliases | {DEFAULT: earlier.pop()}
        return Aliases(aliases=aliases, earlier_defaults=tuple(earlier), held=True, pruned=self.state.pruned)

    def pruned(self, keep: int, is_intact: IsIntact, needed: Iterable[int] = ()) -> Aliases:
        newest_first = sorted(self.versions, reverse=True)
        kept = {
            *self.state.aliases.values(),
            *needed,
            *_until_intact(keep, newest_first, is_intact),
            *_until_intact(1, reversed(self.way_back()), is_intact),
        }
        if not any(map(is_intact, kept)):
            kept.update(_until_intact(1, newest_first, is_intact))
        return self.state.model_copy(
            update={
                "pruned": (*self.state.pruned, *sorted(self.versions.keys() - kept)),
                "earlier_defaults": tuple(v for v in self.state.earlier_defaults if v in kept),
            }
        )


def _until_intact(wanted: int, versions: Iterable[int], is_intact: IsIntact) -> list[int]:
    """The first of `versions`, until `wanted` of them are intact.

    Damaged ones on the way are included: they may be half copied, or of a format that a newer release reads.
    """
    taken = []
    for version in versions:
        if wanted == 0:
            break
        taken.append(version)
        if is_intact(version):
            wanted -= 1
    return taken
