"""How results are put into sentences."""

from __future__ import annotations

import pandas as pd

from hmstore.analyses.stats.means import format_p


def uncertainty(row: pd.Series, digits: str = ".2f") -> str:
    """A row's interval and, if it has one, its p-value."""
    name, p = ("Holm's ", row["p_holm"]) if "p_holm" in row else ("", row["p"])
    test = "" if pd.isna(p) else f"; {name}{format_p(p)}"
    return f"(95% CI {row['ci_low']:{digits}} to {row['ci_high']:{digits}}{test})"
