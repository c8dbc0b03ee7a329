"""The infant analysis's result: its findings, its tables and its figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses import wording
from hmstore.analyses.infants import findings, plots
from hmstore.analyses.infants.design import MEASURE
from hmstore.analyses.result import Figure, Result
from hmstore.ops import Components

_FACE_UNITS = ("face widths", "face widths/s", "face widths/s²")
#: Each table's caption, the columns that name a row, and those that are shown for the other protocol too.
_TABLES = {
    "adjusted": ("Movement, adjusted for the recording", [], []),
    "posthoc": ("Movement, {a} less {b}", ["measure", "derivative"], ["difference", "p_holm"]),
    "means": ("Means and SDs of movement", [], []),
    "anova": ("Mixed ANOVA of each measure", ["measure", "derivative", "effect"], ["F", "p"]),
    "discriminant": ("Telling the tasks apart by movement", [], ["accuracy", "kappa", "wilks", "p"]),
    "regressions": (
        "The rating regressed on head and face; r2_shifted is what chance explains",
        ["condition", "model"],
        ["r2"],
    ),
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
    "variance": ("Share of variance that each set of components holds", ["set"], ["explained"]),
    "checks": ("The recording against the task and the kind of infant", [], []),
    "exclusions": ("Left out of the comparison of movement", [], []),
}


@dataclass(kw_only=True, repr=False)
class Hammal(Result):
    """A table that the data do not allow is empty, and `notes` says why."""

    title = "Head and face dynamics in positive and negative affect"
    terms: ClassVar[Mapping[str, str]] = {
        "Pitch, yaw and roll": "Nodding, turning and tilting of the head.",
        "RMS": "Root mean square: the typical size of a movement, whichever way it goes.",
        "Facial measure": "One score for the RMS of 49 points of the face, their first principal component. "
        "It is centred on zero, so only its differences mean something.",
        "Explained by chance": "What movement explains of the rating once that is shifted in time. Slow "
        "series fit each other well even when they are unrelated.",
    }
    unvalidated = (
        "The infant study's data are not public, so its numbers have not been reproduced. These tests have "
        "been calibrated on simulated infants only."
    )

    anova: pd.DataFrame
    posthoc: pd.DataFrame
    means: pd.DataFrame
    #: The comparisons again, where `checks` finds that the recording goes with the task or with `between`.
    adjusted: pd.DataFrame
    checks: pd.DataFrame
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
    variance: pd.DataFrame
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
        cells = zip(self.posthoc["measure"], self.posthoc["derivative"], strict=True)
        found = findings.movement(self.posthoc, self.adjusted, {cell: self._unit(*cell) for cell in cells})
        confounds = findings.adjusted_for(self.adjusted)
        found += [findings.detection(row, confounds) for row in self.discriminant.to_dict("records")]
        if not self.regressions.empty:
            fullest = self.regressions.dropna().groupby("condition").tail(1)
            found += map(findings.regression, fullest.to_dict("records"))
        found += findings.checks(pd.concat([self.valence, self.tracking]))
        return found + [findings.reliability(row) for row in self.reliability.to_dict("records")]

    def _unit(self, measure: str, derivative: str) -> str:
        units = _FACE_UNITS if measure == "face" else self.head_units
        return wording.unit(units[schema.LABELS["derivative"].index(derivative)])

    def key_figure(self) -> Figure | None:
        tests = findings.main_tests(self.posthoc, self.adjusted)
        if tests.empty:
            return None
        best = tests.iloc[0]
        own = self.measures[(self.measures[MEASURE] == best[MEASURE]).all(axis=1)]
        what = wording.capitalised(findings.name(best))
        panel = partial(plots.plot_paired, own, label=self._label(*best[MEASURE]), title=what)
        as_measured = ", unadjusted" if "adjusted_for" in tests else ""
        return Figure(f"A line per infant, and means with 95% intervals{as_measured}.", [panel])

    def _label(self, measure: str, derivative: str) -> str:
        return f"{'First component' if measure == 'face' else 'RMS'} ({self._unit(measure, derivative)})"

    def tables(self) -> dict[str, pd.DataFrame]:
        """Columns that end in `_paper` (or `_default`) hold the other protocol's values."""
        suffix, shown = "_default" if self.protocol == "paper" else "_paper", {}
        a, b = self.measures["condition"].unique()
        means = {
            f"{kind}_{side}": f"{kind}_{task}"
            for kind in ("mean", "sd")
            for side, task in {"a": a, "b": b}.items()
        }
        for name, (caption, keys, columns) in _TABLES.items():
            table, other = getattr(self, name), self.other.get(name, pd.DataFrame())
            if columns and not (table.empty or other.empty):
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
        compared = set(self.measures["derivative"])
        figures += [
            self._paired(name) for name in ("velocity", "acceleration", "displacement") if name in compared
        ]
        if not self.fits.empty:
            caption = (
                "How much of the rating movement explains: a dot per recording, and means with 95% intervals."
            )
            fitted = [level for level in levels if level in set(self.fits["condition"])]
            figures.append(Figure(caption, [partial(plots.plot_r2, self.fits, level) for level in fitted]))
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

    def _paired(self, derivative: str) -> Figure:
        own, panels = self.measures[self.measures["derivative"] == derivative], []
        for name, part in own.groupby("measure", sort=False):
            panels.append(partial(plots.plot_paired, part, label=self._label(name, derivative), title=name))
        return Figure(
            f"RMS {derivative} in each task: a line per infant, and means with 95% intervals.", panels
        )
