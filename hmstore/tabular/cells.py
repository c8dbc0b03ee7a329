"""What the text in a cell means."""

import datetime
import functools
import math
import re
import unicodedata
from collections.abc import Iterable

from hmstore import schema

#: The longest session.
MAX_SECONDS = 24 * 3600

#: How Excel, R, SPSS and MATLAB write a missing value, in lower case.
MISSING = frozenset(["", "na", "n/a", "nan", "<na>", "null", ".", "#n/a", "#null!"])

#: What a spreadsheet shows for the mean of no values.
NO_MEAN = "#DIV/0!"

#: Text that a spreadsheet would run. Counting apostrophes in makes the guard against it reversible.
FORMULA = r"'*\s*[=+\-@]"

#: What a frame of a timecode counts for, until the rate of its frames is known.
TIMECODE_FRAME = 0.001

_OTHER_DIMS = "time code rater event action_unit frequency order lag component summary leading following"
_TAKEN = {*schema.PERSON, *schema.LABELS, *schema.TIME_DIMS, *_OTHER_DIMS.split()}
_TAKEN |= schema.VARIABLES.keys() - schema.UNRESERVED
_NOT_WORD = re.compile(r"[\W_]+")
_GUARD = re.compile(f"^'(?={FORMULA})")
_NUMBER = re.compile(r"[-+\u2212]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}")
_CLOCK = re.compile(r"(-?)(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_TIMECODE = re.compile(r"(\d+:[0-5]\d:[0-5]\d):(\d{1,3}(?:\.\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*")
_GROUPED = re.compile(
    r"(?P<whole>[-+\u2212]?[1-9]\d{0,2}(?P<group>[,.' ])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))[.,](?P<decimals>\d+))?"
)


def clean(text: str) -> str:
    """Text without stray spaces or a guard against formulas, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", _GUARD.sub("", text)).replace("\0", "").split())


@functools.lru_cache(maxsize=2**14)
def key(name: str) -> str:
    """A header as a variable's name: `Age (months)` is `age_months`."""
    return _NOT_WORD.sub("_", name.lower()).strip("_")


def variable_name(header: str) -> str:
    """The name under which a user's column is stored: `time` is taken, so that one is `time_column`."""
    name = key(header)[:90].rstrip("_")
    return f"{name}_column" if name in _TAKEN else name


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The decimal mark of a table's numbers, or "" if they use both. `1,234` proves neither."""
    marked = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    sure = [cell for cell in marked if not _MAYBE_THOUSANDS.fullmatch(cell)]
    if not sure and separator == ";":  # Where semicolons separate, points group thousands.
        return "," if marked else "."
    marks = {"," if "," in cell else "." for cell in sure}
    return "" if len(marks) == 2 else next(iter(marks), ".")


def number(text: str, mark: str) -> float:
    """A cell's number, NaN if it is missing. The ValueError for anything else completes a sentence."""
    if not is_number(text):
        if is_missing(text):
            return math.nan
        raise ValueError("is not a number. Correct it, or leave the cell empty.")
    doubtful = _MAYBE_THOUSANDS.fullmatch(text)
    if doubtful and doubtful[1] != mark:
        raise ValueError("could be a decimal or thousands. Use one decimal mark, and no thousands separator.")
    value = float(text.replace(",", ".").replace("\u2212", "-"))
    if math.isinf(value):
        raise ValueError("is too large. Correct it, or leave the cell empty.")
    return value


def seconds(text: str, mark: str) -> float:
    """A cell's time, written as seconds, `mm:ss.s` or `h:mm:ss.s`."""
    clock = _CLOCK.fullmatch(text)
    if clock:
        sign, hours, minutes, rest = clock.groups("0")
        total = 3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", "."))
        return round(-total if sign else total, 9)
    if is_number(text) or is_missing(text):
        return number(text, mark)
    raise ValueError("is not a time. Write seconds, mm:ss.s or h:mm:ss.s.")


def moment(text: str, mark: str) -> float:
    """A cell's time as `seconds` reads it or, for an ISO date with a time, the seconds since 1970."""
    if not _DATE.fullmatch(text):
        return seconds(text, mark)
    try:
        date = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("is not a time. Write seconds, or a date as 2024-01-31 14:05:00.250.") from None
    return date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()


def is_timecode(text: str) -> bool:
    return _TIMECODE.fullmatch(text) is not None


def timecode(text: str, mark: str) -> float:
    """The whole seconds of `h:mm:ss:ff`, plus `TIMECODE_FRAME` for each frame."""
    if not (code := _TIMECODE.fullmatch(text)):
        raise ValueError("is not a timecode. Write h:mm:ss:ff, as in the first row.")
    return round(seconds(code[1], mark) + float(code[2]) * TIMECODE_FRAME, 9)


def ungrouped(text: str) -> float | None:
    """The number in `1,250.25` or `1.250.000`, whose marks for thousands can be nothing else."""
    if is_number(text) or not (found := _GROUPED.fullmatch(text)):
        return None
    whole = found["whole"].replace(found["group"], "").replace("\u2212", "-")
    return float(f"{whole}.{found['decimals'] or 0}")
