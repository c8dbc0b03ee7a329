"""The infant analysis's result: its findings, its tables and its figures."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses.infants import plots
from hmstore.analyses.result import Figure, Result
from hmstore.analyses.stats.means import format_p
from hmstore.ops import Components

#: Each table's caption, the columns that name a row, and those that are shown for the other protocol too.
_TABLES = {
    "posthoc": ("Movement, {a} less {b}", ["measure", "derivative"], ["difference", "p_holm"]),
    "anova": ("Mixed ANOVA of each measure", ["measure", "derivative", "effect"], ["F", "p"]),
    "discriminant": ("Telling the tasks apart by movement", [], ["accuracy", "kappa", "wilks", "p"]),
    "regressions": ("The rating regressed on head and face", ["condition", "model"], ["r2"]),
    "comparison": (
        "The regressions compared, model a less model b",
        ["condition", "a", "b"],
        ["difference", "p_holm"],
    ),
    "correlations": ("Correlations of head and face", ["condition", "angle", "component"], ["r", "p"]),
    "valence": ("Valence, {a} less {b}", [], []),
    "reliability": ("Reliability of the raters' mean", [], []),
    "tracking": ("Share of frames tracked, {a} less {b}", [], []),
    "validity": ("Agreement with a second tracker", [], []),
    "segments": ("Selected seconds, segments and their length in seconds, {a} less {b}", [], []),
    "explained": ("Share of variance in each facial measure", ["derivative"], ["explained"]),
    "exclusions": ("Left out of the comparison of movement", [], []),
}


@dataclass(kw_only=True, repr=False)
class Hammal(Result):
    """A table that the data do not allow is empty, and `notes` says why."""

    title = "Head and face dynamics in positive and negative affect"

    anova: pd.DataFrame
    posthoc: pd.DataFrame
    discriminant: pd.DataFrame
    correlations: pd.DataFrame = field(default_factory=pd.DataFrame)
    regressions: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparison: pd.DataFrame = field(default_factory=pd.DataFrame)
    tracking: pd.DataFrame
    segments: pd.DataFrame
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)
    valence: pd.DataFrame = field(default_factory=pd.DataFrame)
    validity: pd.DataFrame = field(default_factory=pd.DataFrame)
    explained: pd.DataFrame
    exclusions: pd.DataFrame
    #: The values behind the tests: per infant and task, per recording, and per recording and model.
    measures: pd.DataFrame
    recordings: pd.DataFrame
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    emotion_map: xr.DataArray | None = None
    #: The facial components of the time series.
    components: Components | None
    protocol: str
    #: The tables that depend on the protocol, under the one that was not chosen.
    other: dict[str, pd.DataFrame]
    head_units: tuple[str, str, str]

    def findings(self) -> list[str]:
        found = _movement(self.posthoc.dropna(subset="p"))
        for row in self.discriminant.itertuples():
            found.append(
                f"Movement told the tasks apart in {row.accuracy:.0%} of held-out recordings (95% CI "
                f"{row.ci_low:.0%} to {row.ci_high:.0%}; chance is 50%, kappa {row.kappa:.2f}). "
                f"Wilks' lambda was {row.wilks:.2f} ({format_p(row.p)})."
            )
        if not self.regressions.empty:
            found += [
                _regression(row)
                for row in self.regressions.dropna().groupby("condition").tail(1).itertuples()
            ]
        checks = {
            "positive_share": "Rated affect was positive for {} of the time",
            "valid": "The head was tracked in {} of frames",
        }
        for row in pd.concat([self.valence, self.tracking]).dropna(subset="p").itertuples():
            if row.measure in checks:
                share = checks[row.measure].format(f"{row.mean_a:.0%}")
                found.append(
                    f"{share} in the {row.a} task, and {row.mean_b:.0%} in the {row.b} task "
                    f"({format_p(row.p)})."
                )
        for row in self.reliability.itertuples():
            interval = f" (95% CI {row.ci_low:.2f} to {row.ci_high:.2f})" if pd.notna(row.ci_low) else ""
            found.append(f"The raters' mean had a reliability of {row.form} = {row.icc:.2f}{interval}.")
        return found

    def tables(self) -> dict[str, pd.DataFrame]:
        """Columns that end in `_paper` (or `_default`) hold the other protocol's values."""
        suffix, shown = "_default" if self.protocol == "paper" else "_paper", {}
        a, b = self.measures["condition"].unique()
        means = {"mean_a": f"mean_{a}", "mean_b": f"mean_{b}"}
        for name, (caption, keys, columns) in _TABLES.items():
            table, other = getattr(self, name), self.other.get(name, pd.DataFrame())
            if not (table.empty or other.empty):
                beside = other[[*keys, *columns]].rename(
                    columns={column: column + suffix for column in columns}
                )
                table = table.merge(beside, how="left", on=keys) if keys else table.join(beside)
            if not table.empty:
                if "{a}" in caption:
                    table = table.drop(columns=["family", "a", "b"], errors="ignore").rename(columns=means)
                shown[caption.format(a=a, b=b)] = table
        return shown

    def figures(self) -> list[Figure]:
        levels, figures = self.measures["condition"].unique().tolist(), []
        if self.emotion_map is not None:
            panels: list[Any] = [partial(plots.plot_emotion_map, self.emotion_map, level) for level in levels]
            caption = "Each infant's rated affect through each task; blank where unrated."
            figures.append(Figure(caption, panels))
        figures += [self._paired(order) for order in (1, 2, 0)]
        if not self.fits.empty:
            caption = (
                "How much of the rating movement explains: a dot per recording, and means with 95% intervals."
            )
            figures.append(Figure(caption, [partial(plots.plot_r2, self.fits, level) for level in levels]))
        checks = {
            "valid": "Share of frames tracked",
            "segment_length": "Mean segment length (s)",
            "positive_share": "Positive share of time",
            "intensity": "Intensity (rating points)",
        }
        panels = [
            partial(plots.plot_paired, self.recordings, name, label=label)
            for name, label in checks.items()
            if name in self.recordings
        ]
        caption = "Checks of each task: a line per infant, and means with 95% intervals."
        return [*figures, Figure(caption, panels)]

    def _paired(self, order: int) -> Figure:
        derivative, panels = schema.LABELS["derivative"][order], []
        own = self.measures[self.measures["derivative"] == derivative]
        for name, part in own.groupby("measure", sort=False):
            facial = f"First component (face widths{('', '/s', '/s²')[order]})"
            label = facial if name == "face" else f"RMS ({self.head_units[order]})"
            panels.append(partial(plots.plot_paired, part, label=label, title=name))
        return Figure(
            f"RMS {derivative} in each task: a line per infant, and means with 95% intervals.", panels
        )


def _movement(tests: pd.DataFrame) -> list[str]:
    if tests.empty:
        return ["Too few infants have usable movement in both tasks to compare them."]
    clear, found, infants = tests[tests["p_holm"] < 0.05], [], tests["n"].max()
    best = tests.loc[tests["d"].abs().idxmax()]
    for sign, task in ((-1, best.b), (1, best.a)):
        rows = clear[sign * clear["difference"] > 0]
        if len(rows):
            kinds = rows.groupby("derivative", sort=False)["measure"]
            listed = "; ".join(f"{derivative} of {', '.join(names)}" for derivative, names in kinds)
            some = f"{len(rows)} of {len(tests)} measures ({listed})"
            count = "every measure" if len(rows) == len(tests) else some
            found.append(f"The {infants} infants moved more in the {task} task on {count}.")
    low, high = sorted(np.sign(best.d) * best[["d_low", "d_high"]])
    largest = (
        f"The largest difference was in {best.measure} {best.derivative}, higher in the "
        f"{best.a if best.d > 0 else best.b} task (d = {abs(best.d):.2f}, 95% CI {low:.2f} to {high:.2f}; "
        f"Holm's {format_p(best.p_holm)})."
    )
    nothing = f"In {infants} infants, no measure of movement clearly differed between the tasks."
    return [" ".join([*(found or [nothing]), largest])]


def _regression(row: Any) -> str:
    predictors = "head and face" if row.model == "both" else "the head"
    start = f"In the {row.condition} task, {predictors} explained {row.r2:.0%} of the rating's variance"
    if not hasattr(row, "r2_shifted"):
        return f"{start}, some of it by chance, since frames are not independent."
    return (
        f"{start}. The excess over chance, from shifting the rating in time, was {100 * row.excess:.1f} "
        f"points (95% CI {100 * row.excess_low:.1f} to {100 * row.excess_high:.1f}; one-sided "
        f"{format_p(row.p)})."
    )
