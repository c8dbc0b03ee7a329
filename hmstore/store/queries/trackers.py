"""Whether a view's sessions were measured by different versions of a tracker."""

import pandas as pd

from hmstore import phrases, schema
from hmstore.store.queries.view import View

#: The trackers whose first version recorded no number. Any other source without one is a file format.
_ONCE_UNNUMBERED = ("mesh", "corners")


def version_notes(view: View) -> list[str]:
    """A note if the sessions' trackers differ in version."""
    source, version = schema.SOURCE.name, schema.TRACKER_VERSION.name
    if not {source, version} <= set(view.names) or not schema.is_track_fact(
        version, view.spec(version).attrs
    ):
        return []
    sessions = pd.DataFrame({"tracker": map(_tracker, view.values(source)), "version": view.values(version)})
    tracked = sessions[sessions["tracker"].isin(_ONCE_UNNUMBERED) | sessions["version"].notna()]
    tracked = tracked.fillna({"version": schema.FIRST_TRACKER_VERSION})
    if tracked["version"].nunique() < 2:
        return []
    listed = phrases.joined(
        f"`{tracker}` version {number:g} in {phrases.counted(count, 'session')}"
        for (tracker, number), count in tracked.groupby(["tracker", "version"]).size().items()
    )
    return [
        f"Tracker versions are mixed: {listed}. They measure the same movement differently. Ingest the "
        "videos again, or select the sessions of one `tracker_version`."
    ]


def _tracker(source: str) -> str:
    """Of a session's sources, which are joined by +."""
    return next((name for name in source.split("+") if name in _ONCE_UNNUMBERED), source)
