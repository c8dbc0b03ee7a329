"""What every function of the manual shares: a wrong argument is named, and `workers` is obeyed."""

import contextlib
import functools
import inspect
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from hmstore import parallel
from hmstore.errors import ArgumentError, HmstoreError
from hmstore.phrases import joined, suggestion

P = ParamSpec("P")
R = TypeVar("R")

_LISTS = (Sequence, Iterable, Collection, list, tuple)
_PATHS = (str, os.PathLike)
#: What passes for a type. NumPy's scalars count among `numbers`, and its booleans are told by their value.
_PASSES: dict[Any, Any] = {int: numbers.Integral, float: numbers.Real, Path: _PATHS, os.PathLike: _PATHS}
_WORDS: dict[Any, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    type(None): "None",
    Path: "a path",
    os.PathLike: "a path",
    Mapping: "a dict",
    Callable: "a function",
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Declare a function or method that users call. If it has the option `workers`, it runs on so many.

    The annotations explain a call that has failed, and refuse none that works. Only a string is looked at
    beforehand, since it would pass for True or for a list of letters: it stands for a list of one.
    """
    signature = inspect.signature(function)
    places = [option for option in ("workers", "scheduler") if option in signature.parameters]

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = _bind(function, signature, args, kwargs)
        for name, value in bound.arguments.items():
            if isinstance(value, str):
                bound.arguments[name] = _string_as_meant(function, name, value)
        try:
            where = {option: bound.arguments.get(option) for option in places}
            with parallel.using(**where), parallel.one_call():
                return function(*bound.args, **bound.kwargs)
        except Exception as error:
            if isinstance(error, ArgumentError) or not isinstance(error, HmstoreError):
                _check_all(function, bound)
            raise

    return call


def _bind(
    function: Callable[..., Any], signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
        names = [p.name for p in parameters]
        unknown = [name for name in kwargs if name not in names]
        problem = f"was called wrongly: {error}."
        if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters):
            problem = f'has no option "{unknown[0]}".{suggestion(unknown[0], names)}'
        usage = ", ".join(f"{p.name}=" if p.kind is p.KEYWORD_ONLY else p.name for p in parameters)
        raise ArgumentError(f"{function.__qualname__}() {problem} It takes ({usage}).") from None


def _string_as_meant(function: Callable[..., Any], name: str, value: str) -> str | list[str]:
    hint = _hint(function, name)
    # With a comma, it may be one name or several.
    if not _fits(value, hint) and _fits([value], hint) and "," not in value:
        return [value]
    _check(function, name, value)
    return value


def _check_all(function: Callable[..., Any], bound: inspect.BoundArguments) -> None:
    for name, given in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is not inspect.Parameter.VAR_KEYWORD:
            for value in given if kind is inspect.Parameter.VAR_POSITIONAL else [given]:
                _check(function, name, value)


def _check(function: Callable[..., Any], name: str, value: Any) -> None:
    hint = _hint(function, name)
    if not _fits(value, hint):
        needed = joined(dict.fromkeys(map(_in_words, _choices(hint))), "or")
        raise ArgumentError(f"{function.__qualname__}() needs {needed} as `{name}`, but got {_shown(value)}.")


@functools.cache
def _hint(function: Callable[..., Any], name: str) -> Any:
    """A parameter's type. One that is imported only for mypy is unknown here, so anything fits it."""
    alone = types.SimpleNamespace(__annotations__={name: function.__annotations__.get(name, Any)})
    with contextlib.suppress(NameError):
        return typing.get_type_hints(alone, inspect.unwrap(function).__globals__)[name]
    return Any


def _choices(hint: Any) -> list[Any]:
    if isinstance(hint, TypeVar):
        return list(hint.__constraints__) or _choices(hint.__bound__ or Any)
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return list(typing.get_args(hint)) if is_union else [hint]


def _fits(value: Any, hint: Any) -> bool:
    return any(_is_a(value, choice) for choice in _choices(hint))


def _is_a(value: Any, hint: Any) -> bool:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is bool:
        return not isinstance(value, Iterable) and value in (True, False)
    if kind in _LISTS:
        if isinstance(value, str) or not isinstance(value, Collection) or getattr(value, "ndim", 1) != 1:
            return False
        return not inner or all(_fits(item, inner[0]) for item in value)
    if kind is Any or not isinstance(kind, type) or typing.Protocol in kind.__bases__:
        return True
    return isinstance(value, _PASSES.get(kind, kind))


def _in_words(hint: Any) -> str:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind not in _LISTS:
        return _WORDS.get(kind) or _named(kind)
    item = _in_words(_choices(inner[0])[0]) if inner and inner[0] is not Any else "a value"
    return f"a list of {item.partition(' ')[2]}s"


def _named(kind: type) -> str:
    return f"{'an' if kind.__name__[0] in 'AEIOaeio' else 'a'} {kind.__name__}"


def _shown(value: Any) -> str:
    is_plain = isinstance(value, str | numbers.Number | list | tuple | set | dict | None)
    return reprlib.repr(value) if is_plain else _named(type(value))
