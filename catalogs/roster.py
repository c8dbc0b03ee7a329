"""The sessions and people of a study, against which its other tables are checked."""

import functools
import re
from dataclasses import dataclass, field

from hmstore.catalogs.sheet import SHOWN, Row
from hmstore.phrases import suggestion


def role(label: str) -> str:
    """A role in lower case, so that `Wife` is `wife` in every table. Codes such as `A` and `P1` are kept."""
    return label.lower() if re.fullmatch(r"\D{2,}", label) else label


@dataclass
class Roster:
    """Each session's people, found by their names in any letter case."""

    #: What lists the sessions, for messages.
    listed_in: str
    people: dict[str, list[str]] = field(default_factory=dict)
    _sessions: dict[str, str] = field(default_factory=dict)

    def add(self, session: str, spouses: list[str]) -> None:
        own = self.people.setdefault(self._sessions.setdefault(session.casefold(), session), [])
        own += [spouse for spouse in spouses if spouse and spouse not in own]

    @functools.cached_property
    def spouses(self) -> list[str]:
        """The roles of the whole study. Ask only once all sessions have been added."""
        return list(dict.fromkeys(spouse for own in self.people.values() for spouse in own))

    def session(self, row: Row) -> str | None:
        """The session that a row is about; None, with a problem noted, if there is no such session."""
        name = row["session"]
        found = self._sessions.get(name.casefold())
        if found is None and self.people:
            hint = suggestion(name, self.people) if len(row.sheet.problems) < SHOWN else ""
            row.complain(
                f'session "{name}" is not in {self.listed_in}.{hint} Name it alike in both tables, or '
                "delete this row."
            )
        return found

    def person(self, row: Row, *, or_everyone: bool = False) -> tuple[str, str] | None:
        """The session and spouse that a row is about; the spouse is "" for everyone."""
        session = self.session(row)
        if session is None:
            return None
        own = self.people[session]
        spouse = next((name for name in own if name.casefold() == row["spouse"].casefold()), "")
        if spouse or (or_everyone and not row.optional("spouse")):
            return session, spouse
        known = f"only {' and '.join(own)}" if own else "since its people are not named (--people)"
        row.complain(f'session "{session}" has no spouse "{row["spouse"]}", {known}.')
        return None
