"""The first read of each coding tool's files, beside the format's usual library or pandas."""

from __future__ import annotations

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import coding_files as write

#: A first read may take 1.5 times as long as its peer's, or 50 ms.
TARGET, ALWAYS_ENOUGH = 0.67, 0.05
FIRST_READ = """
import gc, json, pathlib, sys, time
import pandas, praatio.textgrid
from hmstore.catalogs.coding import formats
{imports}
path = pathlib.Path(sys.argv[1])
gc.collect()
start = time.process_time()
{call}
print(time.process_time() - start)
"""
TABS, COMMAS = "pandas.read_csv(path, sep='\\t')", "pandas.read_csv(path)"
PRAATIO = "praatio.textgrid.openTextgrid(path, False)"
#: Each task's file name, its writer and its peer.
TASKS = {
    "an ELAN file": ("a.eaf", write.eaf, "pympi.Eaf(path)"),
    "ELAN's export": ("a.txt", write.elan_rows, TABS),
    "ELAN's export by tier": ("b.txt", write.elan_columns, TABS),
    "BORIS's tabular export": ("a.csv", write.boris_tabular, COMMAS),
    "BORIS's aggregated export": ("a.tsv", write.boris_aggregated, TABS),
    "a BORIS project": ("a.boris", write.boris_project, "json.loads(path.read_text())"),
    "Datavyu's export": ("b.csv", write.datavyu_cells, COMMAS),
    "a long TextGrid": ("a.TextGrid", write.textgrid, PRAATIO),
    "a short TextGrid": ("b.TextGrid", partial(write.textgrid, long=False), PRAATIO),
    "RTTM": ("a.rttm", write.rttm, "pandas.read_csv(path, sep=' ', header=None)"),
}


def simulated(count: int) -> list[tuple[str, str, int, int]]:
    """Annotations that follow one another, on four tiers."""
    random = np.random.default_rng(0)
    edges = random.integers(50, 1500, 2 * count).cumsum().reshape(-1, 2).tolist()
    return [(f"tier{n % 4}", f"code{random.integers(12)}", *span) for n, span in enumerate(edges)]


def first_read(call: str, path: Path, imports: str = "") -> float:
    """The CPU seconds of a call that is the first of its process, imports aside; the least of three."""
    script = FIRST_READ.format(call=call, imports=imports)
    return min(float(subprocess.check_output([sys.executable, "-c", script, path])) for _ in range(3))


def rows(scale: float) -> Iterator[Row]:
    annotations = simulated(round(3000 * scale))
    with tempfile.TemporaryDirectory() as folder:
        for task, (name, writer, peer) in TASKS.items():
            path, library = Path(folder, name), peer.partition(".")[0]
            path.write_text(writer(annotations), encoding="utf-8")
            ours, note = first_read("formats.read(path)", path), f"{len(annotations):,} annotations"
            if importlib.util.find_spec(library) is None:
                yield Row(f"read {task}", ours, note=f"{note}; {library} is not installed")
                continue
            theirs, target = (
                first_read(peer, path, f"import {library}"),
                TARGET if ours > ALWAYS_ENOUGH else None,
            )
            yield Row(f"read {task}", ours, peer.partition("(")[0], theirs, target, note)
