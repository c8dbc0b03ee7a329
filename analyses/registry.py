"""The list of analyses, and running each that a store's data allow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hmstore.analyses import cohort, examples
from hmstore.analyses.behaviours.gesture_study import gestures
from hmstore.analyses.behaviours.response_study import responses
from hmstore.analyses.conditions.exploration import explore
from hmstore.analyses.conditions.study import compare
from hmstore.analyses.couples.study import xiao
from hmstore.analyses.infants.study import hammal
from hmstore.analyses.partners.study import dyads
from hmstore.analyses.result import Result
from hmstore.analyses.skipping import CannotRunError, reasons
from hmstore.arguments import public
from hmstore.errors import HmstoreError, InputError, NotEnoughDataError, StaleError
from hmstore.store import Store


@dataclass(frozen=True)
class Analysis:
    """A function from a store to a result. Its name is that of its table in catalog.toml."""

    function: Callable[..., Result]
    title: str
    #: Why it is skipped when a required parameter has no value.
    lacking: str = ""
    #: The lines of catalog.toml that would then run it, with the store's own names.
    example: Callable[[Store], str] = lambda _: ""
    #: What stands in for it when catalog.toml names no `variable`: the results, and the errors by column.
    explore: Callable[..., tuple[list[Result], Mapping[str, HmstoreError]]] | None = None

    @property
    def name(self) -> str:
        return self.function.__name__


ANALYSES = [
    Analysis(
        compare,
        "Comparison of conditions",
        lacking="It compares the sessions by `condition` and by each column of two values, and there is "
        "no such column. Phases within sessions, which are coded as events, are compared by `hammal`.",
        example=examples.comparison,
        explore=explore,
    ),
    Analysis(xiao, "Motion types and behaviour codes"),
    Analysis(
        hammal,
        "Head and face dynamics and affect",
        lacking="It compares a task meant to please with one meant to frustrate, and needs their names.",
        example=examples.tasks,
    ),
    Analysis(dyads, "Synchrony between partners"),
    Analysis(gestures, "Gestures"),
    Analysis(
        responses,
        "Responses to events",
        lacking="It follows what people do after an event, and needs the event's name.",
        example=examples.response,
    ),
]


@public
def run_all(
    store: Store, *, group: str = "group", workers: int | None = None
) -> tuple[list[Result], dict[str, str]]:
    """The results, and the reason for each analysis that was skipped.

    Parameters come from the `[analyses]` tables of catalog.toml. A table's `select` narrows the store first.
    """
    settings, names = store.attrs.get("analyses", {}), [analysis.name for analysis in ANALYSES]
    unknown = InputError(f"There is no such analysis. Choose from {', '.join(names)}.")
    results, skipped = [], dict[str, HmstoreError]({name: unknown for name in settings if name not in names})
    try:
        cohort.groups(store, group)
    except CannotRunError as error:
        skipped["Tests across groups"] = error
    for analysis in ANALYSES:
        for options in _tables(settings.get(analysis.name, {})):
            try:
                found, errors = _run(analysis, store, options, group)
            except (NotEnoughDataError, InputError, StaleError) as error:
                found, errors = [], {_subject(options): error}
            results += found
            skipped |= {
                f"{analysis.title}: {of}" if of else analysis.title: own for of, own in errors.items()
            }
    return results, reasons(skipped, group)


def named(name: str) -> Analysis:
    return next(analysis for analysis in ANALYSES if analysis.name == name)


def run_one(store: Store, name: str, group: str, **options: Any) -> Result:
    """An analysis of the whole store, with `options` and else those of its first table in catalog.toml."""
    first = _tables(store.attrs.get("analyses", {}).get(name, {}))[0]
    first.pop("select", None)
    return _run(named(name), store, first | options, group)[0][0]


def _subject(options: dict[str, Any]) -> str:
    """What tells the tables of one analysis apart."""
    if "event" in options:
        return ", ".join(value for value in options.values() if isinstance(value, str))
    return str(options.get("variable", ""))


def _tables(given: Any) -> list[dict[str, Any]]:
    """The parameters of each run, from one table of catalog.toml or a list of them."""
    return [dict(table) for table in (given if isinstance(given, list) else [given])] or [{}]


def _run(
    analysis: Analysis, store: Store, options: dict[str, Any], group: str
) -> tuple[list[Result], Mapping[str, HmstoreError]]:
    if not isinstance(options.get("select", {}), dict):
        raise InputError('`select` in catalog.toml is a table, as in select = { condition = "play" }.')
    if "select" in options:
        store = store.select(**options.pop("select"))
    if "group" in inspect.signature(analysis.function).parameters and group != "group":
        options["group"] = group
    if analysis.explore and "variable" not in options:
        _check(analysis, store, options | {"variable": None})
        results, errors = analysis.explore(store, **options)
        if results or errors:
            return results, errors
    _check(analysis, store, options)
    return [analysis.function(store, **options)], {}


def _check(analysis: Analysis, store: Store, options: dict[str, Any]) -> None:
    signature, table = inspect.signature(analysis.function), f"[analyses.{analysis.name}] in catalog.toml"
    defaults = {name: parameter.default for name, parameter in list(signature.parameters.items())[1:]}
    required = {name for name, default in defaults.items() if default is inspect.Parameter.empty}
    if analysis.lacking and required - options.keys():
        raise CannotRunError(analysis.lacking, analysis.example(store))
    for name, value in options.items():
        if isinstance(value, str) and isinstance(defaults.get(name), int | float):
            raise InputError(f'`{name}` under {table} is text. Take the quotes off "{value}".')
    try:
        signature.bind(store, **options)
    except TypeError as error:
        raise InputError(
            f"{table} {error}. It takes: {', '.join(name for name in defaults if name != 'workers')}."
        ) from error
