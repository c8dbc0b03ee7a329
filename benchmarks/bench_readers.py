"""Reading other tools' tables and catalogs, and writing CSV, beside pandas."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, Row, timed

from hmstore import catalogs, readers, tabular

TABLES = SHARED / "data" / "tables"
ONE, TWO = {"solo": None}, {"a": "left", "b": "right"}


def lengthened(source: Path, folder: Path, rows: int, separator: str = ",") -> Path:
    """A real file's rows over and over, with frames and timestamps that run on."""
    header, *lines = source.read_text().splitlines()
    names = [name.strip() for name in header.split(separator)]
    cells = [line.split(separator) for line in lines]
    with (folder / source.name).open("w") as file:
        print(header, file=file)
        for n in range(rows):
            row = cells[n % len(cells)]
            for name, text in (("frame", f"{n + 1}"), ("timestamp", f" {n / 30:.3f}")):
                if name in names:
                    row[names.index(name)] = text
            print(separator.join(row), file=file)
    return folder / source.name


def beside_pandas(task: str, path: Path, ours, *, separator: str = ",") -> Row:
    theirs = timed(lambda: pd.read_csv(path, sep=separator), repeat=2)
    note = f"{path.stat().st_size / 1e6:.3g} MB; pandas only parses"
    row = Row(task, timed(lambda: ours(path), repeat=3), "pandas.read_csv", theirs, 2, note)
    path.unlink()
    return row


def recordings(folder: Path, frames: int) -> Iterator[Row]:
    for task, name in (("OpenFace 2", "openface/demo.csv"), ("py-feat", "pyfeat/001.csv")):
        path = lengthened(TABLES / name, folder, frames)
        yield beside_pandas(f"read {task}", path, lambda path: readers.read(path, ONE, default_fps=30))
    path = lengthened(TABLES / "stillface" / "S002_12_mother.csv", folder, 10 * frames)
    yield beside_pandas("read a plain table", path, lambda path: readers.read(path, ONE, fps=30))
    path = lengthened(TABLES / "mea" / "200_01.txt", folder, 10 * frames, " ")
    yield beside_pandas(
        "read motion energy", path, lambda path: readers.read(path, TWO, fps=25), separator=" "
    )
    workbook = TABLES / "carma" / "clip_rater1.xlsx"
    ours, theirs = (timed(lambda r=r: r(workbook), repeat=5) for r in (readers.read_ratings, pd.read_excel))
    yield Row("read a CARMA workbook", ours, "pandas.read_excel", theirs, 2)


def catalog(folder: Path, sessions: int) -> Row:
    people = pd.MultiIndex.from_product([[f"s{n}" for n in range(sessions)], ["wife", "husband"]])
    table = people.to_frame(index=False, name=["session", "spouse"])
    files = table.assign(file=table["session"] + ".mp4", position=["left", "right"] * sessions)
    files.to_csv(folder / "recordings.csv", index=False)
    for name in files["file"].unique():
        (folder / name).touch()
    table[::2][["session"]].assign(group=np.arange(sessions) // 4).to_csv(
        folder / "sessions.csv", index=False
    )
    scores = pd.concat(table.assign(rater=rater, a=1, b=2, c=3, d=4.5) for rater in "xyz")
    scores.to_csv(folder / "scores.csv", index=False)
    return Row(f"check a catalog of {sessions:,} sessions", timed(lambda: catalogs.read(folder), repeat=2))


def writing(folder: Path, count: int) -> Row:
    values = np.random.default_rng(0).normal(size=(count, 5)).astype("float32")
    frame = pd.DataFrame(values).assign(session="=s1", spouse="wife")
    ours = timed(lambda: tabular.write_csv(frame, folder / "ours.csv"), repeat=2)
    theirs = timed(lambda: frame.to_csv(folder / "theirs.csv", index=False))
    return Row(f"write {count:,} rows of CSV", ours, "DataFrame.to_csv", theirs, 2)


def rows(scale: float) -> Iterator[Row]:
    frames = round(18_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        yield from recordings(Path(folder), frames)
        yield catalog(Path(folder), round(574 * scale))
        yield writing(Path(folder), 10 * frames)
