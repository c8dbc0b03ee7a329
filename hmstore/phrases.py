"""Turns of phrase that messages and pages share."""

import difflib
from collections.abc import Iterable, Sequence


def closest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that a name is a slip for, if any is close."""
    # Excel drops the zeros from an id such as 007.
    plain = {choice.casefold().lstrip("0"): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold().lstrip("0"), plain, n=1, cutoff=0.7)
    return plain[close[0]] if close else None


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A question to end a message with, if one of the choices is close to the name."""
    close = closest(name, choices)
    return f' Did you mean "{close}"?' if close else ""


def counted(count: int, noun: str) -> str:
    """As in "1 session" and "1,200 sessions"."""
    return f"{count:,} {plural(count, noun)}"


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def duration(seconds: float) -> str:
    """In minutes, or from two hours on in hours."""
    return f"{seconds / 3600:,.1f} h" if seconds >= 7200 else f"{seconds / 60:.1f} min"


def first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names if len(names) <= most else [*names[:most], "..."])


def joined(items: Iterable[str], conjunction: str = "and") -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} {conjunction} {last}" if first else last
