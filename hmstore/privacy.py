"""Keep file paths, which tell of people and machines, out of what is shared."""

import re

from hmstore import schema

_WORD = r"""[^\s"',;]"""
_ROOT = r"(?<![\w.)/\\])(?:(?:s3|file)://|[A-Za-z]:[\\/]|\\\\|~?/(?=[^\s/]+/))"
_ENDINGS = "|".join(map(re.escape, sorted([*schema.VIDEO_SUFFIXES, ".csv", ".eaf", ".txt", ".xlsx"])))
# An absolute path, which may hold spaces up to its last separator, or a relative one to a study's file.
_PATH = re.compile(
    rf"""{_ROOT}(?:[^\\/"',;\n]*[\\/])*{_WORD}*|(?<!{_WORD})(?={_WORD}*[\\/]){_WORD}+(?i:{_ENDINGS})\b"""
)


def pathless(text: object) -> str:
    return _PATH.sub("[path]", str(text))
