"""catalog.toml: the study's name, its tracker and its analyses."""

import json
import tomllib
from pathlib import Path
from typing import Any

from hmstore.catalogs.sheet import Sheet
from hmstore.errors import InputError
from hmstore.phrases import suggestion
from hmstore.tabular import cells
from hmstore.tracking import TRACKERS, check_fov

_TOP = {"name": str, "simulated": bool, "tracking": dict, "analyses": dict}
_TRACKING = {"tracker": str, "fps": int | float, "fov": int | float}
_WORDS = {str: "text in quotes", bool: "true or false", dict: "a [section]", int | float: "a number"}


def read(path: Path, sheet: Sheet) -> dict[str, Any]:
    """The fields of a Catalog that the file sets. Its problems go to the sheet."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        json.dumps(content)  # The store keeps the parameters as JSON, which has no dates.
    except (ValueError, TypeError, OSError) as error:
        sheet.complain(f"cannot be read as TOML in UTF-8: {error}.")
        return {}
    fields = _checked(content, _TOP, sheet)
    fields |= _checked(fields.pop("tracking", {}), _TRACKING, sheet)
    for name, given in fields.get("analyses", {}).items():
        for parameters in given if isinstance(given, list) else [given]:  # [[analyses.name]] runs it again.
            _checked({name: parameters}, {name: dict}, sheet)
    if "tracker" in fields and fields["tracker"] not in TRACKERS:
        choices = " or ".join(f'"{name}"' for name in TRACKERS)
        sheet.complain(f'names the tracker "{fields["tracker"]}". Choose {choices}.')
    if not 0 < fields.get("fps", 1) <= 10_000:
        sheet.complain(f"sets fps to {fields['fps']}. Give frames per second.")
    try:
        check_fov(fields.get("fov"))
    except InputError as error:
        sheet.complain(f"has a setting out of range: {error}")
    return fields


def _checked(section: dict[str, Any], types: dict[str, Any], sheet: Sheet) -> dict[str, Any]:
    valid = {}
    for name, value in section.items():
        if name not in types:
            hint = suggestion(name, types) or f" Known here are {', '.join(types)}."
            sheet.complain(f'has an unknown setting "{name}".{hint}')
        elif not isinstance(value, types[name]) or isinstance(value, bool) != (types[name] is bool):
            sheet.complain(f"sets {name} to {value!r}. It must be {_WORDS[types[name]]}.")
        else:
            valid[name] = cells.clean(value) if isinstance(value, str) else value
    return valid
