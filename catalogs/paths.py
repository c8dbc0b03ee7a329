"""Find the files that a catalog names."""

import functools
import os
from pathlib import Path

from hmstore.catalogs.sheet import SHOWN, Row
from hmstore.phrases import suggestion
from hmstore.tabular import cells


class FileFinder:
    """Paths relative to a folder, with either kind of slash."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listing = functools.cache(_listing)
        self._missing = 0

    def find(self, row: Row) -> tuple[Path, str]:
        """A row's file, and why it cannot be used, if so."""
        path = self.folder / row["file"].replace("\\", "/")
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
            path = self._as_saved(path)
        if os.path.isfile(path):  # noqa: PTH113
            return Path(os.path.normpath(path)), ""
        return path, f'file "{row["file"]}" does not exist.{self._hint(path)}'

    def _as_saved(self, path: Path) -> Path:
        """Cells are cleaned of double spaces and loose accents, which a name on disk may still have."""
        if path == path.parent or path == self.folder:
            return path
        parent = self._as_saved(path.parent)
        return parent / self._listing(parent).get(path.name, path.name)

    def _hint(self, path: Path) -> str:
        self._missing += 1
        folder = path.parent if self._listing(path.parent) else self.folder
        hint = suggestion(path.name, self._listing(folder)) if self._missing <= SHOWN else ""
        return hint or " Paths start at the catalog's folder."


def _listing(folder: Path) -> dict[str, str]:
    try:
        return {cells.clean(path.name): path.name for path in folder.iterdir()}
    except OSError:
        return {}
