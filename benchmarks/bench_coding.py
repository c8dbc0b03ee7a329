"""The first read of each coding tool's files, beside the format's usual library or pandas."""

from __future__ import annotations

import importlib.util
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from first_read import first_read, target
from harness import Row

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import coding_files as write

IMPORTS = "import pandas, praatio.textgrid; from hmstore.catalogs.coding import formats"
TABS, COMMAS = "pandas.read_csv(path, sep='\\t')", "pandas.read_csv(path)"
PRAATIO = "praatio.textgrid.openTextgrid(path, False)"
#: Each task's file name, its writer and its peer.
TASKS = {
    "an ELAN file": ("a.eaf", write.eaf, "pympi.Eaf(path)"),
    "ELAN's export": ("a.txt", write.elan_rows, TABS),
    "BORIS's tabular export": ("a.csv", write.boris_tabular, COMMAS),
    "Datavyu's export": ("b.csv", write.datavyu_cells, COMMAS),
    "a TextGrid": ("a.TextGrid", write.textgrid, PRAATIO),
    "RTTM": ("a.rttm", write.rttm, "pandas.read_csv(path, sep=' ', header=None)"),
}


def simulated(count: int) -> list[tuple[str, str, int, int]]:
    """Annotations that follow one another, on four tiers."""
    random = np.random.default_rng(0)
    edges = random.integers(50, 1500, 2 * count).cumsum().reshape(-1, 2).tolist()
    return [(f"tier{n % 4}", f"code{random.integers(12)}", *span) for n, span in enumerate(edges)]


def rows(scale: float) -> Iterator[Row]:
    annotations = simulated(round(3000 * scale))
    with tempfile.TemporaryDirectory() as folder:
        for task, (name, writer, peer) in TASKS.items():
            path, library = Path(folder, name), peer.partition(".")[0]
            path.write_text(writer(annotations), encoding="utf-8")
            ours, note = first_read("formats.read(path)", path, IMPORTS), f"{len(annotations):,} annotations"
            if importlib.util.find_spec(library) is None:
                yield Row(f"read {task}", ours, note=f"{note}; {library} is not installed")
                continue
            theirs = first_read(peer, path, f"{IMPORTS}; import {library}")
            yield Row(f"read {task}", ours, peer.partition("(")[0], theirs, target(theirs), note)
