"""Run every analysis that a store's data allow."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from hmstore import analyses, schema
from hmstore.analyses.result import Result
from hmstore.analyses.screening.table import signals
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store

_TITLES = {
    "compare": "Comparison of two conditions",
    "xiao": "Motion types and behaviour codes",
    "hammal": "Head and face dynamics and affect",
    "dyads": "Synchrony between partners",
}


def run_all(store: Store, *, group: str = "group") -> tuple[list[Result], dict[str, str]]:
    """The results, and the reason for each analysis that was skipped.

    Parameters come from the `[analyses]` tables of catalog.toml. A table's `select` narrows the store first.
    """
    settings = store.attrs.get("analyses", {})
    results: list[Result] = []
    skipped = {
        name: f"There is no such analysis. Choose from {', '.join(_TITLES)}."
        for name in settings.keys() - _TITLES
    }
    for name, title in _TITLES.items():
        given = settings.get(name, {})
        for options in given if isinstance(given, list) else [given]:
            for label, work in _jobs(store, name, dict(options), group):
                try:
                    results.append(work())
                except (NotEnoughDataError, InputError) as error:
                    skipped[f"{title}{label}"] = str(error)
    return results, skipped


def _jobs(
    store: Store, name: str, options: dict[str, Any], group: str
) -> Iterator[tuple[str, Callable[[], Result]]]:
    """A comparison that names no variable is made for each two-valued one."""
    variables = _two_valued(store, group) if name == "compare" and "variable" not in options else []
    for each in [options | {"variable": variable} for variable in variables] or [options]:
        label = f": {each['variable']}" if "variable" in each else ""
        yield label, lambda each=each: _run(store, name, each, group)  # type: ignore[misc]


def _run(store: Store, name: str, options: dict[str, Any], group: str) -> Result:
    analysis = getattr(analyses, name)
    signature = inspect.signature(analysis)
    if "select" in options:
        store = store.select(**options.pop("select"))
    if "group" in signature.parameters and (group != "group" or "group" not in options):
        options["group"] = group
    if name == "xiao":
        options.setdefault("signal", signals(store)[0])
    if name == "compare" and "variable" not in options:
        raise NotEnoughDataError("No column of the sessions or the people has exactly two values.")
    if name == "hammal" and not {"positive", "negative"} <= options.keys():
        raise NotEnoughDataError(
            "Name the `positive` and `negative` tasks under [analyses.hammal] in catalog.toml."
        )
    for key, value in options.items():
        default = getattr(signature.parameters.get(key), "default", None)
        if isinstance(value, str) and isinstance(default, int | float):
            raise InputError(
                f'`{key}` under [analyses.{name}] in catalog.toml is text. Take the quotes off "{value}".'
            )
    try:
        signature.bind(store, **options)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:])
        raise InputError(f"[analyses.{name}] in catalog.toml {error}. It takes: {known}.") from error
    result: Result = analysis(store, **options)
    return result


def _two_valued(store: Store, group: str) -> list[str]:
    people = store.people()
    own = people.drop(columns=[*schema.VARIABLES, group], errors="ignore")
    return [str(name) for name, column in own.items() if column[column != ""].nunique() == 2]
