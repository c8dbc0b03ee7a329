"""The record of how a variable is made, with a digest that changes whenever the way of making it does."""

import contextlib
import inspect
import json
import secrets
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import xarray as xr
import xxhash

import hmstore
from hmstore.errors import InputError
from hmstore.store.queries.batches import Call
from hmstore.store.storage import editions, models
from hmstore.store.storage.layout import Layout, jsonable


def describe(call: Call, plan: Layout, variable: str, *, force: bool) -> tuple[dict[str, Any], str | None]:
    """The recipe of a call that is to make `variable`, and the model whose method it is, if any."""
    function = call.function
    model = getattr(getattr(function, "__self__", None), "dataset", None)
    text = models.to_text(model) if isinstance(model, xr.Dataset) else None
    module = getattr(function, "__module__", None) or ""
    name = getattr(function, "__qualname__", type(function).__name__)
    ours = module.startswith("hmstore.ops.")
    recipe: dict[str, Any] = {
        "operator": f"hmstore.ops.{name}" if ours else f"{module}.{name}".lstrip("."),
        "inputs": list(call.inputs),
        "parameters": jsonable(_options(function, call)),
        "version": hmstore.__version__,
        "model": text is not None,
        # Only these can be run again from their record: a store never supplies code.
        "built_in": ours and _is_plain(list(call.options.values())),
    }
    # A release that computes the same leaves the digest alone, so that its results stay and can be merged.
    way = recipe | {"version": editions.edition(plan, call.inputs)}
    code = b"" if recipe["built_in"] else _code(call)
    method = _digest(way, text, code)
    earlier = plan.variables[variable].recipe if variable in plan.variables else None
    if earlier and recipe["built_in"]:
        # An option that an operator has gained since changes nothing while it is left out.
        known = {*earlier["parameters"], *call.options}
        parameters = {key: value for key, value in recipe["parameters"].items() if key in known}
        if _digest(way | {"parameters": parameters}, text, code) == earlier["method"]:
            recipe["parameters"], method = parameters, earlier["method"]
    # Results are fingerprinted by `digest`. A forced run gets a new one, to outdate their dependents.
    return recipe | {"method": method, "digest": secrets.token_hex(8) if force else method}, text


def _digest(way: dict[str, Any], model: str | None, code: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps([way, model], sort_keys=True).encode() + code)


def _options(function: Callable[..., Any], call: Call) -> dict[str, Any]:
    """The options with their defaults."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some compiled functions have none.
        return call.options
    try:
        bound = signature.bind(*call.inputs, **call.options)
    except TypeError as error:
        raise InputError(f"The operator takes {signature}, but here: {error}.") from error
    defaults = {name: p.default for name, p in signature.parameters.items() if name not in bound.arguments}
    return {name: value for name, value in defaults.items() if _is_plain(value)} | call.options


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None) and jsonable(value) == value


def _code(call: Call) -> bytes:
    """The user's code with all the values that it refers to. The bytes are hashed, and never stored."""
    with _own_modules_by_value():
        try:
            return bytes(cloudpickle.dumps((call.function, sorted(call.options.items()))))
        except Exception:  # Nothing shows that such a function is unchanged, so it counts as new.
            return secrets.token_bytes(8)


@contextlib.contextmanager
def _own_modules_by_value() -> Iterator[None]:
    """cloudpickle takes only the name of an importable function, which would hide an edit to it."""
    installed = tuple({*map(sysconfig.get_path, ["stdlib", "platstdlib"]), str(Path(xr.__file__).parents[1])})
    known = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
        and not (file.startswith(installed) or "site-packages" in file)
        and module.__name__ == name
        and name.split(".")[0] != "hmstore"
        and name not in known
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
