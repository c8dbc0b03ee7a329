"""What an export says about its data: attributes, recipes, the study's settings and fitted models."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr

from hmstore import privacy, schema
from hmstore.store.queries import type_names
from hmstore.store.sharing import codebooks
from hmstore.store.sharing.omissions import Omissions
from hmstore.store.sharing.people import Participants
from hmstore.store.storage import editions, layout, models

#: Attributes that say what a quantity is, in words and otherwise.
_WORDED = {"long_name", "units", "history", editions.ATTRIBUTE, type_names.ATTRIBUTE}
_DEFINING = {
    *_WORDED,
    schema.KIND,
    "axes",
    "clusters",
    "duration",
    "max_gap",
    "signal_units",
    "step",
    "window",
}
_RECIPE_FIELDS = ["operator", "inputs", "version", "model", "built_in", "method", "digest"]
_STUDY_FIELDS = {"name", "simulated", "analyses"}
_OWN_WORDS = {editions.NOTE, *(variable.meaning for variable in schema.VARIABLES.values())}

_OF_OTHERS = "they may tell of someone who is left out"


class Describer:
    """Gives each description without the entries that are not to be shared, and notes those."""

    def __init__(self, who: Participants, omitted: Omissions):
        self._who, self._omitted, self._plan = who, omitted, who.view.snapshot.layout
        self._others: re.Pattern[str] = who.other_names
        self._recentred: set[str] = set()

    def study(self) -> dict[str, Any]:
        attrs = self._vouched(self._plan.attrs, _STUDY_FIELDS, "the study")
        attrs = privacy.unselected(attrs, lambda name: name not in self._who.view.sessions)
        return self._screened(attrs, "the study", worded={"name"})

    def attrs(self, name: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes of a variable, or of one of its dimensions."""
        recipe, allowed = self._plan.variables[name].recipe, _DEFINING
        if recipe and recipe["built_in"]:
            inputs = [self._plan.variables.get(source) for source in recipe["inputs"]]
            allowed = allowed | set(attrs).difference(*(spec.attrs for spec in inputs if spec))
        return self._screened(self._vouched(attrs, allowed, f"`{name}`"), f"`{name}`", worded=_WORDED)

    def recipe(self, name: str, *, with_model: bool) -> dict[str, Any] | None:
        recipe = self._plan.variables[name].recipe
        if recipe is None:
            return None
        parameters = self._screened(recipe["parameters"], f"the recipe of `{name}`")
        whole = parameters == recipe["parameters"] and with_model == recipe["model"]
        whole &= name not in self._recentred
        shared = {key: recipe[key] for key in _RECIPE_FIELDS} | {"parameters": parameters}
        # Run again without a part of its record, an operator would give other values.
        return shared if whole else shared | {"built_in": False, "model": with_model and recipe["model"]}

    def models(self, names: list[str]) -> dict[str, str]:
        """As text, the models that these variables were made with, and those that stand alone."""
        found = {}
        for name in self._plan.models:
            if name in names or name not in self._plan.variables:
                model = self._model(name, needed=name in names)
                if model is not None:
                    found[name] = models.to_text(model)
        return found

    def _model(self, name: str, *, needed: bool) -> xr.Dataset | None:
        who, model, owner = self._who, models.read(self._who.view.snapshot, name), f"the model `{name}`"
        if self._pools_others(model):
            own = codebooks.recentred(who.view, name, self._without_others(model)) if needed else None
            if own is None:
                self._omitted.add(_OF_OTHERS, owner)
                return None
            model = own
            self._recentred.add(name)
            self._omitted.note(
                f"The codebook of `{name}` was fitted on people who are not in the export. The labels are "
                "unchanged, but each exported centre is the mean of the exported windows of its type."
            )
        model = self._without_others(model)
        labels = [each.values.tolist() for each in model.variables.values() if each.dtype.kind in "OU"]
        texts = set(_texts(labels)) - set(who.view.sessions)
        if reason := self._reason(list(texts), worded=True):
            self._omitted.add(reason, owner)
            return None
        for variable in model.variables.values():
            variable.attrs = self._screened(variable.attrs, owner, worded=set(variable.attrs))
        model.attrs = self._screened(model.attrs, owner, worded=set(model.attrs))
        return model

    def _pools_others(self, model: xr.Dataset) -> bool:
        """Also in a whole store, a model may have been fitted on sessions that it no longer holds."""
        trained_on = models.trained_on(model)
        return not trained_on <= set(self._who.whole_sessions) if trained_on else not self._who.are_all

    def _without_others(self, model: xr.Dataset) -> xr.Dataset:
        others = {"spouse": self._who.other_roles, "session": self._who.other_sessions}
        return model.isel(
            {dim: ~model.get_index(dim).isin(others[dim]) for dim in others if dim in model.dims}
        )

    def _vouched(self, attrs: Mapping[str, Any], allowed: set[str], owner: str) -> dict[str, Any]:
        """A variable has the attributes that it was first written with, so they may be any session's."""
        kept = {key: value for key, value in attrs.items() if self._who.are_all or key in allowed}
        for key in [key for key in attrs if key not in kept]:
            self._omitted.add(_OF_OTHERS, f"`{key}` of {owner}")
        return kept

    def _screened(
        self, entries: Mapping[Any, Any], owner: str, *, worded: set[Any] | None = None
    ) -> dict[str, Any]:
        """The entries that hold no path, nobody's name who is left out and, unless `worded`, no free text."""
        kept = {}
        for key, value in entries.items():
            if isinstance(value, dict) and not self._reason(key, worded=True):
                kept[key] = self._screened(
                    value, f"`{key}` of {owner}", worded=set(value) if key in (worded or ()) else None
                )
            elif reason := self._reason([key, value], worded=key in (worded or ())):
                self._omitted.add(reason, f"`{key}` of {owner}")
            else:
                kept[key] = value
        return kept

    def _reason(self, value: Any, *, worded: bool) -> str | None:
        texts = [text for text in _texts(layout.jsonable(value)) if text not in _OWN_WORDS]
        private = set(privacy.private_texts(texts).values())
        if privacy.PATHS in private:
            return f"they hold {privacy.PATHS}"
        if any(map(self._others.search, texts)):
            return _OF_OTHERS
        return f"they hold {privacy.FREE_TEXT}" if private and not worded else None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
