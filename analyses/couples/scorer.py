"""A fitted model that scores new sessions."""

import dataclasses
import json
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import phrases, schema
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort
from hmstore.analyses.prediction import evidence, features, ridge
from hmstore.analyses.prediction.features import Windowed
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.analyses.sources import recording_facts, session_sources, superseded_notes
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import Codebook, axes_of
from hmstore.store import Store


class Scorer:
    """A codebook and ridge weights. All of it is in `dataset`, which holds only numbers and text."""

    @public
    def __init__(self, dataset: xr.Dataset) -> None:
        if "weights" not in dataset:
            raise InputError("This is not a scorer's dataset. Get one from xiao(store).scorer(...).")
        self.dataset = dataset.compute()

    @classmethod
    def fit(
        cls, training: pd.DataFrame, vectors: Vectors, outcome: Outcome, codebook: Codebook, **about: Any
    ) -> Self:
        """From some sessions' named features, and the same as `vectors`. `about` says how they were made."""
        scores, centre, scale = vectors.standardised()
        alpha = evidence.ALPHA if _every_k(codebook) else ridge.ALPHA
        weights, offset = ridge.fit(scores, outcome.values, classify=outcome.classify, alpha=alpha)
        book = codebook.dataset
        fitted = {"weights": ("column", weights / scale), "means": ("column", centre), "offset": offset}
        sessions = sorted({*book["trained_on"].values.tolist(), *training.index})
        coords: dict[Any, Any] = {name: book[name].variable for name in book.coords}
        coords |= {"column": list(training.columns), "trained_on": sessions}
        attrs = book.attrs | about | {"target": "class" if outcome.classify else "score"}
        return cls(xr.Dataset({name: book[name].variable for name in book} | fitted, coords, attrs))

    def __repr__(self) -> str:
        return "Scorer({target} on {code} of {spouse}, {model}, {feature})".format(**self.dataset.attrs)

    @public
    def predict(
        self,
        store: Store,
        *,
        spouse: str | None = None,
        min_coverage: float = MIN_COVERAGE,
        workers: int | None = None,
    ) -> pd.DataFrame:
        """A row per session, with the predicted `score`, or the `class` and its `evidence` (top if positive).

        `spouse` names the role in a store that labels it otherwise. A person who is badly tracked gets no
        prediction. Where `trained_on` is true, the model has seen a session of that name. Sessions that were
        tracked otherwise than the model's get a warning.
        """
        about = self.dataset.attrs
        spouse = spouse or about["spouse"]
        self._check_extra(store)
        person = store.select(spouse=spouse)
        superseded = superseded_notes(store, [about["signal"], *json.loads(about["extra"])])
        for note in [*person.version_notes(), *self._other_sources(person), *superseded, *self._confounds()]:
            warnings.warn(note, stacklevel=3)
        extra = features.extras(store, json.loads(about["extra"])).xs(spouse, level="spouse")
        values = self._weigh(named(self._histograms(person, min_coverage), extra)).reindex(store.sessions)
        values = values.rename_axis("session")
        rows = pd.DataFrame({"spouse": spouse, "code": about["code"], "score": values})
        if about["target"] == "class":
            rows["class"] = (values > ridge.ZERO).map({True: "top", False: "bottom"}).where(values.notna())
            rows = rows.rename(columns={"score": "evidence"})
        return rows.assign(trained_on=rows.index.isin(self.dataset["trained_on"].values)).reset_index()

    def _histograms(self, person: Store, min_coverage: float) -> pd.DataFrame:
        """What the model was fitted on, for the sessions in which one role is tracked well enough."""
        about, codebook = self.dataset.attrs, Codebook(self.dataset)
        settings = {field.name: about[field.name] for field in dataclasses.fields(Windowed)}
        # The codebook, and not the study's protocol, tells which angles the model has learnt.
        settings["protocol"] = "default" if axes_of(self.dataset) else "paper"
        windowed = Windowed(**settings)
        if "spouse" in codebook.dataset.dims:
            codebook = Codebook(codebook.dataset.sel(spouse=about["spouse"], drop=True))
        kind = "shares" if _every_k(codebook) else "counts"
        found = windowed.histograms(person, {"own": codebook}, [kind]).isel(codebook=0, kind=0, spouse=0)
        if kind == "counts" and about["protocol"] != "paper":
            found = features.proportions(found)
        cohort = Cohort.of(person, windowed.signal, min_coverage=min_coverage)
        return features.table(found).loc[features.with_windows(cohort, windowed.whole(person)).sessions]

    def _confounds(self) -> list[str]:
        if not (measures := self.dataset.attrs.get("confounded_with")):
            return []
        return [
            f"Where the model was fitted, the score went with {measures}. The model is not adjusted for "
            "that, so its predictions may follow the recording and not the behaviour."
        ]

    def _other_sources(self, store: Store) -> list[str]:
        """A note if some sessions come from a tracker, or a version of one, that the model has not seen."""
        sources = session_sources(store)
        if "sources" in self.dataset.attrs:
            fitted = json.loads(self.dataset.attrs["sources"])
            others = sources[~sources.isin(fitted)]
        else:
            # Only the release of the first tracker kept no record.
            fitted = ["hmstore 0.1.0"]
            versions = recording_facts(store)["tracker_version"].groupby("session").max()
            others = sources[versions[sources.index] > schema.FIRST_TRACKER_VERSION]
        if not fitted or others.empty:
            return []
        return [
            f"The model was fitted on tracks from {phrases.joined(fitted)}, and the store has "
            f"{phrases.counted(len(others), 'session')} from {phrases.joined(sorted(set(others)))}. Trackers "
            "and their versions measure the same movement differently, so those predictions may be biased. "
            "Fit the model again on sessions that were tracked alike."
        ]

    def _check_extra(self, store: Store) -> None:
        about = self.dataset.attrs
        fitted = set(json.loads(about.get("own_axes", "[]")))
        for name in fitted ^ set(features.about_own_axes(store, json.loads(about["extra"]))):
            if name in fitted:
                raise InputError(
                    f"The model's `{name}` was about the head's own axes, and the store's is not. "
                    'Derive it again from `pose`, without protocol="paper".'
                )
            raise InputError(
                f"The store's `{name}` is about the head's own axes, and the model's was not. Fit the model "
                f'again, or derive `{name}` from Euler angles: pose.assign_attrs(hmstore_kind="position").'
            )

    def _weigh(self, found: pd.DataFrame) -> pd.Series:
        wanted = self.dataset["column"].values.tolist()
        if lacking := [name for name in wanted if name not in found]:
            raise InputError(
                f"The store lacks the model's feature `{lacking[0]}`. Derive it as the model's was."
            )
        centred = (found[wanted] - self.dataset["means"].values).replace([np.inf, -np.inf], np.nan).fillna(0)
        return centred @ self.dataset["weights"].values + float(self.dataset["offset"])


def named(histograms: pd.DataFrame, extra: pd.DataFrame) -> pd.DataFrame:
    """One spouse's features by session, under the names that a scorer knows them by."""
    names = [" ".join(["cluster", *map(str, labels)]) for labels in histograms.columns]
    values = np.hstack([histograms, extra.reindex(histograms.index)]).astype(float)
    return pd.DataFrame(values, histograms.index, [*names, *extra.columns.get_level_values("label")])


def _every_k(codebook: Codebook) -> bool:
    """Whether a model takes the shares at every K, and not the labels at one."""
    return "k" in codebook.dataset.dims
