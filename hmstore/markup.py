"""Fill a page's template. Whatever a user wrote stays text."""

import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from hmstore.privacy import pathless


def render(package: str, **values: Any) -> str:
    """The page in a package's `templates` folder."""
    loader = jinja2.PackageLoader(package)
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"prose": prose, "finding": finding}
    return pages.get_template("page.html").render(values)


def prose(text: object) -> Markup:
    """A message as HTML, with its `names` set as code and without file paths."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(pathless(text)))))


def finding(text: str) -> Markup:
    """A finding as `prose`, with its statistics set back so that the plain words read on."""

    def set_back(aside: re.Match[str]) -> str:
        kept_together = re.sub(r" (=|&lt;) ", r"&nbsp;\1&nbsp;", aside[0])
        return f"<small>{kept_together}</small>" if re.search(r"95%|\bp [=&]", aside[0]) else aside[0]

    signed = re.sub(r"(?<=[ (])-(?=\d)", "\u2212", prose(text))
    return Markup(re.sub(r"\((?:[^()]|\([^()]*\))*\)", set_back, signed))
