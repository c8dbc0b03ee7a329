"""Share a view's events as ELAN files, each on the clock of a recording."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.store.queries import events
from hmstore.store.queries.labels import EventKind
from hmstore.store.queries.view import View
from hmstore.store.sharing import eaf
from hmstore.store.sharing.contents import SharedView
from hmstore.store.sharing.omissions import Omissions
from hmstore.store.storage import fingerprints, layout

#: What some file system refuses in a name, and the sign that stands for those.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.')
_NAMED = 6


@dataclass
class Document:
    """The events of those recordings of a session that start together."""

    #: The session's time when they start.
    zero: float
    videos: list[Path] = field(default_factory=list)
    tiers: dict[tuple[str, str, str], eaf.Tier] = field(default_factory=dict)

    def tier(self, spouse: str, label: str, source: str) -> eaf.Tier:
        return self.tiers.setdefault((spouse, label, source), eaf.Tier(spouse, label, source))


def write(view: SharedView, kinds: list[EventKind], path: Path, *, media: bool, omitted: Omissions) -> None:
    """One file if the path ends in .eaf, and else a folder."""
    is_single = path.suffix.lower() == ".eaf"
    if is_single and len(view.rows) > 1:
        raise InputError(
            f"An ELAN file holds one session, and there are {len(view.rows)}. Choose one with --sessions, or "
            f'give a name without an ending, such as "{path.stem}", to get a folder with a file for each.'
        )
    if not is_single:
        path.mkdir()
    listed = dict(list(events.intervals(view, kinds).groupby("session")))
    split, cut = [], []
    for n, session in enumerate(view.sessions):
        one, rows = view.take([n]), listed.get(session, pd.DataFrame(columns=events.COLUMNS))
        recordings = _recordings(one)
        documents, own = _documents(recordings, is_single=is_single)
        _add_empty_tiers(one, kinds, own)
        if _add_events(one, rows, own):
            cut.append(session)
        if len({zero for places in recordings.values() for zero in places}) > 1:
            split.append(session)
        paths = [path] if is_single else _paths(path, session, len(documents))
        for file, document in zip(paths, documents, strict=True):
            place = {spouse: n for n, spouse in enumerate(["", *view.spouses])}
            tiers = sorted(document.tiers.values(), key=lambda tier: (place[tier.spouse], tier.label))
            eaf.write(file, tiers, document.videos if media else [])
    if split:
        omitted.note(_of_clocks(split, is_single=is_single))
    if cut:
        omitted.add(
            "they lie before the recording", f"events or their starts in {phrases.first_of(cut, _NAMED)}"
        )


def _recordings(one: View) -> dict[str, dict[float, list[Path]]]:
    """For each shared person, when their videos start; for one who has none, their tables."""
    origin: dict[str, Any] = one.snapshot.records(layout.ORIGIN, one.rows)[0] or {}
    # `Store.write` takes any JSON as an origin, and only ingest's has a recipe.
    placed = origin.get("recordings", []) if "recipe" in origin else []
    found: dict[str, dict[float, list[Path]]] = {}
    for spouse in np.compress(one.shown[0], one.spouses).tolist():
        own = [each for each in placed if each["spouse"] == spouse]
        for each in [each for each in own if each["video"]] or own:
            videos = found.setdefault(spouse, {}).setdefault(each["offset"], [])
            videos += [Path(each["file"])] if each["video"] else []
    return found


def _documents(
    recordings: dict[str, dict[float, list[Path]]], *, is_single: bool
) -> tuple[list[Document], dict[str, list[Document]]]:
    """A session's documents in the order of time, and each person's. "" has those of the earliest person."""
    zeros = sorted({zero for places in recordings.values() for zero in places}) or [0.0]
    documents = {zero: Document(zero) for zero in (zeros[:1] if is_single else zeros)}
    first, own = documents[zeros[0]], {}
    for spouse, places in recordings.items():
        own[spouse] = [documents[zero] for zero in sorted(places) if zero in documents] or [first]
        for zero in places.keys() & documents.keys():
            documents[zero].videos += [video for video in places[zero] if video not in documents[zero].videos]
    own[""] = min(own.values(), key=lambda theirs: theirs[0].zero, default=[first])
    return list(documents.values()), own


def _add_empty_tiers(one: SharedView, kinds: list[EventKind], own: dict[str, list[Document]]) -> None:
    """A coder needs a place for what the detection has missed."""
    for kind in kinds:
        name = kind.variable
        if (
            name
            and fingerprints.stored(one.snapshot, name, one.rows)[0]
            and one.rows[0] not in one.withheld.get(name, ())
        ):
            for spouse in np.compress(one.present[0], one.spouses).tolist():
                for document in own.get(spouse, own[""]):
                    document.tier(spouse, kind.label, name)


def _add_events(one: View, rows: pd.DataFrame, own: dict[str, list[Document]]) -> bool:
    """Put each event with the recording in which it starts, and say whether any starts before all."""
    length, is_cut = one.n_frames[0] / one.snapshot.layout.fps, False
    for row in rows.itertuples():
        documents = own.get(row.spouse, own[""])
        document = documents[max(bisect.bisect([each.zero for each in documents], row.start) - 1, 0)]
        start = row.start - document.zero
        end = (max(length, row.start) if np.isnan(row.end) else row.end) - document.zero
        is_cut |= start < 0
        if start >= 0 or end > 0:
            document.tier(row.spouse, row.label, row.source).spans.append((max(start, 0), end))
    return is_cut


def _paths(folder: Path, session: str, count: int) -> Iterator[Path]:
    stem = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", session)
    for number in range(1, count + 1):
        yield folder / (f"{stem}.eaf" if count == 1 else f"{stem}.{number}.eaf")


def _of_clocks(sessions: list[str], *, is_single: bool) -> str:
    opening = f"The recordings of {phrases.first_of(sessions, _NAMED)} start at different times"
    back = "To read a file back, name its recording in the column `recording` of events.csv."
    if is_single:
        return f"{opening}. The file counts the seconds of the first; a folder gets a file for each. {back}"
    return f"{opening}, so each start has a file of its own, numbered from the earliest. {back}"
