"""Files that the page holds in its own links, so that they download with no script and no network."""

import base64
import re
from collections import Counter

from hmstore.privacy import pathless

#: A file's name takes so many words from its caption.
_WORDS = 8


def address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class Names:
    """Gives each download of a page its own name, from its section's title and the start of its caption."""

    def __init__(self) -> None:
        self._given: Counter[str] = Counter()

    def __call__(self, title: str, caption: str, suffix: str) -> str:
        opening = re.split(r"[.:] | \(", caption)[0]
        stem = "_".join(filter(None, [_words(title), _words(opening)])) or "report"
        self._given[f"{stem}.{suffix}"] += 1
        count = self._given[f"{stem}.{suffix}"]
        return f"{stem}.{suffix}" if count == 1 else f"{stem}_{count}.{suffix}"


def _words(text: str) -> str:
    return "-".join(re.findall(r"\w+", pathless(text).lower().replace("'", ""))[:_WORDS])
