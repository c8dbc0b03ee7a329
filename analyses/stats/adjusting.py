"""Check a store's recording against the factors of a test, and hold fixed what goes with them."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hmstore import schema
from hmstore.analyses import checks
from hmstore.analyses.checks import RecordingChecks
from hmstore.analyses.cohort import Cohort, source_signal
from hmstore.analyses.stats.tidy import Row, Tidy
from hmstore.errors import NotEnoughDataError

#: In a test of several factors, the key under which a row lists those that it is about.
ABOUT = "about"

#: The rows for a part of a table, given covariates on its index to hold fixed.
Test = Callable[[pd.DataFrame, pd.DataFrame], list[Row]]


@dataclass(frozen=True)
class Adjustment:
    """How the rows of one kind of test are adjusted. Only those of a store or of its arrays are."""

    long: Tidy
    factors: Sequence[str]
    #: The columns that an adjustment changes, and those of them that are also given `_raw`.
    results: Sequence[str]
    raw: Sequence[str]
    adjust: bool
    _checked: dict[tuple[Any, ...], RecordingChecks] = field(default_factory=dict)

    def table(self, test: Test) -> pd.DataFrame:
        def analyse(part: pd.DataFrame) -> list[Row]:
            rows = test(part, part[[]]) if self.long.left_out is None else self._rows(test, part)
            return [{name: value for name, value in row.items() if name != ABOUT} for row in rows]

        return self.long.each(analyse)

    def _rows(self, test: Test, part: pd.DataFrame) -> list[Row]:
        found = {name: own for name in self.factors if (own := self._check(part, name))}
        confounded = {name: own for name, own in found.items() if own.adjusted_for and self.adjust}
        rows = raw = test(part, part[[]])
        if confounded:
            rows = self._adjusted(test, part, raw, confounded)
        notes = [
            note for own in found.values() for note in (own.notes if self.adjust else own.unadjusted_notes)
        ]
        adjusted_for = "; ".join(dict.fromkeys(own.adjusted_for for own in confounded.values()))
        return [
            row
            | {"adjusted_for": adjusted_for}
            | {f"{name}_raw": before[name] for name in self.raw}
            | {"note": " ".join(notes)}
            for row, before in zip(rows, raw, strict=True)
        ]

    def _adjusted(
        self, test: Test, part: pd.DataFrame, raw: list[Row], confounded: dict[str, RecordingChecks]
    ) -> list[Row]:
        """A factor that is the recording over again has no result, and stands in for it in the other rows."""
        untested: Row = dict.fromkeys(self.results, np.nan)
        inseparable = {name for name, own in confounded.items() if own.inseparable}
        tables = [own.covariates for name, own in confounded.items() if name not in inseparable]
        held = {
            f"recording {name}": column.reindex(self._people(part), fill_value=0).to_numpy()
            for table in tables
            for name, column in table.items()
        }
        rows = [row | untested for row in raw]
        with contextlib.suppress(NotEnoughDataError):
            rows = test(part, pd.DataFrame(held, part.index))
        return [row | untested if inseparable & set(row.get(ABOUT, self.factors)) else row for row in rows]

    def _check(self, part: pd.DataFrame, factor: str) -> RecordingChecks | None:
        """A tracked measure's recording against the factor, or else a tracked factor's against the measure.

        None where neither is tracked, or the other changes within a recording.
        """
        long, known = self.long, part.dropna()
        tracked = next((name for name in [*long.values, factor] if name in long.tracked), None)
        if tracked is None:
            return None
        own = known[factor if tracked in long.values else long.values[0]].set_axis(self._people(known))
        outcome = own[~own.index.duplicated()]
        if outcome.nunique() < 2 or not own.equals(outcome.reindex(own.index)):
            return None
        key = (factor, *outcome.items())
        if key not in self._checked:
            origin = long.tracked[tracked]
            cohort = Cohort.of(origin.store, source_signal(origin.store, origin.name), min_coverage=0)
            self._checked[key] = checks.check_recording(cohort, outcome, self._groups(known))
        return self._checked[key]

    def _groups(self, known: pd.DataFrame) -> pd.Series:
        """Each session's group, by those of the subject's columns that are the same for all of a session."""
        sessions = self.long.owners["session"][known.index].to_numpy()
        by_session = known[self.long.subject_parts].groupby(sessions)
        firsts = by_session.first().loc[:, by_session.nunique().eq(1).all()]
        return firsts.groupby(list(firsts) or firsts.index, observed=True).ngroup()

    def _people(self, part: pd.DataFrame) -> pd.Index:
        """Whose each row is: a session's, or a person's."""
        owners = self.long.owners.loc[part.index]
        return owners.set_index([name for name in schema.PERSON if name in owners]).index
