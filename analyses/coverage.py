"""The one rule that says whose data are complete enough to analyse."""

import pandas as pd
import xarray as xr

from hmstore.errors import InputError
from hmstore.store import Store

#: A person enters an analysis when its signal is present in at least this share of the session's frames.
MIN_COVERAGE = 0.5


def usable(store: Store, name: str, *, min_coverage: float = MIN_COVERAGE) -> tuple[xr.DataArray, list[str]]:
    """Who has enough of the variable `name`, on (session, spouse), and a note on whom that leaves out.

    Excluded frames count as missing. Someone who takes no part in a session is not usable, and not listed.
    """
    if not 0 <= min_coverage <= 1:
        raise InputError(f"min_coverage is a share of the frames, from 0 to 1, not {min_coverage}.")
    coverage = store.coverage(name).transpose("session", "spouse")
    enough, notes = judge(coverage.to_series().reindex(store.people().index), name, min_coverage)
    everyone = enough.reindex(coverage.to_series().index, fill_value=False).to_numpy(bool)
    return coverage.copy(data=everyone.reshape(coverage.shape)).rename("usable"), notes


def judge(coverage: pd.Series, name: str, min_coverage: float = MIN_COVERAGE) -> tuple[pd.Series, list[str]]:
    """The rule itself, for coverage that is known already and indexed by (session, spouse)."""
    enough = (coverage >= min_coverage) & (coverage > 0)
    return enough, [] if enough.all() else [_note(coverage[~enough], len(coverage), name, min_coverage)]


def _note(left_out: pd.Series, total: int, name: str, min_coverage: float) -> str:
    # Rounding down keeps 49.9% from reading as the 50% that it missed.
    percent = (left_out.fillna(0) * 100 + 1e-6).astype(int)
    names = ", ".join(f"{session} {spouse} ({share}%)" for (session, spouse), share in percent.items())
    rule = f"under {min_coverage:.0%}" if min_coverage else "none"
    return (
        f"Left out {len(left_out)} of {total} person-sessions, with {name} in {rule} of the frames: {names}."
    )
