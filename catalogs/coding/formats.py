"""Tell which tool wrote a coding file, and read it."""

import contextlib
import csv
from collections import Counter
from pathlib import Path

from hmstore import tabular
from hmstore.catalogs.coding import boris, datavyu, eaf, elan_columns, elan_export, plain, rttm, textgrid
from hmstore.catalogs.coding.grid import SAMPLE, Grid
from hmstore.catalogs.coding.tiers import Observation
from hmstore.catalogs.sheet import MAX_BYTES
from hmstore.errors import InputError

_PROJECTS = {".eaf": eaf.read, ".boris": boris.read_project, ".opf": datavyu.read_project}
#: The tables that are known by their header. The last takes what the others leave.
_TABLES = (boris, datavyu, plain)
_KNOWN = [name for kind in _TABLES for name in kind.KNOWN]
#: The characters in which a header is looked for.
_HEAD = 20_000


def read(path: Path) -> list[Observation]:
    """A file's observations, of which there is at least one."""
    tabular.refuse_beyond(path, path.stat().st_size, MAX_BYTES)
    suffix = path.suffix.lower()
    # An empty RTTM file says that nobody speaks.
    if not path.stat().st_size and suffix != ".rttm":
        raise InputError(f"{path.name} is empty. Export or copy it again.")
    if suffix in _PROJECTS:
        found: list[Observation] | None = _PROJECTS[suffix](path)
    else:
        found = _workbook(path) if suffix in tabular.WORKBOOKS else _text(path, tabular.read_text(path))
    if not found:
        raise InputError(
            f"{path.name} is not laid out as ELAN, BORIS, Datavyu, Praat or RTTM write it. Export it again "
            "with begin and end times, or head its columns `start`, `end`, `label` and perhaps `tier`."
        )
    return found


def _text(path: Path, text: str) -> list[Observation] | None:
    head = text[:_HEAD]
    if "<ANNOTATION_DOCUMENT" in head:
        return eaf.read(path)
    if path.suffix.lower() == ".textgrid" or textgrid.fits(head):
        return textgrid.read(path.name, text)
    if path.suffix.lower() == ".rttm" or rttm.fits(head):
        return rttm.read(path.name, text)
    if datavyu.is_database(head):
        return datavyu.read_database(path.name, text)
    tabular.refuse_quoted_lines(path, head.split("\n")[:SAMPLE])
    table = None if elan_columns.has_header(head) else _table(path, datavyu.header_names(head))
    if table and (found := _by_header(table, text)):
        return found
    with contextlib.suppress(csv.Error):
        return elan_export.read_text(path.name, text)
    return None


def _workbook(path: Path) -> list[Observation]:
    """The observations of all sheets. One that no name of its own tells apart goes by its sheet's title."""
    sheets = tabular.read_sheets(path, known=[*elan_columns.KNOWN, *_KNOWN])
    found = [(title, each) for title, table in sheets.items() for each in _sheet(table) or []]
    counts = Counter(each.name for _, each in found)
    for title, each in found:
        if len(found) > 1 and (not each.name or counts[each.name] > 1):
            each.name = f"{title} {each.name}".strip()
    return [each for _, each in found]


def _sheet(table: tabular.Table) -> list[Observation] | None:
    if elan_columns.has_header("\t".join(table.names)):
        return elan_export.read_rows(table.name, "", list(enumerate(table.source.rows(), 1)))
    return _by_header(table, "")


def _table(path: Path, names: list[str]) -> tabular.Table | None:
    with contextlib.suppress(InputError):
        return tabular.read(path, known=[*names, *_KNOWN])
    return None


def _by_header(table: tabular.Table, text: str) -> list[Observation] | None:
    for kind in _TABLES:
        if kind.fits(table):
            found: list[Observation] = kind.read(table, Grid.of_table(table, text))
            return found
    return None
