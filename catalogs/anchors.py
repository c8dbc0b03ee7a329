"""Which of a session's recordings a coding or rating file counts the seconds of."""

import itertools
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from hmstore import schema
from hmstore.catalogs.catalog import Anchor, Session
from hmstore.catalogs.coding.tiers import Medium
from hmstore.catalogs.sheet import Row
from hmstore.errors import InputError
from hmstore.phrases import first_of
from hmstore.tabular import cells

_NAMED = 6
_SUFFIX = re.compile(r"\.\d?[a-z]\w{0,4}$")


def _parts(path: object) -> list[str]:
    return cells.clean(str(path)).casefold().replace("\\", "/").split("/")


def stems(path: object) -> set[str]:
    """A file's name with and without its ending."""
    name = _parts(path)[-1]
    return {name, _SUFFIX.sub("", name)}


def likeness(one: object, other: object) -> int:
    """How far two paths agree from their ends; 0 if their stems differ. A table has its video's stem."""
    ours, theirs = _parts(one), _parts(other)
    if not ours[-1] or stems(one).isdisjoint(stems(other)):
        return 0
    folders = zip(reversed(ours[:-1]), reversed(theirs[:-1]), strict=False)
    shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], folders)))
    return 1 + (ours[-1] == theirs[-1]) + 2 * shared


def likest(name: object, paths: Sequence[object]) -> list[int]:
    """The places of the paths that a name may stand for."""
    scores = [likeness(name, path) for path in paths]
    best = max(scores, default=0)
    return [place for place, score in enumerate(scores) if score == best > 0]


def named_recordings(row: Row, session: Session) -> list[int]:
    """The numbers of the recordings that a row's `recording` stands for; none if it is blank."""
    name, files = row.optional("recording"), [recording.file for recording in session.recordings]
    found = likest(name, files)
    if name and not found:
        known = first_of([file.name for file in files], _NAMED)
        row.complain(f'session "{session.name}" has no recording "{name}", only {known}.')
    return found


def anchor_of(row: Row, session: Session, media: Sequence[Medium] = ()) -> Anchor:
    """The recordings that a row's file may belong to: those that the row names, or the file, or else all."""
    numbers = named_recordings(row, session)
    files = [recording.file for recording in session.recordings]
    chosen = _named_media(row, media)
    coded = [(number, medium) for medium in chosen for number in likest(medium.path, files)]
    pairs = [(number, medium) for number, medium in coded if not numbers or number in numbers]
    # Where a first file is a recording too, the catalog says how far on its sequels start.
    pairs = [pair for pair in pairs if not pair[1].is_sequel] or pairs
    if pairs:
        origins = {
            n: _origin(row, _best(files[n], [m for number, m in pairs if number == n])) for n, _ in pairs
        }
    else:
        firsts = [medium for medium in chosen if not medium.is_sequel]
        origins = dict.fromkeys(numbers or range(len(files)), _origin(row, firsts or chosen))
    return Anchor(f"{row.sheet.name}, row {row.number}", origins)


def _named_media(row: Row, media: Sequence[Medium]) -> Sequence[Medium]:
    name = row.optional("media")
    if not name or not media:
        return media
    if found := likest(name, [medium.path for medium in media]):
        return [media[place] for place in found]
    raise InputError(f'"{row["file"]}" has no media "{name}", only {_names(media)}.')


def _best(file: object, media: Sequence[Medium]) -> list[Medium]:
    return [media[place] for place in likest(file, [medium.path for medium in media])]


def _origin(row: Row, media: Sequence[Medium]) -> float:
    """The one origin of some media. What was tracked is a video, so beside one a sound does not count."""
    videos = [m for m in media if PurePosixPath(m.path).suffix.lower() in schema.VIDEO_SUFFIXES]
    origins = {medium.origin for medium in videos or media}
    if len(origins) > 1:
        raise InputError(
            f'the media of "{row["file"]}" start at different times, and none is named as a recording is. '
            f"Add a column `media` that says which was tracked: {_names(videos or media)}."
        )
    return next(iter(origins), 0.0)


def _names(media: Sequence[Medium]) -> str:
    return first_of([re.split(r"[\\/]", medium.path)[-1] for medium in media], _NAMED)
