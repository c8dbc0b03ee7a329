"""The review page, and the scripts that bring it its data. A folder and the server give the same."""

import json
import math
from pathlib import Path
from typing import Any

from hmstore import markup
from hmstore.privacy import private_texts, shown_name
from hmstore.review import proxies
from hmstore.store import Store

GALLERY = "data/gallery.js"
FOLDER_WARNING = "This folder shows faces, with sound. Keep it as private as the videos."
_SERVED_WARNING = "This page shows faces. Keep its address to yourself."

#: By session, with the names of motion types under "".
Marks = dict[str, list[dict[str, Any]]]


def render(store: Store, entries: list[dict[str, Any]], *, served: bool = False, reviewer: str = "") -> str:
    """The page for the sessions in `entries`, with the marks that are in force in a pinned store."""
    detected = [label for labels in store.detected.values() for label in labels]
    names = [entry["name"] for entry in entries]
    used = store.select(session=names).events["label"] if names else []
    coded = sorted(set(used) - set(private_texts(used)))
    study = {
        "id": study_id(store),
        "served": served,
        "reviewer": reviewer,
        "version": store.version or "",
        "fps": store.fps,
        "spouses": store.spouses,
        "labels": list(dict.fromkeys([*detected, *coded])),
        "sessions": entries,
        "marks": marks(store, names),
        # By these a folder knows which of its browser's changes the store has, even if lifted since.
        "applied": [] if served else sorted(set(store.marks(history=True)["at"]) - {""}),
    }
    return markup.render(
        "hmstore.review",
        title=shown_name(store.attrs) or Path(store.location).stem,
        simulated=store.attrs.get("simulated", False),
        warning=_SERVED_WARNING if served else FOLDER_WARNING,
        study=study,
    )


def study_id(store: Store) -> str:
    """A hexadecimal text that stays with a store, wherever it is moved."""
    return proxies.digest(store.created or (shown_name(store.attrs), store.sessions))


def marks(store: Store, sessions: list[str]) -> Marks:
    """The marks in force in these sessions, and the names of the motion types."""
    table = store.marks()
    found: Marks = {name: [] for name in ["", *sessions]}
    for mark in table.astype(object).where(table.notna(), None).to_dict("records"):
        if mark["session"] in found:
            found[mark["session"]].append(mark)
    return found


def tracked_as(marks: list[dict[str, Any]], spouse: str, time: float) -> str:
    """The tracker's name for whom the store serves as `spouse` at a time, by a session's marks."""
    for mark in marks:
        if mark["kind"] == "swapped" and mark["start"] <= time < (mark["end"] or math.inf):
            spouse = {mark["spouse"]: mark["other"], mark["other"]: mark["spouse"]}.get(spouse, spouse)
    return spouse


def session_file(name: str) -> str:
    return f"data/{proxies.digest(name)}.js"


def session_script(content: dict[str, Any]) -> str:
    return f"sessionLoaded({json.dumps(content)});\n"


def gallery_script(content: dict[str, Any]) -> str:
    return f"galleryLoaded({json.dumps(content)});\n"
