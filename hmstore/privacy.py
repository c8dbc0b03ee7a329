"""Tell the text that may identify a person or a machine from the labels that a study is made of.

A value is never altered for how it looks: what holds it is shown as it is, or left out whole and by name.
Only hmstore's own messages, which quote the files that they are about, have paths taken out.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from hmstore import schema

_OTHER_FILES = (
    "wav mp3 m4a aac flac ogg wma aif aiff jpg jpeg png tif tiff csv tsv txt dat xls xlsx xlsm ods eaf "
    "textgrid doc docx rtf pdf json xml toml log mat sav rds npy npz pkl parquet zip zarr hm"
)
_ENDINGS = "|".join(sorted({*_OTHER_FILES.split(), *(suffix[1:] for suffix in schema.VIDEO_SUFFIXES)}))
_ENDING = rf"\.(?i:{_ENDINGS})\b"
_WORD, _IN_NAME = r"""[^\s"',;]""", r"""[^\\/"',;\n]"""
# Phoneticians write /ba/ and /ba/da/, so a path from the root needs a longer name and a second one.
_UNIX_ROOT = r"/(?=[^\s/]+/\.?[^\W_])(?!(?:[^\s/]{1,3}/)+(?!\w))"
_ROOT = rf"(?<![\w.)/\\])(?:(?:s3|gs|smb|file)://|[A-Za-z]:[\\/]|\\\\|~[\\/]|{_UNIX_ROOT})"
_ABSOLUTE = rf"{_ROOT}(?:{_IN_NAME}*[\\/])*(?:{_IN_NAME}*?{_ENDING}|{_WORD}*)"
_RELATIVE = rf"(?<!{_WORD})(?={_WORD}*[\\/]){_WORD}+{_ENDING}"
_QUOTED = rf'(?<=(?<!\S)")[^"\n]*[\\/][^"\n]*{_ENDING}(?=")'
_PATH_IN_MESSAGE = re.compile(f"{_QUOTED}|{_ABSOLUTE}|{_RELATIVE}")
_PATH_IN_VALUE = re.compile(
    "|".join(
        [
            _ROOT,
            rf"[\w)\]]{_ENDING}",
            r"\w://|\w\\\w|^\.\.?[\\/]",
            r"/[^/]*\w\w\.[A-Za-z]\w{1,4}$",  # A file of any other kind, in a folder.
            r"[^\W\d]{3}[^/]*/[^/]*[^\W\d]{3}[^/]*/[^/]*[\d_]",  # Folders, unlike a date or yes/no/maybe.
        ]
    )
)
_EMAIL = re.compile(r"\w@\w[\w-]*\.\w")

_PATH_NAMES = {"path", "file", "filename", "filepath", "folder", "dir", "directory", "url"}
_TEXT_NAMES = {
    "note", "comment", "remark", "memo", "description", "transcript", "address", "email", "phone",
    "surname", "firstname", "lastname",
}  # fmt: skip
#: What a column such as `task_name` may name, if not a person.
_NAMED_THINGS = {
    "task",
    "condition",
    "event",
    "episode",
    "phase",
    "stimulus",
    "session",
    "study",
    "site",
    "lab",
}
#: From so many words on, text is free if it is written only once, and from so many on in any case.
_PHRASE_WORDS, _SENTENCE_WORDS = 5, 12
#: Shorter names of sessions and roles, and those that are numbers, turn up in any text by chance.
_SHORTEST_NAME = 3

PATHS, FREE_TEXT = "file paths", "free text"


def holds_path(text: str) -> bool:
    return bool(_PATH_IN_VALUE.search(text))


def shown_name(study: Mapping[str, object]) -> str:
    """A study's name for the title of a page, or nothing if it has none or it holds a path."""
    name = str(study.get("name") or "")
    return "" if holds_path(name) else name


def private_texts(texts: Iterable[str]) -> dict[str, str]:
    """Those of a column's cells that are no labels, each with `PATHS` or `FREE_TEXT`."""
    found = {}
    for text, count in Counter(texts).items():
        most = _PHRASE_WORDS if count == 1 else _SENTENCE_WORDS
        if holds_path(text):
            found[text] = PATHS
        elif len(text.split()) >= most or "\n" in text or _EMAIL.search(text):
            found[text] = FREE_TEXT
    return found


def private_name(name: str) -> str | None:
    """`PATHS` or `FREE_TEXT`, if the name of a column of text says that it holds them."""
    *first, last = [word.removesuffix("s") if word != "address" else word for word in words(name)] or [""]
    if last in _PATH_NAMES:
        return PATHS
    named_thing = any(word in _NAMED_THINGS for word in words(name))
    if _TEXT_NAMES.intersection([*first, last]) or (last == "name" and not named_thing):
        return FREE_TEXT
    return None


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def naming(names: Iterable[str]) -> re.Pattern[str]:
    """Finds any of these names where it stands as a word of its own."""
    telling = [re.escape(name) for name in names if len(name) >= _SHORTEST_NAME and not name.isdigit()]
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(telling) or '(?!)'})(?![^\W_])")


def unselected(settings: Any, is_gone: Callable[[str], bool]) -> Any:
    """A study's settings, in which no analysis selects a session that is gone."""
    if isinstance(settings, list):
        return [unselected(item, is_gone) for item in settings]
    if not isinstance(settings, dict):
        return settings
    kept = {key: unselected(value, is_gone) for key, value in settings.items()}
    select = kept.get("select")
    if isinstance(select, dict) and "session" in select:
        chosen = select["session"] if isinstance(select["session"], list) else [select["session"]]
        if any(is_gone(str(name)) for name in chosen):
            select["session"] = [name for name in chosen if not is_gone(str(name))]
    return kept


def pathless(message: object) -> str:
    return _PATH_IN_MESSAGE.sub("[path]", str(message))
