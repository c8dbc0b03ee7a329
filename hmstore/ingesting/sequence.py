"""Tell whether a file carries on from an earlier one, and where it then starts."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from hmstore import readers, schema
from hmstore.errors import InputError
from hmstore.tracking import video

#: A clock runs on from one file into the next, or a video is as long as its track, to within so many frames.
_SLACK = 1.5
#: A clock that skips more seconds than this between two files says nothing of their distance.
_LONGEST_SKIP = 3600
_NUMBERING = re.compile(r"\d+|(?<![^\W_])[a-z]$")


class UnknownStartError(InputError):
    """A file may carry on from another, but where is not known."""


@dataclass(frozen=True)
class Piece:
    """The outline of what a file gave. Times are seconds of the file."""

    file: Path
    source: str
    people: frozenset[str]
    #: The signals of a table. A video gives whatever its tracker does.
    signals: frozenset[str]
    start: float
    end: float
    rate: float
    facts: readers.Facts
    #: Whether it is motion energy in whole numbers, as MEA writes it.
    is_counts: bool

    @classmethod
    def of(cls, file: Path, data: xr.Dataset, source: str, rate: float) -> "Piece":
        time, people = data["time"].values, frozenset(data.indexes["spouse"])
        names = {str(name) for name, array in data.items() if "frame" in array.dims}
        signals = frozenset(names - {schema.CONFIDENCE.name} or names if readers.is_table(file) else ())
        is_counts = "energy" in data and not np.nan_to_num(data["energy"].values % 1).any()
        start, end = float(time[0]), float(time[-1]) + 1 / rate
        return cls(file, source, people, signals, start, end, rate, readers.Facts.of(data), is_counts)


def offset_of(piece: Piece, placed: list[tuple[Piece, float]]) -> float:
    """0, or the end of the last file that has the same variables of the same people."""
    for last, offset in reversed(placed):
        if last.source != piece.source or not last.people & piece.people:
            continue
        if not readers.is_table(piece.file):
            return offset + _after_video(last, piece)
        if last.signals & piece.signals:
            _check_same_signals(last, piece)
            return offset + _after_table(last, piece, offset)
    _check_same_start(piece, placed)
    return 0.0


def _check_same_start(piece: Piece, placed: list[tuple[Piece, float]]) -> None:
    """Times of day that differ may be those of two starts, or of two clocks that are not in step."""
    for other, offset in placed:
        start = offset + piece.facts.clock_origin - other.facts.clock_origin
        are_timed = piece.facts.clock_origin and other.facts.clock_origin
        if are_timed and _SLACK / min(piece.rate, other.rate) < abs(start) < _LONGEST_SKIP:
            raise UnknownStartError(
                f'By its time of day, beside that of "{other.file.name}", "{piece.file.name}" starts at '
                f"{start:.3f} s. If their clocks were in step, give that as its `offset` in recordings.csv; "
                "if they started together, give 0."
            )


def _check_same_signals(last: Piece, piece: Piece) -> None:
    both = f'"{last.file.name}" and "{piece.file.name}"'
    if differing := sorted(last.signals ^ piece.signals):
        raise UnknownStartError(
            f"{both} share some variables but not `{differing[0]}`, so the second may not carry on from the "
            "first. Give its `offset` in recordings.csv: 0 if they are of the same time."
        )
    if not (last.facts.is_unnamed or piece.facts.is_unnamed):
        return
    stems = {_NUMBERING.sub("", each.file.stem.lower()) for each in (last, piece)}
    is_as_long = abs(last.end - piece.end) * last.rate < _SLACK
    if last.is_counts != piece.is_counts or (is_as_long and len(stems) > 1):
        raise UnknownStartError(
            f"{both} may be two signals of the same time, and nothing names them. Give each its name as "
            "`variable` in recordings.csv. Files with the same name, such as energy, are joined end to end."
        )


def _after_table(last: Piece, piece: Piece, offset: float) -> float:
    """The seconds from the start of one table to that of the next."""
    shift = piece.facts.clock_origin - last.facts.clock_origin
    skipped = (shift + piece.start - last.end) * last.rate
    # A later first row alone may be that of a part in which the face came late.
    is_one_clock = last.facts.is_whole or piece.facts.clock_origin or skipped < _SLACK
    if -0.5 < skipped < _LONGEST_SKIP * last.rate and is_one_clock:
        return shift
    if last.facts.is_whole:
        return last.end
    raise UnknownStartError(
        f'"{last.file.name}" has rows up to {last.end:.6g} s, but its video may be longer: frames without a '
        f'face can lack a row. Give "{piece.file.name}" an `offset` in recordings.csv, which is '
        f"{f'{offset:.6g} plus ' if offset else ''}the length of that video in seconds."
    )


def _after_video(last: Piece, piece: Piece) -> float:
    """The seconds from the start of one video to that of the next."""
    before, after = video.stream_of(last.file), video.stream_of(piece.file)
    if before and after and -_SLACK / last.rate < after.start - before.start - last.end < _LONGEST_SKIP:
        return after.start - before.start
    if before and before.is_cut:
        raise UnknownStartError(
            f'"{last.file.name}" is truncated after {last.end:.1f} s, so it is unknown where '
            f'"{piece.file.name}" starts. Copy it again from the original, or give that file an `offset` in '
            "recordings.csv."
        )
    # Damaged frames at the end are not tracked, but have taken their time.
    duration = video.probe(last.file).duration
    return duration if (duration - last.end) * last.rate > _SLACK else last.end
