"""Fill a page's template. Whatever a user wrote stays text."""

from __future__ import annotations

import re
from typing import Any

import jinja2

# An absolute path or an address, which may hold spaces up to its last separator.
_PATH = re.compile(
    r"""(?<![\w.)/\\])(?:(?:s3|file)://|[A-Za-z]:[\\/]|\\\\|~?/(?=[^\s/]+/))(?:[^\\/"',;\n]*[\\/])*[^\s"',;]*"""
)


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("hmstore.report")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters["pathless"] = pathless
    return pages.get_template(template).render(values)


def pathless(text: object) -> str:
    """Text without the file paths in it, which tell of people and machines."""
    return _PATH.sub("[path]", str(text))
