"""The report's one table of who was left out of what, and why."""

from collections.abc import Sequence

import pandas as pd

from hmstore import schema
from hmstore.analyses import Result
from hmstore.analyses.cohort import EXCLUDED
from hmstore.privacy import pathless

_OF = "left out of"
_COLUMNS = [*schema.PERSON, "reason", "coverage", _OF]
#: The message itself names the recording's file.
_FAILED = "could not be read or tracked; hmstore ingest says why"


def table(results: Sequence[Result], failed: Sequence[str]) -> pd.DataFrame:
    """A row for each person and reason, after one for each session that `failed` to enter the store."""
    parts: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    coverage: dict[tuple[str, str, str], float] = {}
    for result in results:
        for row in result.left_out.itertuples():
            key = (row.session, row.spouse, pathless(row.reason).replace("`", ""))
            parts.setdefault(key, {}).setdefault(result.title, []).append(row.part)
            coverage.setdefault(key, row.coverage)
    rows: list[list[object]] = [[session, "everyone", _FAILED, None, "everything"] for session in failed]
    for key in sorted(parts):
        named = "; ".join(_named(*each) for each in parts[key].items())
        rows.append([*key, coverage[key], "everything" if key[-1] == EXCLUDED else named])
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"coverage": float})


def _named(title: str, parts: list[str]) -> str:
    return f"{title}: {', '.join(dict.fromkeys(parts))}" if all(parts) else title
