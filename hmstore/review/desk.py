"""The store's side of a served review. Each answer is of the store as it is now; any thread may ask."""

import itertools
import threading
from collections.abc import Sequence
from typing import Any

from hmstore import store as stores
from hmstore.errors import HmstoreError, StoreError
from hmstore.review import page, proxies, session
from hmstore.review.gallery import gallery
from hmstore.review.listing import Listing
from hmstore.review.renewal import Renewal
from hmstore.store import Store

#: So many sessions' packed tracks, and so many versions' marks, are kept in memory.
_KEPT_TRACKS, _KEPT_MARKS = 4, 8


class NotServedError(Exception):
    """The review has no such session or video, or has it no longer."""


class Desk:
    def __init__(self, store: Store, *, sessions: Sequence[str] | None, worst: int | None, reviewer: str):
        self._store, self._reviewer = store, reviewer
        self._listing = Listing(store, sessions=sessions, worst=worst)
        self.renewal = Renewal(store)
        self._order: list[str] = []
        self._videos: dict[str, proxies.Proxy] = {}
        self._people: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        self._marks: dict[str, page.Marks] = {}
        self._latest = stores.open(store.location) if store.version and not store.writable else None
        self._latest_seen: str | None = None
        self._listing_lock, self._people_lock = threading.Lock(), threading.Lock()
        self._marks_lock, self._gallery_lock = threading.Lock(), threading.Lock()
        self._listing.entries(self._now())

    def html(self) -> str:
        with self._listing_lock:
            store = self._now()
            entries = self._listing.entries(store)
            self._order = [entry["name"] for entry in entries]
        self._marks_of(store)
        return page.render(store, entries, served=True, reviewer=self._reviewer)

    def session_of(self, file: str) -> str:
        for name in self._listing.sessions(self._now()):
            if page.session_file(name) == file:
                return name
        raise NotServedError

    def after(self, name: str) -> str | None:
        """The session that the page lists next."""
        return dict(itertools.pairwise(self._order)).get(name)

    def session_script(self, name: str) -> tuple[str, list[proxies.Proxy]]:
        """A session's script, and the videos that it names."""
        store = self._now().select(session=name)
        shown, problem = session.videos(store)
        key = (name, store.track_keys()[name], tuple(store.spouses), bool(shown))
        with self._people_lock:
            people = self._people.pop(key, None)
            if people is None:
                people = session.people(store, session.findings(store)[name], drawn=bool(shown))
            _keep(self._people, key, people, most=_KEPT_TRACKS)
        self._videos |= {proxy.file: proxy for proxy in shown}
        return page.session_script(session.content(store, shown, problem, people)), shown

    def gallery_script(self) -> str:
        def clips(name: str, start: float, end: float) -> list[proxies.Proxy]:
            whole, _ = session.videos(store.select(session=name))
            cut = [proxy.cut(start, end) for proxy in whole]
            self._videos |= {proxy.file: proxy for proxy in cut}
            return cut

        with self._gallery_lock:
            self.renewal.run()
            store = self._now()
            origins = store.origins()
            filmed = [name for name in self._listing.sessions(store) if proxies.cameras(name, origins)]
            return page.gallery_script(gallery(store, filmed, clips))

    def video(self, file: str) -> proxies.Proxy:
        """The plan of a video that a script has named, unless its session or camera has left the store."""
        proxy = self._videos.get(file)
        if proxy is None or file in self.withdrawn([file]):
            raise NotServedError
        return proxy

    def withdrawn(self, files: Sequence[str]) -> list[str]:
        """Those of some videos that may be shown no longer."""
        cameras = {file: self._videos[file].camera for file in files}
        try:
            store = self._now()
        except HmstoreError:
            return list(files)
        held = list({camera.session for camera in cameras.values()} & set(store.sessions))
        origins = store.select(session=held).origins() if held else {}
        return [file for file, own in cameras.items() if own not in proxies.cameras(own.session, origins)]

    def marks(self, since: str) -> dict[str, Any]:
        """The marks of the sessions that have changed since a version, or of all if that is long past."""
        store, before = self._now(), self._marks.get(since, {})
        changed = {name: own for name, own in self._marks_of(store).items() if own != before.get(name)}
        return {"version": store.version or "", "marks": changed, "refused": []}

    def save(self, since: str, changes: list[dict[str, Any]]) -> dict[str, Any]:
        refused = self._store.mark(changes).refused if changes else []
        self.renewal.postpone()
        return self.marks(since) | {"refused": refused}

    def _marks_of(self, store: Store) -> page.Marks:
        version = store.version or ""
        with self._marks_lock:
            marks = self._marks.get(version) or page.marks(store, self._listing.sessions(store))
            _keep(self._marks, version, marks, most=_KEPT_MARKS)
        return marks

    def _now(self) -> Store:
        """The store, pinned. A tag that is held in memory would still show someone who has been removed."""
        if self._latest is not None and self._latest_seen != (latest := self._latest.version):
            if self._store.version not in self._latest.history()["version"].tolist():
                raise StoreError("This version of the store has been deleted. Start the review again.")
            self._latest_seen = latest
        return self._store.select()


def _keep(kept: dict[Any, Any], key: Any, value: Any, *, most: int) -> None:
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
