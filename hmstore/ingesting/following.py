"""Make the sessions that a store has follow their catalog, in all that needs no recording to be read."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.catalogs import Catalog
from hmstore.ingesting import casting, events
from hmstore.ingesting.job import Job, Options, jobs_of
from hmstore.ingesting.matching import Matcher, Matching
from hmstore.ingesting.origin import Origin, Stamp
from hmstore.ingesting.workers import guarded
from hmstore.store import Order, Recast, Revision, Statement, Tally, owner_named

#: The columns that ingest itself fills, and so drops when no session has them any more.
_MEASURED = {*schema.TRACK_FACTS, schema.FACE_WIDTH.name, schema.RATING_BIN.name}


@dataclass
class Following:
    """A catalog against one state of a store."""

    catalog: Catalog
    matching: Matching
    jobs: list[Job]
    #: By session, why it can be brought up to date only in its columns, scores and events.
    failures: dict[str, str]
    #: The sessions that have something to be tracked or read.
    due: list[Job] = field(default_factory=list)
    recasts: dict[str, Recast] = field(default_factory=dict)
    #: Those of the recast sessions whose new seats say what a review's swap has said.
    unswapped: list[str] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)
    #: The sessions that were taken over with facts that only their earlier catalog states.
    mixed: list[str] = field(default_factory=list)
    #: The sessions of format 1 that are met for the first time, and have facts that it does not state.
    kept: list[str] = field(default_factory=list)
    #: The results that have gone with the last event.
    dropped: list[str] = field(default_factory=list)
    #: The merged store whose groups the catalog's belong to, and the names that keep them apart.
    lab: str = ""
    groups: dict[str, str] = field(default_factory=dict)
    #: The columns in which withdrawn sessions had a value.
    emptied: set[str] = field(default_factory=set)
    #: The store's frame rate, once there is a store.
    fps: float = math.nan

    @classmethod
    def of(
        cls,
        catalog: Catalog,
        revision: Revision | None,
        options: Options,
        stamps: Mapping[str, Stamp],
        failures: Mapping[str, str],
    ) -> "Following":
        """Work out what is to be done, and change nothing. A store that is yet to be made has no revision."""
        records = revision.origins() if revision else {}
        origins = {name: Origin.of(record) for name, record in records.items()}
        matching = Matcher(catalog, origins, stamps).match(revision.withdrawn if revision else list)
        jobs = jobs_of(catalog, matching.origins, origins.values(), options, stamps)
        following = cls(catalog, matching, [], dict(failures), fps=revision.fps if revision else math.nan)
        for job in jobs:
            following._plan(job)
        return following

    def _plan(self, job: Job) -> None:
        if job.name in self.matching.taken:
            self.failures.pop(job.name, None)
            return
        if job.name in self.matching.clashes:
            self.failures.setdefault(
                job.name,
                f"{job.quoted} would replace other data that the store has under this name. "
                "Rename the session, or remove the stored one first.",
            )
            return
        self.jobs.append(job)
        if job.name in self.matching.origins:
            if job.previous.rated_by in self.matching.moved_from:
                job.previous = replace(job.previous, rated_by=job.source)
            if problem := guarded(job, lambda: self._recast(job)):
                self.failures.setdefault(job.name, problem)
        if job.name not in self.failures:
            is_done = guarded(job, lambda: job.is_done)
            if isinstance(is_done, str):
                self.failures[job.name] = is_done
            elif not is_done:
                self.due.append(job)

    def _recast(self, job: Job) -> None:
        if not job.is_tracked:
            faces, job.previous = casting.recast(job)
            if faces:
                self.recasts[job.name] = Recast(faces, job.previous.supplied)

    @property
    def owner(self) -> str:
        return _owner(str(self.catalog.home))

    @property
    def predecessors(self) -> list[str]:
        return [_owner(source) for source in self.matching.moved_from]

    @property
    def kin(self) -> list[str]:
        return [_owner(source) for source in self.matching.shared_with]

    def apply(self, revision: Revision, *, same_groups: bool) -> None:
        """Withdraw, rename and bring back sessions, rename their people, and state their facts."""
        matching = self.matching
        self.emptied.update(revision.filled(matching.withdraw))
        revision.replace_sessions(
            withdraw=matching.withdraw, rename=matching.rename, restore=matching.restore
        )
        self.unswapped = revision.recast(self.recasts)
        stored = [job for job in self.jobs if job.name in matching.origins]
        self._update_origins(revision, stored)
        ledgers = revision.ledgers()
        if not same_groups:
            self.lab = next((ledgers[job.name].lab for job in stored), "")
            stated = self.catalog.variables.get(schema.GROUP.name)
            self.groups = revision.group_names(self.lab, [] if stated is None else stated.values.tolist())
        # Whoever withdrew a session has given up all that they said of it.
        former = [_owner(matching.origins[name].source) for name in matching.restore]
        returned = self._with_events([job for job in stored if job.name in matching.restore])
        self._state(revision, replace(returned, predecessors=[*self.predecessors, *former]))
        self._state(revision, self._with_events([job for job in stored if job.name not in matching.restore]))
        listed, owners = {session.name for session in self.catalog.sessions}, {self.owner, *self.predecessors}
        for name, ledger in ledgers.items() if self.catalog.is_listed else []:
            if name not in listed and not owners.isdisjoint(ledger.claims):
                nothing = xr.Dataset(coords={"session": [name]})
                self._state(revision, Statement(self.owner, nothing, None, self.predecessors, ledger.lab))
        if not self.catalog.is_bare:
            self.kept = revision.unclaimed(
                [j.name for j in stored if matching.origins[j.name].listed is None]
            )
        if self.kin and self.catalog.is_listed:
            ledgers, kin = revision.ledgers(), set(self.kin)
            self.mixed = [job.name for job in stored if not kin.isdisjoint(ledgers[job.name].claims)]

    def _update_origins(self, revision: Revision, stored: list[Job]) -> None:
        """Note whose the sessions are now and, unless they have yet to be read, where their files are."""
        unsettled, changed = {*self.failures, *(job.name for job in self.due)}, {}
        for job in stored:
            job.previous = replace(job.previous, source=job.source, listed=job.is_listed)
            origin = job.previous if job.name in unsettled else job.updated(job.previous)
            if origin != self.matching.origins[job.name]:
                changed[job.name] = asdict(origin)
        revision.set_origins(changed)

    def _state(self, revision: Revision, statement: Statement) -> None:
        if not statement.variables.sizes["session"]:
            return
        for name, tally in revision.state(statement).items():
            self.tallies[name] = self.tallies.get(name, Tally()) + tally

    def _with_events(self, jobs: list[Job]) -> Statement:
        """All that is stated of stored sessions. A track that is read again takes its events along."""
        placed = {job.name: job.placed_events(job.previous, self.fps) for job in jobs}
        return events.stating(self.statement(list(placed)), placed)

    def statement(self, sessions: list[str]) -> Statement:
        """The columns and scores of some sessions."""
        variables = xr.Dataset(coords={"session": sessions})
        if "session" in self.catalog.variables.dims:
            variables = self.catalog.variables.sel(session=sessions)
        if self.groups:
            stated = variables[schema.GROUP.name]
            names = np.array([self.groups.get(group, group) for group in stated.values], dtype=object)
            variables = variables.assign({schema.GROUP.name: stated.copy(data=names)})
        return Statement(self.owner, variables, None, self.predecessors, self.lab)

    def labels(self, jobs: list[Job]) -> dict[str, list[str]]:
        """The roles, codes and raters of some sessions, in the catalog's order."""
        labels = {
            "spouse": [name for job in jobs for r in job.session.recordings for name in r.people],
            "code": [],
            "rater": [rating.rater for job in jobs for rating in job.session.ratings],
        }
        if schema.SCORES.name in self.catalog.variables:
            given = (
                self.catalog.variables[schema.SCORES.name].sel(session=[job.name for job in jobs]).notnull()
            )
            for dim in ("code", "rater"):
                used = given.any([other for other in given.dims if other != dim])
                labels[dim] = [*given.indexes[dim][used.values], *labels[dim]]
        return {dim: list(dict.fromkeys(names)) for dim, names in labels.items()}

    def finish(self, revision: Revision) -> None:
        """State the study's settings, and leave nothing that a store built afresh would not have."""
        catalog, held = self.catalog, set(revision.sessions)
        stored = [job for job in self.jobs if job.name in held]
        # Whom a worker found in a file for which nobody was named shows only in the store.
        unnamed = {job.name: job for job in stored if not job.session.recordings[0].people}
        for name, record in revision.origins(unnamed).items():
            if (origin := Origin.of(record)).recipe.recordings:
                unnamed[name].name_people(origin.people)
        described = {"name": catalog.name, "simulated": catalog.simulated, "analyses": catalog.analyses}
        stated = {key: value for key, value in described.items() if value}
        self.settings = revision.state_settings(
            self.owner, stated, predecessors=self.predecessors, kin=self.kin
        )
        labels, names = self.labels(stored), [str(name) for name in catalog.variables]
        if self.due or self.tallies or self.matching.withdraw or self.matching.restore:
            columns = {*_MEASURED, *self.emptied, *self.tallies, *names}
            columns.update(name for job in self.due for name in job.previous.variables)
            self.dropped = revision.drop_results_of_no_events()
            revision.drop_unused(columns, {dim: labels[dim] for dim in ("code", "rater")})
            revision.restore_numbers(name for name in names if catalog.variables[name].dtype.kind == "f")
        revision.arrange(Order([job.name for job in stored], names, labels))


def _owner(source: str) -> str:
    return owner_named("catalog", source)
