"""A file's bytes as text: UTF-8, or the UTF-16 that Praat and Excel save."""

import functools
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import webencodings  # type: ignore[import-untyped]

from hmstore.errors import InputError

MAX_LINE = 10**6
#: The most that is read as one text.
MAX_TEXT_BYTES = 2 * 10**8
#: No text has a NUL among so many first characters.
_START = 16
_SAVE = 'Save it as UTF-8; in a spreadsheet, as "CSV UTF-8" or .xlsx.'


def read_text(path: str | os.PathLike[str], *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A whole file's text, with no byte-order mark and with every line ending in a line feed alone."""
    path = Path(path)
    check_file(path, max_bytes)
    return "".join(_pieces(path, MAX_LINE))


def blocks(path: Path, size: int) -> Iterator[str]:
    """The same text in whole lines, about `size` bytes of the file at a time."""
    rest = ""
    for piece in _pieces(path, size):
        text = rest + piece
        end = text.rfind("\n") + 1
        rest = text[end:]
        if len(rest) >= MAX_LINE:
            raise InputError(f"{path.name} has a line of {MAX_LINE:,} characters or more. Is it a table?")
        if end:
            yield text[:end]
    if rest:
        yield rest + "\n"


def lines(path: Path) -> Iterator[str]:
    for block in blocks(path, 2**16):
        yield from block.split("\n")[:-1]


def check_file(path: Path, max_bytes: int) -> None:
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Name a file in it.")
    if not path.is_file():
        raise InputError(f"{path.name} does not exist. Check its name and folder.")
    refuse_beyond(path, path.stat().st_size, max_bytes)


def refuse_beyond(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB. "
            "Check that it is the right file, or split it."
        )


def _pieces(path: Path, size: int) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with path.open("rb") as file:
            chunks = iter(functools.partial(file.read, size), b"")
            pieces, _ = webencodings.iter_decode(chunks, "utf-8", errors="strict")
            first = next(pieces, "")
            if "\0" in first[:_START]:
                raise InputError(f"{path.name} is UTF-16 without a byte-order mark, or is no text. {_SAVE}")
            yield from map(newlines.decode, itertools.chain([first], pieces))
            yield newlines.decode("", final=True)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 16) : error.end + 16].decode(error.encoding, "replace")
        raise InputError(
            f"{path.name} is not UTF-8 or UTF-16 text (near {near!a}), or is UTF-16 without a byte-order "
            f"mark. {_SAVE}"
        ) from error
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
