"""The infant analysis's result: its tables, their captions and its figures."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses.infants import plots, wording
from hmstore.analyses.result import Figure, Result

if TYPE_CHECKING:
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
        return wording.findings(self)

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
            figures.append(
                Figure("Each infant's rated affect through each task; blank where unrated.", panels)
            )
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
        return [
            *figures,
            Figure("Checks of each task: a line per infant, and means with 95% intervals.", panels),
        ]

    def _paired(self, order: int) -> Figure:
        derivative, panels = schema.LABELS["derivative"][order], []
        for name, part in self.measures[self.measures["derivative"] == derivative].groupby(
            "measure", sort=False
        ):
            facial = f"First component (face widths{('', '/s', '/s²')[order]})"
            label = facial if name == "face" else f"RMS ({self.head_units[order]})"
            panels.append(partial(plots.plot_paired, part, label=label, title=name))
        return Figure(
            f"RMS {derivative} in each task: a line per infant, and means with 95% intervals.", panels
        )
