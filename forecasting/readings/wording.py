"""Pieces of messages. They keep the user's own text short."""

from collections.abc import Callable, Sequence

Where = Callable[[int], str]  # Says where a row is in the user's input.


def quote(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 40 else shown[:37] + "...")


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(quote, names[:8])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
