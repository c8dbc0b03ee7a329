"""Tell which stored session each of a catalog's is. A session is known by its recordings, not its name."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hmstore import catalogs
from hmstore.catalogs import Catalog, Session
from hmstore.errors import InputError
from hmstore.ingesting import contents
from hmstore.ingesting.job import entry_of
from hmstore.ingesting.origin import Entry, Origin, Stamp
from hmstore.store import Withdrawn


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A session of the catalog, of the store, or of its history."""

    name: str
    entries: list[Entry]
    paths: set[str]
    origin: Origin = field(default_factory=Origin)
    withdrawn: Withdrawn | None = None

    @classmethod
    def stored(cls, name: str, origin: Origin, withdrawn: Withdrawn | None = None) -> "_Candidate":
        paths = {placed["file"] for placed in origin.recordings}
        return cls(name, origin.recipe.recordings, paths, origin, withdrawn)

    @functools.cached_property
    def files(self) -> set[str]:
        return {entry["file"] for entry in self.entries}

    @functools.cached_property
    def faces(self) -> set[tuple[str, contents.Seat]]:
        return contents.faces_in(self.entries)


def _has_same_faces(new: _Candidate, old: _Candidate) -> bool:
    return new.faces == old.faces if new.faces else new.files == old.files


def _has_same_paths(new: _Candidate, old: _Candidate) -> bool:
    return new.paths == old.paths and _has_same_faces(new, old)


def _shares_a_face(new: _Candidate, old: _Candidate) -> bool:
    if not new.faces:
        return bool(new.files & old.files)
    return any(file == same and seat.may_be(other) for file, seat in new.faces for same, other in old.faces)


def _shares_a_file(new: _Candidate, old: _Candidate) -> bool:
    return bool(new.files & old.files or new.paths & old.paths)


@dataclass
class Matching:
    """What ingesting a catalog does to the store's list of sessions."""

    #: What the store knows of each of the catalog's sessions that it has or has had.
    origins: dict[str, Origin] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    restore: dict[str, Withdrawn] = field(default_factory=dict)
    withdraw: list[str] = field(default_factory=list)
    #: Sessions that the catalog does not list, and may not withdraw although they came from its folder.
    unlisted: list[str] = field(default_factory=list)
    #: Names that the store has given to data from elsewhere.
    clashes: set[str] = field(default_factory=set)
    #: Loose files that are part of another catalog's session, each with the name of that.
    taken: dict[str, str] = field(default_factory=dict)
    #: New sessions whose recordings another catalog still lists, each with its name there.
    twins: dict[str, str] = field(default_factory=dict)
    #: The places that this catalog has moved or been copied from.
    moved_from: set[str] = field(default_factory=set)
    #: The other sources whose sessions it takes over.
    shared_with: set[str] = field(default_factory=set)


class Matcher:
    """Pairs the surest first: the same name and faces, the same faces, and last the name alone."""

    def __init__(self, catalog: Catalog, origins: Mapping[str, Origin], stamps: Mapping[str, Stamp]):
        self.catalog, self.home, self.stamps = catalog, str(catalog.home), dict(stamps)
        self.free = {name: _Candidate.stored(name, origin) for name, origin in origins.items()}
        self._stored = list(self.free.values())
        self.open = {session.name: self._listed(session) for session in catalog.sessions}
        self.pairs: dict[str, _Candidate] = {}
        self.result = Matching()
        self._names_at = functools.cache(_names_at)

    def match(self, withdrawn: Callable[[], list[Withdrawn]]) -> Matching:
        if not self.catalog.is_listed:
            self._leave_listed_files()
        self._pair_by_name(_has_same_faces)
        self._pair_by_content(_has_same_paths, self._leavers())
        self._pair_by_content(_has_same_faces, self._leavers())
        self._pair_by_name(_shares_a_file)
        self._pair_by_content(_shares_a_face, self._leavers())
        homes = self._homes() - self._strangers()
        self._pair_by_name(lambda _, old: old.origin.source in homes)
        if self.open:
            self._pair_with_history(withdrawn())
        self._settle_names(homes)
        self._settle_unlisted(homes)
        self.result.shared_with = homes - {self.home, *self.result.moved_from}
        for name, old in self.pairs.items():
            self.result.origins[name] = old.origin
            if old.withdrawn:
                self.result.restore[name] = old.withdrawn
            elif old.name != name:
                self.result.rename[old.name] = name
        for new, found in self._alike(_has_same_faces, self.free.values()).items():
            if found and found[0].origin.source not in homes:
                self.result.twins[new.name] = found[0].name
        return self.result

    def _listed(self, session: Session) -> _Candidate:
        paths = [session.paths[recording.file] for recording in session.recordings]
        moved = {} if all(path in self.stamps for path in paths) else self._moved_files
        digests = [contents.last_digest(path, self.stamps, moved) for path in paths]
        return _Candidate(session.name, list(map(entry_of, session.recordings, digests)), set(paths))

    @functools.cached_property
    def _moved_files(self) -> dict[str, Stamp]:
        """The files that a missing one may be known by. Another catalog's may just have the same names."""
        return {
            path: stamp
            for origin in (old.origin for old in self._stored)
            if origin.source == self.home or _is_gone(origin)
            for path, stamp in origin.files.items()
            if not Path(path).exists()
        }

    def _leave_listed_files(self) -> None:
        """A loose file says less than a catalog's rows do, so it changes no session that a catalog lists."""
        has_table = functools.cache(lambda source: catalogs.lists_recordings(Path(source)))
        listed = [old for old in self.free.values() if old.origin.listed is not False and old.files]
        listed = [old for old in listed if old.origin.listed or has_table(old.origin.source)]
        for new, found in self._alike(_shares_a_file, listed).items():
            kept = [old for old in found if has_table(old.origin.source) or old.files != new.files]
            if kept:
                self.result.taken[new.name] = kept[0].name
                del self.open[new.name]

    def _homes(self) -> set[str]:
        """The catalog's folder, and those of which it shows itself a copy by the sessions that it shares."""
        return {self.home} | {old.origin.source for old in self.pairs.values()}

    def _strangers(self) -> set[str]:
        """The catalogs still in place that differ from this one in half of the names that both have."""
        shared = Counter(old.origin.source for old in self.pairs.values())
        namesakes = [self.free[name].origin for name in self.open.keys() & self.free.keys()]
        differing = Counter(origin.source for origin in namesakes if not _is_gone(origin))
        return {source for source, count in differing.items() if count >= shared[source]} - {self.home}

    def _leavers(self) -> list[_Candidate]:
        """The stored sessions whose names have left the source that they came from."""
        homes, files = self._homes(), {file for new in self.open.values() for file in new.files}
        folders = {Path(path).parent for new in self.open.values() for path in new.paths}

        def has_left(old: _Candidate) -> bool:
            if old.origin.source in homes:
                return True
            if catalogs.lists_recordings(Path(old.origin.source)):
                names = self._names_at(old.origin.source)
                return names is not None and old.name not in names
            # A loose file names its session only for want of a catalog.
            beside = [path for path in map(Path, old.paths) if path.parent in folders and path.is_file()]
            return self.catalog.is_listed or not beside

        return [old for old in self.free.values() if old.files & files and has_left(old)]

    def _pair_by_name(self, test: Callable[[_Candidate, _Candidate], bool]) -> None:
        for name in [
            name for name, new in self.open.items() if name in self.free and test(new, self.free[name])
        ]:
            self._pair(name, self.free[name])

    def _pair_by_content(
        self, test: Callable[[_Candidate, _Candidate], bool], pool: list[_Candidate]
    ) -> None:
        """Sessions may share a file, so a pair counts only if neither has another candidate."""
        alike = self._alike(test, pool)
        wanted = Counter(old for found in alike.values() for old in found)
        for new, found in alike.items():
            if len(found) == 1 and wanted[found[0]] == 1:
                self._pair(new.name, found[0])

    def _pair_with_history(self, withdrawn: list[Withdrawn]) -> None:
        pool = [_Candidate.stored(each.name, Origin.of(each.origin), each) for each in withdrawn]
        self.stamps = {path: stamp for old in pool for path, stamp in old.origin.files.items()} | self.stamps
        self.open = {s.name: self._listed(s) for s in self.catalog.sessions if s.name in self.open}
        for new, found in self._alike(_shares_a_file, pool).items():
            if namesakes := [old for old in found if old.name == new.name]:
                self._pair(new.name, namesakes[0])
        for test in (_has_same_paths, _has_same_faces, _shares_a_face):
            returned = set(self.pairs.values())
            self._pair_by_content(test, [old for old in pool if old not in returned])

    def _alike(
        self, test: Callable[[_Candidate, _Candidate], bool], pool: Iterable[_Candidate]
    ) -> dict[_Candidate, list[_Candidate]]:
        """For each open session, those of the pool that share a file with it and pass a test."""
        by_file = defaultdict(list)
        for old in pool if self.open else []:
            for file in old.files | old.paths:
                by_file[file].append(old)
        sharing = {
            new: dict.fromkeys(old for file in new.files | new.paths for old in by_file[file])
            for new in self.open.values()
        }
        return {new: [old for old in found if test(new, old)] for new, found in sharing.items()}

    def _pair(self, name: str, old: _Candidate) -> None:
        self.pairs[name] = old
        del self.open[name]
        if not old.withdrawn:
            del self.free[old.name]

    def _settle_names(self, homes: set[str]) -> None:
        """A session takes a stored name only from one of its own source, which is then withdrawn."""
        self.result.clashes = self.open.keys() & self.free.keys()
        refused: set[str] = set()
        while wanted := [name for name in self.pairs if name in self.free]:
            name = wanted[0]
            if self.free[name].origin.source in homes and name not in refused:
                self.result.withdraw.append(self.free.pop(name).name)
                continue
            self.result.clashes.add(name)
            old = self.pairs.pop(name)
            if not old.withdrawn:
                self.free[old.name] = old
                refused.add(old.name)
        self.result.clashes |= self.open.keys() & self.free.keys()
        self.free = {name: old for name, old in self.free.items() if name not in refused}

    def _settle_unlisted(self, homes: set[str]) -> None:
        """Only a table of recordings can leave a session out. A video may just be gone from its folder."""
        is_listed = self.catalog.is_listed
        sources = {old.origin.source: old.origin for old in self.pairs.values()}
        for source in (homes - {self.home}) & sources.keys() if self.catalog.home.is_dir() else []:
            origin = sources[source]
            if origin.listed in (is_listed, None) and (_is_gone(origin) or self._copies(source)):
                self.result.moved_from.add(source)
        for name, old in self.free.items() if is_listed else []:
            is_own = old.origin.source in (self.home, *self.result.moved_from)
            if is_own and old.origin.listed is not None:
                self.result.withdraw.append(name)
            elif is_own or (old.origin.listed and old.origin.source in homes):
                self.result.unlisted.append(name)

    def _copies(self, source: str) -> bool:
        """Whether the catalog's folder is a copy of another, with all the recordings that it supplied."""
        if self.catalog.is_bare:
            return False
        stored = [old for old in [*self.pairs.values(), *self.free.values()] if old.origin.source == source]
        return not self.catalog.home.is_relative_to(source) and all(
            path.is_relative_to(source) and (self.catalog.home / path.relative_to(source)).is_file()
            for old in stored
            for path in map(Path, old.paths)
        )


def _is_gone(origin: Origin) -> bool:
    """Whether the catalog that a session came from has left its place."""
    source = Path(origin.source)
    return not (catalogs.lists_recordings(source) if origin.listed else source.exists())


def _names_at(source: str) -> set[str] | None:
    """The sessions that another catalog lists now; None if it cannot be read."""
    try:
        return {session.name for session in catalogs.read(source).sessions}
    except (InputError, OSError):
        return None
